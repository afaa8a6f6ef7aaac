"""k-means and principal components."""

import numpy as np
import torch
from torch import Tensor

from sslcore.geometry.neighbours import nearest

MOST_FITTED = 10_000
ITERATIONS = 20


def principal_components(points: Tensor, most: int) -> Tensor:
    centred = points - points.mean(0)
    axes = torch.linalg.eigh((centred.T @ centred).double())[1].flip(1)[:, :most]
    return centred @ axes.float()


def k_means(points: Tensor, clusters: int, seed: int) -> np.ndarray:
    """Each point's cluster. Centres are fitted on a sample, and there are no more than distinct points."""
    from sklearn.cluster import KMeans

    sample = points[np.random.default_rng(seed).permutation(len(points))[:MOST_FITTED]].cpu().numpy()
    distinct = len({row.tobytes() for row in sample})
    model = KMeans(min(clusters, distinct), n_init=1, max_iter=ITERATIONS, random_state=seed).fit(sample)
    return nearest(torch.from_numpy(model.cluster_centers_).to(points.device), points, 1)[1][:, 0]
