"""A quick model of a data set's current labels: what the annotation loop picks and guesses with."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from sslcore.config import DEFAULT_METHOD, TrainConfig, default_mode, resolve
from sslcore.data.dataset import Dataset
from sslcore.errors import UserError
from sslcore.models.tensor_store import TensorStore
from sslcore.params import FROZEN
from sslcore.progress import Progress, silent
from sslcore.training.learner import FittedModel, Learner, TrainTestData
from sslcore.training.pretraining import pretrained


def quick_settings(settings: TrainConfig, data: Dataset) -> TrainConfig:
    """The default method where there are features. On raw pixels it trains a network, which is too slow."""
    has_features = (settings.mode or default_mode(data)) == FROZEN
    if settings.pretrain:
        return replace(settings, method=DEFAULT_METHOD, mode=FROZEN)
    return replace(settings, method=DEFAULT_METHOD if has_features else "blended-propagation")


class AnnotationModel:
    """Keeps the inputs of a data set whose labels and pool change."""

    def __init__(
        self, data: Dataset, settings: TrainConfig, cache: Path, progress: Progress = silent, gradually: bool = False
    ) -> None:
        """With `gradually`, missing features wait for `fill`. A method that `settings` names is used as it is."""
        config = resolve(quick_settings(settings, data) if settings.method == DEFAULT_METHOD else settings, data)
        if settings.source_domain or config.method_class.learns_from_bags:
            raise UserError("For a source domain or labels for groups, train first, and give that run.")
        self.config = pretrained(config, data, cache, progress)
        self._device, self._rows = torch.device(self.config.device), np.empty(0)
        self._features = self.config.model.features(data, self._device, cache) if gradually else None
        self.ready = self._features.ready if self._features else np.ones(len(data), bool)
        if self._features:
            self.inputs = TensorStore.hold(self._features.array, self._device)
        else:
            self.inputs = self.config.model.inputs(data, self._device, cache, progress)

    def fill(self, labels: np.ndarray, progress: Progress, enough: Callable[[], bool]) -> None:
        if self._features:
            self.inputs = TensorStore.hold(self._features.fill(progress, enough, labels), self._device)

    def fit(self, data: Dataset, labels: np.ndarray | None = None) -> FittedModel:
        """`data` has the same images as before. `labels` are the pool's, if only some are to be used."""
        if not len(data.pool):
            raise UserError("No images are left to learn from: all are test images or set aside.")
        if not np.array_equal(data.pool, self._rows):  # or else the graph of that pool serves again
            self._rows, self._pool = data.pool, self.inputs.subset(data.pool)
        tensors = TrainTestData.split(data, self.inputs)._replace(pool=self._pool)
        learner = Learner(self.config, tensors, data.classes, data.copies[data.pool])
        return learner.fit(data.labels[data.pool] if labels is None else labels)
