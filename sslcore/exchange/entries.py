"""What passes between sslcore and a label file: records on the way out, entries on the way in."""

from typing import NamedTuple

HUMAN, MODEL = "human", "model"


class Record(NamedTuple):
    row: int
    label: str | None  # None for a pick with no guess
    source: str  # HUMAN or MODEL
    confidence: float | None = None
    rank: int | None = None  # picks only, like `reason`
    reason: str | None = None

    @property
    def is_guess(self) -> bool:
        return self.source != HUMAN


class Entry(NamedTuple):
    """One statement in a label file, before it is matched to an image."""

    where: str
    names: tuple[str, ...]  # what the image may be called, the likeliest first
    label: str = ""
    is_guess: bool = False
    group: str = ""


class Problem(NamedTuple):
    where: str
    reason: str


Finding = Entry | Problem
