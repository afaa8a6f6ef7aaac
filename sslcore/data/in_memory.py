"""Data that is given as Python objects, in the forms that the readers take: arrays, or a manifest of files."""

import io
import json
import os
from collections.abc import Sized
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageOps

from sslcore.data.arrays import bands_last, from_arrays
from sslcore.data.cache import digest
from sslcore.data.dataset import Dataset, natural_order
from sslcore.data.manifest import MANIFEST, Manifest, read_manifest
from sslcore.data.options import INFERRED, ReadOptions
from sslcore.data.parquet.shards import ending_of
from sslcore.data.pixels import as_colours
from sslcore.data.rows import ACCEPTED, Rows, as_array, rows_of
from sslcore.errors import UserError
from sslcore.files import scratch_folder
from sslcore.progress import Progress, silent
from sslcore.wording import counted

# Arrays, tensors, frames, lists, (X, y) and data sets have only a length in common.
InMemory: TypeAlias = Sized | Image.Image
DataLike: TypeAlias = str | os.PathLike[str] | InMemory

PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


def store(
    data: InMemory, parent: Path, prefix: str = "", path_column: str | None = None, label_column: str | None = None
) -> Path:
    """A file for `sources.read`, in a folder of `parent` that is named after the content. Files are only listed."""
    rows = rows_of(data, path_column, label_column)
    return _store(rows, _content(rows.inputs), parent, prefix)


def read_in_memory(
    data: InMemory, cache: Path, progress: Progress = silent, options: ReadOptions = INFERRED
) -> Dataset:
    """Without a project. Nothing is written outside `cache`."""
    return _read(rows_of(data), cache, progress, options)


def images_in_memory(X: InMemory, scratch: Path) -> Dataset:
    """All rows in order, unlabelled and in the pool. `scratch` has to last as long as the result is in use."""
    return _read(rows_of((X, None))._replace(parts=None), scratch, silent, INFERRED)


def labels_of(data: InMemory) -> np.ndarray | None:
    """An integer, a string or None for each row. Where the data names its classes, the names."""
    labels = rows_of(data).labels
    return None if labels is None else np.array(labels, dtype=object)


def _read(rows: Rows, cache: Path, progress: Progress, options: ReadOptions) -> Dataset:
    content = _content(rows.inputs)
    if isinstance(content, np.ndarray):
        return from_arrays(_arrays(rows, content), options)
    return read_manifest(_store(rows, content, cache.absolute() / "inputs"), cache, progress, options)


def _store(rows: Rows, content: np.ndarray | list[Path | bytes], parent: Path, prefix: str = "") -> Path:
    files: dict[str, bytes] = {}
    if isinstance(content, np.ndarray):
        arrays = _arrays(rows, content)
        name = f"{counted(len(content), 'vector' if content.ndim == 2 else 'image')} from Python.npz"
        key = digest([(key, each.dtype.str, each.shape, sha256(each.data).digest()) for key, each in arrays.items()])
    else:
        arrays, listed = {}, []
        for each in content:
            if isinstance(each, bytes):
                files[file := digest(each) + (ending_of(each) or "")] = each
            listed.append(file if isinstance(each, bytes) else str(each))
        has_paths = not rows.is_numbered and all(isinstance(each, str | os.PathLike) for each in rows.inputs)
        manifest = Manifest(listed, list(map(os.fspath, rows.inputs)) if has_paths else None, *_annotations(rows))
        name = f"{counted(len(content), 'image')} from Python{MANIFEST}"
        files[name] = json.dumps(manifest._asdict()).encode()
        key = digest(files[name])
    if not (target := parent / f"{prefix}{key}").exists():
        with scratch_folder(parent) as scratch:
            if arrays:
                np.savez(scratch / name, allow_pickle=False, **arrays)
            for file, encoded in files.items():
                (scratch / file).write_bytes(encoded)
            if not target.exists():  # another process may have finished first
                scratch.rename(target)
    return target / name


def _annotations(rows: Rows) -> tuple[list[str | None], list[str], list[str]]:
    """Each row's label, the classes, and each row's part."""
    labels = [None if label is None else str(label) for label in rows.labels or [None] * len(rows.inputs)]
    classes = list(dict.fromkeys([*map(str, rows.classes), *natural_order(filter(None, labels))]))
    return labels, classes, rows.parts or ["train"] * len(labels)


def _arrays(rows: Rows, values: np.ndarray) -> dict[str, np.ndarray]:
    labels, classes, parts = _annotations(rows)
    arrays, names = {"classes": np.array(classes, str)}, np.array([label or "" for label in labels])
    for part in dict.fromkeys(parts):
        block = slice(start := parts.index(part), start + parts.count(part))
        arrays |= {f"x_{part}": np.ascontiguousarray(values[block]), f"y_{part}": names[block]}
    return arrays


def _content(inputs: Any) -> np.ndarray | list[Path | bytes]:
    """One array if the rows fit into one, which is far quicker than a file each."""
    if isinstance(inputs, np.ndarray):
        return inputs
    items = [_item(each, row) for row, each in enumerate(inputs)]
    arrays = [each for each in items if isinstance(each, np.ndarray)]
    if len(arrays) == len(items) and len({(each.shape, each.ndim > 1 and each.dtype) for each in arrays}) == 1:
        return np.stack(arrays)
    return [_encoded(each, row) if isinstance(each, np.ndarray) else each for row, each in enumerate(items)]


def _item(item: Any, row: int) -> np.ndarray | Path | bytes:
    if isinstance(item, str | os.PathLike):
        return Path(item).expanduser().absolute()
    if isinstance(item, bytes):
        return item
    try:
        if isinstance(item, Image.Image):
            image = ImageOps.exif_transpose(item)
            if image.mode in ("L", "RGB") and not image.has_transparency_data and min(image.size) > 4:
                return np.asarray(image)
            image.save(buffer := io.BytesIO(), "PNG" if image.mode in PNG_MODES else "TIFF")
            return buffer.getvalue()
        array = as_array(item)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read row {row}: {error}") from error
    if array.dtype.kind not in "buif" or array.ndim not in (1, 2, 3) or not array.size:
        raise UserError(f"Row {row} ({type(item).__name__}) is not an image, a path or a vector. {ACCEPTED}")
    return array


def _encoded(image: np.ndarray, row: int) -> bytes:
    """Deep pixels keep their values, so that all images get one scale."""
    from tifffile import imwrite

    if image.ndim == 1:
        raise UserError(f"Row {row} is a vector of length {len(image)}, and not all rows are.")
    pixels, buffer = as_colours(bands_last(image[None])[0][0]), io.BytesIO()
    pixels = pixels[..., 0] if pixels.shape[-1] == 1 else pixels
    if pixels.dtype == np.uint8:
        Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    else:
        imwrite(buffer, pixels.astype(np.float32), photometric="rgb" if pixels.ndim == 3 else "minisblack")
    return buffer.getvalue()
