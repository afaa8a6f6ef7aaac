"""Plain words for the ways in which learning from few labels goes wrong."""

from collections.abc import Sequence

import numpy as np

from sslcore.data.dataset import UNLABELLED
from sslcore.diagnostics import metrics
from sslcore.wording import percent, weakest_class

COLLAPSED_SHARE = 0.9
POOR_RECALL = 0.25
STRAY_SHARE = 0.002  # of the unlabelled images: fewer guesses than this do not show that a class was found
FEWEST_UNLABELLED = 10  # per class, or a class could be absent from them by chance
MOST_NAMED = 3


def alerts(
    predictions: np.ndarray | None,
    labels: np.ndarray,
    classes: list[str],
    coverage: float | None,
    accuracy: float | None,
    baseline_accuracy: float | None,
    class_accuracy: Sequence[float | None] = (),
    baseline_class_accuracy: Sequence[float | None] = (),
) -> list[str]:
    """`predictions` and `labels` are the pool's. The predictions are None if groups, not images, are judged."""
    found = []
    if predictions is not None and (collapse := _collapse(predictions, labels, classes, class_accuracy)):
        found.append(collapse)
    if coverage is not None and coverage < 0.01:
        found.append(
            "Almost no guess passes the confidence threshold, so the unlabelled images teach nothing. "
            "Lower the threshold or train for longer."
        )
    balanced, baseline_balanced = map(metrics.balanced_accuracy, (class_accuracy, baseline_class_accuracy))
    # A baseline can lead on accuracy merely by giving up a rare class.
    if _is_lower(accuracy, baseline_accuracy) and not _is_lower(baseline_balanced, balanced):
        found.append(
            f"Labels alone did better ({baseline_accuracy:.1%} against {accuracy:.1%}): "
            "the unlabelled images did not help this method here."
        )
    return found


def _is_lower(first: float | None, second: float | None) -> bool:
    return first is not None and second is not None and first < second


def _collapse(
    predictions: np.ndarray, labels: np.ndarray, classes: list[str], class_accuracy: Sequence[float | None]
) -> str | None:
    """Judged by whether the other classes are found. Label counts say nothing: picked labels are no fair sample."""
    tested = {label: recall for label, recall in enumerate(class_accuracy) if recall is not None}
    missed = _missed_classes(predictions, labels, len(classes), tested)
    shares = np.bincount(predictions, minlength=len(classes)) / len(predictions)
    largest = int(shares.argmax())
    recalls = [recall for label, recall in tested.items() if label != largest]
    if not recalls:  # with no test images, it should at least know those that it was taught
        taught = (labels != UNLABELLED) & (labels != largest)
        recalls = (predictions == labels)[taught].tolist()
    misses_the_rest = _is_lower(metrics.share(np.array(recalls)), POOR_RECALL)
    if shares[largest] >= COLLAPSED_SHARE and (misses_the_rest or len(missed) == len(classes) - 1):
        return (
            f"The model calls {shares[largest]:.0%} of the images “{classes[largest]}” and hardly finds the rest. "
            "It seems to have collapsed to one class: label more of the others, or try another method."
        )
    if missed:
        names = ", ".join(f"“{classes[label]}”" for label in missed[:MOST_NAMED])
        more = f" or {len(missed) - MOST_NAMED:,} more" if len(missed) > MOST_NAMED else ""
        return (
            f"The model hardly ever finds {names}{more}. "
            "Unless no such images are left, label more of them, or try another method."
        )
    return None


def _missed_classes(predictions: np.ndarray, labels: np.ndarray, classes: int, tested: dict[int, float]) -> list[int]:
    """Classes that have labels, and that the model finds neither among the unlabelled images nor in the test set."""
    given = np.bincount(labels[labels != UNLABELLED], minlength=classes)
    guesses = predictions[labels == UNLABELLED]
    if len(guesses) < FEWEST_UNLABELLED * classes:
        return [label for label, recall in tested.items() if given[label] and recall == 0]
    is_rare = np.bincount(guesses, minlength=classes) < np.minimum(given, STRAY_SHARE * len(guesses))
    return [label for label in np.flatnonzero(is_rare).tolist() if tested.get(label, 0) < POOR_RECALL]


def balance(classes: list[str], ours: list[float | None], baseline: list[float | None]) -> str:
    """What stands beside accuracy when classes are uneven, from each side's accuracy by class."""
    words = f"The classes are uneven: balanced accuracy is {percent(metrics.balanced_accuracy(ours))}"
    if baseline:
        words += f", against {percent(metrics.balanced_accuracy(baseline))} from labels only"
    return f"{words}. {weakest_class(classes, ours)}"
