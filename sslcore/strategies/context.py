"""What a picking strategy may know. No hidden label and no test image is in here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from sslcore.data.dataset import UNLABELLED
from sslcore.models.heads import Head
from sslcore.neighbors.clusters import FEW_DIMENSIONS
from sslcore.randomness import Random


class Model(NamedTuple):
    probabilities: Tensor  # per image
    head: Head
    perturbed: Callable[[np.ndarray, Random], Tensor] | None = None  # probabilities for augmented copies of some rows


@dataclass(frozen=True, eq=False)
class QueryContext:
    """One row per pool image, on the CPU."""

    embeddings: Tensor
    labels: np.ndarray
    classes: list[str]
    copies: np.ndarray
    model: Model | None = None  # there is none until two classes have a label
    sampled_from: int | None = None  # the pool's size, if these rows are only a sample of it
    metric: str = "euclidean"  # of k-center
    pending: list[int] = field(default_factory=list)  # picked earlier and still waiting for a label

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.labels != UNLABELLED)

    @cached_property
    def taken(self) -> np.ndarray:
        """Rows that have a label or soon will, which new picks should not repeat."""
        return np.union1d(self.labelled, self.pending).astype(int)

    @cached_property
    def directions(self) -> Tensor:
        return F.normalize(self.embeddings, dim=1)

    @cached_property
    def unit_scale(self) -> Tensor:
        """Embeddings at a typical distance of 1 from their centre, which is what kernel widths assume."""
        centred = self.embeddings - self.embeddings.mean(0)
        if centred.shape[1] > FEW_DIMENSIONS:
            return F.normalize(centred, dim=1, out=centred)
        return centred / centred.square().sum(1).mean().sqrt().clamp_min(1e-9)

    @property
    def trained(self) -> Model:
        assert self.model is not None
        return self.model

    def guess(self, row: int) -> tuple[str, float] | tuple[None, None]:
        if self.model is None:
            return None, None
        confidence, label = self.model.probabilities[row].max(0)
        return self.classes[label], float(confidence)


def subsample(rows: np.ndarray, most: int, random: Random) -> np.ndarray:
    return rows if len(rows) <= most else np.sort(random.host.choice(rows, most, replace=False))
