"""Reading a folder of image files: loose, in class folders, or in a train/val/test tree."""

import hashlib
import math
import os
import random
import struct
import time
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from sslcore.data.access import may_read
from sslcore.data.cache import Cache, file_stamp
from sslcore.data.copies import LOOK_SIZE, find_copies, look_of
from sslcore.data.dataset import Dataset, Skipped, encode_labels
from sslcore.data.images import SUFFIXES, UnreadableImage, decode
from sslcore.data.options import INFERRED, ReadOptions
from sslcore.data.slices import in_slices
from sslcore.data.splits import roles_of_parts
from sslcore.data.vocabulary import NO_CLASS, PARTS, is_hidden
from sslcore.errors import UserError
from sslcore.progress import Progress, silent

UNSUPPORTED = {".arw", ".cr2", ".cr3", ".dcm", ".dng", ".jp2", ".jxl", ".nef", ".psd", ".raf", ".svg"}
MOST_FILES, MOST_NESTING = 2_000_000, 64
SCAN_SIDE = 128  # small images keep their true size, and large JPEGs decode quickly
FEWEST_IN_A_PART = 64
SCAN_RECORD = struct.Struct(f"<16sIIB{LOOK_SIZE}s")


class Scan(NamedTuple):
    digest: bytes
    height: int
    width: int
    channels: int
    look: bytes


def read_folder(
    root: Path,
    cache: Path,
    progress: Progress = silent,
    only: Sequence[str] | None = None,
    seconds: float = math.inf,
    options: ReadOptions = INFERRED,
) -> Dataset:
    """Every readable image below `root`, or the paths in `only`, labelled by first-level folder.

    If `seconds` are too few, it is a random part of them.
    """
    stamps, skipped = ({path: file_stamp(root / path) for path in only}, []) if only else stamp_images(root)
    scans, damaged = _scan_all(root, stamps, Cache(cache / "scans.sqlite"), progress, seconds)
    skipped = sorted(skipped + damaged)
    if not scans:
        detail = f" {skipped[0].path}: {skipped[0].reason}." if skipped else ""
        raise UserError(f"There are no readable images in {root}.{detail}")

    paths, records = list(scans), list(scans.values())
    parts, names = _parts_and_classes(paths)
    classes, labels = encode_labels(names)
    digests = [record.digest.hex() for record in records]
    looks = np.frombuffer(b"".join(record.look for record in records), np.uint8).reshape(-1, LOOK_SIZE)
    height, width = np.median([(record.height, record.width) for record in records], axis=0).astype(int)
    return Dataset(
        paths=paths,
        digests=digests,
        copies=find_copies(digests, looks),
        classes=classes,
        labels=labels,
        roles=roles_of_parts(parts, labels),
        shape=(int(height), int(width), max(record.channels for record in records)),
        root=root,
        parts=parts,
        stamps=stamps,
        looks=looks,
        skipped=skipped,
        unread=len(stamps) - len(scans) - len(damaged),
    )


def stamp_images(root: Path) -> tuple[dict[str, str], list[Skipped]]:
    """The stamp of each image file by its path, and the files that cannot be used whatever they hold."""
    found: dict[str, str] = {}
    skipped: list[Skipped] = []
    for count, path in enumerate(_walk(root, "", frozenset(), skipped)):
        if count >= MOST_FILES:
            raise UserError(f"{root} holds more than {MOST_FILES:,} files. Choose a folder inside it.")
        suffix = Path(path).suffix.lower()
        printable = path.encode(errors="replace").decode()
        if suffix in UNSUPPORTED:
            skipped.append(Skipped(printable, f"{suffix} files are not supported; convert it to JPEG or PNG"))
        elif suffix in SUFFIXES and printable != path:
            skipped.append(Skipped(printable, "its name is not valid UTF-8; rename it"))
        elif suffix in SUFFIXES and not (file := root / path).is_file():
            skipped.append(Skipped(path, "a broken link, or not a plain file"))
        elif suffix in SUFFIXES:
            found[path] = file_stamp(file)
    return dict(sorted(found.items())), skipped


def _walk(folder: Path, prefix: str, ancestors: frozenset[Path], skipped: list[Skipped]) -> Iterator[str]:
    real = folder.resolve()
    if real in ancestors:  # a symbolic link back up the tree
        return
    try:
        entries = [entry for entry in os.scandir(folder) if not is_hidden(entry.name)]
    except OSError as error:
        skipped.append(Skipped(prefix or ".", str(error.strerror)))
        return
    if len(ancestors) > MOST_NESTING:
        raise UserError(f"The folders are nested more than {MOST_NESTING} deep, at {prefix[:80]}...")
    for entry in entries:
        if entry.is_symlink() and not may_read(Path(entry)):
            skipped.append(Skipped(prefix + entry.name, "a link that leads out of the data root"))
        elif entry.is_dir():
            yield from _walk(Path(entry), f"{prefix}{entry.name}/", ancestors | {real}, skipped)
        else:
            yield prefix + entry.name


def _scan_all(
    root: Path, stamps: dict[str, str], cache: Cache, progress: Progress, seconds: float
) -> tuple[dict[str, Scan], list[Skipped]]:
    """Decode each new or changed file once, which is the only way to know that it is whole."""
    damaged: list[Skipped] = []
    known = cache.get(list(stamps.values()))
    new = [path for path, stamp in stamps.items() if stamp not in known]
    random.Random(0).shuffle(new)
    deadline, done = time.monotonic() + seconds, 0
    for results in in_slices(lambda path: _scan(root / path), new):
        fresh = {}
        for path, result in zip(new[done:], results, strict=False):
            if isinstance(result, Scan):
                fresh[stamps[path]] = SCAN_RECORD.pack(*result)
            else:
                damaged.append(Skipped(path, result.reason))
        cache.put(fresh)
        known |= fresh
        progress("Reading images", done := done + len(results), len(new))
        if time.monotonic() > deadline and len(known) >= FEWEST_IN_A_PART:
            break
    scans = {path: Scan(*SCAN_RECORD.unpack(known[stamp])) for path, stamp in stamps.items() if stamp in known}
    return scans, damaged


def _scan(file: Path) -> Scan | UnreadableImage:
    try:
        image = decode(file, SCAN_SIDE)
    except UnreadableImage as error:
        return error
    with file.open("rb") as stream:
        content = hashlib.file_digest(stream, "sha256").digest()[:16]
    look = look_of(image)
    is_grey = look[0::3] == look[1::3] == look[2::3]
    return Scan(content, image.height, image.width, 1 if is_grey else 3, look)


def _parts_and_classes(paths: list[str]) -> tuple[list[str], list[str | None]]:
    folders = [unicodedata.normalize("NFC", path).split("/")[:-1] for path in paths]
    tops = {(chain[0].casefold(), len(chain) > 1) for chain in folders if chain}
    # A "train" folder of images beside "bus" and "car" is a class like them.
    is_split = any(top in PARTS and has_folders for top, has_folders in tops) or all(
        top in PARTS or top in NO_CLASS for top, _ in tops
    )
    parts, names = [], []
    for chain in folders:
        part = PARTS.get(chain[0].casefold()) if is_split and chain else None
        inner = chain[1:] if part else chain
        parts.append(part or "train")
        has_class = inner and inner[0].strip().casefold() not in NO_CLASS
        names.append(unquote(inner[0]).strip() or None if has_class else None)  # exports escape "a/b" as "a%2Fb"
    return parts, names
