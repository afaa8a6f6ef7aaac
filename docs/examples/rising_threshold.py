import torch.nn.functional as F

from sslcore.methods.base import Batch, GradientMethod, Losses, SemiSupervisedParams, param


class RisingThreshold(GradientMethod):
    """FixMatch with a confidence threshold that rises during the run."""

    class Params(SemiSupervisedParams):
        start: float = param(0.5, (0, 1), "The threshold at the first step.")
        end: float = param(0.95, (0, 1), "The threshold at the last step.", frozen=0.7)

    def loss(self, batch: Batch) -> Losses:
        threshold = self.params.start + self.progress * (self.params.end - self.params.start)
        confidence, guesses = self.guess(self.views.weak(batch.unlabelled)).max(1)
        kept = confidence >= threshold
        self.record(batch.rows, guesses, kept)  # for the pseudo-label charts

        labelled, strong = self.jointly(self.views.weak(batch.labelled), self.views.strong(batch.unlabelled))
        return {
            "labelled": F.cross_entropy(labelled, batch.targets),
            "unlabelled": (F.cross_entropy(strong, guesses, reduction="none") * kept).mean(),
        }
