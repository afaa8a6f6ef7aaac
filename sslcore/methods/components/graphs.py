"""What the graph methods share: the graph, and a sparse solver that moves labels one edge per iteration."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from torch import Tensor

from sslcore.methods.base import BaseParams, TransductiveMethod, Watched, param
from sslcore.models.tensor_store import TensorStore
from sslcore.neighbors.search import affinity, neighbours_of

TOLERANCE = 1e-7

_graphs: WeakKeyDictionary[TensorStore, dict[object, sparse.csr_array]] = WeakKeyDictionary()


class GraphParams(BaseParams):
    neighbours: int = param(10, (2, 200), "Edges from each image to those most like it.")
    iterations: int = param(200, (1, 10_000), "The most edges that a label can travel.", frozen=30)


class GraphMethod(TransductiveMethod):
    def watch(self) -> Watched:
        return {"Share of the pool that labels have reached": self.kept.float().mean()}

    def graph_space(self) -> Tensor:
        return self.features

    def graph(self) -> sparse.csr_array:
        """W. It depends on no label, so it is built once for as long as the pool lives."""
        built, key = _graphs.setdefault(self.task.pool, {}), (type(self).graph_space, *vars(self.params).items())
        if key not in built:
            built[key] = affinity(*neighbours_of(self.graph_space(), self.params.neighbours))
        return built[key]


def degrees(graph: sparse.csr_array) -> sparse.dia_array:
    """D."""
    return sparse.diags_array(graph.sum(1))


def conjugate_gradients(matrix: sparse.sparray, target: np.ndarray) -> Iterator[np.ndarray]:
    """Ever better X with matrix @ X = target, for all columns at once. SciPy's takes one, and hides its steps."""
    matrix, scale = sparse.csr_array(matrix), 1 / matrix.diagonal()[:, None]
    solution, residual = np.zeros(target.shape), target.astype(np.float64)
    direction = scale * residual
    size = first_size = np.einsum("ij,ij->j", residual, direction)
    while True:
        change = matrix @ direction
        stride = size / np.einsum("ij,ij->j", direction, change).clip(1e-300)
        solution, residual = solution + stride * direction, residual - stride * change
        yield solution
        last_size, size = size, np.einsum("ij,ij->j", residual, scale * residual)
        if (size <= TOLERANCE**2 * first_size).all():
            return
        direction = scale * residual + size / last_size.clip(1e-300) * direction
