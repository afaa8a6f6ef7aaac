"""The weak and strong views that methods ask for."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sslcore.augment import colour, warps
from sslcore.randomness import Random

OPERATIONS = (*warps.OPERATIONS, *colour.OPERATIONS)
AUGMIX_OPERATIONS = (*list(warps.OPERATIONS)[1:], "autocontrast", "equalise", "posterise", "solarise")

# An image spans -1 to 1. The distortions are in addition to RandAugment's, which suit much longer runs.
SHIFT = 0.125
TILT_DEGREES = 30
STRETCH = 0.4
BEND = 0.3


class Policy(NamedTuple):
    """For each image, a few indices into OPERATIONS and a magnitude in [0, 1] for each."""

    operations: np.ndarray
    magnitudes: np.ndarray


class Views:
    """By itself, no augmentation."""

    def __init__(self, random: Random) -> None:
        self.random = random

    def weak(self, inputs: Tensor) -> Tensor:
        """A change too small to matter."""
        return inputs

    def strong(self, inputs: Tensor) -> Tensor:
        """A large change that should still keep the class."""
        return inputs

    def chain(self, inputs: Tensor) -> Tensor:
        """One of the chains of operations that AugMix blends."""
        return self.strong(inputs)


class ImageViews(Views):
    def __init__(self, random: Random, flip: bool, strength: float) -> None:
        super().__init__(random)
        self.flip = flip
        self.strength = strength

    def weak(self, inputs: Tensor) -> Tensor:
        return warps.warp(inputs, self.random.send(self._shifts(len(inputs))))

    def strong(self, inputs: Tensor, policy: Policy | None = None) -> Tensor:
        """A shift and a smooth distortion, then RandAugment (or the given policy), then Cutout."""
        count = len(inputs)
        return self.cutout(self.apply(inputs, policy or self.draw_policy(count), self._shifts(count)))

    def chain(self, inputs: Tensor) -> Tensor:
        count, draw = len(inputs), self.random.host
        operations = draw.choice([OPERATIONS.index(name) for name in AUGMIX_OPERATIONS], (count, 3))
        operations[np.arange(3) > draw.integers(3, size=(count, 1))] = OPERATIONS.index("identity")
        policy = Policy(operations, draw.uniform(0, self.strength, (count, 3)))
        return self.apply(inputs, policy, warps.identities(count))

    def draw_policy(self, count: int, depth: int = 2) -> Policy:
        operations = self.random.host.integers(len(OPERATIONS), size=(count, depth))
        return Policy(operations, self.random.host.uniform(0, self.strength, (count, depth)))

    def apply(self, images: Tensor, policy: Policy, matrices: np.ndarray) -> Tensor:
        """Colour operations in order, then the distortion and all geometric ones in a single resampling."""
        images, count = images.clone(), len(images)

        def signed(most: float, *shape: int) -> np.ndarray:
            return self.random.host.uniform(-most, most, (count, *shape)) * self.strength

        matrices = matrices @ warps.rotation(signed(TILT_DEGREES))
        matrices[:, :2, :2] *= np.exp(signed(STRETCH, 1, 2))
        bends = self.random.send(signed(BEND, 2, 4, 4))
        for operations, magnitudes in zip(policy.operations.T, policy.magnitudes.T, strict=True):
            for operation in np.unique(operations):
                name, rows = OPERATIONS[operation], np.flatnonzero(operations == operation)
                if name in warps.OPERATIONS:
                    signs = self.random.host.integers(2, size=len(rows)) * 2 - 1
                    matrices[rows] = matrices[rows] @ warps.OPERATIONS[name](signs * magnitudes[rows])
                else:
                    chosen, amounts = self.random.send(rows), self.random.send(magnitudes[rows])
                    changed = colour.OPERATIONS[name](images.index_select(0, chosen), amounts.view(-1, 1, 1, 1))
                    images.index_copy_(0, chosen, changed)
        return warps.warp(images, self.random.send(matrices), bends)

    def cutout(self, images: Tensor) -> Tensor:
        count, _, height, width = images.shape
        y, x, size = self.random.uniform(3, count, 1, 1, 1)
        reach = size / 4  # a side of up to half the image
        rows = (torch.linspace(0, 1, height, device=images.device)[:, None] - y).abs() < reach
        columns = (torch.linspace(0, 1, width, device=images.device) - x).abs() < reach
        return images.masked_fill(rows & columns, 0.5)

    def _shifts(self, count: int) -> np.ndarray:
        matrices = warps.identities(count)
        matrices[:, :2, 2] = self.random.host.uniform(-1, 1, (count, 2)) * SHIFT
        if self.flip:
            matrices[:, 0, 0] = self.random.host.integers(2, size=count) * 2 - 1
        return matrices


class VectorViews(Views):
    """The stand-in where there are no pixels: cached features, ready-made embeddings and 2-D points."""

    def __init__(self, random: Random, spread: Tensor, strength: float) -> None:
        super().__init__(random)
        # Noise spreads over all directions and classes differ along few, so wide vectors can take more.
        self.scale = strength * spread * 0.15 * len(spread) ** 0.5

    def weak(self, inputs: Tensor) -> Tensor:
        return inputs + 0.2 * self.scale * self.random.normal(*inputs.shape)

    def strong(self, inputs: Tensor) -> Tensor:
        return inputs + self.scale * self.random.normal(*inputs.shape)
