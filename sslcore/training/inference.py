"""Asking a network about images, without changing it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sslcore.augment.views import ImageViews, VectorViews, Views
from sslcore.config import ResolvedConfig
from sslcore.data.dataset import UNLABELLED
from sslcore.models.network import Network
from sslcore.models.tensor_store import TensorStore
from sslcore.progress import Progress, silent
from sslcore.randomness import Random

STATISTICS_SAMPLE = 4096
OUTLIER_DISTANCE = 10  # in units of the distance from the median within which 95% of the rows lie


class Inference(NamedTuple):
    embeddings: Tensor  # both on the CPU
    probabilities: Tensor

    @property
    def predictions(self) -> np.ndarray:
        return self.probabilities.argmax(1).numpy()

    def subset(self, rows: np.ndarray) -> "Inference":
        return Inference(self.embeddings[rows], self.probabilities[rows])


def infer(
    network: Network,
    inputs: TensorStore,
    progress: Progress = silent,
    change: Callable[[Tensor], Tensor] = lambda batch: batch,
) -> Inference:
    seen = Inference(*(torch.empty(len(inputs), each) for each in (network.width, network.head.linear.out_features)))
    with network.evaluating():
        for number, batch in enumerate(inputs.batches()):
            progress("Predicting", start := number * inputs.batch_size, len(inputs))
            embeddings, rows = network.embed(change(batch)), slice(start, start + len(batch))
            seen.embeddings[rows], seen.probabilities[rows] = embeddings, network.head(embeddings).softmax(1)
    return seen


def pool_sample(pool: TensorStore) -> Tensor:
    """Rows to take means and scales from. Vectors far from all the rest are left out, or they alone would set those."""
    sample = pool.sample(min(STATISTICS_SAMPLE, 4 * pool.batch_size))
    if sample.ndim != 2 or sample.is_meta:
        return sample
    distances = (sample - sample.median(0).values).norm(dim=1)
    usual = distances.quantile(0.95, interpolation="lower")
    return sample[distances <= OUTLIER_DISTANCE * usual] if usual > 0 else sample


def views_for(config: ResolvedConfig, sample: Tensor, random: Random) -> Views:
    if config.strength == 0:
        return Views(random)
    if sample.ndim == 4:
        return ImageViews(random, config.flip, config.strength)
    return VectorViews(random, sample.std(0, correction=0), config.strength)


def can_learn(labels: np.ndarray) -> bool:
    return len(np.unique(labels[labels != UNLABELLED])) >= 2
