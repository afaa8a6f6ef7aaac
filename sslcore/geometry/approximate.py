"""Neighbour search in large pools: a compressed FAISS index proposes, and exact distances decide."""

import numpy as np

Found = tuple[np.ndarray, np.ndarray]

RECALL = 0.97  # on the trial queries, which leaves a margin above the promised 0.95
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
        gaps = np.empty(proposed.shape, np.float32)
        pointers = map(faiss.swig_ptr, (gaps, asked, points, proposed))
        faiss.fvec_L2sqr_by_idx(*pointers, points.shape[1], len(asked), proposals)  # type: ignore[attr-defined]
        order = np.where(proposed < 0, np.inf, gaps).argsort(1, kind="stable")[:, :k]
        return np.take_along_axis(gaps, order, 1), np.take_along_axis(proposed, order, 1)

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
