from collections.abc import Iterator

import numpy as np
from scipy import sparse

from sslcore.methods.base import Card, param
from sslcore.methods.components.graphs import GraphMethod, GraphParams, conjugate_gradients, degrees


class LabelSpreading(GraphMethod):
    card = Card(
        title="Label spreading",
        idea="Labels flow along the edges of the neighbour graph, fading as they go. Unlike in propagation, a "
        "label can be overruled by its surroundings.",
        assumption="Manifold: images joined by a chain of near neighbours share a class.",
        loss=r"F = (1 - \alpha)\,(I - \alpha D^{-1/2} W D^{-1/2})^{-1}\,Y",
        paper="Zhou et al. 2004, Learning with Local and Global Consistency",
        choose_when="Some of your labels may be wrong.",
    )

    class Params(GraphParams):
        alpha: float = param(0.99, (0, 0.9999), "Share of a label that survives each edge.", frozen=0.9)

    def solve(self) -> Iterator[np.ndarray]:
        graph, given, alpha = self.graph(), self.one_hot(), self.params.alpha
        scale = degrees(graph).power(-0.5)
        matrix = sparse.eye_array(len(given)) - alpha * scale @ graph @ scale
        yield from conjugate_gradients(matrix, (1 - alpha) * given / given.sum(0).clip(1))
