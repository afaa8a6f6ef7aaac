import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sslcore.methods.base import FINETUNE, SCRATCH, Batch, Card, Losses, SemiSupervisedParams, Task, param
from sslcore.methods.base.gradient import unlabelled_param, weight_param
from sslcore.methods.components.averages import untracked
from sslcore.methods.components.domains import DomainAdaptationMethod


class DANN(DomainAdaptationMethod):
    card = Card(
        title="Domain-adversarial",
        idea="A second head learns to tell source images from target images. The encoder learns to leave it no clue.",
        assumption="Features that look the same in both domains mean the same in both.",
        loss=r"\mathrm{CE}(y, p(x)) + \mathrm{BCE}(d, D(R_\lambda(h))),\quad \lambda = w\,(2 / (1 + e^{-10 t}) - 1)",
        paper="Ganin et al. 2016, Domain-Adversarial Training of Neural Networks",
        choose_when="A labelled source shows your classes in another style.",
    )
    modes = (SCRATCH, FINETUNE)
    needs = "it changes the features themselves"

    class Params(SemiSupervisedParams):
        batch_size: int = param(32, (2, 4096), "Labelled images per step.", finetune=8)
        unlabelled_batch: int = unlabelled_param(32)
        weight: float = weight_param(1.0)

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.critic = nn.Sequential(nn.Linear(self.network.width, 128), nn.ReLU(), nn.Linear(128, 1))

    def loss(self, batch: Batch) -> Losses:
        count = len(batch.labelled)
        # Each domain is normalised by its own batch, and only the target's statistics are kept.
        with untracked(self.network):
            from_source = self.network.embed(self.views.strong(batch.labelled))
        embeddings = torch.cat([from_source, self.network.embed(self.views.strong(batch.unlabelled))])
        strength = self.params.weight * (2 / (1 + math.exp(-10 * self.progress)) - 1)
        verdicts = self.critic(reversed_gradient(embeddings, strength))[:, 0]
        source, target = verdicts[:count], verdicts[count:]
        self.shown["Domains told apart"] = ((source > 0).float().mean() + (target < 0).float().mean()) / 2
        return {
            "labelled": F.cross_entropy(self.network.head(from_source), batch.targets),
            "unlabelled": (F.softplus(-source).mean() + F.softplus(target).mean()) / 2,
        }


def reversed_gradient(values: Tensor, strength: float) -> Tensor:
    """The identity on the way forward, and times minus `strength` on the way back."""
    return values.detach() - strength * (values - values.detach())
