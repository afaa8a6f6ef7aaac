"""A quick model of a data set's current labels: what the annotation loop picks and guesses with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from sslcore.config import DEFAULT_METHOD, TrainConfig, default_mode, resolve
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.diagnostics import metrics
from sslcore.diagnostics.review import PoolPredictions
from sslcore.errors import UserError
from sslcore.models.network import Network
from sslcore.models.tensor_store import TensorStore
from sslcore.progress import Progress, silent
from sslcore.strategies.context import QueryContext
from sslcore.training.inference import can_learn, context_of, infer, untrained_network
from sslcore.training.pretraining import pretrained
from sslcore.training.trainer import Trainer


class Score(NamedTuple):
    labels: int
    accuracy: float | None
    baseline_accuracy: float | None
    test_size: int
    class_accuracy: list[float | None]  # both empty while there is no model
    baseline_class_accuracy: list[float | None]
    has_uneven_classes: bool

    @property
    def balanced_accuracy(self) -> float | None:
        return metrics.balanced_accuracy(self.class_accuracy)

    @property
    def baseline_balanced_accuracy(self) -> float | None:
        return metrics.balanced_accuracy(self.baseline_class_accuracy)


@dataclass(frozen=True, eq=False)
class Assessment:
    data: Dataset
    network: Network
    pool: TensorStore
    context: QueryContext
    score: Score

    def outcome(self, flips: np.ndarray | None = None) -> PoolPredictions:
        data, context, rows = self.data, self.context, self.data.pool
        return PoolPredictions(
            classes=data.classes,
            paths=np.array(data.paths)[rows],
            digests=np.array(data.digests)[rows],
            copies=context.copies,
            labels=context.labels,
            truth=data.labels[rows],
            embeddings=context.embeddings.numpy(),
            probabilities=context.fitted.probabilities.numpy(),
            flips=np.zeros(len(rows), int) if flips is None else flips,
        )


def quick_settings(settings: TrainConfig, data: Dataset) -> TrainConfig:
    """The default method where there are features. On raw pixels it trains a network, which is too slow."""
    has_features = (settings.mode or default_mode(data)) == "frozen"
    if settings.pretrain:
        return replace(settings, method=DEFAULT_METHOD, mode="frozen")
    return replace(settings, method=DEFAULT_METHOD if has_features else "blended-propagation")


class Assessor:
    """Keeps a data set's features and graph, so that each new set of labels costs only a solve."""

    def __init__(
        self, data: Dataset, settings: TrainConfig, cache: Path, progress: Progress = silent, gradually: bool = False
    ) -> None:
        """With `gradually`, missing features wait for `fill`. A method that `settings` names is used as it is."""
        config = resolve(quick_settings(settings, data) if settings.method == DEFAULT_METHOD else settings, data)
        if settings.source or config.learner.learns_from_bags:
            raise UserError("For a source domain or labels for groups, train first, and give that run.")
        self.config = pretrained(config, data, cache, progress)
        self._device, self._rows = torch.device(self.config.device), np.empty(0)
        self._features = self.config.architecture.features(data, self._device, cache) if gradually else None
        self.ready = self._features.ready if self._features else np.ones(len(data), bool)
        if self._features:
            self.inputs = TensorStore.hold(self._features.array, self._device)
        else:
            self.inputs = self.config.architecture.inputs(data, self._device, cache, progress)

    def fill(self, labels: np.ndarray, progress: Progress, enough: Callable[[], bool]) -> None:
        if self._features:
            self.inputs = TensorStore.hold(self._features.fill(progress, enough, labels), self._device)

    def assess(self, data: Dataset, labels: np.ndarray | None = None) -> Assessment:
        """`data` has the same images as before. `labels` are the pool's, if only some are to be used."""
        if not len(data.pool):
            raise UserError("No images are left to learn from: all are test images or set aside.")
        if not np.array_equal(data.pool, self._rows):
            self._rows, self._pool = data.pool, self.inputs.subset(data.pool)
        pool, labels = self._pool, data.labels[data.pool] if labels is None else labels
        truth = data.labels[data.test]
        accuracies: list[float | None] = [None, None]
        by_class: list[list[float | None]] = [[], []]
        if can_learn(labels):
            networks, test = self._fit(labels, len(data.classes)), self.inputs.subset(data.test)
            network, guesses = networks[0], [infer(each, test).predictions for each in networks]
            accuracies = [metrics.accuracy(each, truth) for each in guesses]
            by_class = [metrics.class_accuracy(each, truth, len(data.classes)) for each in guesses]
        else:
            network = untrained_network(self.config, pool)
        seen = infer(network, pool)
        context = context_of(self.config, network, pool, seen, labels, data.classes, data.copies[data.pool])
        count, is_uneven = int((labels != UNLABELLED).sum()), metrics.has_uneven_classes(truth, data.labels[data.pool])
        score = Score(count, accuracies[0], accuracies[1], len(truth), by_class[0], by_class[1], is_uneven)
        return Assessment(data, network, pool, context, score)

    def _fit(self, labels: np.ndarray, classes: int) -> tuple[Network, Network]:
        trainer = Trainer(self.config, self._pool, labels, classes)
        trainer.train()
        return trainer.method.predictor(), trainer.baseline.predictor()
