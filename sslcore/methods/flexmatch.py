import torch
from torch import Tensor

from sslcore.methods.base import Batch, Card, Losses, Task, Watched, ramp_param, threshold_param
from sslcore.methods.components.losses import linear_ramp
from sslcore.methods.components.matching import MatchingMethod, MatchParams


class FlexMatch(MatchingMethod):
    card = Card(
        title="FlexMatch",
        idea="As FixMatch, but a class that has few confident guesses so far gets a lower threshold. Hard classes "
        "then join in early instead of starving.",
        assumption="Smoothness and low density: distortion keeps the class, and confident guesses are right."
        " Classes are about equally frequent.",
        loss=r"\text{FixMatch with } \tau_c = \tau\,\beta_c / (2 - \beta_c),\quad \beta_c = n_c / \max(\max_k n_k, "
        r"n_\mathrm{none})",
        paper="Zhang et al. 2021, FlexMatch",
        choose_when="Some classes are much harder than others.",
    )

    class Params(MatchParams):
        threshold: float = threshold_param(0.95, frozen=0.7)
        ramp: float = ramp_param(0.3)

    confident: Tensor  # per image: the class last guessed above the fixed threshold, or `classes` for none

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.register_buffer("confident", torch.full((len(task.pool),), task.classes))

    def thresholds(self) -> Tensor:
        counts = self.confident.new_zeros(self.task.classes + 1).index_add_(
            0, self.confident, torch.ones_like(self.confident)
        )
        learnt = counts[:-1] / counts.max()
        return self.params.threshold * learnt / (2 - learnt)

    def loss(self, batch: Batch) -> Losses:
        confidence, guesses = self.guess(self.views.weak(batch.unlabelled)).max(1)
        kept = confidence >= self.thresholds()[guesses]
        self.confident[batch.rows] = guesses.where(confidence >= self.params.threshold, self.confident[batch.rows])
        losses, _ = self.teach(batch, guesses, kept)
        # Thresholds start at zero, and a short run could not unlearn the guesses of an untrained network.
        return losses | {"unlabelled": losses["unlabelled"] * linear_ramp(self.progress, self.params.ramp)}

    def watch(self) -> Watched:
        return {"Class thresholds": self.thresholds()} | super().watch()
