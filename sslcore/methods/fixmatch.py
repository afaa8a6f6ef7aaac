from sslcore.methods.base import Batch, Card, Losses, threshold_param
from sslcore.methods.components.matching import MatchingMethod, MatchParams


class FixMatch(MatchingMethod):
    card = Card(
        title="FixMatch",
        idea="Guess the class of a lightly changed image. If the guess is confident, teach it to a heavily "
        "distorted copy of the same image.",
        assumption="Smoothness and low density: distortion keeps the class, and confident guesses are right.",
        loss=r"\mathrm{CE}(y, p(x)) + w\,[\max q \ge \tau]\,\mathrm{CE}(\arg\max q, p(\mathrm{strong}(u))),\quad q "
        r"= p(\mathrm{weak}(u))",
        paper="Sohn et al. 2020, FixMatch",
        choose_when="You train on pixels and distortion keeps your classes apart.",
    )

    class Params(MatchParams):
        threshold: float = threshold_param(0.95, frozen=0.7)

    def loss(self, batch: Batch) -> Losses:
        confidence, guesses = self.guess(self.views.weak(batch.unlabelled)).max(1)
        return self.teach(batch, guesses, confidence >= self.params.threshold)[0]
