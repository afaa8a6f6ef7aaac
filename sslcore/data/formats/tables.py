"""Reading label tables: text, Excel workbooks and Parquet."""

import csv
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from sslcore.data.formats.columns import read_table
from sslcore.data.formats.entries import Entry, MissingColumn, ParsedFile, UnclearColumn
from sslcore.data.formats.escapes import from_cell
from sslcore.data.formats.grid import SAMPLE_ROWS, Row, find_table, known_headings, table_of
from sslcore.data.formats.names import ImageNames, is_file_name
from sslcore.data.formats.spaced import split_on_spaces
from sslcore.data.formats.text import lines_of, text_of
from sslcore.data.options import ReadOptions
from sslcore.errors import UserError

DELIMITERS = "\t;,|"
MOST_TRIALS = 20_000_000


class Fit(NamedTuple):
    """How well a delimiter divides some lines, the weightiest sign first."""

    has_header: bool
    naming: int  # rows with a cell that names an image
    resembling: int  # rows with a file name or a known heading
    divided: int  # rows of several cells


def read_csv(file: Path, images: ImageNames, options: ReadOptions) -> ParsedFile:
    return read_table(find_table(_text_rows(lines_of(file), images), images), file, images, options)


def read_workbook(file: Path, images: ImageNames, options: ReadOptions) -> ParsedFile:
    import openpyxl  # slow to import, and seldom needed

    try:
        sheets = openpyxl.load_workbook(file, data_only=True).worksheets
    except Exception as error:  # zip, XML and openpyxl each raise their own kinds
        raise UserError(f"it is not a readable Excel workbook ({error})") from error
    readings, failures = {}, []
    for sheet in sheets:
        try:
            readings[sheet.title] = read_table(find_table(_sheet_rows(sheet), images), file, images, options)
        except UserError as error:
            error.args = (f"in the sheet {sheet.title!r}, {error}",)
            failures.append(error)
    of_images = {title: reading for title, reading in readings.items() if _names_an_image(reading, images)}
    if not of_images:
        for kind in (UnclearColumn, MissingColumn):
            if question := next((error for error in failures if isinstance(error, kind)), None):
                raise question
    readings = of_images or readings
    if len(readings) > 1:
        raise UserError(f"several sheets hold labels ({', '.join(readings)}). Save each as a file of its own")
    if not readings:
        raise UserError("; ".join(map(str, failures)))
    return readings.popitem()[1]


def read_parquet(file: Path, images: ImageNames, options: ReadOptions) -> ParsedFile:
    import pyarrow as pa  # slow to import, and seldom needed
    import pyarrow.parquet as pq

    try:
        with file.open("rb") as stream:
            source = pq.ParquetFile(stream)
            if source.metadata.num_rows * source.metadata.num_columns > MOST_TRIALS:
                raise UserError(f"it has over {MOST_TRIALS:,} cells. Save only the columns that matter")
            table = source.read().flatten()
        columns = {
            name: column.to_pylist()
            for name, column in zip(table.column_names, table.columns, strict=True)
            if not (pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type))
        }
    except (pa.ArrowException, ValueError) as error:
        raise UserError(f"it is not a readable Parquet file ({error})") from error
    for name, classes in _class_labels(source.schema_arrow.metadata or {}).items():
        if name in columns:
            columns[name] = [classes.get(text_of(value), value) for value in columns[name]]
    cells = zip(*columns.values(), strict=True)
    rows = [Row(f"row {number}", list(map(text_of, row))) for number, row in enumerate(cells, 1)]
    return read_table(table_of(list(columns), rows), file, images, options)


def _text_rows(lines: list[str], images: ImageNames) -> list[Row]:
    if lines and (declared := re.match(r'"?sep=(.)', lines[0], re.IGNORECASE)):
        delimiter, lines[0] = declared[1], ""
    elif (delimiter := _delimiter(lines[:SAMPLE_ROWS], images)) == " ":
        return split_on_spaces(lines, images)
    rows = _split([*lines, ""], delimiter)
    if rows[-1].cells:  # the blank line that we added was swallowed
        raise UserError(f"a quotation mark on {rows[-1].where} is never closed")
    return rows


def _delimiter(lines: list[str], images: ImageNames) -> str:
    """Names and classes hold spaces too, so a space must do clearly better than the others."""
    fits = {each: _fit(_split(lines, each), images) for each in DELIMITERS}
    best = max(fits, key=fits.__getitem__)
    if fits[best].has_header:
        return best
    rival, spaced = fits[best], _fit([row for row in split_on_spaces(lines, images) if row.cells[-1]], images)
    if spaced.naming > rival.naming and (spaced.divided > rival.divided or not rival.naming):
        return " "
    return " " if spaced.divided and not rival.divided else best


def _fit(sample: list[Row], images: ImageNames) -> Fit:
    rows = [row for row in sample if len(row.cells) > 1]
    return Fit(
        has_header=any(known_headings(row) == 2 for row in rows),
        naming=sum(any(cell in images for cell in row.cells) for row in rows),
        resembling=sum(known_headings(row) or any(map(is_file_name, row.cells)) for row in rows),
        divided=len(rows),
    )


def _split(lines: list[str], delimiter: str) -> list[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, start = [], 1
    try:
        for cells in reader:
            rows.append(Row(f"line {start}", [from_cell(cell) for cell in cells]))
            start = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"line {start} is not valid CSV ({error})") from error
    return rows


def _names_an_image(reading: ParsedFile, images: ImageNames) -> bool:
    return any(isinstance(found, Entry) and found.names[0] in images for found in reading.findings)


def _sheet_rows(sheet: Any) -> list[Row]:
    if sheet.max_row * sheet.max_column > MOST_TRIALS:
        raise UserError(f"{sheet.dimensions} is over {MOST_TRIALS:,} cells. Delete the stray ones")
    grid = [[from_cell(_shown(cell)) for cell in cells] for cells in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:  # one label merged down several rows is meant for them all
        for cells in grid[merged.min_row : merged.max_row]:
            cells[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    return [Row(f"row {number}", cells) for number, cells in enumerate(grid, 1)]


def _shown(cell: Any) -> str:
    """Excel stores 007 as the number 7 with the format 000."""
    is_padded = isinstance(cell.value, int) and set(cell.number_format) == {"0"}
    return text_of(cell.value).zfill(len(cell.number_format) if is_padded else 0)


def _class_labels(metadata: dict[bytes, bytes]) -> dict[str, dict[str, str]]:
    """Hugging Face stores classes as numbers, and their names in the schema."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"].items()
        return {
            column: {str(number): name for number, name in enumerate(feature["names"])}
            for column, feature in features
            if "names" in feature
        }
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}
