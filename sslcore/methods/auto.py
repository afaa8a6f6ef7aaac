"""The default: a graph's guesses, refined by EM and blended with the labels-only probe as far as they earn it."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from sslcore.methods.base import FROZEN, MODES, SCRATCH, Card, Method, Task, one_hot, param
from sslcore.methods.blended_propagation import BlendedPropagation
from sslcore.methods.components.blending import BlendedMethod, Linear
from sslcore.methods.components.gaussians import fit_gaussians
from sslcore.methods.components.graphs import GraphParams
from sslcore.methods.mean_teacher import MeanTeacher
from sslcore.methods.poisson import Poisson, heat_flow
from sslcore.neighbors.clusters import whitener


class Auto(BlendedMethod):
    card = Card(
        title="Automatic",
        idea="On features, spread the labels over the graph, refine that with a Gaussian mixture, and blend in "
        "the labels-only model as far as cross-validation on the labels favours it. On points run blended "
        "propagation, and on pixels Mean Teacher.",
        assumption="Images of a class cluster together. Where the labels say otherwise, it falls back on them.",
        loss=r"(1 - s)\,\mathrm{EM}(\mathrm{Poisson}(y)) + s\,\mathrm{probe}(y),\quad s \text{ by cross-validation}",
        paper="Built on Calder et al. 2020, Poisson Learning, and on Tarvainen and Valpola 2017",
        choose_when="You want a good result without choosing.",
    )
    modes = MODES

    class Params(GraphParams):
        iterations: int = param(30, (2, 1000), "Iterations in all: two thirds on the graph, then EM.")
        leak: float = param(0.03, (1e-9, 10), Poisson.Params.declared()["leak"].help)
        whitening: float = param(0.25, (0, 1), "How far the graph discounts ways in which neighbours differ.")
        shrinkage: float = param(0.15, (1e-4, 1000), "Pull of the mixture's covariance towards a sphere.")

    @classmethod
    def variant(cls, mode: str, on_vectors: bool) -> type[Method]:
        if mode == FROZEN:
            return cls
        return BlendedPropagation if on_vectors and mode == SCRATCH else MeanTeacher

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.second_moment = self.features.T @ self.features / len(self.features)
        self.ridge = params.shrinkage * max(float(self.second_moment.diagonal().mean()), 1e-6)

    def graph_space(self) -> Tensor:
        return whitener(self.features, self.params.whitening)(self.features)

    def transduce(self, labels: np.ndarray) -> Iterator[np.ndarray]:
        given, on_graph = one_hot(labels, self.task.classes), 2 * self.steps // 3
        # Each class gives off the same heat, or one with many labels would flood those with few.
        counts = self.one_hot().sum(0).clip(1)
        for heat in islice(heat_flow(self.graph(), given * (counts.max() / counts), self.params.leak), on_graph):
            yield heat
        guesses = np.where(given.any(0), heat, -np.inf).argmax(1)
        # Every image counts in the second moment, so those that no label reached are shared out evenly.
        undecided = given.any(0) / given.any(0).sum()
        scores = np.where(heat.any(1, keepdims=True), one_hot(guesses, self.task.classes), undecided)
        yield scores
        for _ in range(self.steps - on_graph - 1):  # the last M-step gives the head
            shares = F.linear(self.features, *self.layer_of(scores, labels)).softmax(1)
            scores = shares.where(shares > 1e-12, 0).cpu().numpy()  # denormal numbers would slow the next product
            yield scores

    def layer_of(self, scores: np.ndarray, labels: np.ndarray) -> Linear:
        """EM's M-step, in which given labels outrank the scores."""
        shares = np.where(labels[:, None] >= 0, one_hot(labels, self.task.classes), scores).astype(np.float32)
        weight, bias, _ = fit_gaussians(self.features, self.random.send(shares), self.second_moment, self.ridge)
        return weight, bias
