"""Finding the columns that say which images are for training, validation and testing."""

from collections.abc import Sequence
from typing import NamedTuple

from sslcore.data.formats.grid import Column
from sslcore.data.formats.headings import LABEL, SPLIT, mentions
from sslcore.data.vocabulary import part_named, words_of
from sslcore.wording import counted, listed

SPLIT_WORDS = {*SPLIT, "set", "dataset", "usage", "phase"}


class Split(NamedTuple):
    columns: Sequence[Column] = ()
    parts: Sequence[str] = ()  # of each row
    notices: Sequence[str] = ()


def find_split(columns: Sequence[Column]) -> Split:
    has_label = any(column.key in LABEL for column in columns)
    columns = [column for column in columns if column.key not in LABEL and any(column.cells)]
    named = [column for column in columns if column.key in SPLIT] + list(filter(_names_parts, columns))
    flags = {column: part for column in columns if (part := _flagged_part(column, has_label))}
    if named:
        return _from_names(next(filter(_names_parts, named), named[0]))
    return _from_flags(flags) if flags else Split()


def _names_parts(column: Column) -> bool:
    """One such value, under any other heading, could be the class "train"."""
    if mentions(column.heading, SPLIT_WORDS):
        return any(map(part_named, set(column.sample)))
    return column.mostly(part_named) and len(set(map(part_named, column.values)) - {None}) > 1


def _flagged_part(column: Column, has_label: bool) -> str | None:
    """A bare "train" may be a one-hot class, and a bare "valid" a check of quality."""
    first, *rest = words_of(column.heading) or ("",)
    if first in ("is", "in", "for"):
        part = part_named(" ".join(rest))
    else:
        part = part_named(column.heading) if has_label and column.key != "valid" else None
    return part if part and column.is_boolean else None


def _from_names(column: Column) -> Split:
    parts = {cell: part_named(cell) or "" for cell in set(column.cells)}
    notices = []
    if unknown := [value for value in column.values if not part_named(value)]:
        rows = counted(sum(column.values[value] for value in unknown), "row")
        notices.append(
            f"No split was taken from {rows} of {column.title}: {listed(unknown)}. Write train, val or test."
        )
    return Split([column], [parts[cell] for cell in column.cells], notices)


def _from_flags(flags: dict[Column, str]) -> Split:
    """A row that no flag claims belongs to the part that has no flag. Held out beats trained on."""
    rest = next((part for part in ("train", "test") if part not in flags.values()), "")
    parts = [rest if cell.strip() else "" for cell in next(iter(flags)).cells]
    for column in sorted(flags, key=lambda column: ("train", "val", "test").index(flags[column])):
        parts = [flags[column] if is_yes else part for is_yes, part in zip(column.is_yes, parts, strict=True)]
    return Split(list(flags), parts)
