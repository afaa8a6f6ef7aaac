import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.methods.base import Batch, Card, GradientMethod, Losses, SemiSupervisedParams, param
from sslcore.methods.base.gradient import ramp_param, unlabelled_param, weight_param
from sslcore.methods.components.losses import per_row, sigmoid_ramp


class AugMix(GradientMethod):
    card = Card(
        title="AugMix",
        idea="Blend an image with several augmented versions of itself, twice over. The clean image and both "
        "blends must get the same answer; here that extends to unlabelled images.",
        assumption="Smoothness: small changes to an image do not change its class.",
        loss=r"\mathrm{CE}(y, p(x)) + w(t)\,\mathrm{JS}(p(u), p(\mathrm{mix}_1(u)), p(\mathrm{mix}_2(u)))",
        paper="Hendrycks et al. 2020, AugMix",
        choose_when="Robustness to corrupted images matters as well as accuracy.",
    )
    makes_pseudo_labels = False

    class Params(SemiSupervisedParams):
        unlabelled_batch: int = unlabelled_param(32)
        weight: float = weight_param(12.0)
        ramp: float = ramp_param(0.3)
        chains: int = param(3, (1, 10), "Augmented versions in each blend.")

    def blend(self, images: Tensor) -> Tensor:
        count, draw = len(images), self.random.host
        shares = self.random.send(draw.dirichlet(np.ones(self.params.chains), count).T.flatten())
        chains = self.views.chain(torch.cat([images] * self.params.chains))
        mixed = (per_row(shares, chains) * chains).view(-1, *images.shape).sum(0)
        return torch.lerp(images, mixed, per_row(self.random.uniform(count), images))

    def loss(self, batch: Batch) -> Losses:
        images, count = self.views.weak(torch.cat([batch.labelled, batch.unlabelled])), len(batch.labelled)
        blended = self.blend(torch.cat([images, images]))
        self.show_images("Blended images", blended)
        clean, *blends = self.jointly(images, *blended.chunk(2))
        self.record(batch.rows, clean[count:].argmax(1))
        weight = self.params.weight * sigmoid_ramp(self.progress, self.params.ramp)
        return {
            "labelled": F.cross_entropy(clean[:count], batch.targets),
            "unlabelled": weight * jensen_shannon(torch.stack([clean, *blends])),
        }


def jensen_shannon(logits: Tensor) -> Tensor:
    """Of logits shaped (views, images, classes)."""
    log_middle = logits.softmax(2).mean(0).clamp_min(1e-7).log()
    return (logits.softmax(2) * (logits.log_softmax(2) - log_middle)).sum(2).mean()
