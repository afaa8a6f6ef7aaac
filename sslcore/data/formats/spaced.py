"""Lists such as `day 1/a.jpg 3`, where a space may separate cells or lie within one."""

import re
from collections.abc import Sequence
from itertools import takewhile

from sslcore.data.formats.grid import NUMBER, SAMPLE_ROWS, Row, known_headings
from sslcore.data.formats.names import ImageNames, is_file_name
from sslcore.data.vocabulary import part_named

WORD = re.compile(r'(?:"[^"]*"|\S)+')  # CVAT quotes a name only up to its extension
MOST_LEADING = 2  # cells before the name, such as an index


def split_on_spaces(lines: Sequence[str], images: ImageNames) -> list[Row]:
    rows = [Row(f"line {at}", _words(line)) for at, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#")]

    def matches(leading: int) -> int:
        names = {_cut(row.cells, leading)[1] for row in rows[:SAMPLE_ROWS]}
        return sum(2 if is_file_name(name) else 1 for name in names if name in images)

    leading = max(range(MOST_LEADING + 1), key=matches)
    cuts = [_cut(row.cells, leading) for row in rows]
    has_header = bool(rows) and known_headings(rows[0]) > 0 and not any(map(is_file_name, rows[0].cells))
    rests = [rest for _, _, rest in cuts if rest]
    trailing = None if has_header and len(cuts[0][2]) > 1 else _trailing_cells(rests)

    def cells(rest: list[str]) -> list[str]:
        end = 0 if trailing is None else len(rest) - trailing
        return [" ".join(rest[:end]), *rest[end:]] if end > 0 else rest

    return [Row(row.where, [*before, name, *cells(rest)]) for row, (before, name, rest) in zip(rows, cuts, strict=True)]


def _words(line: str) -> list[str]:
    return [word.replace('"', "") for word in WORD.findall(line)] if '"' in line else line.split()


def _cut(words: list[str], leading: int) -> tuple[list[str], str, list[str]]:
    """A name runs on to its extension. With none, it is one word."""
    end = next((at for at in range(leading, len(words)) if is_file_name(words[at])), leading) + 1
    return words[:leading], " ".join(words[leading:end]), words[end:]


def _trailing_cells(rests: Sequence[list[str]]) -> int:
    """How many words at the end of every line are boxes, scores or a split, and not part of the class's name."""
    count = min((len(list(takewhile(_is_detail, reversed(rest)))) for rest in rests), default=0)
    if not count:
        return 0
    if all(word.isdecimal() for rest in rests for word in rest) and len(set(map(len, rests))) > 1:
        return 0  # any number of labels
    is_part_of_name = count == 1 and all(rest[-1].isdecimal() for rest in rests)  # as in "Boeing 707"
    return 0 if is_part_of_name else count


def _is_detail(word: str) -> bool:
    return bool(NUMBER.fullmatch(word) or part_named(word))
