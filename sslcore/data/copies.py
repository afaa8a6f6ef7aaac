"""Finding copies of one picture, also when it was saved again or resized."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import sparse
from scipy.sparse.csgraph import connected_components

LOOK_SIDE = 16
LOOK_SIZE = LOOK_SIDE * LOOK_SIDE * 3
TOLERANCE = 0.06  # of the picture's own contrast
BRIGHTNESS_TOLERANCE = 1.5  # of 255
MOST_VERSIONS = 10  # more lookalikes than this are a kind of picture (parts on a belt), not copies
BLOCK = 512


def look_of(image: Image.Image) -> bytes:
    return image.resize((LOOK_SIDE, LOOK_SIDE), Image.Resampling.BILINEAR).tobytes()


def alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For every pair of looks, whether they show the same picture."""
    first, second = first.astype(np.float64), second.astype(np.float64)
    squared_gap = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
    return squared_gap < TOLERANCE**2 * np.minimum(_contrast(first)[:, None], _contrast(second))


def find_copies(digests: Sequence[str], looks: np.ndarray | None = None) -> np.ndarray:
    """A number for each image, shared by its copies."""
    _, first_rows, identical = np.unique(np.array(digests), return_index=True, return_inverse=True)
    if looks is None:
        return identical
    versions = _link_lookalikes(looks[first_rows])
    crowded = np.bincount(versions)[versions] > MOST_VERSIONS
    return np.where(crowded, len(versions) + np.arange(len(versions)), versions)[identical]


def components(size: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the sets that the links first[i] - second[i] join."""
    links = sparse.coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def _link_lookalikes(looks: np.ndarray) -> np.ndarray:
    # Copies are about equally bright, so each block is compared with a narrow band of the others.
    brightness = looks.mean(1)
    order = np.argsort(brightness)
    brightness = brightness[order]
    first, second = [], []
    for start in range(0, len(order), BLOCK):
        block = order[start : start + BLOCK]
        stop = np.searchsorted(brightness, brightness[start + len(block) - 1] + BRIGHTNESS_TOLERANCE, "right")
        rows, columns = np.nonzero(alike(looks[block], looks[order[start:stop]]))
        first.append(block[rows])
        second.append(order[start + columns])
    return components(len(looks), np.concatenate(first), np.concatenate(second))


def _contrast(looks: np.ndarray) -> np.ndarray:
    pixels = looks.reshape(len(looks), -1, 3)
    return ((pixels - pixels.mean(1, keepdims=True)) ** 2).sum((1, 2))
