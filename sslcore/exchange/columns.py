"""Making sense of a table: where its header is, what its columns mean and what its rows say."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sslcore.errors import UserError
from sslcore.exchange.entries import MODEL, Entry, Finding, Problem
from sslcore.exchange.names import ImageNames

# Headings in lower case, without spaces or punctuation. Of several path columns, the first listed is used.
PATH = (
    "sourcepath", "path", "filepath", "imagepath", "imgpath", "relativepath", "filename", "imagefilename",
    "imagefile", "imagename", "imgname", "fname", "file", "image", "img", "photo", "picture", "imageurl",
    "url", "imageid", "index", "name", "id",
)  # fmt: skip
LABEL = ("label", "labels", "labelname", "class", "classname", "category", "choice", "tag", "target")
GUESS = ("guess", "prediction", "predicted", "predictedlabel", "predictedclass", "pred", "pseudolabel")
LABEL_STUDIO = ("annotationid", "annotator", "createdat", "updatedat", "leadtime", "agreement")
REMARKS = ("confidence", "score", "rank", "pickrank", "reason", "note", "notes", "comment", "comments")
NEVER_LABELS = {*PATH, *GUESS, *LABEL_STUDIO, *REMARKS, "group", "source", "split", "width", "height", "date"}
MODEL_SOURCES = {MODEL, "auto", *GUESS}
SEVERAL_LABELS = '{"choices":'  # how Label Studio begins a cell that holds more than one
SAMPLE_ROWS = 100
MOST_HEADINGS = 12  # in a message


class Row(NamedTuple):
    where: str
    cells: list[str]


class Columns(NamedTuple):
    path: int
    label: int | None
    source: int | None = None
    guess: int | None = None
    group: int | None = None


def read_table(rows: Sequence[Row], images: ImageNames) -> list[Finding]:
    """Rows as people lay them out: perhaps under a title, perhaps with no header."""
    rows = [row for row in rows if _filled(row.cells)]
    if not rows:
        raise UserError("it is empty")
    start = find_header(rows, images)
    if start is not None:
        header = rows[start].cells
        return read_rows(header, [row for row in rows[start + 1 :] if row.cells != header], images)
    used = sorted({position for row in rows for position in _filled(row.cells)})
    path = _column_of_images(rows, images)
    if len(used) != 2 or path is None:
        raise UserError("it has no header that names the columns. Add one, such as path,label")
    columns = Columns(path, label=used[1 - used.index(path)])
    return [_read_row(row, columns) for row in rows]


def read_rows(header: Sequence[str], rows: Sequence[Row], images: ImageNames) -> list[Finding]:
    columns = _columns(header, rows, images)
    width = max(_filled(header)) + 1
    findings: list[Finding] = []
    for row in rows:
        if _filled(row.cells[len(header) :]) or (columns.label == width - 1 and _filled(row.cells[width:])):
            findings.append(Problem(row.where, "has more cells than the header; is a comma not in quotes?"))
        else:
            findings.append(_read_row(row, columns))
    return findings


def find_header(rows: Sequence[Row], images: ImageNames) -> int | None:
    """The first row that names both the path and the label column, or else the one just above the data."""
    first_data = None
    for position, row in enumerate(rows[:SAMPLE_ROWS]):
        keys = {_key(cell) for cell in row.cells}
        if not keys.isdisjoint(PATH) and not keys.isdisjoint(LABEL):
            return position
        if first_data is None and any(cell in images for cell in row.cells):
            first_data = position
    above = 0 if first_data is None else first_data - 1
    if 0 <= above < len(rows) and len(_filled(rows[above].cells)) > 1:
        return above if {_key(cell) for cell in rows[above].cells} & {*LABEL, *NEVER_LABELS} else None
    return None


def _columns(header: Sequence[str], rows: Sequence[Row], images: ImageNames) -> Columns:
    keys = [_key(heading) for heading in header]

    def only(positions: list[int], role: str) -> int | None:
        if len(positions) > 1:
            headings = ", ".join(header[position].strip() for position in positions)
            raise UserError(f"several columns could hold the {role} ({headings}). Call just one {role!r}")
        return positions[0] if positions else None

    def headed(*wanted: str) -> list[int]:
        return [position for position, key in enumerate(keys) if key in wanted]

    listed = ", ".join(header[:MOST_HEADINGS])
    named = [only(headed(key), "path") for key in PATH if key in keys]
    path = _column_of_images(rows, images, named)
    if path is None and not (named and images.root is None):  # any column of numbers looks like array rows
        path = _column_of_images(rows, images)
    if path is None and (path := next(iter(named), None)) is None:
        raise UserError(f"none of its columns ({listed}) names the images. Call that one 'path'")
    others = [at for at, key in enumerate(keys) if key and key not in NEVER_LABELS and at != path]
    group, guess = only(headed("group"), "group"), next(iter(headed(*GUESS)), None)
    label = only(headed("label") or headed(*LABEL) or ([] if headed(*GUESS) else others), "label")
    if label is None and group is None and guess is None and "annotationid" not in keys:
        raise UserError(f"none of its columns ({listed}) holds the labels. Call that one 'label'")
    return Columns(path, label, only(headed("source"), "source"), guess, group)


def _column_of_images(
    rows: Sequence[Row], images: ImageNames, preferred: Sequence[int | None] | None = None
) -> int | None:
    """The first `preferred` column that names any image. With none preferred, the one that names most."""
    sample = rows[:: len(rows) // SAMPLE_ROWS + 1]

    def count(position: int | None) -> int:
        return sum(name in images for name in {_cell(row, position) for row in sample})

    if preferred is not None:
        return next(filter(count, preferred), None)
    positions = range(max((len(row.cells) for row in sample), default=0))
    return max(filter(count, positions), key=count, default=None)


def _read_row(row: Row, columns: Columns) -> Finding:
    name, label, source, guess, group = (_cell(row, position) for position in columns)
    label, guess = label.strip(), guess.strip()
    is_guess = _key(source) in MODEL_SOURCES
    if not name.strip():
        return Problem(row.where, "names no image")
    if label.startswith(SEVERAL_LABELS):
        return Problem(row.where, f"{name} has several labels: {label.removeprefix(SEVERAL_LABELS)[:-1].strip()}")
    if is_guess and label and guess and label != guess:
        advice = "if that label is yours, set the source to human"
        return Problem(row.where, f"{name} was changed to {label!r} but is marked as a guess; {advice}")
    return Entry(row.where, (name,), label or guess, is_guess or not label, group)


def _cell(row: Row, position: int | None) -> str:
    return row.cells[position] if position is not None and position < len(row.cells) else ""


def _filled(cells: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(cells) if cell.strip()]


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())
