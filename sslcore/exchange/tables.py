"""Reading label tables: CSV and TSV, Excel workbooks, and JSON records."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import charset_normalizer

from sslcore.errors import UserError
from sslcore.exchange.columns import SAMPLE_ROWS, Row, find_header, read_rows, read_table
from sslcore.exchange.entries import Finding, Problem
from sslcore.exchange.escapes import from_cell
from sslcore.exchange.names import ImageNames

DELIMITERS = "\t;,|"
MOST_CELLS = 20_000_000
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # a label file has too few words to tell more code pages apart


def read_csv(file: Path, images: ImageNames) -> list[Finding]:
    lines = _lines(file)
    delimiters = DELIMITERS
    if lines and (declared := re.match(r'"?sep=(.)', lines[0], re.IGNORECASE)):
        delimiters, lines[0] = declared[1], ""

    def fit(delimiter: str) -> tuple[bool, int]:
        sample = _split(lines[:SAMPLE_ROWS], delimiter)
        naming_images = sum(len(cells) > 1 and any(cell in images for cell in cells) for _, cells in sample)
        return find_header(sample, images) is not None, naming_images

    rows = _split([*lines, ""], max(delimiters, key=fit))
    if rows[-1].cells:  # the blank line that we added was swallowed
        raise UserError(f"a quotation mark on {rows[-1].where} is never closed")
    return read_table(rows, images)


def read_workbook(file: Path, images: ImageNames) -> list[Finding]:
    import openpyxl  # slow to import, and seldom needed

    try:
        sheets = openpyxl.load_workbook(file, data_only=True).worksheets
    except Exception as error:  # zip, XML and openpyxl each raise their own kinds
        raise UserError(f"it is not a readable Excel workbook ({error})") from error
    tables, failures = {}, []
    for sheet in sheets:
        try:
            tables[sheet.title] = read_table(_sheet_rows(sheet), images)
        except UserError as error:
            failures.append(f"in the sheet {sheet.title!r}, {error}")
    if len(tables) > 1:
        raise UserError(f"several sheets hold labels ({', '.join(tables)}). Save each as a file of its own")
    if not tables:
        raise UserError("; ".join(failures))
    return tables.popitem()[1]


def read_json_lines(file: Path, images: ImageNames) -> list[Finding]:
    records = {}
    for number, line in enumerate(_lines(file), 1):
        try:
            if line.strip():
                records[f"line {number}"] = json.loads(line)
        except json.JSONDecodeError as error:
            raise UserError(f"line {number} is not valid JSON ({error.msg})") from error
    if not records:
        raise UserError("it is empty")
    return read_records(records, images)


def read_records(records: Mapping[str, Any], images: ImageNames) -> list[Finding]:
    """Flat JSON objects, each under the words that say where it is."""
    objects = {where: record for where, record in records.items() if isinstance(record, dict)}
    header = list(dict.fromkeys(key for record in objects.values() for key in record))
    if not header:
        raise UserError('it holds no objects such as {"path": "a.jpg", "label": "cat"}')
    rows = [Row(where, [_text(record.get(key)) for key in header]) for where, record in objects.items()]
    strays = [Problem(where, "is not a JSON object") for where in records if where not in objects]
    return [*strays, *read_rows(header, rows, images)]


def _lines(file: Path) -> list[str]:
    # The library's ranking is for prose: it prefers cp1252 gibberish to a column of short UTF-8 names.
    readings = charset_normalizer.from_bytes(file.read_bytes(), cp_isolation=ENCODINGS, threshold=math.inf)
    text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if text is None:
        raise UserError("it is not text in a known encoding. Save it as CSV UTF-8")
    return io.StringIO(str(text), newline="").readlines()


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


def _sheet_rows(sheet: Any) -> list[Row]:
    if sheet.max_row * sheet.max_column > MOST_CELLS:
        raise UserError(f"{sheet.dimensions} is over {MOST_CELLS:,} cells. Delete the stray ones")
    grid = [[from_cell(_shown(cell)) for cell in cells] for cells in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:  # one label merged down several rows is meant for them all
        for cells in grid[merged.min_row : merged.max_row]:
            cells[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    return [Row(f"row {number}", cells) for number, cells in enumerate(grid, 1)]


def _shown(cell: Any) -> str:
    """Excel stores 007 as the number 7 with the format 000."""
    is_padded = isinstance(cell.value, int) and set(cell.number_format) == {"0"}
    return _text(cell.value).zfill(len(cell.number_format) if is_padded else 0)


def _text(value: object) -> str:
    if isinstance(value, list) and len(value) < 2:
        return _text(value[0]) if value else ""
    if isinstance(value, list):
        value = {"choices": value}  # as Label Studio writes several labels
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    if value is None or value != value:  # pandas writes a missing value as NaN
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
