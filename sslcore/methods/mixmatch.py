import torch
import torch.nn.functional as F

from sslcore.methods.base import Batch, Card, GradientMethod, Losses, SemiSupervisedParams, param
from sslcore.methods.base.gradient import ramp_param, temperature_param, unlabelled_param, weight_param
from sslcore.methods.components.losses import linear_ramp, mix_up, sharpen, squared_gaps


class MixMatch(GradientMethod):
    card = Card(
        title="MixMatch",
        idea="Average the guesses for a few augmented copies, and sharpen that into a label. Then train on blends "
        "of labelled and unlabelled images, with their labels blended alike.",
        assumption="Smoothness and low density, and that predictions change linearly between images.",
        loss=r"\mathrm{CE}(\mathrm{mix}(y), p(\mathrm{mix}(x))) + w(t)\,\lVert \mathrm{mix}(q) - "
        r"p(\mathrm{mix}(u))\rVert^2",
        paper="Berthelot et al. 2019, MixMatch",
        choose_when="Strong augmentation would destroy what tells your classes apart.",
    )

    class Params(SemiSupervisedParams):
        unlabelled_batch: int = unlabelled_param(32)
        weight: float = weight_param(5.0)
        ramp: float = ramp_param(0.5)
        copies: int = param(2, (1, 16), "Augmented copies of each unlabelled image.")
        temperature: float = temperature_param(0.5)
        alpha: float = param(0.75, (0.01, 100), "Larger values blend images more evenly.")

    def loss(self, batch: Batch) -> Losses:
        copies, count = self.params.copies, len(batch.labelled)
        views = self.views.weak(torch.cat([batch.unlabelled] * copies))
        guesses = sharpen(self.guess(views).unflatten(0, (copies, -1)).mean(0), self.params.temperature)
        self.record(batch.rows, guesses.argmax(1))
        inputs = torch.cat([self.views.strong(batch.labelled), views])
        targets = torch.cat([F.one_hot(batch.targets, self.task.classes), *[guesses] * copies])
        inputs, targets = mix_up(inputs, targets, self.params.alpha, self.random)
        self.show_images("Blended images", inputs)
        logits = self.network(inputs)
        weight = self.params.weight * linear_ramp(self.progress, self.params.ramp)
        return {
            "labelled": F.cross_entropy(logits[:count], targets[:count]),
            "unlabelled": weight * squared_gaps(logits[count:].softmax(1), targets[count:]).mean(),
        }
