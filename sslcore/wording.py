"""Phrases that the dashboard, the command line and the report share."""

from collections.abc import Iterable, Sequence

NOTHING_TO_SCORE = (
    "There are no test images to score on. Data that comes with 24 labels per class has some held out, and a "
    "spot-check of unlabelled images on the Annotate page provides others."
)


def percent(share: float | None, digits: int = 1) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Iterable[str], most: int = 4) -> str:
    """As a sentence lists them, or the first few and how many more there are."""
    items = list(names)
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most + 1 else items
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(names: Sequence[str], most: int = 4) -> str:
    return listed([f"“{name}”" for name in names], most)


def weakest(classes: Sequence[str], class_accuracy: Sequence[float | None]) -> tuple[float, str] | None:
    """The lowest accuracy on any class, and that class."""
    pairs = zip(class_accuracy, classes, strict=False)
    return min(((share, name) for share, name in pairs if share is not None), default=None)


def weakest_class(classes: Sequence[str], class_accuracy: Sequence[float | None]) -> str:
    """One sentence, or nothing if no class was scored."""
    if not (lowest := weakest(classes, class_accuracy)):
        return ""
    share, name = lowest
    if share == 1:
        return "No class is weaker than another: every test image is right."
    return f"The weakest class is “{name}”, with {percent(share)} of its test images right."


def stepped(step: str, change: str | None) -> str:
    """What came of an "undo" or a "redo"."""
    return f"{'Undid' if step == 'undo' else 'Redid'} {change}." if change else f"There is nothing to {step}."


def resting_on(backbone: str | None) -> str:
    """What every result owns up to, if it applies."""
    return f"These figures rest on the pretrained backbone {backbone}." if backbone else ""
