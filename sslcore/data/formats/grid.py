"""From rows of cells to a table: where its header is, and what kind of values each column holds."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

from sslcore.data.formats.headings import LABEL, PATH, key_of
from sslcore.data.formats.names import ImageNames, is_file_name
from sslcore.errors import UserError

SAMPLE_ROWS = 200
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
WHOLE_NUMBER = re.compile(r"([-+]?\d+)(?:\.0+)?")
UNNAMED = re.compile(r"|unnamed\d+|indexlevel\d+")  # as pandas heads its index
YES = re.compile(r"1([.,]0+(e\+0+)?)?|true|yes|x", re.IGNORECASE)
NO = re.compile(r"0([.,]0+(e\+0+)?)?|false|no", re.IGNORECASE)
TOTALS = ("total", "totals", "grandtotal", "sum")


class Row(NamedTuple):
    where: str
    cells: list[str]


@dataclass(eq=False)
class Column:
    name: str  # what a person calls it to choose it: its heading, or else its number
    heading: str
    cells: Sequence[str]

    @cached_property
    def key(self) -> str:
        return key_of(self.heading)

    @cached_property
    def values(self) -> Counter[str]:
        """Without the blanks."""
        return Counter(filter(None, map(str.strip, self.cells)))

    @cached_property
    def sample(self) -> Sequence[str]:
        """The same rows of every column."""
        return self.cells[:: len(self.cells) // SAMPLE_ROWS + 1]

    @property
    def title(self) -> str:
        return f"the column “{self.name}”" if self.heading else f"column {self.name}"

    @property
    def is_unnamed(self) -> bool:
        return bool(UNNAMED.fullmatch(self.key))

    @cached_property
    def is_numeric(self) -> bool:
        return self.mostly(NUMBER.fullmatch)

    @cached_property
    def is_file_names(self) -> bool:
        return self.mostly(is_file_name)

    @cached_property
    def is_boolean(self) -> bool:
        return bool(self.values) and all(YES.fullmatch(value) or NO.fullmatch(value) for value in self.values)

    @cached_property
    def is_distinct(self) -> bool:
        """Whether nearly every value occurs once, as ids, captions and measurements do."""
        return len(self.values) > 0.8 * self.values.total()

    @cached_property
    def is_row_counter(self) -> bool:
        cells = [cell.strip() for cell in self.cells[:SAMPLE_ROWS]]
        return any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))

    @cached_property
    def is_yes(self) -> list[bool]:
        answers = {cell: bool(YES.fullmatch(cell.strip())) for cell in set(self.cells)}
        return [answers[cell] for cell in self.cells]

    def mostly(self, holds: Callable[[str], object]) -> bool:
        filled = [cell.strip() for cell in self.sample if cell.strip()] or list(self.values)[:SAMPLE_ROWS]
        return sum(bool(holds(cell)) for cell in filled) > len(filled) / 2


@dataclass(frozen=True)
class Table:
    places: list[str]  # where each row is in the file
    columns: list[Column]
    overflowing: dict[int, int] = field(default_factory=dict)  # the cells of each row that outruns the named columns
    width: int = 0  # of the header, with any blank headings at its end

    @property
    def has_header(self) -> bool:
        return any(column.heading for column in self.columns)


def table_of(header: Sequence[str], rows: Sequence[Row]) -> Table:
    """An empty header stands for none."""
    cells = list(zip_longest(*(row.cells for row in rows), fillvalue=""))
    named = max(filled(header), default=len(cells) - 1) + 1
    columns, seen = [], Counter[str]()
    for at, heading in enumerate([each.strip() for each in header] or [""] * len(cells)):
        seen[heading] += 1
        name = f"{heading} ({seen[heading]})" if seen[heading] > 1 else heading
        column_cells = cells[at] if at < len(cells) else [""] * len(rows)
        number = f"unnamed {at + 1}" if str(at + 1) in header else str(at + 1)
        columns.append(Column(name if heading else number, heading, column_cells))
    lengths = {at: max(filled(row.cells), default=0) + 1 for at, row in enumerate(rows) if len(row.cells) > named}
    overflowing = {at: length for at, length in lengths.items() if length > named}
    return Table([row.where for row in rows], columns[:named], overflowing, len(header))


def find_table(rows: Sequence[Row], images: ImageNames) -> Table:
    """Rows as people lay them out: perhaps under a title or above a total, perhaps with no header."""
    rows = [row for row in rows if any(map(str.strip, row.cells))]
    if not rows:
        raise UserError("it is empty")
    if _is_total(rows[-1], images) and len(rows) > 1:
        rows = rows[:-1]
    start = find_header(rows, images)
    if start is None:
        return table_of([], rows)
    header = rows[start].cells
    return table_of(header, [row for row in rows[start + 1 :] if row.cells != header])


def find_header(rows: Sequence[Row], images: ImageNames) -> int | None:
    """The first row that names both the path and the label column, or else the likeliest above the data."""
    rows = rows[:SAMPLE_ROWS]
    for position, row in enumerate(rows):
        if known_headings(row) == 2:
            return position
    if _is_numbered_header(rows):
        return 0
    first_data = next((at for at, row in enumerate(rows) if _is_data(row, images)), None)
    above = [at for at in range(len(rows) if first_data is None else first_data) if _may_be_header(at, rows)]
    nearest_first = above if first_data is None else above[::-1]
    return max(nearest_first, key=lambda at: (known_headings(rows[at]), len(filled(rows[at].cells))), default=None)


def known_headings(row: Row) -> int:
    """How many of the two roles, path and label, the cells name."""
    keys = {key_of(cell) for cell in row.cells}
    return sum(not keys.isdisjoint(role) for role in (PATH, LABEL))


def filled(cells: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(cells) if cell.strip()]


def _is_data(row: Row, images: ImageNames) -> bool:
    """Any small number can pass for an image, even one in a title or a heading."""
    if any(map(is_file_name, row.cells)):
        return True
    return not known_headings(row) and any(cell in images for cell in row.cells)


def _is_numbered_header(rows: Sequence[Row]) -> bool:
    """pandas heads nameless columns 0, 1, 2, and so may one-hot columns be headed."""
    if len(rows) < 2 or len(cells := rows[0].cells) < 2 or any(map(is_file_name, cells)):
        return False
    is_counting = any(tail == [str(number) for number in range(len(tail))] for tail in (cells, cells[1:]))
    return is_counting and (not cells[0] or any(map(is_file_name, rows[1].cells)))


def _may_be_header(position: int, rows: Sequence[Row]) -> bool:
    """A heading does not come again among the values below it."""
    cells = rows[position].cells
    used = filled(cells)
    if used in ([], [0]) or (len(used) == 1 and len(cells) > 2):  # a title; pandas leaves the first of two blank
        return False
    words = [at for at in used if not _is_number(cells[at])]
    if words != used and not (used[0] in words and known_headings(rows[position])):
        return False
    below = [row.cells for row in rows[position + 1 :] if row.cells != cells]
    return not any(other[at : at + 1] == [cells[at]] for other in below for at in words)


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.strip()))


def _is_total(row: Row, images: ImageNames) -> bool:
    words = [cell for cell in row.cells if cell.strip() and not _is_number(cell)]
    is_called_so = len(words) == 1 and key_of(row.cells[filled(row.cells)[0]]) in TOTALS
    return is_called_so and words[0] not in images
