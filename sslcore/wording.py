"""Phrases that the dashboard, the command line and the report share."""

NOTHING_TO_SCORE = "There are no test images to score on. A spot-check on the Annotate page provides some."


def percent(share: float | None, digits: int = 1) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"


def resting_on(backbone: str | None) -> str:
    """What every result owns up to, if it applies."""
    return f"These figures rest on the pretrained backbone {backbone}." if backbone else ""
