"""Colour operations on float images in [0, 1], shaped (n, channels, height, width).

Each takes a magnitude in [0, 1] per image, shaped (n, 1, 1, 1). Ranges are those of FixMatch's RandAugment.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def autocontrast(images: Tensor, magnitude: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return torch.where(high > low, (images - low) / (high - low).clamp_min(1e-6), images)


def equalise(images: Tensor, magnitude: Tensor) -> Tensor:
    levels = (images * 255).round().long().flatten(2)
    counts = images.new_zeros(*levels.shape[:2], 256).scatter_add_(2, levels, images.new_ones(levels.shape))
    at_or_below = counts.cumsum(2).gather(2, levels).view_as(images)
    return torch.where(
        images.amax((2, 3), keepdim=True) > images.amin((2, 3), keepdim=True),
        autocontrast(at_or_below, magnitude),
        images,
    )


def brightness(images: Tensor, magnitude: Tensor) -> Tensor:
    return _fade(images, torch.zeros_like(images), magnitude)


def saturation(images: Tensor, magnitude: Tensor) -> Tensor:
    return _fade(images, _grey(images), magnitude)


def contrast(images: Tensor, magnitude: Tensor) -> Tensor:
    return _fade(images, _grey(images).mean((2, 3), keepdim=True), magnitude)


def sharpness(images: Tensor, magnitude: Tensor) -> Tensor:
    return _fade(images, F.avg_pool2d(images, 3, 1, 1, count_include_pad=False), magnitude)


def posterise(images: Tensor, magnitude: Tensor) -> Tensor:
    step = 2 ** (magnitude * 4).round()  # keeps 8 to 4 bits
    return ((images * 255).round() / step).floor() * step / 255


def solarise(images: Tensor, magnitude: Tensor) -> Tensor:
    return torch.where(images > 1 - magnitude, 1 - images, images)


def _fade(images: Tensor, plain: Tensor, magnitude: Tensor) -> Tensor:
    return plain + (0.95 - 0.9 * magnitude) * (images - plain)


def _grey(images: Tensor) -> Tensor:
    if images.shape[1] == 1:
        return images
    red, green, blue = images.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


OPERATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    operation.__name__: operation
    for operation in (autocontrast, equalise, brightness, saturation, contrast, sharpness, posterise, solarise)
}
