"""Nearest neighbours, and the sparse graph that joins them."""

import subprocess
import sys
import threading
from functools import cache
from importlib.util import find_spec

import numpy as np
import torch
from scipy import sparse
from scipy.spatial import KDTree
from torch import Tensor

from sslcore.errors import UserError
from sslcore.neighbors.approximate import Found, search_again, search_approximately

MOST_PAIRS_AT_ONCE = 2**26
MOST_EXACT = 16_000  # points, if there are as many queries too
FEWEST_DIMENSIONS_TO_APPROXIMATE, FEWEST_FOR_SHORT_CUT = 16, 2000
# FAISS and torch crash in one process on macOS, each bringing its own OpenMP, and a bare GPU box has no FAISS.
USE_FAISS = sys.platform != "darwin" and find_spec("faiss") is not None
GPU_TRIAL = "import faiss, numpy; x = numpy.eye(64, dtype='f'); faiss.knn_gpu(faiss.StandardGpuResources(), x, x, 2)"

_gpu_turn = threading.Lock()  # FAISS's GPU code is not thread-safe


def nearest(points: Tensor, queries: Tensor, k: int, exact: bool = False) -> Found:
    """Euclidean distances and indices of the min(k, n) points closest to each query, closest first."""
    k, is_large = min(k, len(points)), min(len(points), len(queries)) > MOST_EXACT and not exact
    on_cpu = points.device.type == "cpu"
    if is_large and points.shape[1] < FEWEST_DIMENSIONS_TO_APPROXIMATE:
        distances, indices = KDTree(points.cpu()).query(queries.cpu(), np.arange(1, k + 1), workers=-1)
        return distances.astype(np.float32), indices
    if USE_FAISS and (on_cpu or (is_large and points.is_cuda and _faiss_runs_on_gpu())):
        import faiss

        stored, asked = points.cpu().contiguous().numpy(), queries.cpu().contiguous().numpy()
        if on_cpu:
            squared, indices = (search_approximately if is_large else faiss.knn)(asked, stored, k)
        else:
            with _gpu_turn:
                squared, indices = faiss.knn_gpu(faiss.StandardGpuResources(), asked, stored, k)
        return np.sqrt(squared.clip(0)), indices
    chunks = queries.split(max(1, MOST_PAIRS_AT_ONCE // len(points)))
    found = [torch.cdist(chunk, points).topk(k, largest=False) for chunk in chunks]
    return tuple(torch.cat(parts).cpu().numpy() for parts in zip(*found, strict=True))  # type: ignore[return-value]


@cache
def _faiss_runs_on_gpu() -> bool:
    """Tried in another process, because FAISS aborts on a GPU that it was not built for."""
    return subprocess.run([sys.executable, "-c", GPU_TRIAL], capture_output=True).returncode == 0


def neighbours_of(points: Tensor, k: int, earlier: np.ndarray | None = None) -> Found:
    """Each point's min(k, n - 1) nearest others. Those of an `earlier` moment are a short cut, fit for maps."""
    is_worth_trying = USE_FAISS and len(points) > FEWEST_FOR_SHORT_CUT
    if is_worth_trying and earlier is not None and (found := search_again(points.contiguous().numpy(), earlier)):
        return np.sqrt(found[0]), found[1]
    distances, indices = nearest(points, points, k + 1)
    # Among duplicates a point need not come first in its own list, or appear at all.
    is_self = indices == np.arange(len(points))[:, None]
    is_self[~is_self.any(1), -1] = True
    shape = (len(points), indices.shape[1] - 1)
    return distances[~is_self].reshape(shape), indices[~is_self].reshape(shape)


def affinity(distances: np.ndarray, indices: np.ndarray) -> sparse.csr_array:
    """Symmetric weights exp(-4 d^2 / d_k^2), which need no global scale (Calder et al. 2020)."""
    if (indices < 0).any() or not np.isfinite(distances).all():  # SciPy would write outside its arrays
        raise UserError("Some features are NaN or too large to compare. Check the backbone's weights.")
    count, k = indices.shape
    weights = np.exp(-4 * (distances / distances[:, -1:].clip(1e-6)) ** 2)
    directed = sparse.csr_array((weights.ravel(), indices.ravel(), np.arange(count + 1) * k), (count, count))
    return ((directed + directed.T) / 2).astype(np.float64)
