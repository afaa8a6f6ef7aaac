"""Turning what a model sees into a frame."""

import numpy as np

from sslcore.data.dataset import UNLABELLED
from sslcore.models.network import Network
from sslcore.models.tensor_store import TensorStore
from sslcore.neighbors.boundary import approximate_surface, exact_surface
from sslcore.neighbors.layout import NEIGHBOURS, Layout, Projector
from sslcore.neighbors.search import neighbours_of
from sslcore.strategies.context import QueryContext
from sslcore.strategies.picking import Pick, pick
from sslcore.training.inference import infer
from sslcore.workspace.frames import Frame

MAP_STRATEGIES = ("entropy", "margin", "k-center")
MAP_PICKS = 6
MOST_MAPPED = 100_000


def sample_rows(labels: np.ndarray, size: int) -> np.ndarray:
    """A fixed random sample of the pool, which takes in the labelled images if they are few."""
    order = np.random.default_rng(0).permutation(len(labels))[:size]
    labelled = np.flatnonzero(labels != UNLABELLED)
    if len(labelled) > size // 4:
        return np.sort(order)
    return np.union1d(labelled, order[~np.isin(order, labelled)][: size - len(labelled)])


def draw_frame(
    projector: Projector,
    step: int,
    rows: np.ndarray,
    context: QueryContext,
    pseudo_labels: np.ndarray,
    plane: "Plane | None" = None,
    picks: dict[str, list[Pick]] | None = None,
) -> Frame:
    """`context` and `pseudo_labels` cover the pool images in `rows`."""
    if plane:
        layout = Layout(plane.points[rows], neighbours_of(context.embeddings, NEIGHBOURS)[1], "exact")
    else:
        layout = projector.project(rows, context.embeddings)
    predictions, confidence, surface = np.full(len(rows), UNLABELLED), np.zeros(len(rows), np.float32), None
    if context.model:
        confidence, predictions = (each.numpy() for each in context.model.probabilities.max(1))
        surface = (
            exact_surface(layout.points, plane.predict)
            if plane and plane.network
            else approximate_surface(layout.points, predictions)
        )
    if picks is None:
        picks = {name: pick(context, name, MAP_PICKS) for name in MAP_STRATEGIES}
    return Frame(step, rows, context.labels, predictions, confidence, pseudo_labels, layout, surface, picks)


class Plane:
    """Two-dimensional data is its own map, and the model can be asked about any spot on it."""

    def __init__(self, network: Network | None, pool: TensorStore) -> None:
        self.network, self._device = network, pool.device
        self.points = pool.take(np.arange(len(pool))).cpu().numpy()

    def predict(self, spots: np.ndarray) -> np.ndarray:
        assert self.network is not None
        return infer(self.network, TensorStore.hold(spots, self._device)).probabilities.numpy()

    @classmethod
    def of(cls, network: Network, pool: TensorStore) -> "Plane | None":
        return cls(network, pool) if pool.sample(1).shape[1:] == (2,) else None
