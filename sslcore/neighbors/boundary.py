"""The decision regions drawn behind a map."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

CELLS = 160
VOTERS = 7
CHECK_EVERY = 5  # one point in five is kept back to measure the agreement


@dataclass(frozen=True, eq=False)
class Surface:
    extent: np.ndarray  # [[left, bottom], [right, top]]
    classes: np.ndarray  # (CELLS, CELLS), the first row at the bottom
    strength: np.ndarray  # 0 to 255: fades where the vote is split or no point is near
    agreement: float | None  # with the real model; None if the surface is exact or cannot be checked


def approximate_surface(points: np.ndarray, predictions: np.ndarray) -> Surface:
    """Each cell takes the model's predictions for the nearest points on the map."""
    kept_back = np.arange(len(points)) % CHECK_EVERY == CHECK_EVERY - 1
    extent, cells = _grid(points)
    voters = min(VOTERS, int((~kept_back).sum()))
    distances, indices = KDTree(points[~kept_back]).query(cells, np.arange(1, voters + 1), workers=-1)
    votes = predictions[~kept_back][indices]
    width = np.ptp(extent, axis=0)
    weights = 1 / (distances + width.max() / CELLS)
    support = ((votes[:, :, None] == votes[:, None, :]) * weights[:, None, :]).sum(2)
    classes = votes[np.arange(len(cells)), support.argmax(1)].reshape(CELLS, CELLS)
    strength = support.max(1) / weights.sum(1) * np.exp(-((distances[:, 0] / (0.05 * width.max())) ** 2))

    column, row = ((points[kept_back] - extent[0]) / width * CELLS).astype(int).T
    agreement = float((classes[row, column] == predictions[kept_back]).mean()) if kept_back.any() else None
    return Surface(extent, classes.astype(np.int16), _to_grid(strength), agreement)


def exact_surface(points: np.ndarray, predict: Callable[[np.ndarray], np.ndarray]) -> Surface:
    """For two-dimensional data the model can be asked about every cell."""
    extent, cells = _grid(points)
    probabilities = predict(cells.astype(np.float32))
    classes = probabilities.argmax(1).reshape(CELLS, CELLS).astype(np.int16)
    return Surface(extent, classes, _to_grid(probabilities.max(1) ** 2), None)


def _grid(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    margin = 0.1 * max(float(np.ptp(points, axis=0).max()), 1e-3)
    extent = np.array([points.min(0) - margin, points.max(0) + margin], dtype=float)
    centres = extent[0] + (np.arange(CELLS)[:, None] + 0.5) / CELLS * (extent[1] - extent[0])
    return extent, np.stack(np.meshgrid(centres[:, 0], centres[:, 1]), -1).reshape(-1, 2)


def _to_grid(strength: np.ndarray) -> np.ndarray:
    return (255 * strength).astype(np.uint8).reshape(CELLS, CELLS)
