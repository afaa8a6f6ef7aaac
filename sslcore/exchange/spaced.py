"""Lists such as `day 1/a.jpg 3`, where a space may separate cells or lie within one."""

import re
from collections.abc import Sequence

from sslcore.data.vocabulary import part_named
from sslcore.exchange.grid import NUMBER, SAMPLE_ROWS, Row, known_headings
from sslcore.exchange.names import ImageNames, is_file_name

WORD = re.compile(r'(?:"[^"]*"|\S)+')  # CVAT quotes a name only up to its extension
MOST_LEADING = 2  # cells before the name, such as an index


def split_on_spaces(lines: Sequence[str], images: ImageNames) -> list[Row]:
    rows = [Row(f"line {at}", _words(line)) for at, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#")]

    def matches(leading: int) -> int:
        names = {_cut(row.cells, leading)[1] for row in rows[:SAMPLE_ROWS]}
        return sum(1 + is_file_name(name) for name in names if name in images)

    leading = max(range(MOST_LEADING + 1), key=matches)
    cuts = [_cut(row.cells, leading) for row in rows]
    has_header = bool(rows) and known_headings(rows[0]) > 0 and not any(map(is_file_name, rows[0].cells))
    rests = [rest for _, _, rest in cuts if rest]
    is_columns = (has_header and len(rests[0] if rests else ()) > 1) or _are_columns(rests)
    return [
        Row(row.where, [*before, name, *(rest if is_columns else [" ".join(rest)])])
        for row, (before, name, rest) in zip(rows, cuts, strict=True)
    ]


def _words(line: str) -> list[str]:
    return [word.replace('"', "") for word in WORD.findall(line)] if '"' in line else line.split()


def _cut(words: list[str], leading: int) -> tuple[list[str], str, list[str]]:
    """A name runs on to its extension. With none, it is one word."""
    end = next((at for at in range(leading, len(words)) if is_file_name(words[at])), leading) + 1
    return words[:leading], " ".join(words[leading:end]), words[end:]


def _are_columns(rests: Sequence[list[str]]) -> bool:
    """Rather than the words of a class name."""
    if len({len(rest) for rest in rests}) != 1:
        return False
    return any(all(map(NUMBER.fullmatch, words)) or all(map(part_named, words)) for words in zip(*rests, strict=True))
