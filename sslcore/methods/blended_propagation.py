"""What `auto` is on points, and the quick model of raw pixels."""

import math
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from sslcore.methods.base import SCRATCH, Card, one_hot, param
from sslcore.methods.components.blending import BlendedMethod, Linear
from sslcore.methods.components.graphs import GraphParams, conjugate_gradients, degrees
from sslcore.methods.label_propagation import harmonic

MOST_REGRESSED = 5000
RIDGE = 1e-5  # per pool image
SUPPORT_LEAK = 1e-5  # so small that support is nearly even over a cluster, however long and thin
MEDIAN_LOG_ODDS = 4  # of an image's best class against its second


class BlendedPropagation(BlendedMethod):
    card = Card(
        title="Blended propagation",
        idea="Propagate the labels over the graph, and offset the pull of classes that have more of them. "
        "Blend in the labels-only model as far as cross-validation on the labels favours it.",
        assumption="Manifold: images joined by a chain of near neighbours share a class. Where the labels say "
        "otherwise, it falls back on them.",
        loss=r"(1 - s)\,F + s\,\mathrm{probe}(y),\quad F \text{ harmonic},\ s \text{ by cross-validation}",
        paper="Built on Zhu, Ghahramani and Lafferty 2003, Gaussian Fields and Harmonic Functions",
        choose_when="You have points or raw pixels, and labels that are picked or uneven between classes.",
    )
    modes = (SCRATCH,)
    needs = "it works on points and raw pixels, and `auto` does its work on features"

    class Params(GraphParams):
        leak: float = param(1e-3, (1e-9, 10), "Share of a label that is lost at each edge.")

    def transduce(self, labels: np.ndarray) -> Iterator[np.ndarray]:
        given = one_hot(labels, self.task.classes)
        for scores in islice(harmonic(self.graph(), given, self.params.leak), self.steps):
            yield class_mass_normalised(scores.clip(0))

    def layer_of(self, scores: np.ndarray, labels: np.ndarray) -> Linear:
        """Ridge regression onto soft labels, so that the probe decides wherever the graph is in doubt."""
        votes = (soft_labels(scores[self.sampled]) - 1 / self.task.classes) * self.support(labels)[self.sampled]
        centre, targets = self.expanded.mean(0), self.random.send(votes.astype(np.float32))
        products = (self.expanded.T @ (targets - targets.mean(0))).cpu().double()
        weight = torch.cholesky_solve(products, self.gram_factor).T.float().to(centre.device)
        return weight, targets.mean(0) - weight @ centre

    def support(self, labels: np.ndarray) -> np.ndarray:
        """A column from 0 to 1: how much of the classes' labels lies in each image's cluster, against the mean.

        A cluster with one of a class's many labels is pure only for want of asking. Were the model sure of it,
        picking by doubt would never ask there again.
        """
        graph, given = self.graph(), one_hot(labels, self.task.classes)
        sources = (given / given.sum(0).clip(1)).sum(1, keepdims=True)
        flow = conjugate_gradients((1 + SUPPORT_LEAK) * degrees(graph) - graph, sources)
        (heat,) = deque(islice(flow, self.steps), maxlen=1)
        return (heat / heat.mean()).clip(0, 1)

    @property
    def sampled(self) -> slice:
        return slice(None, None, math.ceil(len(self.task.pool) / MOST_REGRESSED))

    @cached_property
    def expanded(self) -> Tensor:
        return self.network.head.expand(self.features[self.sampled])

    @cached_property
    def gram_factor(self) -> Tensor:
        centred = self.expanded - self.expanded.mean(0)
        gram = (centred.T @ centred).cpu().double()
        gram.diagonal().add_(RIDGE * len(centred))
        return torch.linalg.cholesky(gram)


def class_mass_normalised(scores: np.ndarray) -> np.ndarray:
    """Shares of each row, with the classes' totals evened out as far as the scores are flat.

    Flat scores mostly repeat how many labels each class has. Scores that differ between clusters tell of the
    classes' real sizes, and evening those out would hide the doubt in a cluster that holds labels of several.
    """
    shares = _row_shares(scores)
    mean = shares.mean(0)
    flatness = 1 - np.square(shares - mean).mean(0).sum() / max(mean @ (1 - mean), 1e-12)
    return _row_shares(scores / scores.mean(0).clip(1e-12) ** flatness)


def _row_shares(scores: np.ndarray) -> np.ndarray:
    return scores / scores.sum(1, keepdims=True).clip(1e-300)


def soft_labels(scores: np.ndarray) -> np.ndarray:
    """In many dimensions the scores are nearly flat, with spikes at the labels, so their own scale means little."""
    second, best = np.sort(scores, axis=1)[:, -2:].T
    return softmax(scores * (MEDIAN_LOG_ODDS / max(np.median(best - second), 1e-12)), axis=1)
