"""Sentences about a model's scores that several pages show."""

from sslcore.diagnostics.metrics import balanced_accuracy
from sslcore.wording import percent, weakest_class


def balance(classes: list[str], ours: list[float | None], baseline: list[float | None]) -> str:
    """What stands beside accuracy when classes are uneven, from each side's accuracy by class."""
    words = f"The classes are uneven: balanced accuracy is {percent(balanced_accuracy(ours))}"
    if baseline:
        words += f", against {percent(balanced_accuracy(baseline))} from labels only"
    return f"{words}. {weakest_class(classes, ours)}"
