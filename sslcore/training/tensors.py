"""A data set as training takes it."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch

from sslcore.data.dataset import Dataset
from sslcore.models.config import ModelConfig
from sslcore.models.tensor_store import TensorStore
from sslcore.progress import Progress, silent


class TrainTestData(NamedTuple):
    pool: TensorStore
    test: TensorStore
    test_truth: np.ndarray
    test_bags: np.ndarray

    @classmethod
    def prepare(
        cls, data: Dataset, architecture: ModelConfig, device: str, cache: Path, progress: Progress = silent
    ) -> Self:
        return cls.split(data, architecture.inputs(data, torch.device(device), cache, progress))

    @classmethod
    def split(cls, data: Dataset, inputs: TensorStore) -> Self:
        return cls(inputs.subset(data.pool), inputs.subset(data.test), data.labels[data.test], data.bags[data.test])

    def to(self, device: torch.device) -> "TrainTestData":
        """A copy that holds only its own rows, and can be sent to another machine."""
        return self._replace(pool=self.pool.to(device), test=self.test.to(device))
