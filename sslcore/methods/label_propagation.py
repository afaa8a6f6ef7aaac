from collections.abc import Iterator

import numpy as np
from scipy import sparse

from sslcore.methods.base import Card, param
from sslcore.methods.components.graphs import GraphMethod, GraphParams, conjugate_gradients, degrees


class LabelPropagation(GraphMethod):
    card = Card(
        title="Label propagation",
        idea="Join each image to those most like it, and hold the labelled ones fixed. Every other image takes the"
        " average of its neighbours until nothing changes.",
        assumption="Manifold: images joined by a chain of near neighbours share a class.",
        loss=r"\sum_{ij} W_{ij}\,\lVert F_i - F_j\rVert^2 \text{ with } F_i = y_i \text{ where labelled}",
        paper="Zhu and Ghahramani 2002, Learning from Labeled and Unlabeled Data with Label Propagation",
        choose_when="You trust every label, and have at least several per class.",
    )

    class Params(GraphParams):
        iterations: int = param(200, (1, 10_000), GraphParams.declared()["iterations"].help, frozen=100)
        class_mass: str = param(
            "labels", ("labels", "free"), "Scale each class's total to its share of the labels, or not."
        )

    def solve(self) -> Iterator[np.ndarray]:
        given, free = self.one_hot(), self.known < 0
        for scores in harmonic(self.graph(), given, leak=1e-9):  # definite even where no label reaches
            if self.params.class_mass == "labels":
                scores[free] *= given.sum(0) / scores[free].sum(0).clip(1e-12)
            yield scores


def harmonic(graph: sparse.csr_array, given: np.ndarray, leak: float) -> Iterator[np.ndarray]:
    """Ever better scores that equal the given labels, and elsewhere the neighbours' mean over 1 + `leak`."""
    free = np.flatnonzero(~given.any(1))
    laplacian = sparse.csr_array((1 + leak) * degrees(graph) - graph)
    for solution in conjugate_gradients(laplacian[free][:, free], (graph @ given)[free]):
        scores = given.astype(float)
        scores[free] = solution
        yield scores
