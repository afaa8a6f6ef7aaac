"""Two-dimensional maps of embeddings that hold still from one frame to the next."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import orthogonal_procrustes
from torch import Tensor

from sslcore.neighbors.clusters import principal_components
from sslcore.neighbors.search import nearest, neighbours_of
from sslcore.neighbors.umap_process import UMAP

NEIGHBOURS = 14
FEWEST_FOR_UMAP = 30


@dataclass(frozen=True)
class Layout:
    points: np.ndarray  # (n, 2), centred and of unit spread
    neighbours: np.ndarray  # (n, k) in the full embedding space, closest first
    kind: str  # "UMAP", "PCA", or "exact" for data that is two-dimensional already

    @property
    def awaits_umap(self) -> bool:
        return self.kind == "PCA" and len(self.points) >= FEWEST_FOR_UMAP


class Projector:
    """Lays out successive embeddings, each starting from the last layout and turned to match it."""

    def __init__(self) -> None:
        self._rows = np.empty(0, dtype=int)
        self._embeddings = torch.empty(0)
        self._layout: Layout | None = None

    def project(self, rows: np.ndarray, embeddings: Tensor) -> Layout:
        """`rows` are the sorted identities of the points. Gives PCA for as long as UMAP is compiling."""
        last = self._layout
        earlier = last.neighbours if last and np.array_equal(rows, self._rows) else None
        is_same = earlier is not None and torch.equal(embeddings, self._embeddings)
        if last and is_same and not (last.awaits_umap and UMAP.is_ready()):
            return last

        distances, neighbours = neighbours_of(embeddings, NEIGHBOURS, earlier)
        carried = self._carry_over(rows, embeddings)
        points = None
        if len(rows) >= FEWEST_FOR_UMAP and UMAP.is_ready():
            is_warm = last is not None and last.kind == "UMAP" and len(rows) < 1.5 * len(self._rows)
            start = principal_plane(embeddings) if carried is None else carried
            jitter = np.random.default_rng(0).normal(0, 1e-3, start.shape)  # duplicates must be able to part
            points = UMAP.embed(distances, neighbours, start + jitter, is_warm)
        kind = "UMAP"
        if points is None or not np.isfinite(points).all():
            points, kind = principal_plane(embeddings), "PCA"
        points = _standardise(points)
        if carried is not None:
            points = points @ orthogonal_procrustes(points, carried)[0]
        self._rows, self._embeddings = rows, embeddings
        self._layout = Layout(points.astype(np.float32), neighbours.astype(np.int32), kind)
        return self._layout

    def _carry_over(self, rows: np.ndarray, embeddings: Tensor) -> np.ndarray | None:
        """Known points start where they were, and new ones beside the known point most like them."""
        known = np.isin(rows, self._rows)
        if self._layout is None or not known.any():
            return None
        start = np.empty((len(rows), 2), np.float32)
        start[known] = self._layout.points[np.searchsorted(self._rows, rows[known])]
        if not known.all():
            start[~known] = start[known][
                nearest(embeddings[np.flatnonzero(known)], embeddings[np.flatnonzero(~known)], 1)[1][:, 0]
            ]
        return start


def principal_plane(embeddings: Tensor) -> np.ndarray:
    plane = principal_components(embeddings, 2).numpy()
    return _standardise(np.pad(plane, ((0, 0), (0, 2 - plane.shape[1]))))


def _standardise(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(0)
    return centred / max(float(centred.std()), 1e-9)
