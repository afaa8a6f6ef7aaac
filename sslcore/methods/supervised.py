"""Labels only: the baseline beside every result."""

from collections.abc import Iterator

import numpy as np
import torch.nn.functional as F

from sslcore.methods.base import Batch, Card, GradientMethod, GradientParams, Losses, Method, TransductiveMethod
from sslcore.params import FROZEN, BaseParams, param


class Supervised(GradientMethod):
    card = Card(
        title="Labels only",
        idea="Train on the labelled images and ignore the rest. It gets the same network, steps and strong "
        "augmentation as any other method, or on frozen features an exactly solved logistic probe.",
        assumption="None about the unlabelled images.",
        loss=r"\mathrm{CE}(y, p(\mathrm{strong}(x)))",
        paper="Oliver et al. 2018, Realistic Evaluation of Deep Semi-Supervised Learning Algorithms",
        choose_when="Labels are plentiful, or the pool is mostly of other things.",
    )
    Params = GradientParams
    makes_pseudo_labels = False

    @classmethod
    def variant(cls, mode: str, on_vectors: bool) -> type[Method]:
        return Probe if mode == FROZEN else cls

    def loss(self, batch: Batch) -> Losses:
        return {"labelled": F.cross_entropy(self.network(self.views.strong(batch.labelled)), batch.targets)}


class Probe(TransductiveMethod):
    """Labels only, on fixed features."""

    makes_pseudo_labels = False

    class Params(BaseParams):
        penalty: float = param(0.03, (1e-6, 1e3), "Weight of the L2 penalty on the logistic probe.")

    def solve(self) -> Iterator[np.ndarray]:
        yield self.one_hot()

    def fit_head(self) -> None:
        self.network.head.fit(self.embed(self.labelled), self.labels[self.labelled], self.params.penalty)
