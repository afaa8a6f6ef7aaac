"""What passes between sslcore and a label file: records on the way out, entries on the way in."""

from collections.abc import Sequence
from typing import NamedTuple

from sslcore.data.account import Account
from sslcore.errors import UserError

HUMAN, MODEL = "human", "model"


class LabelRecord(NamedTuple):
    row: int
    label: str | None  # None for a pick with no guess
    author: str  # HUMAN or MODEL
    confidence: float | None = None
    rank: int | None = None  # picks only, like `reason`
    reason: str | None = None

    @property
    def is_guess(self) -> bool:
        return self.author != HUMAN


class Entry(NamedTuple):
    """One statement in a label file, before it is matched to an image."""

    where: str
    names: tuple[str, ...]  # what the image may be called, the likeliest first
    label: str = ""
    is_guess: bool = False
    group: str = ""
    part: str = ""  # "train", "val" or "test"
    folders: tuple[str, ...] = ()  # that the image lies in, at any depth
    origin: str = ""  # its label file, where a folder holds several


class Problem(NamedTuple):
    where: str
    reason: str


Finding = Entry | Problem


class ParsedFile(NamedTuple):
    """All that a reader makes of a label file."""

    findings: list[Finding]
    account: Account = Account()
    label_columns: Sequence[str] = ()


class MissingColumn(UserError):
    """The options name a column that the file lacks."""


class UnclearColumn(UserError):
    """Each of `candidates`, the likeliest first, is a reasonable value for the `option` of `ReadOptions`."""

    def __init__(self, message: str, option: str = "label_column", candidates: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.option, self.candidates = option, list(candidates)
