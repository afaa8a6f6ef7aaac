"""The Ladder's noisy encoder and its per-unit denoising function (Rasmus et al. 2015)."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sslcore.embeddings.small_networks import Layer
from sslcore.methods.base import SCRATCH, Batch, GradientMethod, SemiSupervisedParams, Task, param, unlabelled_param
from sslcore.models.network import Network

EPSILON = 1e-5


class Level(NamedTuple):
    z: Tensor  # normalised, and noisy in the noisy pass
    mean: Tensor | float = 0.0
    deviation: Tensor | float = 1.0


def standardise(values: Tensor) -> Tensor:
    return F.batch_norm(values, None, None, training=True, eps=EPSILON)


def with_statistics(values: Tensor) -> Level:
    over = (0, *range(2, values.ndim))
    centred = values - (mean := values.mean(over, keepdim=True))
    deviation = (centred.square().mean(over, keepdim=True) + EPSILON).sqrt()
    return Level(centred / deviation, mean, deviation)


def per_unit(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.ndim - 2))


class Combinator(nn.Module):
    """Estimates the clean z from its noisy version and the signal u from above. It starts at zero."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.gains = nn.ParameterList(torch.full((units,), start) for start in (0.0, 1.0, 0.0, 0.0, 0.0) * 2)

    def forward(self, noisy: Tensor, above: Tensor) -> Tensor:
        def curve(a: list[Tensor]) -> Tensor:
            return torch.addcmul(torch.addcmul(a[4], a[3], above), a[0], torch.addcmul(a[2], a[1], above).sigmoid())

        gains = [per_unit(each, noisy) for each in self.gains]
        centre = curve(gains[:5])
        return torch.addcmul(centre, noisy - centre, curve(gains[5:]))


class DenoisingParams(SemiSupervisedParams):
    unlabelled_batch: int = unlabelled_param(32)
    noise: float = param(0.15, (0, 10), "Deviation of the noise at every layer. The paper uses 0.3.")


class Denoising(GradientMethod):
    makes_pseudo_labels = False
    modes = (SCRATCH,)
    networks = ("cnn", "mlp", "mlp-ladder")
    needs = "it adds noise between the layers of a plain network of its own"

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        self.top = Layer(nn.Linear(self.network.width, task.classes, bias=False))
        self.network.head.requires_grad_(False)
        self.layers: list[Layer] = [*self.network.encoder.children(), self.top]  # type: ignore[list-item]

    def encode(self, inputs: Tensor, noise: float) -> tuple[list[Level], Tensor]:
        """Every level from the input up, and the logits. Only the clean pass updates running statistics."""

        def corrupt(values: Tensor) -> Tensor:
            if not noise:
                return values
            channels_last = values.movedim(1, -1).shape  # mixing memory layouts would slow all that follows
            return values.add(self.random.normal(*channels_last).movedim(-1, 1), alpha=noise)

        # Noise on images is in pixel units, as in the paper.
        scale = self.network.stem.get_buffer("scale") if inputs.ndim == 4 else 1
        levels = [Level(corrupt(self.network.stem(inputs) * scale))]
        hidden = levels[0].z / scale
        for layer in self.layers:
            if noise:
                level = Level(corrupt(standardise(layer.project(hidden))))
            else:
                self._track(layer, level := with_statistics(layer.project(hidden)))
            levels.append(level)
            logits = torch.addcmul(per_unit(layer.norm.bias, level.z), per_unit(layer.norm.weight, level.z), level.z)
            hidden = F.relu(logits)
        return levels, logits

    def passes(self, batch: Batch) -> tuple[Tensor, list[Level], list[Level], Tensor]:
        """The labelled term; the clean and noisy levels of the unlabelled batch; and the decoder's first signal."""
        labelled = self.encode(self.views.strong(batch.labelled), self.params.noise)[1]
        images = self.views.weak(batch.unlabelled)
        (clean, logits), (noisy, noisy_logits) = self.encode(images, 0), self.encode(images, self.params.noise)
        self.record(batch.rows, logits.argmax(1))
        return F.cross_entropy(labelled, batch.targets), clean, noisy, standardise(noisy_logits.softmax(1))

    @staticmethod
    def error(estimate: Tensor, clean: Level) -> Tensor:
        return ((estimate - clean.mean) / clean.deviation - clean.z).square().mean()

    @torch.no_grad()
    def predictor(self) -> Network:
        """The top layer's normalisation, folded into the ordinary head."""
        norm = self.top.norm
        assert norm.running_mean is not None and norm.running_var is not None
        gain = norm.weight / (norm.running_var + EPSILON).sqrt()
        self.network.head.assign(self.top.linear.weight * gain[:, None], norm.bias - gain * norm.running_mean)
        return self.network

    @torch.no_grad()
    def _track(self, layer: Layer, level: Any) -> None:
        assert layer.norm.running_mean is not None and layer.norm.running_var is not None
        layer.norm.running_mean.lerp_(level.mean.flatten(), self.rate(0.02))
        layer.norm.running_var.lerp_(level.deviation.flatten().square() - EPSILON, self.rate(0.02))
