import math
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.methods.base import BaseParams, Card, TransductiveMethod, param
from sslcore.models.heads import logistic_regression


class CoTraining(TransductiveMethod):
    card = Card(
        title="Co-training",
        idea="Two classifiers each see a different half of the features. In turn, each hands its most confident "
        "guesses to both as new labels.",
        assumption="Each half of the features is enough by itself, and the two make different mistakes.",
        loss=r"\mathrm{CE}(y, p_1(x_1)) + \mathrm{CE}(y, p_2(x_2)),\quad p \propto p_1 p_2",
        paper="Blum and Mitchell 1998, Combining Labeled and Unlabeled Data with Co-Training",
        choose_when="Your vectors interleave two independent descriptions of each item.",
    )

    class Params(BaseParams):
        iterations: int = param(12, (1, 1000), "Rounds of exchanging guesses.")
        share: float = param(0.8, (0, 1), "Share of each class adopted by the last round.")
        penalty: float = param(1e-4, (1e-9, 100), "L2 penalty of the two classifiers, per label.")

    def fit_view(self, view: Tensor, labels: Tensor) -> Tensor:
        """Log-probabilities for the pool from one view, with every class weighted alike."""
        targets = F.one_hot(labels[labels >= 0], self.task.classes).float()
        targets /= targets.sum(0).clamp_min(1) * self.task.classes
        weight, bias = logistic_regression(view[labels >= 0], targets, self.params.penalty)
        return F.linear(view, weight, bias).log_softmax(1)

    def solve(self) -> Iterator[np.ndarray]:
        features = self.network.head.expand(self.features)
        views, labels = (features[:, 0::2], features[:, 1::2]), self.labels.clone()
        for round in range(1, self.steps + 1):
            opinions = [self.fit_view(view, labels) for view in views]
            self.shown["The two views agree"] = (opinions[0].argmax(1) == opinions[1].argmax(1)).float().mean()
            for confidence, guesses in (opinion.max(1) for opinion in opinions):
                for label in self.labels[self.labelled].unique():
                    due = self.params.share * (round / self.steps) ** 2 * (guesses == label).sum()
                    open_rows = ((guesses == label) & (labels < 0)).nonzero()[:, 0]
                    wanted = min(math.ceil(max(due - (labels == label).sum(), 0) / 2), len(open_rows))
                    labels[open_rows[confidence[open_rows].topk(wanted).indices]] = label
            yield (labels[:, None] == torch.arange(self.task.classes, device=labels.device)).float().cpu().numpy()
