"""The default: a graph's guesses, refined by EM and blended with the labels-only probe as far as they earn it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.geometry.clusters import whitener
from sslcore.methods.mean_teacher import MeanTeacher
from sslcore.methods.parts.base import Card, Method, Task, Watched
from sslcore.methods.parts.gaussians import fit_gaussians
from sslcore.methods.parts.graphs import GraphParams, GraphSolver
from sslcore.methods.parts.params import MODES, param
from sslcore.methods.parts.solver import one_hot
from sslcore.methods.poisson import Poisson, heat_flow
from sslcore.methods.supervised import Probe
from sslcore.networks.heads import ABSENT_LOGIT, logistic_regression

Linear = tuple[Tensor, Tensor]  # weight and bias

FOLDS, MOST_CHECKED = 3, 1000
SHARES = torch.linspace(0, 1, 11)  # of the probe in the blend
SCALES = torch.logspace(-0.25, 1.25, 13)  # of its logits
USUAL_SCALE = 3
EVEN_AT = 40  # labels per class at which, before any evidence, probe and graph count alike


class Auto(GraphSolver):
    name = "auto"
    card = Card(
        title="Automatic",
        idea="On features, spread the labels over the graph, refine that with a Gaussian mixture, and blend in "
        "the labels-only model as far as cross-validation on the labels favours it. On pixels, run Mean Teacher.",
        assumption="Images of a class cluster together. Where the labels say otherwise, it falls back on them.",
        loss=r"(1 - s)\,\mathrm{EM}(\mathrm{Poisson}(y)) + s\,\mathrm{probe}(y),\quad s \text{ by cross-validation}",
        paper="Built on Calder et al. 2020, Poisson Learning, and on Tarvainen and Valpola 2017",
        choose_when="You want a good result without choosing.",
    )
    modes = MODES

    @dataclass(frozen=True)
    class Params(GraphParams):
        iterations: int = param(30, (2, 1000), "Iterations in all: two thirds on the graph, then EM.")
        leak: float = param(0.03, (1e-9, 10), Poisson.Params.declared()["leak"].help)
        whitening: float = param(0.25, (0, 1), "How far the graph discounts ways in which neighbours differ.")
        shrinkage: float = param(0.15, (1e-4, 1000), "Pull of the mixture's covariance towards a sphere.")

    @classmethod
    def variant(cls, mode: str, on_vectors: bool) -> type[Method]:
        return cls if mode == "frozen" else Poisson if on_vectors and mode == "scratch" else MeanTeacher

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.second_moment = self.features.T @ self.features / len(self.features)
        self.ridge = params.shrinkage * max(float(self.second_moment.diagonal().mean()), 1e-6)
        self.mixture: Linear | None = None
        self.probe_share = 0.0

    def graph_space(self) -> Tensor:
        return whitener(self.features, self.params.whitening)(self.features)

    def solve(self) -> Iterator[np.ndarray]:
        for scores, mixture in self.transduce(self.known):
            self.mixture = mixture
            yield scores

    def transduce(self, labels: np.ndarray) -> Iterator[tuple[np.ndarray, Linear | None]]:
        """The pool's scores after each iteration and, once EM has begun, the mixture that gives them."""
        given, on_graph = one_hot(labels, self.task.classes), 2 * self.steps // 3
        for heat in islice(heat_flow(self.graph(), given, self.params.leak), on_graph):
            yield heat, None
        guesses = np.where(given.any(0), heat, -np.inf).argmax(1)
        # Every image counts in the second moment, so those that no label reached are shared out evenly.
        undecided = given.any(0) / given.any(0).sum()
        shares = self.random.send(np.where(heat.any(1, keepdims=True), one_hot(guesses, self.task.classes), undecided))
        fixed, is_given = self.random.send(given), self.random.send(labels >= 0)[:, None]
        for _ in range(self.steps - on_graph):
            shares = fixed.where(is_given, shares)
            weight, bias, _ = fit_gaussians(self.features, shares, self.second_moment, self.ridge)
            shares = F.linear(self.features, weight, bias).softmax(1)
            shares = shares.where(shares > 1e-12, 0)  # denormal numbers would slow the next product severalfold
            yield shares.cpu().numpy(), (weight, bias)

    def fit_head(self) -> None:
        if self.done < self.steps or self.mixture is None:
            super().fit_head()
            return
        self.probe_share, scale = self.weigh_evidence()
        layers = zip(*self.comparable(self.mixture, self.known), strict=True)
        weight, bias = (scale * torch.lerp(mixture, probe, self.probe_share) for mixture, probe in layers)
        self.network.head.assign(weight, bias.where(self.mixture[1].isfinite(), 3 * ABSENT_LOGIT))

    def comparable(self, mixture: Linear, labels: np.ndarray) -> list[Linear]:
        """The mixture and the probe of these labels, each with logits of mean 0 and deviation 1 on the pool."""
        rows, given = np.flatnonzero(labels >= 0), self.random.send(one_hot(labels, self.task.classes))
        probe, present = logistic_regression(self.features[rows], given[rows], Probe.Params().penalty), given.any(0)
        layers = []
        for weight, bias in (mixture, probe):
            weight = (weight - weight[present].mean(0)) * present[:, None]
            bias = (bias - bias[present].mean()).where(present, 0)
            deviation = F.linear(self.features, weight[present], bias[present]).std().clamp_min(1e-6)
            layers.append((weight / deviation, bias / deviation))
        return layers

    def weigh_evidence(self) -> tuple[float, float]:
        """The posterior mean of the probe's share and of the scale, given how well held-out labels are predicted."""
        counts = np.bincount(self.known[self.labelled], minlength=self.task.classes)
        per_class = float(counts[counts > 0].mean())
        expected_share = per_class / (per_class + EVEN_AT)
        log_odds = -(((SHARES[:, None] - expected_share) / 0.3) ** 2 + ((SCALES / USUAL_SCALE).log() / 0.4) ** 2) / 2

        spare = self.labelled[counts[self.known[self.labelled]] > 1]  # a class's only label cannot be held out
        spare = spare[np.argsort(self.known[spare], kind="stable")]
        for held in (spare[fold::FOLDS] for fold in range(min(FOLDS, len(spare)))):
            labels = self.known.copy()
            labels[held] = -1
            ((_, mixture),) = deque(self.transduce(labels), maxlen=1)
            assert mixture is not None
            checked = held[:: 1 + len(held) // MOST_CHECKED]
            ours, probes = (
                F.linear(self.features[checked], *layer).cpu() for layer in self.comparable(mixture, labels)
            )
            logits = torch.lerp(ours, probes, SHARES[:, None, None, None]) * SCALES[:, None, None]
            logits[..., torch.from_numpy(counts == 0)] = -torch.inf
            log_odds += logits.log_softmax(-1)[..., np.arange(len(checked)), self.known[checked]].sum(-1)
        odds = log_odds.flatten().softmax(0).view(log_odds.shape)
        return float(odds.sum(1) @ SHARES), float(odds.sum(0) @ SCALES)

    def watch(self) -> Watched:
        return {"Share of the labels-only model in the blend": torch.tensor(self.probe_share)} | super().watch()
