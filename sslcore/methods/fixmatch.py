from dataclasses import dataclass

import torch.nn.functional as F

from sslcore.methods.parts.base import Card
from sslcore.methods.parts.descent import Batch, Descent, Losses, SemiParams
from sslcore.methods.parts.losses import masked_cross_entropy
from sslcore.methods.parts.params import param


class FixMatch(Descent):
    name = "fixmatch"
    card = Card(
        title="FixMatch",
        idea="Guess the class of a lightly changed image. If the guess is confident, teach it to a heavily "
        "distorted copy of the same image.",
        assumption="Smoothness and low density: distortion keeps the class, and confident guesses are right.",
        loss=r"\mathrm{CE}(y, p(x)) + w\,[\max q \ge \tau]\,\mathrm{CE}(\arg\max q, p(\mathrm{strong}(u))),"
        r"\quad q = p(\mathrm{weak}(u))",
        paper="Sohn et al. 2020, FixMatch",
        choose_when="You train on pixels and distortion keeps your classes apart.",
    )

    @dataclass(frozen=True)
    class Params(SemiParams):
        threshold: float = param(0.95, (0, 1.01), "Confidence a guess needs to be trained on.", frozen=0.7)
        weight: float = param(1.0, (0, 100), "Weight of the unlabelled term.")

    def loss(self, batch: Batch) -> Losses:
        confidence, guesses = self.guess(self.views.weak(batch.unlabelled)).max(1)
        kept = confidence >= self.params.threshold
        self.record(batch.index, guesses, kept)
        labelled, strong = self.jointly(self.views.weak(batch.labelled), self.views.strong(batch.unlabelled))
        return {
            "labelled": F.cross_entropy(labelled, batch.targets),
            "unlabelled": self.params.weight * masked_cross_entropy(strong, guesses, kept),
        }
