"""Accuracy, pseudo-label quality and calibration. A share of nothing is None (or NaN in arrays), never 0."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sslcore.data.dataset import UNLABELLED
from sslcore.methods.base.method import UNSEEN

STAND_IN_THRESHOLD = 0.95  # for methods that make no pseudo-labels
UNEVEN_RATIO = 2  # of the largest class to the smallest


Accuracies = tuple[float | None, list[float | None]]  # over all, and by class


@dataclass(frozen=True)
class Score:
    """A model and its labels-only baseline on the test set."""

    labels: int
    test_size: int
    accuracy: float | None = None
    class_accuracy: list[float | None] = field(default_factory=list)
    baseline_accuracy: float | None = None
    baseline_class_accuracy: list[float | None] = field(default_factory=list)

    @property
    def balanced_accuracy(self) -> float | None:
        return balanced_accuracy(self.class_accuracy)

    @property
    def baseline_balanced_accuracy(self) -> float | None:
        return balanced_accuracy(self.baseline_class_accuracy)


class PseudoLabelQuality(NamedTuple):
    """Per class, coverage is the share of the images guessed to be of that class that were kept."""

    coverage: float | None
    precision: float | None
    class_coverage: list[float | None]
    class_precision: list[float | None]
    class_counts: list[int]


def share(hits: np.ndarray) -> float | None:
    return float(hits.mean()) if hits.size else None


def accuracy(predictions: np.ndarray, truth: np.ndarray) -> float | None:
    return share((predictions == truth)[truth != UNLABELLED])


def class_accuracy(predictions: np.ndarray, truth: np.ndarray, classes: int) -> list[float | None]:
    return [share(predictions[truth == label] == label) for label in range(classes)]


def balanced_accuracy(class_accuracy: Iterable[float | None]) -> float | None:
    """The mean over the classes that have test images."""
    return share(np.array([each for each in class_accuracy if each is not None]))


def has_uneven_classes(*label_sets: np.ndarray) -> bool:
    """Whether, in any of these, some classes are so much rarer than others that accuracy could hide them."""
    counts = (np.unique(labels[labels != UNLABELLED], return_counts=True)[1] for labels in label_sets)
    return any(len(each) and each.max() >= UNEVEN_RATIO * each.min() for each in counts)


def neighbour_accuracy(neighbours: np.ndarray, truth: np.ndarray) -> float | None:
    """How often an image's nearest neighbours share its class."""
    known = (truth[neighbours] != UNLABELLED) & (truth != UNLABELLED)[:, None]
    return share((truth[neighbours] == truth[:, None])[known])


def bag_accuracy(scores: list[np.ndarray], labels: list[np.ndarray]) -> float | None:
    """Of a bag's k labels, the share among its k highest scores; the mean over bags."""
    pairs = zip(scores, map(np.unique, labels), strict=True)
    return share(np.array([np.isin(own, np.argsort(-each)[: len(own)]).mean() for each, own in pairs]))


def wilson_interval(rate: float, count: int) -> tuple[float, float]:
    """A 95% interval for a share seen in a random sample, sound also for small counts and near 100%."""
    z = 1.959964
    centre = rate + z**2 / (2 * count)
    half_width = z * math.sqrt(rate * (1 - rate) / count + z**2 / (4 * count**2))
    return max((centre - half_width) / (1 + z**2 / count), 0), min((centre + half_width) / (1 + z**2 / count), 1)


def correctness(guesses: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """1 or 0 for each guess, and NaN where the truth is unknown."""
    return np.where(truth == UNLABELLED, np.nan, guesses == truth)


def pseudo_label_quality(guesses: np.ndarray, kept: np.ndarray, right: np.ndarray, classes: int) -> PseudoLabelQuality:
    """`right` is each guess's `correctness`, or an estimate of it."""
    judged = kept & ~np.isnan(right)
    of_class = [guesses == label for label in range(classes)]
    return PseudoLabelQuality(
        coverage=share(kept[guesses != UNSEEN]),
        precision=share(right[judged]),
        class_coverage=[share(kept[rows]) for rows in of_class],
        class_precision=[share(right[judged & rows]) for rows in of_class],
        class_counts=[int((kept & rows).sum()) for rows in of_class],
    )


def precision_against_coverage(confidence: np.ndarray, right: np.ndarray, points: int = 100) -> np.ndarray:
    """Rows of (threshold, coverage, precision), from the strictest threshold down."""
    if not len(confidence):
        return np.empty((0, 3))
    order = np.argsort(-confidence, kind="stable")
    thresholds = np.unique(confidence[order][np.linspace(0, len(order) - 1, points).astype(int)])[::-1]
    kept = np.searchsorted(-confidence[order], -thresholds, side="right")
    hits, judged = np.nancumsum(right[order])[kept - 1], np.cumsum(~np.isnan(right[order]))[kept - 1]
    return np.column_stack([thresholds, kept / len(order), hits / np.where(judged, judged, np.nan)])


def calibration(confidence: np.ndarray, right: np.ndarray, bins: int = 10) -> tuple[np.ndarray, float | None]:
    """Rows of (mean confidence, share right, count) for the bins in use, and the expected calibration error."""
    confidence, right = confidence[~np.isnan(right)], right[~np.isnan(right)]
    which = np.minimum((confidence * bins).astype(int), bins - 1)
    rows = [(confidence[which == b].mean(), right[which == b].mean(), (which == b).sum()) for b in np.unique(which)]
    table = np.array(rows).reshape(-1, 3)
    return table, float(np.average(abs(table[:, 0] - table[:, 1]), weights=table[:, 2])) if rows else None


def confusion(truth: np.ndarray, predictions: np.ndarray, classes: int) -> np.ndarray:
    known = truth != UNLABELLED
    return np.bincount(truth[known] * classes + predictions[known], minlength=classes**2).reshape(classes, -1)
