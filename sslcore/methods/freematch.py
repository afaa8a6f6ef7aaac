import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.methods.base import Batch, Card, Losses, Task, Watched, memory_param, param
from sslcore.methods.components.losses import normalise
from sslcore.methods.components.matching import MatchingMethod, MatchParams


class FreeMatch(MatchingMethod):
    card = Card(
        title="FreeMatch",
        idea="As FixMatch, but the threshold follows the model's own average confidence, overall and per class. A "
        "fairness term discourages favouring any class.",
        assumption="Smoothness and low density: distortion keeps the class, and confident guesses are right.",
        loss=r"\text{FixMatch with } \tau_c = \bar\tau\,\bar p_c / \max_k \bar p_k, \text{ plus } w_f\,\mathcal "
        r"L_\mathrm{fairness}",
        paper="Wang et al. 2023, FreeMatch",
        choose_when="Labels are very few, and you would rather not set a threshold.",
    )

    class Params(MatchParams):
        fairness: float = param(0.001, (0, 10), "Weight of the fairness term.")
        memory: float = memory_param(0.02)

    confidence: Tensor
    mean_guess: Tensor
    frequencies: Tensor

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        for name, shape in (("confidence", ()), ("mean_guess", (task.classes,)), ("frequencies", (task.classes,))):
            self.register_buffer(name, torch.full(shape, 1 / task.classes))

    def thresholds(self) -> Tensor:
        return self.confidence * self.mean_guess / self.mean_guess.max()

    def loss(self, batch: Batch) -> Losses:
        weak = self.guess(self.views.weak(batch.unlabelled))
        (confidence, guesses), rate = weak.max(1), self.rate(self.params.memory)
        self.confidence.lerp_(confidence.mean(), rate)
        self.mean_guess.lerp_(weak.mean(0), rate)
        self.frequencies.lerp_(F.one_hot(guesses, self.task.classes).float().mean(0), rate)
        kept = confidence >= self.thresholds()[guesses]
        losses, strong = self.teach(batch, guesses, kept)

        mass = kept.float() @ strong.softmax(1)
        wins = kept.float() @ F.one_hot(strong.argmax(1), self.task.classes).float()
        fairness = (per_win(self.mean_guess, self.frequencies) * (per_win(mass, wins) + 1e-12).log()).sum()
        return losses | {"fairness": self.params.fairness * fairness * kept.any()}

    def watch(self) -> Watched:
        return {"Class thresholds": self.thresholds()} | super().watch()


def per_win(mass: Tensor, wins: Tensor) -> Tensor:
    """Probability mass per time that a class came first, normalised. A class that never did gets none."""
    return normalise(mass * (wins > 0) / wins.clamp_min(1e-12))
