from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sslcore.methods.parts.base import Card
from sslcore.methods.parts.params import param
from sslcore.methods.parts.solver import GraphParams, GraphSolver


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
        iterations: int = param(300, (1, 10_000), "Edges that a label can travel.", frozen=40)

    def solve(self) -> Iterator[np.ndarray]:
        graph, sources = self.graph(), self.one_hot()
        sources[self.labelled] -= sources[self.labelled].mean(0)
        degrees = graph.sum(1)[:, None]
        heat = np.zeros_like(sources)
        while True:
            heat = (sources + graph @ heat) / degrees
            yield heat
