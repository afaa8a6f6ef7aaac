import torch
import torch.nn.functional as F

from sslcore.methods.base import Batch, Card, GradientMethod, Losses, SemiSupervisedParams
from sslcore.methods.base.gradient import ramp_param, unlabelled_param, weight_param
from sslcore.methods.components.losses import sigmoid_ramp, squared_gaps


class PiModel(GradientMethod):
    card = Card(
        title="Π-model",
        idea="Pass two differently perturbed copies of each image through the network. Penalise any difference "
        "between the two answers.",
        assumption="Smoothness: small changes to an image do not change its class.",
        loss=r"\mathrm{CE}(y, p(x')) + w(t)\,\lVert p(u') - p(u'')\rVert^2",
        paper="Laine and Aila 2017, Temporal Ensembling for Semi-Supervised Learning",
        choose_when="You want consistency training in its plainest form.",
    )
    makes_pseudo_labels = False

    class Params(SemiSupervisedParams):
        unlabelled_batch: int = unlabelled_param(32)
        weight: float = weight_param(3.0)
        ramp: float = ramp_param(0.3)

    def loss(self, batch: Batch) -> Losses:
        images, count = torch.cat([batch.labelled, batch.unlabelled]), len(batch.labelled)
        first, second = self.jointly(self.views.strong(images), self.views.weak(images))
        self.record(batch.rows, second[count:].argmax(1))
        self.shown["The two passes agree"] = (first.argmax(1) == second.argmax(1)).float().mean()
        weight = self.params.weight * sigmoid_ramp(self.progress, self.params.ramp)
        return {
            "labelled": F.cross_entropy(first[:count], batch.targets),
            "unlabelled": weight * squared_gaps(first.softmax(1), second.softmax(1)).mean(),
        }
