"""k-means, principal components and whitening."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.imports import slow_import
from sslcore.neighbors.search import nearest

FEW_DIMENSIONS = 16  # up to here, a vector's length is position; beyond, mostly noise
MOST_FITTED = 10_000
ITERATIONS = 20
WHITENING_SAMPLE = 1500


def principal_components(points: Tensor, most: int) -> Tensor:
    centred = points - points.mean(0)
    axes = torch.linalg.eigh((centred.T @ centred).double())[1].flip(1)[:, :most]
    return centred @ axes.float()


def whitener(points: Tensor, power: float) -> Callable[[Tensor], Tensor]:
    """Shrinks the directions in which near neighbours differ: those are mostly variation within a class."""
    points = points[:: 1 + len(points) // (5 * MOST_FITTED)]
    sample = points[:: 1 + len(points) // WHITENING_SAMPLE]
    around = points[nearest(points, sample, 6)[1][:, 1:]]
    gaps = (around - sample[:, None]).flatten(0, 1)
    spreads, axes = torch.linalg.eigh((gaps.T @ gaps).cpu().double())
    scaled = (axes * (spreads + 0.3 * spreads.mean() + 1e-9) ** -power).float().to(points.device)
    return lambda some: F.normalize(whitened := some @ scaled, out=whitened)


def k_means(points: Tensor, clusters: int, seed: int) -> np.ndarray:
    """Each point's cluster. Centres are fitted on a sample, and there are no more than distinct points."""
    sample = points[np.random.default_rng(seed).permutation(len(points))[:MOST_FITTED]].cpu().numpy()
    distinct = len({row.tobytes() for row in sample})
    model = slow_import("sklearn.cluster").KMeans(min(clusters, distinct), max_iter=ITERATIONS, random_state=seed)
    model.fit(sample)
    return nearest(torch.from_numpy(model.cluster_centers_).to(points.device), points, 1)[1][:, 0]
