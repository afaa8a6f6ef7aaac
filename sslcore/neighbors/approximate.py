"""Neighbour search in large pools: a compressed FAISS index proposes, and exact distances decide."""

import numpy as np
import torch

Found = tuple[np.ndarray, np.ndarray]

RECALL = 0.97  # on the trial queries, which leaves a margin above the promised 0.95
RECALL_FOR_MAPS, SECOND_HAND = 0.9, 5
TRIALS, QUERIES_AT_ONCE = 256, 16_384
MOST_DIMENSIONS, TRAINING_PER_LIST = 128, 40


def search_approximately(queries: np.ndarray, points: np.ndarray, k: int) -> Found:
    """Squared distances and indices, as from `faiss.knn`. The effort doubles until trial queries reach RECALL."""
    import faiss

    lists, width = int(1.3 * len(points) ** 0.5), min(points.shape[1], MOST_DIMENSIONS) // 2 * 2
    index = faiss.index_factory(points.shape[1], f"PCAR{width},IVF{lists},PQ{width // 2}x4fs")
    inverted = faiss.extract_index_ivf(index)
    inverted.cp.niter, inverted.cp.min_points_per_centroid = 6, 1
    draw = np.random.default_rng(0)
    index.train(points[np.sort(draw.permutation(len(points))[: lists * TRAINING_PER_LIST])])
    for start in range(0, len(points), 4 * QUERIES_AT_ONCE):
        index.add(points[start : start + 4 * QUERIES_AT_ONCE])

    def search(asked: np.ndarray, probes: int, proposals: int) -> Found:
        inverted.nprobe = probes
        proposed = index.search(asked, proposals)[1]
        if (short := proposed[:, k - 1] < 0).any():  # their lists held too few points
            proposed[short] = faiss.knn(asked[short], points, proposals)[1]
        return closest_of(proposed, asked, points, k)

    trial = queries[draw.choice(len(queries), TRIALS)]
    # By distance rather than identity, so that copies count as each other.
    reach = faiss.knn(trial, points, k)[0][:, -1:] * 1.0001 + 1e-6 * np.square(trial).sum(1, keepdims=True)
    effort = (8, 3 * k)
    while (search(trial, *effort)[0] <= reach).mean() < RECALL:
        if effort[0] > lists / 2 or effort[1] > len(points) / 50:  # no structure to exploit
            return faiss.knn(queries, points, k)
        options = ((2 * effort[0], effort[1]), (effort[0], 2 * effort[1]))
        effort = max(options, key=lambda each: (search(trial, *each)[0] <= reach).mean())
    found = [search(queries[at : at + QUERIES_AT_ONCE], *effort) for at in range(0, len(queries), QUERIES_AT_ONCE)]
    return np.concatenate([each[0] for each in found]), np.concatenate([each[1] for each in found])


def closest_of(proposed: np.ndarray, queries: np.ndarray, points: np.ndarray, k: int) -> Found:
    """The k nearest among each query's proposed points, of which -1 is none."""
    import faiss

    gaps = np.empty(proposed.shape, np.float32)
    pointers = map(faiss.swig_ptr, (gaps, queries, points, proposed))
    faiss.fvec_L2sqr_by_idx(*pointers, points.shape[1], *proposed.shape)  # type: ignore[attr-defined]
    squared, order = (each.numpy() for each in torch.from_numpy(np.where(proposed < 0, np.inf, gaps)).topk(k, 1, False))
    return squared, np.take_along_axis(proposed, order, 1)


def search_again(points: np.ndarray, earlier: np.ndarray) -> Found | None:
    """Each point's nearest others among its earlier neighbours and theirs; None if they have moved too far for that."""
    import faiss

    own, k = np.arange(len(points))[:, None], earlier.shape[1]
    proposed = np.sort(np.hstack([earlier, earlier[earlier[:, :SECOND_HAND], :SECOND_HAND].reshape(len(own), -1)]))
    proposed[:, 1:][proposed[:, 1:] == proposed[:, :-1]] = -1
    squared, indices = closest_of(np.where(proposed == own, -1, proposed).astype(np.int64), points, points, k)
    trial = slice(None, None, len(points) // 100)
    exact = faiss.knn(points[trial], points, k + 1)[0]
    return (squared, indices) if (squared[trial] <= exact[:, -1:] * 1.0001).mean() >= RECALL_FOR_MAPS else None
