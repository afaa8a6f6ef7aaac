"""Choosing the column that names the images, and any that say which folder each is in."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sslcore.data.formats.grid import Column, Table
from sslcore.data.formats.headings import (
    FOLDER_WORDS,
    IMAGE_WORDS,
    LABEL,
    LABEL_WORDS,
    MEASURE_WORDS,
    MOST_COLUMNS_LISTED,
    NEVER_LABELS,
    PATH,
    PATH_WORDS,
    mentions,
    unclear,
)
from sslcore.data.formats.label_column import is_headed_as_label
from sslcore.data.formats.names import URL, ImageNames, Match
from sslcore.errors import UserError
from sslcore.wording import listed

ROW_NUMBERS = ("id", "index")
AS_GOOD = 0.9  # a column with this share of the best one's matches is its equal


class Folders(NamedTuple):
    parent: Column | None = None  # goes right before the name
    ancestors: Sequence[Column] = ()  # lie anywhere above it

    @property
    def columns(self) -> list[Column]:
        return [self.parent] if self.parent else list(self.ancestors)


def choose_path_column(table: Table, images: ImageNames, label: Column | None) -> Column:
    """The one that matches the images best. `label` is spoken for."""
    columns = [column for column in table.columns if column is not label and column.key not in LABEL]
    matches = {column: [images.find([cell]) for cell in column.sample] for column in columns}
    scores = {column: _score(found) for column, found in matches.items()}
    rivals = _preferring(lambda column: column.key == "sourcepath", [each for each in columns if scores[each]])
    rivals = _without_chance_matches(rivals, table, is_array=images.root is None)
    if not rivals:
        return _unmatched(columns, table)

    best = max(scores[column] for column in rivals)
    has_numbers_only = all(column.is_numeric for column in rivals)
    rivals = [
        column
        for column in rivals  # an id that comes again, once for each box or annotator, is no worse for that
        if scores[column] >= AS_GOOD * best or (has_numbers_only and _is_repeated_id(column))
    ]
    rivals = _preferring(lambda column: column.is_file_names, rivals)
    rivals = _preferring(lambda column: not column.is_numeric, rivals)
    if not any(column.is_numeric and column.key in ROW_NUMBERS for column in rivals):
        rivals = _preferring(lambda column: column.key in PATH, rivals)
    chosen, *others = sorted(rivals, key=lambda column: (-scores[column], _rank(column)))
    if not table.has_header and len(table.columns) == 2 and chosen.is_numeric:
        chosen, others = rivals[0], []  # the name comes before the label
    if disagreeing := [other.name for other in others if _disagree(matches[chosen], matches[other])]:
        cause = "several columns match the images equally well, but name different ones"
        raise unclear(cause, "path_column", [chosen.name, *disagreeing])
    unmatched = [column for column in columns if not scores[column]]
    if chosen.is_numeric and (likelier := _likelier_than_numbers(chosen, unmatched, images)):
        cause = f"the names in {likelier.title} match no image, and {chosen.title} may match only by chance"
        raise unclear(cause, "path_column", [chosen.name, likelier.name])
    return chosen


def find_folders(path: Column, columns: Sequence[Column], images: ImageNames) -> Folders:
    """Camera software and lab sheets give the folder and the file in columns of their own."""
    found = {at: match for at, name in enumerate(path.sample) if (match := images.find([name])).rows}
    is_ambiguous = any(len(match.rows) > 1 for match in found.values())
    columns = [column for column in columns if is_ambiguous or mentions(column.heading, FOLDER_WORDS)]

    def holds(column: Column, test: Callable[[int, str, str], bool]) -> bool:
        """A column headed as a folder may well list folders that the data lacks."""
        fits = [test(at, folder, path.sample[at]) for at in found if (folder := column.sample[at].strip())]
        return any(fits) if mentions(column.heading, FOLDER_WORDS) else sum(fits) >= len(fits) / 2 > 0

    def is_parent(at: int, folder: str, name: str) -> bool:
        match = images.find([joined(folder, name)])
        return len(match.rows) == 1 and match.depth > found[at].depth

    if parent := next((column for column in columns if holds(column, is_parent)), None):
        return Folders(parent)
    return Folders(None, [each for each in columns if holds(each, lambda _, f, name: bool(images.within(name, [f])))])


def joined(folder: str, name: str) -> str:
    folder = folder.strip().rstrip("/\\")
    return f"{folder}/{name}" if folder and name.strip() else name


def _without_chance_matches(rivals: list[Column], table: Table, is_array: bool) -> list[Column]:
    """Where images are numbered, any column of numbers matches some."""
    if any(column.is_file_names for column in rivals):
        return [column for column in rivals if not column.is_numeric]
    if not any(column.is_numeric for column in rivals):
        return rivals
    named = [column for column in rivals if not column.is_unnamed]
    if len(table.columns) > 2 and any(column.is_distinct or _is_headed_as_path(column) for column in named):
        rivals = [column for column in rivals if column in named or not column.is_numeric]
    headed = [each for each in table.columns if each.key in PATH or (each in rivals and _is_headed_as_path(each))]
    if not headed:
        return _preferring(lambda column: column.is_distinct or not column.is_numeric, rivals)
    # Beside an id that counts the rows, other ids may be the real ones, unless they could be the labels.
    only_count_rows = not is_array and all(column in rivals and column.is_row_counter for column in headed)
    is_open = only_count_rows and any(map(is_headed_as_label, table.columns))

    def may_be_ids(column: Column) -> bool:
        is_known = column.key in NEVER_LABELS or mentions(column.heading, LABEL_WORDS | MEASURE_WORDS)
        is_other_id = is_open and column.is_distinct and not is_known
        return is_other_id or column in headed or column.is_unnamed or not column.is_numeric

    return list(filter(may_be_ids, rivals))


def _score(matches: Sequence[Match]) -> float:
    """How many different images are named. A name that leaves doubt counts as half."""
    named = {(match.rows[0], len(match.rows) > 1 or match.is_moved) for match in matches if match.rows}
    return sum(0.5 if is_doubtful else 1 for _, is_doubtful in named)


def _disagree(first: Sequence[Match], second: Sequence[Match]) -> bool:
    return any(a.rows and b.rows and set(a.rows).isdisjoint(b.rows) for a, b in zip(first, second, strict=True))


def _likelier_than_numbers(chosen: Column, columns: Sequence[Column], images: ImageNames) -> Column | None:
    """Numbers match numbered images whatever the rows are about. A web address is only where an image came from."""
    for column in columns:
        is_files = column.is_file_names and images.root is not None
        if is_files and (chosen.is_row_counter or not column.mostly(URL.match)):
            return column
        if chosen.is_unnamed and column.key in PATH and column.values:
            return column
    return None


def _unmatched(columns: Sequence[Column], table: Table) -> Column:
    """The column meant to name the images, so that each of its rows can be reported."""
    meant = [column for column in columns if column.is_file_names or column.key in PATH]
    if meant:
        return min(meant, key=lambda column: (not column.is_file_names, _rank(column)))
    names = listed([column.name for column in table.columns], MOST_COLUMNS_LISTED)
    what = f"none of its columns ({names})" if table.has_header else "it has no header, and none of its columns"
    raise UserError(f"{what} names the images. Check that it belongs to this data, or give --path-column")


def _is_headed_as_path(column: Column) -> bool:
    return column.key in PATH or mentions(column.heading, PATH_WORDS)


def _is_repeated_id(column: Column) -> bool:
    return mentions(column.heading, IMAGE_WORDS) and not column.is_distinct


def _rank(column: Column) -> int:
    return PATH.index(column.key) if column.key in PATH else len(PATH)


def _preferring(is_better: Callable[[Column], bool], columns: list[Column]) -> list[Column]:
    return list(filter(is_better, columns)) or columns
