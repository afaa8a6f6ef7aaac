"""Fit, infer, pick. Runs, Annotate, simulations, the Playground and the estimator all go through here."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from sslcore.config import ResolvedConfig
from sslcore.data.bags import members_of
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.diagnostics import metrics
from sslcore.embeddings.embedder import NewNetwork, RawInputs
from sslcore.models.config import ModelConfig
from sslcore.models.network import Network
from sslcore.models.tensor_store import TensorStore
from sslcore.progress import Progress, silent
from sslcore.randomness import Random, seeded_weights
from sslcore.strategies.context import Model, QueryContext
from sslcore.training.inference import Inference, can_learn, infer, pool_sample, views_for
from sslcore.training.trainer import Trainer


class TrainTestData(NamedTuple):
    pool: TensorStore
    test: TensorStore
    test_truth: np.ndarray
    test_bags: np.ndarray

    @classmethod
    def prepare(cls, data: Dataset, config: ResolvedConfig, cache: Path, progress: Progress = silent) -> Self:
        return cls.split(data, config.model.inputs(data, torch.device(config.device), cache, progress))

    @classmethod
    def split(cls, data: Dataset, inputs: TensorStore) -> Self:
        return cls(inputs.subset(data.pool), inputs.subset(data.test), data.labels[data.test], data.bags[data.test])

    def to(self, device: torch.device) -> "TrainTestData":
        """A copy that holds only its own rows, and can be sent to another machine."""
        return self._replace(pool=self.pool.to(device), test=self.test.to(device))


@dataclass(frozen=True, eq=False)
class Learner:
    """One configuration on one pool. It keeps the pool's graph, so that new labels cost only a fit."""

    config: ResolvedConfig
    tensors: TrainTestData
    classes: list[str]
    copies: np.ndarray  # per pool image, like the labels below

    @classmethod
    def on(cls, data: Dataset, config: ResolvedConfig, inputs: TensorStore) -> Self:
        return cls(config, TrainTestData.split(data, inputs), data.classes, data.copies[data.pool])

    def start(self, labels: np.ndarray, with_baseline: bool = True, **groups: np.ndarray) -> Trainer:
        """For a caller that watches the steps."""
        return Trainer(self.config, self.tensors.pool, labels, len(self.classes), with_baseline, **groups)

    def fit(self, labels: np.ndarray, with_baseline: bool = True, progress: Progress = silent) -> "FittedModel":
        """Until two classes have a label, the result only embeds."""
        if not can_learn(labels):
            return FittedModel(self, labels, self._untrained_network())
        trainer = self.start(labels, with_baseline)
        trainer.finish(progress)
        baseline = trainer.baseline.predictor() if with_baseline else None
        return FittedModel(self, labels, trainer.method.predictor(), baseline, trainer.seconds)

    def test(
        self,
        network: Network,
        rows: np.ndarray | None = None,
        progress: Progress = silent,
        bag_scores: Callable[[Tensor, Tensor], Tensor] | None = None,
    ) -> metrics.Accuracies:
        """On these rows of the test set, or all. With `bag_scores`, whole groups are scored."""
        rows = np.arange(len(self.tensors.test)) if rows is None else rows
        seen, truth = infer(network, self.tensors.test.subset(rows), progress), self.tensors.test_truth[rows]
        guesses = seen.predictions
        accuracy = metrics.accuracy(guesses, truth)
        if bag_scores:
            bags = members_of(self.tensors.test_bags[rows])
            scores = [bag_scores(*seen.subset(bag)).numpy() for bag in bags]
            accuracy = metrics.bag_accuracy(scores, [truth[bag] for bag in bags])
            for bag, each in zip(bags, scores, strict=True):
                guesses[bag] = each.argmax()
        return accuracy, metrics.class_accuracy(guesses, truth, len(self.classes))

    def context(self, network: Network, seen: Inference, labels: np.ndarray, rows: np.ndarray) -> QueryContext:
        """What strategies need to pick among these pool rows, given what `network` has `seen` in them."""
        pool = self.tensors.pool.subset(rows)

        def perturbed(some: np.ndarray, random: Random) -> Tensor:
            views = views_for(self.config, pool_sample(pool), Random(random.seed(), pool.device))
            return infer(network, pool.subset(some), change=views.strong).probabilities

        model = Model(seen.probabilities, copy.deepcopy(network.head).cpu(), perturbed) if can_learn(labels) else None
        return QueryContext(seen.embeddings, labels[rows], self.classes, self.copies[rows], model, len(labels))

    def _untrained_network(self) -> Network:
        model = self.config.model
        if isinstance(model.embedder, NewNetwork):  # raw inputs say more than a random network's view of them
            model = ModelConfig(RawInputs(model.embedder.shape))
        with seeded_weights(0):
            return model.build(2, pool_sample(self.tensors.pool))


@dataclass(frozen=True, eq=False)
class FittedModel:
    learner: Learner
    labels: np.ndarray
    network: Network
    baseline: Network | None = None
    seconds: float = 0.0

    @cached_property
    def context(self) -> QueryContext:
        seen = infer(self.network, self.learner.tensors.pool)
        return self.learner.context(self.network, seen, self.labels, np.arange(len(self.labels)))

    @cached_property
    def score(self) -> metrics.Score:
        score = metrics.Score(int((self.labels != UNLABELLED).sum()), len(self.learner.tensors.test))
        if not can_learn(self.labels):
            return score
        accuracy, by_class = self.learner.test(self.network)
        baseline, baseline_by_class = self.learner.test(self.baseline) if self.baseline else (None, [])
        return metrics.Score(score.labels, score.test_size, accuracy, by_class, baseline, baseline_by_class)
