"""Finding the reader for any label file, folder or zip."""

import json
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from sslcore.data.access import may_read
from sslcore.data.account import Account
from sslcore.data.archives import is_archive, unpack
from sslcore.data.formats import records, tables, tools
from sslcore.data.formats.class_lists import is_class_list
from sslcore.data.formats.entries import Entry, Finding, ParsedFile, Problem
from sslcore.data.formats.names import ImageNames, is_file_name
from sslcore.data.formats.text import lines_of
from sslcore.data.options import ReadOptions
from sslcore.data.vocabulary import GUESSES_FOLDER, NO_CLASS, PARTS, is_hidden
from sslcore.errors import UserError
from sslcore.files import scratch_folder

INDEX_FILES = ("annotations.xml", "tasks.json", "labels.json")
METADATA_FILES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")


def read_file(file: Path, images: ImageNames, options: ReadOptions) -> ParsedFile:
    """A UserError from here is a clause that follows "Cannot read <file>:"."""
    if file.is_dir():
        return _read_folder(file, images, options)
    if is_archive(file):
        return _read_archive(file, images, options)
    if file.suffix.lower() in OTHER_SPREADSHEETS:
        raise UserError(f"{file.suffix} files are not supported. Save it as .xlsx or CSV")
    return READERS.get(file.suffix.lower(), tables.read_csv)(file, images, options)


def _read_archive(file: Path, images: ImageNames, options: ReadOptions) -> ParsedFile:
    with scratch_folder() as scratch:
        return _read_folder(unpack(file, scratch), images, options)


def _read_folder(folder: Path, images: ImageNames, options: ReadOptions) -> ParsedFile:
    def visible(pattern: str) -> list[Path]:
        found = (
            file.relative_to(folder) for file in folder.glob(pattern) if file.is_file() and _stays_within(file, folder)
        )
        return sorted(file for file in found if not any(map(is_hidden, file.parts)))

    files = next(filter(None, map(visible, INDEX_FILES)), None)
    files = files or _one_per_folder(visible("**/metadata.*")) or _loose_label_files(visible("*"))
    if files:
        return _joined([_read_within(folder, file, images, options) for file in files])
    pictures = [file for file in visible("*/**/*") if is_file_name(file.name)]
    if not pictures:
        raise UserError("it holds neither a label file nor class folders of images")
    tools.refuse_columns(options)
    return ParsedFile(
        [_filed_under(picture) for picture in pictures], Account(["Classes are the names of its folders."])
    )


def _stays_within(file: Path, folder: Path) -> bool:
    """A link may lead elsewhere, but not out of the data root."""
    return file.resolve().is_relative_to(folder.resolve()) or may_read(file)


def _one_per_folder(files: list[Path]) -> list[Path]:
    return sorted(
        {file.parent: file for name in reversed(METADATA_FILES) for file in files if file.name == name}.values()
    )


def _loose_label_files(files: list[Path]) -> list[Path]:
    tabular = [file for file in files if file.suffix.lower() in READERS.keys() - {".zip"}]
    if len(tabular) > 1:
        raise UserError(f"it holds several label files ({', '.join(map(str, tabular))}). Choose one")
    if not tabular and Path("synsets.txt") in files:  # CVAT's ImageNet format has one list for each subset
        return [file for file in files if file.suffix == ".txt" and not is_class_list(file)]
    return tabular


def _read_within(folder: Path, file: Path, images: ImageNames, options: ReadOptions) -> ParsedFile:
    """Each split of an imagefolder has a metadata file, whose names are relative to that split."""
    origin, parent = file.as_posix(), file.parent.as_posix()

    def placed(finding: Finding) -> Finding:
        where = f"{origin}, {finding.where}"
        if isinstance(finding, Problem):
            return Problem(where, finding.reason)
        return finding._replace(where=where, names=(*finding.names, f"{parent}/{finding.names[0]}"), origin=origin)

    try:
        reading = read_file(folder / file, images, options)
    except UserError as error:
        error.args = (f"in {origin}, {error}",)
        raise
    return reading._replace(findings=list(map(placed, reading.findings)))


def _joined(readings: list[ParsedFile]) -> ParsedFile:
    account = sum((reading.account for reading in readings), Account())
    shared = [name for name in readings[0].label_columns if all(name in each.label_columns for each in readings)]
    return ParsedFile(
        [finding for reading in readings for finding in reading.findings],
        Account(list(dict.fromkeys(account.summary)), list(dict.fromkeys(account.notices))),
        shared,
    )


def _filed_under(picture: Path) -> Finding:
    is_guess = picture.parts[0] == GUESSES_FOLDER and len(picture.parts) > 2
    folder, *rest = picture.parts[1:] if is_guess else picture.parts
    if folder.casefold() in PARTS:
        return Problem(picture.as_posix(), f"{folder} is a split, not a class; import the folder itself")
    label = "" if folder.casefold() in NO_CLASS else unquote(folder)
    return Entry(picture.as_posix(), ("/".join(rest), "/".join([folder, *rest])), label, is_guess)


def _read_json(file: Path, images: ImageNames, options: ReadOptions) -> ParsedFile:
    if not (text := "".join(lines_of(file))).strip():
        raise UserError("it is empty")
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # pandas writes JSON Lines under either ending
            return records.read_json_lines(file, images, options)
        raise UserError(f"it is not valid JSON ({error})") from error
    items = content if isinstance(content, list) else [content]
    try:
        if tools.is_fiftyone(content):
            return tools.read_fiftyone(content, options)
        if tools.is_label_studio(items):
            return tools.read_label_studio(items, images, options)
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"it resembles Label Studio or FiftyOne JSON, but is neither ({error!r})") from error
    return records.read_json_table(content, file, images, options)


READERS: dict[str, Callable[[Path, ImageNames, ReadOptions], ParsedFile]] = {
    ".csv": tables.read_csv,
    ".tsv": tables.read_csv,
    ".xlsx": tables.read_workbook,
    ".xlsm": tables.read_workbook,
    ".parquet": tables.read_parquet,
    ".jsonl": records.read_json_lines,
    ".ndjson": records.read_json_lines,
    ".json": _read_json,
    ".xml": tools.read_cvat,
    ".zip": _read_archive,
}
