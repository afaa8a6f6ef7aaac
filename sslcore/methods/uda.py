from sslcore.methods.base import Batch, Card, Losses, temperature_param, threshold_param
from sslcore.methods.components.losses import sharpen
from sslcore.methods.components.matching import MatchingMethod, MatchParams


class UnsupervisedDataAugmentation(MatchingMethod):
    card = Card(
        title="UDA",
        idea="As FixMatch, but the distorted copy learns a sharpened version of the whole guess rather than only "
        "its top class. That keeps some of the doubt.",
        assumption="Smoothness and low density: distortion keeps the class, and confident guesses are right.",
        loss=r"\mathrm{CE}(y, p(x)) + w\,[\max q \ge \tau]\,\mathrm{CE}(\mathrm{sharpen}(q), p(\mathrm{strong}(u)))",
        paper="Xie et al. 2020, Unsupervised Data Augmentation for Consistency Training",
        choose_when="Classes overlap, so that hard guesses would overstate things.",
    )

    class Params(MatchParams):
        threshold: float = threshold_param(0.8, frozen=0.5)
        temperature: float = temperature_param(0.4)

    def loss(self, batch: Batch) -> Losses:
        guesses = self.guess(self.views.weak(batch.unlabelled))
        return self.teach(batch, sharpen(guesses, self.params.temperature), guesses.amax(1) >= self.params.threshold)[0]
