from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sslcore.methods.parts.base import Card
from sslcore.methods.parts.graphs import GraphParams, GraphSolver, conjugate_gradients, degrees
from sslcore.methods.parts.params import param


class Poisson(GraphSolver):
    name = "poisson"
    card = Card(
        title="Poisson learning",
        idea="Join each image to those most like it, and let every label act as a source of heat for its "
        "class. Each image takes the class that warms it most.",
        assumption="Manifold: images joined by a chain of near neighbours share a class.",
        loss=r"(D - W)\,U = B,\quad B_i = y_i - \bar y \text{ if } i \text{ is labelled, else } 0",
        paper="Calder et al. 2020, Poisson Learning",
        choose_when="You have good features and only a few labels per class.",
    )

    @dataclass(frozen=True)
    class Params(GraphParams):
        leak: float = param(1e-4, (1e-9, 10), "Heat lost at each edge. The paper loses none.", frozen=0.05)

    def solve(self) -> Iterator[np.ndarray]:
        graph, sources = self.graph(), self.one_hot()
        sources[self.labelled] -= sources[self.labelled].mean(0)
        yield from conjugate_gradients((1 + self.params.leak) * degrees(graph) - graph, sources)
