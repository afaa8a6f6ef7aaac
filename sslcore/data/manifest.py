"""A manifest: image files that lie anywhere, in a given order, with their labels."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from sslcore.data.access import may_read
from sslcore.data.account import Account
from sslcore.data.cache import Cache, file_stamp
from sslcore.data.dataset import Dataset, encode_labels
from sslcore.data.folders import read_folder
from sslcore.data.options import ReadOptions
from sslcore.data.scans import scan_all
from sslcore.data.splits import roles_of_parts
from sslcore.data.structure import Structure
from sslcore.errors import UserError
from sslcore.files import undamaged
from sslcore.progress import Progress

MANIFEST = ".manifest"


class Manifest(NamedTuple):
    files: list[str]  # absolute, or beside the manifest
    paths: list[str] | None  # what results call the rows. None is their numbers
    labels: list[str | None]
    classes: list[str]
    parts: list[str]


@dataclass(frozen=True, eq=False)
class ListedFiles(Dataset):
    """Its `paths` are only names: they may be absolute, lead upwards or repeat."""

    distinct: Dataset = field(kw_only=True)  # each file once
    distinct_rows: list[int] = field(kw_only=True)

    def file(self, row: int) -> Path:
        return self.distinct.file(self.distinct_rows[row])

    def picture(self, row: int, side: int | None = None) -> Image.Image:
        return self.distinct.rescaled(self.scale).picture(self.distinct_rows[row], side)


def load_manifest(file: Path) -> Manifest:
    with undamaged(file, "Give the data from Python again."):
        found = Manifest(**json.loads(file.read_bytes()))
        lengths = {len(found.files), len(found.paths or found.files), len(found.labels), len(found.parts)}
        if len(lengths) > 1 or not found.files or not set(found.labels) <= {None, *found.classes}:
            raise ValueError("The columns do not agree.")
        return found._replace(files=[str(file.parent / each) for each in found.files])


def read_manifest(file: Path, cache: Path, progress: Progress, options: ReadOptions) -> Dataset:
    """Every row or none, since results are matched to the input by position."""
    listed = load_manifest(file)
    stamps = _checked_stamps(listed, file.parent)
    _, damaged = scan_all(file.parent, stamps, Cache(cache / "scans.sqlite"), options.literal, progress, math.inf)
    if damaged:
        path, reason = damaged[0]
        raise UserError(f"Cannot read the image in row {listed.files.index(path)}, {path}: {reason}.")
    distinct = read_folder(file.parent, cache, only=list(stamps), options=options, structure=_no_structure)
    position = {path: row for row, path in enumerate(distinct.paths)}
    rows = [position[path] for path in listed.files]
    classes, labels = encode_labels(listed.labels, listed.classes)
    return ListedFiles(
        paths=listed.paths or [str(row) for row in range(len(rows))],
        digests=[distinct.digests[row] for row in rows],
        copies=distinct.copies[rows],
        classes=classes,
        labels=labels,
        roles=roles_of_parts(listed.parts, labels),
        shape=distinct.shape,
        root=file.parent if listed.paths else None,  # numbered rows are exported and imported as an array's are
        thumbnails=None if distinct.thumbnails is None else distinct.thumbnails[rows],
        parts=listed.parts,
        account=distinct.account,
        scale=distinct.scale,
        is_converted=None if distinct.is_converted is None else distinct.is_converted[rows],
        distinct=distinct,
        distinct_rows=rows,
    )


def _checked_stamps(listed: Manifest, folder: Path) -> dict[str, str]:
    stamps, folder = {}, folder.resolve()
    first_labelled: dict[Path, int] = {}
    for row, (path, label) in enumerate(zip(listed.files, listed.labels, strict=True)):
        file = Path(path).resolve()
        if not (file.is_relative_to(folder) or may_read(file)):  # first, so as not to tell what exists
            raise UserError(f"The file in row {row} is outside the data root.")
        if not file.is_file():
            raise UserError(f"There is no file {path}, which row {row} names.")
        if label is not None and (other := listed.labels[first := first_labelled.setdefault(file, row)]) != label:
            raise UserError(f"{path} is labelled {other!r} in row {first}, and {label!r} in row {row}.")
        stamps[path] = file_stamp(Path(path))
    return stamps


def _no_structure(paths: list[str]) -> Structure:
    return Structure(["train"] * len(paths), [None] * len(paths), Account())
