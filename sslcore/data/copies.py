"""Finding copies of one picture, also when it was saved again or resized."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

LOOK_SIDE, COARSE_SIDE = 16, 4
LOOK_SIZE = LOOK_SIDE * LOOK_SIDE * 3
TOLERANCE = 0.06  # of the picture's own contrast
MOST_VERSIONS = 10  # more lookalikes than this are a kind of picture (parts on a belt), not copies
BLOCK = 2048


def look_of(image: Image.Image) -> bytes:
    return image.resize((LOOK_SIDE, LOOK_SIDE), Image.Resampling.BILINEAR).tobytes()


def alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Row by row, whether two looks show the same picture."""
    first, second = first.astype(np.float32), second.astype(np.float32)
    return np.square(first - second).sum(1) < TOLERANCE**2 * np.minimum(_contrast(first), _contrast(second))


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
    """Averaging can only shrink a gap, so a tree over coarse versions finds the few pairs worth comparing."""
    cells = looks.reshape(-1, COARSE_SIDE, LOOK_SIDE // COARSE_SIDE, COARSE_SIDE, LOOK_SIZE // LOOK_SIDE // COARSE_SIDE)
    coarse = cells.mean((2, 4), np.float32).reshape(len(looks), -1) * LOOK_SIZE**0.5 / COARSE_SIDE
    tree, first, second = KDTree(coarse), [], []
    for start in range(0, len(looks), BLOCK):
        block = slice(start, start + BLOCK)
        reach = TOLERANCE * _contrast(looks[block].astype(np.float32)) ** 0.5
        gaps, others = tree.query(coarse[block], MOST_VERSIONS + 6, distance_upper_bound=reach.max(), workers=-1)
        own = start + np.arange(len(gaps))[:, None]
        is_near = (gaps < reach[:, None]) & (others != own)
        rows, others = start + np.nonzero(is_near)[0], others[is_near]
        is_alike = alike(looks[rows], looks[others])
        first.append(rows[is_alike])
        second.append(others[is_alike])
    return components(len(looks), np.concatenate(first), np.concatenate(second))


def _contrast(looks: np.ndarray) -> np.ndarray:
    planes = np.ascontiguousarray(looks.reshape(-1, LOOK_SIDE**2, 3).swapaxes(1, 2))
    return planes.var(2).sum(1) * LOOK_SIDE**2
