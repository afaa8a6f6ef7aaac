"""Nearest neighbours, and the sparse graph that joins them."""

import sys
from importlib.util import find_spec

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

MOST_PAIRS_AT_ONCE = 2**26
# FAISS and torch crash in one process on macOS, each bringing its own OpenMP, and a bare GPU box has no FAISS.
USE_FAISS = sys.platform != "darwin" and find_spec("faiss") is not None


def nearest(points: Tensor, queries: Tensor, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Euclidean distances and indices of the min(k, n) points closest to each query, closest first."""
    k = min(k, len(points))
    if USE_FAISS and points.device.type == "cpu":
        import faiss

        squared, indices = faiss.knn(queries.contiguous().numpy(), points.contiguous().numpy(), k)
        return np.sqrt(squared.clip(0)), indices
    chunks = queries.split(max(1, MOST_PAIRS_AT_ONCE // len(points)))
    found = [torch.cdist(chunk, points).topk(k, largest=False) for chunk in chunks]
    return tuple(torch.cat(parts).cpu().numpy() for parts in zip(*found, strict=True))  # type: ignore[return-value]


def neighbours_of(points: Tensor, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's min(k, n - 1) nearest others."""
    distances, indices = nearest(points, points, k + 1)
    # Among duplicates a point need not come first in its own list, or appear at all.
    is_self = indices == np.arange(len(points))[:, None]
    is_self[~is_self.any(1), -1] = True
    shape = (len(points), indices.shape[1] - 1)
    return distances[~is_self].reshape(shape), indices[~is_self].reshape(shape)


def affinity(distances: np.ndarray, indices: np.ndarray) -> sparse.csr_array:
    """Symmetric weights exp(-4 d^2 / d_k^2), which need no global scale (Calder et al. 2020)."""
    count, k = indices.shape
    weights = np.exp(-4 * (distances / distances[:, -1:].clip(1e-6)) ** 2)
    directed = sparse.csr_array((weights.ravel(), indices.ravel(), np.arange(count + 1) * k), (count, count))
    return ((directed + directed.T) / 2).astype(np.float64)
