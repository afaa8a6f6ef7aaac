import torch
import torch.nn.functional as F

from sslcore.methods.base import Batch, Card, GradientMethod, Losses, SemiSupervisedParams
from sslcore.methods.base.gradient import ramp_param, threshold_param, weight_param
from sslcore.methods.components.losses import linear_ramp, masked_cross_entropy


class PseudoLabel(GradientMethod):
    card = Card(
        title="Pseudo-Label",
        idea="Treat the model's own best guess for an unlabelled image as its label. The guesses are made afresh "
        "at every step, and count for more as the run goes on.",
        assumption="Low density: class boundaries lie where there are few images.",
        loss=r"\mathrm{CE}(y, p(x)) + \alpha(t)\,[\max p(u) \ge \tau]\,\mathrm{CE}(\arg\max p(u), p(u))",
        paper="Lee 2013, Pseudo-Label",
        choose_when="You want the simplest method that uses unlabelled images.",
    )

    class Params(SemiSupervisedParams):
        threshold: float = threshold_param(0.95, frozen=0.7)
        weight: float = weight_param(1.0)
        ramp: float = ramp_param(0.4)

    def loss(self, batch: Batch) -> Losses:
        images = self.views.weak(batch.unlabelled)
        with self.network.evaluating():  # the same view, but without dropout
            confidence, guesses = self.guess(images).max(1)
        labelled, unlabelled = self.jointly(self.views.strong(batch.labelled), images)
        kept = confidence >= self.params.threshold
        self.record(batch.rows, guesses, kept)
        weight = self.params.weight * linear_ramp(self.progress, self.params.ramp)
        self.shown["Weight of the pseudo-labels"] = torch.tensor(weight)
        return {
            "labelled": F.cross_entropy(labelled, batch.targets),
            "unlabelled": weight * masked_cross_entropy(unlabelled, guesses, kept),
        }
