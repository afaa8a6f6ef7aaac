import torch
from torch import Tensor

from sslcore.methods.base import Batch, Card, Losses, Task, Watched, memory_param, ramp_param
from sslcore.methods.components.losses import align, linear_ramp
from sslcore.methods.components.matching import MatchingMethod, MatchParams


class SoftMatch(MatchingMethod):
    card = Card(
        title="SoftMatch",
        idea="As FixMatch, but with a weight in place of the threshold. Guesses above the average confidence count"
        " fully, and the rest fade along a bell curve.",
        assumption="Smoothness and low density: distortion keeps the class, and confident guesses are right."
        " Classes are about equally frequent.",
        loss=r"\text{FixMatch with weight } \exp\big({-\min(\max q - \mu, 0)^2} / (2\sigma^2/4)\big)",
        paper="Chen et al. 2023, SoftMatch",
        choose_when="A threshold would discard too much of the pool.",
    )

    class Params(MatchParams):
        memory: float = memory_param(0.02)
        ramp: float = ramp_param(0.3)

    mean: Tensor
    variance: Tensor
    mean_guess: Tensor

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.register_buffer("mean", torch.tensor(1 / task.classes))
        self.register_buffer("variance", torch.tensor(1.0))
        self.register_buffer("mean_guess", torch.full((task.classes,), 1 / task.classes))

    def trust(self, confidence: Tensor) -> Tensor:
        return (-(confidence - self.mean).clamp_max(0).square() / (self.variance / 2).clamp_min(1e-12)).exp()

    def loss(self, batch: Batch) -> Losses:
        guesses, rate = self.guess(self.views.weak(batch.unlabelled)), self.rate(self.params.memory)
        self.mean_guess.lerp_(guesses.mean(0), rate)
        confidence = align(guesses, self.mean_guess, 1 / self.task.classes).amax(1)
        self.mean.lerp_(confidence.mean(), rate)
        self.variance.lerp_(confidence.var(), rate)
        losses, _ = self.teach(batch, guesses.argmax(1), self.trust(confidence))
        return losses | {"unlabelled": losses["unlabelled"] * linear_ramp(self.progress, self.params.ramp)}

    def watch(self) -> Watched:
        return {"Confidence that earns full weight": self.mean} | super().watch()
