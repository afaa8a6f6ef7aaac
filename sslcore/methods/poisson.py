from collections.abc import Iterator

import numpy as np
from scipy import sparse

from sslcore.methods.base import Card, param
from sslcore.methods.components.graphs import GraphMethod, GraphParams, conjugate_gradients, degrees


class Poisson(GraphMethod):
    card = Card(
        title="Poisson learning",
        idea="Join each image to those most like it, and let every label act as a source of heat for its "
        "class. Each image takes the class that warms it most.",
        assumption="Manifold: images joined by a chain of near neighbours share a class.",
        loss=r"(D - W)\,U = B,\quad B_i = y_i - \bar y \text{ if } i \text{ is labelled, else } 0",
        paper="Calder et al. 2020, Poisson Learning",
        choose_when="You have good features and only a few labels per class.",
    )

    class Params(GraphParams):
        leak: float = param(1e-4, (1e-9, 10), "Heat lost at each edge. The paper loses none.", frozen=0.03)

    def solve(self) -> Iterator[np.ndarray]:
        return heat_flow(self.graph(), self.one_hot(), self.params.leak)


def heat_flow(graph: sparse.csr_array, given: np.ndarray, leak: float) -> Iterator[np.ndarray]:
    is_labelled = given.sum(1, keepdims=True)
    sources = given - is_labelled * given.sum(0) / is_labelled.sum()
    return conjugate_gradients((1 + leak) * degrees(graph) - graph, sources)
