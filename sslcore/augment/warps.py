"""Geometric operations. They compose as matrices, so a batch is resampled only once."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def identities(count: int) -> np.ndarray:
    return np.tile(np.eye(3), (count, 1, 1))


def rotation(degrees: np.ndarray) -> np.ndarray:
    matrices, radians = identities(len(degrees)), np.radians(degrees)
    matrices[:, 0, 0] = matrices[:, 1, 1] = np.cos(radians)
    matrices[:, 0, 1], matrices[:, 1, 0] = -np.sin(radians), np.sin(radians)
    return matrices


def with_entry(row: int, column: int, values: np.ndarray) -> np.ndarray:
    matrices = identities(len(values))
    matrices[:, row, column] = values
    return matrices


# Each takes a signed magnitude in [-1, 1] per image. An image spans -1 to 1, so 0.6 is 0.3 of its side.
OPERATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda amount: identities(len(amount)),
    "rotate": lambda amount: rotation(30 * amount),
    "shear x": lambda amount: with_entry(0, 1, 0.3 * amount),
    "shear y": lambda amount: with_entry(1, 0, 0.3 * amount),
    "translate x": lambda amount: with_entry(0, 2, 0.6 * amount),
    "translate y": lambda amount: with_entry(1, 2, 0.6 * amount),
}


def warp(images: Tensor, matrices: Tensor, bends: Tensor | None = None) -> Tensor:
    """Resample each image under its matrix, and its coarse (2, k, k) field of displacements if given."""
    count, _, height, width = images.shape
    rows = (2 * torch.arange(height, device=images.device) + 1) / height - 1
    columns = (2 * torch.arange(width, device=images.device) + 1) / width - 1
    # Broadcasting a row against a column is several times faster than affine_grid's batched product.
    along_x, along_y, offset = matrices[:, :2].reshape(count, 2, 3, 1, 1).unbind(2)
    grid = (along_x * columns + offset) + along_y * rows[:, None]
    if bends is not None:
        grid = grid + F.interpolate(bends, (height, width), mode="bilinear", align_corners=True)
    return F.grid_sample(images, grid.permute(0, 2, 3, 1), padding_mode="reflection", align_corners=False)
