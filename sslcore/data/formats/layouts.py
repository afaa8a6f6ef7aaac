"""What each export format holds. Every function here fills a path that `writers` has made safe."""

import csv
import io
import json
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from PIL import ExifTags, Image

from sslcore.data.dataset import Dataset, natural_order
from sslcore.data.formats.entries import LabelRecord
from sslcore.data.formats.escapes import to_cell, to_cvat_label, to_folder_names, to_xml
from sslcore.data.vocabulary import GUESSES_FOLDER

SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations


@dataclass(frozen=True)
class Export:
    data: Dataset
    records: Sequence[LabelRecord]
    keeps_originals: bool = False  # even those that other programs cannot show

    @property
    def classes(self) -> list[str]:
        """Unused classes too, which an annotator may need."""
        return natural_order([*self.data.classes, *(record.label for record in self.records if record.label)])

    def path(self, record: LabelRecord) -> str:
        return self.data.paths[record.row]

    def is_copy(self, record: LabelRecord) -> bool:
        """Other images are written as PNG, just as the pages show them."""
        data = self.data
        is_converted = data.scale is not None and data.is_converted is not None and data.is_converted[record.row]
        return data.root is not None and (self.keeps_originals or not is_converted)

    def file_name(self, record: LabelRecord) -> str:
        return self.data.export_path(record.row) + ("" if self.is_copy(record) else ".png")

    def save_image(self, record: LabelRecord, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch(exist_ok=False)  # two names may be one where letter case is ignored
        if self.is_copy(record):
            shutil.copyfile(self.data.file(record.row), target)
        else:
            self.data.picture(record.row).save(target)

    def save_images(self, folder: Path) -> None:
        for record in self.records:
            self.save_image(record, folder / self.file_name(record))

    def size(self, record: LabelRecord) -> tuple[int, int]:
        """Upright width and height, from the header alone: decoding every photo would take minutes."""
        if not replace(self, keeps_originals=False).is_copy(record):
            return self.data.picture(record.row).size
        with Image.open(self.data.file(record.row)) as image:
            with suppress(Exception):  # broken EXIF says nothing about orientation
                if image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS:
                    return image.height, image.width
            return image.size


def write_csv(export: Export, file: Path) -> None:
    header, rows = _table(export)
    file.write_bytes(as_csv([header, *rows]))


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    cells = ([to_cell(value) if isinstance(value, str) else value for value in row] for row in rows)
    csv.writer(text).writerows(cells)
    # Excel needs a byte-order mark to show accents. Plain text goes without, as some scripts trip on one.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def write_folders(export: Export, folder: Path) -> None:
    export = replace(export, keeps_originals=True)
    names, paths = to_folder_names(export.classes), set(export.data.paths)
    for record in export.records:
        name, inner = names[record.label] if record.label else "unlabeled", export.file_name(record)
        if (shorter := inner.removeprefix(f"{name}/")) not in paths:  # cat/a.jpg rather than cat/cat/a.jpg
            inner = shorter
        parent = folder / GUESSES_FOLDER if record.is_guess and record.label else folder
        export.save_image(record, parent / name / inner)


def write_label_studio(export: Export, folder: Path) -> None:
    export.save_images(folder / "images")
    write_tasks(export, folder / "tasks.json", f"{folder.name}/images")
    write_labelling_config(export, folder / "config.xml")


def write_tasks(export: Export, file: Path, served_from: str) -> None:
    """`served_from` is the folder of the images, relative to Label Studio's document root."""
    tasks = []
    for record in export.records:
        url = "/data/local-files/?d=" + quote(f"{served_from}/{export.file_name(record)}")
        task: dict[str, Any] = {"data": {"image": url, **_details(export, record)}}
        choice = {"type": "choices", "from_name": "label", "to_name": "image"}
        answer = {"result": [{**choice, "value": {"choices": [record.label]}}]}
        if record.label and record.is_guess:
            score = _present(score=record.confidence)
            task["predictions"] = [{"model_version": "sslcore", **score, **answer}]
        elif record.label:
            task["annotations"] = [answer]
        tasks.append(task)
    _save_json(tasks, file)


def write_labelling_config(export: Export, file: Path) -> None:
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image")
    choices = SubElement(view, "Choices", name="label", toName="image", choice="single")
    for name in export.classes:
        SubElement(choices, "Choice", value=to_xml(name))
    _save_xml(view, file, declaration=False)


def write_cvat(export: Export, folder: Path) -> None:
    export.save_images(folder / "images")
    write_cvat_xml(export, folder / "annotations.xml")


def write_cvat_xml(export: Export, file: Path) -> None:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    task = SubElement(SubElement(root, "meta"), "task")
    _add_texts(task, name="sslcore", size=str(len(export.records)), mode="annotation")
    guessed = natural_order(record.label for record in export.records if record.label and record.is_guess)
    labels = SubElement(task, "labels")
    for is_guess, names in ((False, export.classes), (True, guessed)):
        for name in names:
            label = SubElement(labels, "label")
            _add_texts(label, name=to_cvat_label(name, is_guess), type="tag", attributes="")
    # CVAT falls back on `id` as a frame number, and numbers its frames in lexical order.
    for frame, record in enumerate(sorted(export.records, key=export.file_name)):
        width, height = map(str, export.size(record))
        name = to_xml(export.file_name(record))
        image = SubElement(root, "image", id=str(frame), name=name, width=width, height=height)
        if record.label:
            source = "auto" if record.is_guess else "manual"
            SubElement(image, "tag", label=to_cvat_label(record.label, record.is_guess), source=source)
    _save_xml(root, file, declaration=True)


def write_fiftyone(export: Export, folder: Path) -> None:
    index = {name: position for position, name in enumerate(export.classes)}
    samples: dict[str, object] = {}
    taken = set()
    for record in export.records:
        file = PurePosixPath(export.file_name(record))
        key = str(file.with_suffix(""))
        while key.casefold() in taken:  # a.jpg and a.png
            key += "_"
        taken.add(key.casefold())
        export.save_image(record, folder / "data" / (key + file.suffix))
        samples[key] = None  # FiftyOne would read {"label": null} as a class called "None"
        if record.label:
            attributes = {"source": record.author, **_details(export, record)}
            samples[key] = {"label": index[record.label], "confidence": record.confidence, "attributes": attributes}
    _save_json({"classes": list(index), "labels": samples}, folder / "labels.json")


def write_imagefolder(export: Export, folder: Path) -> None:
    header, rows = _table(export)
    keys = ["file_name", "source_path", *header[1:]]
    (folder / "train").mkdir()
    with (folder / "train" / "metadata.jsonl").open("w", encoding="utf-8") as metadata:
        for record, row in zip(export.records, rows, strict=True):
            # Numbered, because `datasets` takes any folder with "test" or "val" in its name for a split.
            name = f"{record.row:06}{PurePosixPath(export.file_name(record)).suffix.lower()}"
            export.save_image(record, folder / "train" / name)
            print(json.dumps(dict(zip(keys, [name, *row], strict=True))), file=metadata)


def _table(export: Export) -> tuple[list[str], list[list[object]]]:
    """A pick's label and source are left for a person to fill in, and `guess` shows up an edited guess."""
    header = ["path", "label", "source"]
    if any(record.rank is not None for record in export.records):
        header += ["guess", "confidence", "rank", "reason"]
    elif any(record.is_guess and record.confidence is not None for record in export.records):
        header += ["guess", "confidence"]
    rows = []
    for record in export.records:
        is_open = record.is_guess and (record.rank is not None or record.label is None)
        label, source = (None, None) if is_open else (record.label, record.author)
        guess = record.label if record.is_guess else None
        row = [export.path(record), label, source, guess, record.confidence, record.rank, record.reason]
        rows.append(list[object](row[: len(header)]))
    return header, rows


def _details(export: Export, record: LabelRecord) -> dict[str, object]:
    return _present(source_path=export.path(record), pick_rank=record.rank, reason=record.reason)


def _present(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _add_texts(parent: Element, **texts: str) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = text


def _save_json(content: object, file: Path) -> None:
    file.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def _save_xml(root: Element, file: Path, declaration: bool) -> None:
    indent(root)
    ElementTree(root).write(file, encoding="utf-8", xml_declaration=declaration)
