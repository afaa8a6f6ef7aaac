"""A graph's answer, blended with the labels-only probe as far as cross-validation on the labels favours either."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.methods.base import Task, Watched, one_hot
from sslcore.methods.components.graphs import GraphMethod
from sslcore.methods.supervised import Probe
from sslcore.models.heads import ABSENT_LOGIT, logistic_regression

Linear = tuple[Tensor, Tensor]  # weight and bias

FOLDS, MOST_CHECKED = 3, 1000
SHARES = torch.linspace(0, 1, 11)  # of the probe in the blend
SCALES = torch.logspace(-0.25, 1.25, 13)  # of its logits
USUAL_SCALE = 3
EVEN_AT = 40  # labels per class at which, before any evidence, probe and graph count alike


class BlendedMethod(GraphMethod):
    """Both answers are linear layers of the same head, so a share of 1 is exactly the baseline."""

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        self.probe_share = 0.0

    def transduce(self, labels: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the pool's scores after each of at most `steps` iterations."""
        raise NotImplementedError

    def layer_of(self, scores: np.ndarray, labels: np.ndarray) -> Linear:
        """The head's layer that stands for the last scores of `transduce`."""
        raise NotImplementedError

    @property
    def expanded(self) -> Tensor:
        """What the head's layer is given for the pool, or for a fair sample of it."""
        return self.network.head.expand(self.features)

    def solve(self) -> Iterator[np.ndarray]:
        return self.transduce(self.known)

    def fit_head(self) -> None:
        if self.done < self.steps:
            super().fit_head()
            return
        self.probe_share, scale = self.weigh_evidence()
        layers = zip(*self.comparable(self.scores, self.known), strict=True)
        weight, bias = (scale * torch.lerp(ours, probe, self.probe_share) for ours, probe in layers)
        self.network.head.assign(weight, bias.where(self.random.send(self.one_hot()).any(0), 3 * ABSENT_LOGIT))

    def comparable(self, scores: np.ndarray, labels: np.ndarray) -> list[Linear]:
        """The layer of these scores and the probe of these labels, each with logits of mean 0 and deviation 1."""
        head, rows = self.network.head, np.flatnonzero(labels >= 0)
        given = self.random.send(one_hot(labels[rows], self.task.classes))
        probe = logistic_regression(
            head.expand(self.features[rows]), given, head.leniency * Probe.Params.resolve().penalty
        )
        layers, present = [], given.any(0)
        for weight, bias in (self.layer_of(scores, labels), probe):
            weight = (weight - weight[present].mean(0)) * present[:, None]
            bias = (bias - bias[present].mean()).where(present, 0)
            deviation = F.linear(self.expanded, weight[present], bias[present]).std().clamp_min(1e-6)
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
            (scores,) = deque(self.transduce(labels), maxlen=1)
            checked = held[:: 1 + len(held) // MOST_CHECKED]
            expanded = self.network.head.expand(self.features[checked])
            ours, probes = (F.linear(expanded, *layer).cpu() for layer in self.comparable(scores, labels))
            logits = torch.lerp(ours, probes, SHARES[:, None, None, None]) * SCALES[:, None, None]
            logits[..., torch.from_numpy(counts == 0)] = -torch.inf
            log_odds += logits.log_softmax(-1)[..., np.arange(len(checked)), self.known[checked]].sum(-1)
        odds = log_odds.flatten().softmax(0).view(log_odds.shape)
        return float(odds.sum(1) @ SHARES), float(odds.sum(0) @ SCALES)

    def watch(self) -> Watched:
        return {"Share of the labels-only model in the blend": torch.tensor(self.probe_share)} | super().watch()
