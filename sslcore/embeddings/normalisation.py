"""Fixed layers that bring inputs to a usual scale."""

from typing import Self

import torch.nn.functional as F
from torch import Tensor, nn

LINEAR_RANGE = 30  # standard deviations


class Standardise(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, mean: Tensor, scale: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean.clone())
        self.register_buffer("scale", scale.clone())

    @classmethod
    def fitted(cls, sample: Tensor) -> Self:
        """One scale for all dimensions, which keeps distances in proportion."""
        mean = sample.mean((0, 2, 3), keepdim=True)[0] if sample.ndim == 4 else sample.mean(0)
        scale = (sample - mean).square().mean().sqrt()
        return cls(mean, scale.clamp_min(1e-6 if sample.ndim == 4 else 1e-12))  # vectors come in any unit

    def forward(self, inputs: Tensor) -> Tensor:
        standard = (inputs - self.mean) / self.scale
        if inputs.ndim != 2:
            return standard
        # Unlike a pixel, a value can lie so far out that it would swamp a batch. It is drawn in, and keeps its order.
        near = standard.clamp(-LINEAR_RANGE, LINEAR_RANGE)
        return near + (standard - near).asinh()


class Sphere(nn.Module):
    """Centres features on the pool's mean and gives them unit length, so that angles measure likeness."""

    mean: Tensor

    def __init__(self, mean: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean.flatten().clone())

    def forward(self, inputs: Tensor) -> Tensor:
        return F.normalize(inputs.flatten(1) - self.mean, dim=1)
