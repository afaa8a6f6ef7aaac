"""Finding copies of one picture, also when it was saved again or resized."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

THUMBNAIL_SIDE, COARSE_SIDE = 16, 4
THUMBNAIL_SIZE = THUMBNAIL_SIDE * THUMBNAIL_SIDE * 3
TOLERANCE = 0.06  # of the picture's own contrast
MOST_VERSIONS = 10  # more lookalikes than this are a kind of picture (parts on a belt), not copies
BLOCK = 2048


def thumbnail_of(image: Image.Image) -> bytes:
    return image.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BILINEAR).tobytes()


def alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Row by row, whether two looks show the same picture."""
    first, second = first.astype(np.float32), second.astype(np.float32)
    return np.square(first - second).sum(1) < TOLERANCE**2 * np.minimum(_contrast(first), _contrast(second))


def find_copies(digests: Sequence[str], thumbnails: np.ndarray | None = None) -> np.ndarray:
    """A number for each image, shared by its copies."""
    _, first_rows, identical = np.unique(np.array(digests), return_index=True, return_inverse=True)
    if thumbnails is None:
        return identical
    versions = _link_lookalikes(thumbnails[first_rows])
    crowded = np.bincount(versions)[versions] > MOST_VERSIONS
    return np.where(crowded, len(versions) + np.arange(len(versions)), versions)[identical]


def components(size: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the sets that the links first[i] - second[i] join."""
    links = sparse.coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def _link_lookalikes(thumbnails: np.ndarray) -> np.ndarray:
    """Averaging can only shrink a gap, so a tree over coarse versions finds the few pairs worth comparing."""
    cells = thumbnails.reshape(
        -1, COARSE_SIDE, THUMBNAIL_SIDE // COARSE_SIDE, COARSE_SIDE, THUMBNAIL_SIZE // THUMBNAIL_SIDE // COARSE_SIDE
    )
    coarse = cells.mean((2, 4), np.float32).reshape(len(thumbnails), -1) * THUMBNAIL_SIZE**0.5 / COARSE_SIDE
    tree, first, second = KDTree(coarse), [], []
    for start in range(0, len(thumbnails), BLOCK):
        block = slice(start, start + BLOCK)
        reach = TOLERANCE * _contrast(thumbnails[block].astype(np.float32)) ** 0.5
        gaps, others = tree.query(coarse[block], MOST_VERSIONS + 6, distance_upper_bound=reach.max(), workers=-1)
        own = start + np.arange(len(gaps))[:, None]
        is_near = (gaps < reach[:, None]) & (others != own)
        rows, others = start + np.nonzero(is_near)[0], others[is_near]
        is_alike = alike(thumbnails[rows], thumbnails[others])
        first.append(rows[is_alike])
        second.append(others[is_alike])
    return components(len(thumbnails), np.concatenate(first), np.concatenate(second))


def _contrast(thumbnails: np.ndarray) -> np.ndarray:
    planes = np.ascontiguousarray(thumbnails.reshape(-1, THUMBNAIL_SIDE**2, 3).swapaxes(1, 2))
    return planes.var(2).sum(1) * THUMBNAIL_SIDE**2
