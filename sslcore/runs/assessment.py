"""A quick model of a data set's current labels: what the annotation loop picks and guesses with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from sslcore.active.situation import Situation
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.diagnostics import quality
from sslcore.diagnostics.review import Outcome
from sslcore.errors import UserError
from sslcore.networks.classifier import Network
from sslcore.networks.inputs import Inputs
from sslcore.progress import Progress, silent
from sslcore.training.inference import can_learn, infer, situation_of, untrained_network
from sslcore.training.pretraining import pretrained
from sslcore.training.recipe import DEFAULT_METHOD, Settings, default_mode, plan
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
        return quality.balanced_accuracy(self.class_accuracy)

    @property
    def baseline_balanced_accuracy(self) -> float | None:
        return quality.balanced_accuracy(self.baseline_class_accuracy)


@dataclass(frozen=True, eq=False)
class Assessment:
    data: Dataset
    network: Network
    pool: Inputs
    situation: Situation
    score: Score

    def outcome(self, flips: np.ndarray | None = None) -> Outcome:
        data, situation, rows = self.data, self.situation, self.data.pool
        return Outcome(
            classes=data.classes,
            paths=np.array(data.paths)[rows],
            digests=np.array(data.digests)[rows],
            copies=situation.copies,
            labels=situation.labels,
            truth=data.labels[rows],
            embeddings=situation.embeddings.numpy(),
            probabilities=situation.fitted.probabilities.numpy(),
            flips=np.zeros(len(rows), int) if flips is None else flips,
        )


def quick_settings(settings: Settings, data: Dataset) -> Settings:
    """The default method where there are features. On raw pixels it trains a network, which is too slow."""
    has_features = (settings.mode or default_mode(data)) == "frozen"
    if settings.pretrain:
        return replace(settings, method=DEFAULT_METHOD, mode="frozen")
    return replace(settings, method=DEFAULT_METHOD if has_features else "blended-propagation")


class Assessor:
    """Keeps a data set's features and graph, so that each new set of labels costs only a solve."""

    def __init__(
        self, data: Dataset, settings: Settings, cache: Path, progress: Progress = silent, gradually: bool = False
    ) -> None:
        """With `gradually`, missing features wait for `fill`. A method that `settings` names is used as it is."""
        recipe = plan(quick_settings(settings, data) if settings.method == DEFAULT_METHOD else settings, data)
        if settings.source or recipe.learner.learns_from_bags:
            raise UserError("For a source domain or labels for groups, train first, and give that run.")
        self.recipe = pretrained(recipe, data, cache, progress)
        self._device, self._rows = torch.device(self.recipe.device), np.empty(0)
        self._features = self.recipe.architecture.features(data, self._device, cache) if gradually else None
        self.ready = self._features.ready if self._features else np.ones(len(data), bool)
        if self._features:
            self.inputs = Inputs.hold(self._features.array, self._device)
        else:
            self.inputs = self.recipe.architecture.inputs(data, self._device, cache, progress)

    def fill(self, labels: np.ndarray, progress: Progress, enough: Callable[[], bool]) -> None:
        if self._features:
            self.inputs = Inputs.hold(self._features.fill(progress, enough, labels), self._device)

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
            accuracies = [quality.accuracy(each, truth) for each in guesses]
            by_class = [quality.class_accuracy(each, truth, len(data.classes)) for each in guesses]
        else:
            network = untrained_network(self.recipe, pool)
        seen = infer(network, pool)
        situation = situation_of(self.recipe, network, pool, seen, labels, data.classes, data.copies[data.pool])
        count, is_uneven = int((labels != UNLABELLED).sum()), quality.has_uneven_classes(truth, data.labels[data.pool])
        score = Score(count, accuracies[0], accuracies[1], len(truth), by_class[0], by_class[1], is_uneven)
        return Assessment(data, network, pool, situation, score)

    def _fit(self, labels: np.ndarray, classes: int) -> tuple[Network, Network]:
        trainer = Trainer(self.recipe, self._pool, labels, classes)
        trainer.train()
        return trainer.method.predictor(), trainer.baseline.predictor()
