"""Plain words for the ways in which learning from few labels goes wrong."""

import numpy as np

from sslcore.data.dataset import UNLABELLED

COLLAPSED_SHARE = 0.9


def alerts(
    predictions: np.ndarray,
    labels: np.ndarray,
    classes: list[str],
    coverage: float | None,
    accuracy: float | None,
    baseline_accuracy: float | None,
) -> list[str]:
    found = []
    shares = np.bincount(predictions, minlength=len(classes)) / len(predictions)
    largest = int(shares.argmax())
    if shares[largest] >= COLLAPSED_SHARE and (labels[labels != UNLABELLED] == largest).mean() < 0.8:
        found.append(
            f"The model calls {shares[largest]:.0%} of the images “{classes[largest]}”. Unless the data really is "
            "that uneven, it has collapsed to one class: label more of the others, or try another method."
        )
    if coverage is not None and coverage < 0.01:
        found.append(
            "Almost no guess passes the confidence threshold, so the unlabelled images teach nothing. "
            "Lower the threshold or train for longer."
        )
    if accuracy is not None and baseline_accuracy is not None and accuracy < baseline_accuracy:
        found.append(
            f"Labels alone did better ({baseline_accuracy:.1%} against {accuracy:.1%}): "
            "the unlabelled images did not help this method here."
        )
    return found
