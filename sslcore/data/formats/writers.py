"""Exporting labels, predictions and picks: whole or not at all, and never over or into the user's data."""

import zipfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sslcore.data.dataset import Dataset
from sslcore.data.formats import layouts
from sslcore.data.formats.entries import LabelRecord
from sslcore.data.formats.layouts import Export
from sslcore.data.formats.readers import READERS
from sslcore.data.manifest import ListedFiles
from sslcore.data.vocabulary import is_hidden
from sslcore.errors import UserError
from sslcore.files import require_unused, scratch_folder, staged


class Format(NamedTuple):
    description: str
    write: Callable[[Export, Path], None]
    endings: tuple[str, ...] = (".zip",)  # of its single-file forms; the first is for downloads
    is_folder: bool = True


FORMATS = {
    "csv": Format("A spreadsheet of path, label and source", layouts.write_csv, (".csv",), is_folder=False),
    "folders": Format("Copies of the images, in one folder per class", layouts.write_folders),
    "label-studio": Format(
        "Label Studio tasks, with their labelling config", layouts.write_label_studio, (".zip", ".json")
    ),
    "cvat": Format("CVAT for images 1.1, with one tag per image", layouts.write_cvat, (".zip", ".xml")),
    "fiftyone": Format("A FiftyOne image classification dataset", layouts.write_fiftyone),
    "imagefolder": Format("A Hugging Face imagefolder with metadata.jsonl", layouts.write_imagefolder),
}


def write_labels(format: str, data: Dataset, records: Sequence[LabelRecord], out: Path) -> None:
    """Write a folder at `out`, or the single file that its ending asks for."""
    chosen, out = _format(format), out.expanduser().resolve()
    ending = out.suffix.lower()
    if chosen.is_folder and data.is_vectors:
        raise UserError(f"The {format} format needs images, but this data is vectors. Use csv.")
    if ending in READERS and ending not in chosen.endings:
        fitting = " or ".join(chosen.endings) + (", or name a folder" if chosen.is_folder else "")
        raise UserError(f"The {format} format cannot be saved as {out.name}. End the name in {fitting}.")
    require_unused(out)
    export = Export(data, [_plain(record) for record in records])
    try:
        if ending == ".json":
            _write_tasks_with_config(export, out)
            return
        if chosen.is_folder and ending not in chosen.endings:
            _require_outside(data, out)
        with staged(out) as target:
            if ending == ".zip":
                _write_zip(chosen, export, target, is_wrapped=format != "cvat")
            elif ending == ".xml":
                layouts.write_cvat_xml(replace(export, keeps_originals=True), target)
            else:
                _write(chosen, export, target)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error}.") from error


def as_download(format: str, data: Dataset, records: Sequence[LabelRecord]) -> bytes:
    with scratch_folder() as scratch:
        file = Path(scratch, download_name(format, format))
        write_labels(format, data, records, file)
        return file.read_bytes()


def download_name(format: str, stem: str) -> str:
    return stem + _format(format).endings[0]


def _format(name: str) -> Format:
    if name not in FORMATS:
        raise UserError(f"There is no format {name!r}. The formats are: {', '.join(FORMATS)}.")
    return FORMATS[name]


def _plain(record: LabelRecord) -> LabelRecord:
    """JSON cannot hold NumPy's numbers."""
    confidence = None if record.confidence is None else round(float(record.confidence), 4)
    return record._replace(confidence=confidence, rank=None if record.rank is None else int(record.rank))


def _require_outside(data: Dataset, folder: Path) -> None:
    root = data.root and data.root.resolve()
    if root and folder.is_relative_to(root) and not any(map(is_hidden, folder.relative_to(root).parts)):
        raise UserError(f"{folder} is inside the data, which would gain its images. Put it somewhere else.")


def _write(chosen: Format, export: Export, target: Path) -> None:
    if chosen.is_folder:
        target.mkdir()
    chosen.write(export, target)


def _write_zip(chosen: Format, export: Export, target: Path, is_wrapped: bool) -> None:
    """A wrapping folder keeps a lone class folder from being taken for one. CVAT expects none."""
    with scratch_folder(target.parent) as scratch, zipfile.ZipFile(target, "w") as archive:
        folder = Path(scratch, f"{target.stem.lstrip('.')}-export")
        _write(chosen, export, folder)
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(scratch if is_wrapped else folder))


def _write_tasks_with_config(export: Export, out: Path) -> None:
    """Tasks that point at the images where they are. Arrays, and files that need converting, go beside."""
    config = out.with_suffix(".config.xml")
    is_in_place = all(map(export.is_copy, export.records)) and not isinstance(export.data, ListedFiles)
    root = export.data.root if is_in_place else None
    images = root or out.with_name(f"{out.stem}-images")
    require_unused(config)
    with ExitStack() as stack:
        layouts.write_tasks(export, stack.enter_context(staged(out)), images.name)
        layouts.write_labelling_config(export, stack.enter_context(staged(config)))
        if root is None and export.records:
            require_unused(images)
            export.save_images(stack.enter_context(staged(images)))
