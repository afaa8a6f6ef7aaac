"""A trained model's view of the pool, and what in it deserves a second look."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from sslcore.data.dataset import UNLABELLED
from sslcore.diagnostics.metrics import correctness
from sslcore.neighbors.search import neighbours_of

NEIGHBOURS = 10
NEAR_DUPLICATE = 0.3  # of the typical distance to the nearest other image
OUTLIER_DEVIATIONS = 2.5
FEWEST_TRUTHS = 20


@dataclass(frozen=True, eq=False)
class PoolPredictions:
    """One row per pool image."""

    classes: list[str]
    paths: np.ndarray
    digests: np.ndarray
    copies: np.ndarray
    labels: np.ndarray  # those trained on
    truth: np.ndarray  # those, and the ones hidden by the budget
    embeddings: np.ndarray
    probabilities: np.ndarray
    flips: np.ndarray  # how often the guess changed late in training

    @cached_property
    def predictions(self) -> np.ndarray:
        return self.probabilities.argmax(1)

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.probabilities.max(1)

    @cached_property
    def unlabelled(self) -> np.ndarray:
        return self.labels == UNLABELLED

    @cached_property
    def has_truth(self) -> bool:
        """Whether enough labels were hidden to measure the guesses, rather than estimate."""
        return (self.truth[self.unlabelled] != UNLABELLED).sum() >= min(FEWEST_TRUTHS, max(self.unlabelled.sum(), 1))

    @cached_property
    def graph(self) -> tuple[np.ndarray, np.ndarray]:
        return neighbours_of(torch.from_numpy(self.embeddings), NEIGHBOURS)

    @cached_property
    def votes(self) -> np.ndarray:
        """Per image and class, the share of neighbours labelled, or else guessed, to be of that class."""
        believed = np.where(self.unlabelled, self.predictions, self.labels)
        votes, neighbours = np.zeros(self.probabilities.shape, np.float32), self.graph[1]
        for column in neighbours.T:
            votes[np.arange(len(votes)), believed[column]] += 1
        return votes / neighbours.shape[1]

    @cached_property
    def reference(self) -> np.ndarray:
        """What guesses are compared with: the truth, or failing that the neighbours' vote."""
        return self.truth if self.has_truth else self.votes.argmax(1)

    @cached_property
    def right(self) -> np.ndarray:
        if self.has_truth:
            return correctness(self.predictions, self.truth)
        return self.votes[np.arange(len(self.votes)), self.predictions]

    def confident_mistakes(self) -> np.ndarray:
        differs = self.unlabelled & (self.reference != UNLABELLED) & (self.reference != self.predictions)
        return _ranked(differs, self.confidence)

    def flipping(self) -> np.ndarray:
        return _ranked(self.unlabelled & (self.flips > 0), self.flips)

    def doubtful_labels(self) -> np.ndarray:
        """Given labels that the neighbours outvote, the most clearly outvoted first."""
        lead = self.votes.max(1) - self.votes[np.arange(len(self.votes)), self.labels]
        return _ranked(~self.unlabelled & (lead > 0), lead)

    def near_duplicates(self) -> np.ndarray:
        """Rows of (image, its twin): copies first, then other pairs unusually close in the embedding."""
        rows = np.arange(len(self.copies))
        _, originals, copy = np.unique(self.copies, return_index=True, return_inverse=True)
        is_copy = originals[copy] != rows
        gaps, twins = (each[:, 0] for each in self.graph)
        is_near = (gaps < NEAR_DUPLICATE * np.median(gaps)) & (self.copies[twins] != self.copies)
        is_near &= (twins < rows) | (twins[twins] != rows)  # a mutual pair is listed once
        found = _ranked(is_copy | is_near, np.where(is_copy, 1, -gaps))
        return np.column_stack([found, np.where(is_copy, originals[copy], twins)[found]])

    def outliers(self) -> np.ndarray:
        isolation = self.graph[0].mean(1)
        return _ranked(isolation > isolation.mean() + OUTLIER_DEVIATIONS * isolation.std(), isolation)


def _ranked(wanted: np.ndarray, score: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(wanted)
    return rows[np.argsort(-score[rows], kind="stable")]
