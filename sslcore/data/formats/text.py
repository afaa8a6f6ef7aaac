"""Files and values as text."""

import io
import json
import math
from pathlib import Path

import charset_normalizer

from sslcore.errors import UserError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # a label file has too few words to tell more code pages apart


def lines_of(file: Path) -> list[str]:
    # The library's ranking is for prose: it prefers cp1252 gibberish to a column of short UTF-8 names.
    readings = charset_normalizer.from_bytes(file.read_bytes(), cp_isolation=ENCODINGS, threshold=math.inf)
    text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if text is None:
        raise UserError("it is not text in a known encoding. Save it as CSV UTF-8")
    lines = io.StringIO(str(text), newline="").readlines()
    if lines and lines[0].startswith("```") and lines[-1].strip() == "```":  # pasted with its Markdown fence
        lines[0] = lines[-1] = "\n"
    return lines


def text_of(value: object) -> str:
    """A typed value as the cell of a CSV file would hold it."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and len(value) < 2:
        return text_of(value[0]) if value else ""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if value is None or value != value:  # pandas writes a missing value as NaN
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
