"""Reading any label file, folder or zip: annotation tools' formats here, and tables through `tables`."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from sslcore.data.archives import unpack
from sslcore.data.images import SUFFIXES
from sslcore.data.vocabulary import GUESSES_FOLDER, NO_CLASS, PARTS, is_hidden
from sslcore.errors import UserError
from sslcore.exchange import tables
from sslcore.exchange.entries import HUMAN, Entry, Finding, Problem
from sslcore.exchange.escapes import from_cvat_label
from sslcore.exchange.names import ImageNames
from sslcore.files import scratch_folder

INDEX_FILES = ("annotations.xml", "tasks.json", "labels.json", "*/metadata.jsonl", "*/metadata.csv")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")


def read_findings(file: Path, images: ImageNames) -> list[Finding]:
    """A UserError from here is a clause that follows "Cannot read <file>:"."""
    if file.is_dir():
        return _read_folder(file, images)
    if file.suffix.lower() in OTHER_SPREADSHEETS:
        raise UserError(f"{file.suffix} files are not supported. Save it as .xlsx or CSV")
    return READERS.get(file.suffix.lower(), tables.read_csv)(file, images)


def _read_zip(file: Path, images: ImageNames) -> list[Finding]:
    with scratch_folder() as scratch:
        return _read_folder(unpack(file, scratch), images)


def _read_folder(folder: Path, images: ImageNames) -> list[Finding]:
    def visible(pattern: str) -> list[Path]:
        found = (file.relative_to(folder) for file in folder.glob(pattern) if file.is_file())
        return sorted(file for file in found if not any(map(is_hidden, file.parts)))

    files = next(filter(None, map(visible, INDEX_FILES)), None)
    if files is None:
        files = [file for file in visible("*") if file.suffix.lower() in READERS.keys() - {".zip"}]
        if len(files) > 1:
            raise UserError(f"it holds several label files ({', '.join(map(str, files))}). Choose one")
    if files:
        return [_within(file, found) for file in files for found in read_findings(folder / file, images)]
    pictures = [file for file in visible("*/**/*") if file.suffix.lower() in SUFFIXES]
    if not pictures:
        raise UserError("it holds neither a label file nor class folders of images")
    return [_filed_under(picture) for picture in pictures]


def _within(file: Path, finding: Finding) -> Finding:
    """Each split of an imagefolder has a metadata file, whose names are relative to that split."""
    where = f"{file.as_posix()}, {finding.where}"
    if isinstance(finding, Problem):
        return Problem(where, finding.reason)
    return finding._replace(where=where, names=(*finding.names, (file.parent / finding.names[0]).as_posix()))


def _filed_under(picture: Path) -> Finding:
    is_guess = picture.parts[0] == GUESSES_FOLDER and len(picture.parts) > 2
    folder, *rest = picture.parts[1:] if is_guess else picture.parts
    if folder.casefold() in PARTS:
        return Problem(picture.as_posix(), f"{folder} is a split, not a class; import the folder itself")
    label = "" if folder.casefold() in NO_CLASS else unquote(folder)
    return Entry(picture.as_posix(), ("/".join(rest), "/".join([folder, *rest])), label, is_guess)


def _read_cvat(file: Path, _: ImageNames) -> list[Finding]:
    try:
        root = ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UserError(f"it is not valid XML ({error})") from error
    if root.tag != "annotations" or root.find("track") is not None:
        raise UserError('it is not in the format "CVAT for images 1.1"')
    if root.find("image/*") is not None and root.find("image/tag") is None:
        raise UserError("it has shapes but no tags, and only a tag labels a whole image")
    findings: list[Finding] = []
    for image in root.iterfind("image"):
        name = image.get("name", "")
        for tag in image.iterfind("tag"):
            label, is_guess = from_cvat_label(tag.get("label", ""))
            is_guess |= tag.get("source") == "auto"
            findings.append(Entry(f"image {image.get('id')}", (name, unquote(name)), label, is_guess))
    return findings


def _read_json(file: Path, images: ImageNames) -> list[Finding]:
    try:
        content = json.loads(file.read_bytes())
    except ValueError as error:
        raise UserError(f"it is not valid JSON ({error}). JSON Lines needs the ending .jsonl") from error
    try:
        if isinstance(content, dict) and isinstance(content.get("labels"), dict):
            return [_fiftyone_sample(key, content) for key, value in content["labels"].items() if value is not None]
        items = content if isinstance(content, list) else [content]
        if all(isinstance(item, dict) and isinstance(item.get("data"), dict) for item in items):
            return [found for at, task in enumerate(items, 1) for found in _task_answers(at, task, images)]
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"it resembles Label Studio or FiftyOne JSON, but is neither ({error!r})") from error
    return tables.read_records({f"record {at}": item for at, item in enumerate(items, 1)}, images)


def _fiftyone_sample(key: str, content: dict[str, Any]) -> Finding:
    value = content["labels"][key]
    attributes = (value.get("attributes") or {}) if isinstance(value, dict) else {}
    if "source" not in attributes:
        # FiftyOne drops attributes unless asked, and our guesses would then pass for people's labels.
        raise UserError(
            f"it does not say whether a person labelled {key}. Export it from FiftyOne with "
            "include_attributes=True, with a source of human or model on each label"
        )
    name, label = attributes.get("source_path", key), value["label"]
    if isinstance(label, int):
        label = dict(enumerate(content["classes"]))[label]
    return Entry(key, (name,), str(label or ""), attributes["source"] != HUMAN)


def _task_answers(position: int, task: dict[str, Any], images: ImageNames) -> Iterator[Entry]:
    """What annotators chose in a Label Studio task or, if they chose nothing, what was predicted."""
    data, where = task["data"], f"task {task.get('id', position)}"
    texts = [value for value in data.values() if isinstance(value, str)]
    name = data.get("source_path") or data.get("image") or next((t for t in texts if t in images), "")
    answers = _choices(task.get("annotations") or task.get("completions"))
    for label in answers or _choices(task.get("predictions"))[:1] or [""]:
        yield Entry(where, (str(name),), label, not answers, str(data.get("group") or ""))


def _choices(answers: list[Any] | None) -> list[str]:
    return [
        str(choice)
        for answer in answers or []
        if isinstance(answer, dict) and not (answer.get("was_cancelled") or answer.get("skipped"))
        for result in answer.get("result") or []
        if result.get("type") == "choices"
        for choice in result["value"]["choices"]
    ]


READERS: dict[str, Callable[[Path, ImageNames], list[Finding]]] = {
    ".csv": tables.read_csv,
    ".tsv": tables.read_csv,
    ".xlsx": tables.read_workbook,
    ".xlsm": tables.read_workbook,
    ".jsonl": tables.read_json_lines,
    ".ndjson": tables.read_json_lines,
    ".json": _read_json,
    ".xml": _read_cvat,
    ".zip": _read_zip,
}
