"""JSON as a table: records, mappings between names and classes, and the layouts that pandas writes."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from sslcore.data.formats.columns import read_table
from sslcore.data.formats.entries import ParsedFile, Problem
from sslcore.data.formats.grid import SAMPLE_ROWS, Row, find_table, table_of
from sslcore.data.formats.headings import LABEL, PATH, key_of
from sslcore.data.formats.names import ImageNames, is_file_name
from sslcore.data.formats.text import lines_of, text_of
from sslcore.data.options import ReadOptions
from sslcore.data.vocabulary import part_named
from sslcore.errors import UserError

Records = dict[str, Any]  # each under the words that say where it is
INDEX = ""  # the heading that pandas gives its index in a CSV file


def read_json_lines(file: Path, images: ImageNames, options: ReadOptions) -> ParsedFile:
    records = {}
    for number, line in enumerate(lines_of(file), 1):
        try:
            if line.strip():
                records[f"line {number}"] = json.loads(line)
        except json.JSONDecodeError as error:
            advice = ". One JSON array needs the ending .json" if line.strip() == "[" else ""
            raise UserError(f"line {number} is not valid JSON ({error.msg}){advice}") from error
    if len(records) == 1 and isinstance(content := next(iter(records.values())), list):
        return read_json_table(content, file, images, options)
    return _read_records(records, file, images, options)


def read_json_table(content: Any, file: Path, images: ImageNames, options: ReadOptions) -> ParsedFile:
    return _read_records(_records(content, images), file, images, options)


def _read_records(records: Records, file: Path, images: ImageNames, options: ReadOptions) -> ParsedFile:
    if not records:
        raise UserError("it is empty")
    if all(isinstance(record, list) for record in records.values()):
        rows = [Row(where, list(map(text_of, record))) for where, record in records.items()]
        return read_table(find_table(rows, images), file, images, options)
    objects = {where: _fields(record) for where, record in records.items() if isinstance(record, dict)}
    header = list(dict.fromkeys(key for record in objects.values() for key in record))
    if not header:
        raise UserError('it holds no objects such as {"path": "a.jpg", "label": "cat"}')
    header.sort(key=lambda key: key != INDEX)
    rows = [Row(where, [record.get(key, "") for key in header]) for where, record in objects.items()]
    reading = read_table(table_of(header, rows), file, images, options)
    strays = [Problem(where, "is not a JSON object") for where in records if where not in objects]
    return reading._replace(findings=[*strays, *reading.findings])


def _fields(record: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Nested objects become columns such as "image.path", except for Label Studio's answers."""
    fields = {}
    for key, value in record.items():
        if isinstance(value, dict) and not value.keys() & {"choices", "taxonomy"}:
            fields.update(_fields(value, f"{prefix}{key}."))
        else:
            fields[prefix + key] = text_of(value)
    return fields


def _records(content: Any, images: ImageNames) -> Records:
    match content:
        case [*items]:
            return _numbered(items)
        case {"images": list(), "annotations": list(), "categories": list()}:
            raise UserError("it is in the COCO format, which is not supported. Save a table of path and label")
        case {"columns": [*columns], "data": [*rows]} if all(isinstance(row, list) for row in rows):
            index = content["index"] if isinstance(content.get("index"), list) else range(len(rows))
            header = [INDEX, *map(str, columns)]
            return _numbered(dict(zip(header, [at, *row], strict=False)) for at, row in zip(index, rows, strict=False))
        case {"index": [*index], "data": [*values]}:
            return _numbered(map(list, zip(index, values, strict=False)))
        case dict() if content:
            return _from_mapping(content, images)
    return _numbered([content] if content else [])


def _from_mapping(content: dict[str, Any], images: ImageNames) -> Records:
    """Which of the keys and the values name the images tells the layouts apart."""
    lists = {key: value for key, value in content.items() if isinstance(value, list)}
    objects = {key: value for key, value in content.items() if isinstance(value, dict)}
    nested = lists | objects
    in_keys, in_lists = _images_among(content, images), _images_among(chain(*lists.values()), images)

    if nested and all(map(part_named, nested)) and (len(nested) > 1 or not in_lists):
        return dict(_by_split(nested, images))
    if len(objects) == len(content):
        if in_keys or _has_path_heading(next(iter(objects.values()))) or all(map(str.isdecimal, content)):
            return {f"key {key!r}": {INDEX: key, **record} for key, record in content.items()}
        if len(content) > 1:
            return _transposed(content)
    if in_keys >= max(in_lists, 1) or not (nested or _has_path_heading(content)):
        return {f"key {key!r}": [key, value] for key, value in content.items()}
    tables = [value for value in nested.values() if _is_table(value, images)]
    if len(tables) == 1:  # beside a version, a schema or a list of classes
        return _records(tables[0], images)
    if in_lists and len(lists) == len(content):
        return _columns(lists) if _are_columns(lists, images) else dict(_by_class(lists))
    return _numbered([content])


def _are_columns(lists: Mapping[str, list[Any]], images: ImageNames) -> bool:
    """Rather than the images of each class."""
    if any(key_of(key) in LABEL and all(isinstance(item, int) for item in items) for key, items in lists.items()):
        return True
    has_other_values = not all(_images_among(items, images) for items in lists.values() if items)
    return has_other_values and (_has_path_heading(lists) or len(set(map(len, lists.values()))) == 1)


def _has_path_heading(keys: Iterable[str]) -> bool:
    return any(key_of(key) in PATH for key in islice(keys, SAMPLE_ROWS))


def _by_class(classes: Mapping[str, list[Any]]) -> Iterator[tuple[str, Any]]:
    for label, names in classes.items():
        for at, name in enumerate(names, 1):
            yield f"{label!r}, item {at}", {"path": name, "label": label}


def _by_split(splits: Mapping[str, Any], images: ImageNames) -> Iterator[tuple[str, Any]]:
    for split, content in splits.items():
        for where, record in _records(content, images).items():
            if isinstance(record, list):
                record = [*record, split]
            else:
                record = {"split": split} | (record if isinstance(record, dict) else {"path": record})
            yield f"{split}, {where}", record


def _transposed(columns: Mapping[str, Mapping[str, Any]]) -> Records:
    records: Records = {}
    for heading, cells in columns.items():
        for key, cell in cells.items():
            records.setdefault(f"key {key!r}", {INDEX: key})[heading] = cell
    return records


def _columns(columns: Mapping[str, list[Any]]) -> Records:
    if len({len(cells) for cells in columns.values()}) > 1:
        lengths = ", ".join(f"{heading}: {len(cells):,}" for heading, cells in columns.items())
        raise UserError(f"its lists differ in length ({lengths}), so they cannot be the columns of one table")
    return _numbered(dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _is_table(value: Any, images: ImageNames) -> bool:
    if isinstance(value, dict):
        return _images_among(value, images) > 0
    return bool(value) and all(isinstance(item, dict | list) for item in value)


def _images_among(values: Iterable[Any], images: ImageNames) -> int:
    names = {text_of(value) for value in islice(values, SAMPLE_ROWS) if not isinstance(value, list | dict)}
    return sum(is_file_name(name) or name in images for name in names)


def _numbered(items: Iterable[Any]) -> Records:
    return {f"record {at}": item for at, item in enumerate(items, 1)}
