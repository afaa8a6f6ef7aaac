"""Reading images or ready-made embeddings from NumPy arrays."""

import unicodedata
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sslcore.data.cache import digest
from sslcore.data.copies import find_copies
from sslcore.data.dataset import Dataset, encode_labels
from sslcore.data.images import to_bytes
from sslcore.data.splits import roles_of_parts
from sslcore.errors import UserError

MOST_BYTES = 16 * 2**30
CONTENT_KEYS = ("images", "embeddings", "features", "x", "data", "arr_0")
LABEL_KEYS = ("labels", "y", "targets", "arr_1")
PARTS = ("", "train", "unlabelled", "unlabeled", "val", "test")


def read_array_file(file: Path) -> Dataset:
    try:
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return from_arrays({"data": loaded})
        with loaded:
            if sum(member.file_size for member in loaded.zip.infolist()) > MOST_BYTES:
                raise UserError(
                    f"{file.name} unpacks to more than {MOST_BYTES // 2**30} GB, too much to hold in memory."
                )
            arrays = {key.lower(): loaded[key] for key in loaded}
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"Cannot read {file.name}: it is damaged or holds Python objects. "
            "Save arrays of numbers or strings with numpy.savez."
        ) from error
    return from_arrays(arrays)


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Dataset:
    """Keys such as `images` and `labels`, `train_images` or `x_test`; `classes` names the label numbers."""
    classes = [_text(name) for name in arrays["classes"].ravel().tolist()] if "classes" in arrays else None
    blocks, parts = [], []
    names: list[str | None] = []
    for part in PARTS:
        content = _first(arrays, part, CONTENT_KEYS)
        if content is not None and content.size and content.ndim:
            blocks.append(content)
            parts += [part] * len(content)
            names += _label_names(_first(arrays, part, LABEL_KEYS), len(content), classes)
    if not blocks:
        raise UserError(
            "Expected a non-empty array named images, embeddings, train_images or x_train, "
            f"but found: {', '.join(arrays) or 'none'}."
        )
    if len({block.shape[1:] for block in blocks}) > 1:
        raise UserError(f"The arrays differ in shape: {', '.join(str(block.shape) for block in blocks)}.")

    array = _standard_form(np.concatenate(blocks) if len(blocks) > 1 else blocks[0])
    classes, labels = encode_labels(names, classes and list(dict.fromkeys(classes)))
    digests = [digest(row.tobytes(), row.shape) for row in array]
    return Dataset(
        paths=[str(index) for index in range(len(array))],
        digests=digests,
        copies=find_copies(digests),
        classes=classes,
        labels=labels,
        roles=roles_of_parts(parts, labels),
        shape=array.shape[1:],
        array=array,
    )


def _first(arrays: Mapping[str, np.ndarray], part: str, keys: tuple[str, ...]) -> np.ndarray | None:
    spellings = [name.strip("_") for key in keys for name in (f"{part}_{key}", f"{key}_{part}")]
    return next((arrays[name] for name in spellings if name in arrays), None)


def _standard_form(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "buif" or array.ndim not in (2, 3, 4):
        raise UserError(
            f"Expected numbers shaped (n, height, width[, channels]) or (n, dimensions), "
            f"but found {array.dtype} shaped {array.shape}."
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise UserError(f"Row {np.argwhere(~np.isfinite(array))[0, 0]} holds NaN or infinity.")
    if array.ndim == 2:
        return array.astype(np.float32, copy=False)
    if array.ndim == 3:
        array = array[..., None]
    elif array.shape[-1] > 4:
        array = array.transpose(0, 2, 3, 1)
    if array.shape[-1] not in (1, 3, 4):
        raise UserError(f"Images need 1, 3 or 4 channels, but these have {array.shape[-1]}.")
    return np.ascontiguousarray(to_bytes(array[..., :3]))


def _label_names(labels: np.ndarray | None, count: int, classes: list[str] | None) -> list[str | None]:
    if labels is None:
        return [None] * count
    if labels.ndim == 2 and labels.shape[1] > 1:
        if not np.isin(labels, (0, 1)).all() or (labels.sum(1) > 1).any():
            raise UserError("Each image takes one label, but the label array gives several per row.")
        labels = np.where(labels.any(1), labels.argmax(1), -1)
    labels = labels.ravel()
    if len(labels) != count:
        raise UserError(f"There are {len(labels):,} labels for {count:,} images.")
    if labels.dtype.kind in "US":
        names = [_text(label) or None for label in labels.tolist()]
        if classes and (unknown := set(names) - {None, *classes}):
            raise UserError(f"The label {unknown.pop()!r} is not in the classes array.")
        return names
    numbers = np.nan_to_num(labels.astype(np.float64), nan=-1)
    if (numbers % 1).any():
        raise UserError("Labels must be whole numbers or strings, but some are fractions.")
    if classes and numbers.max() >= len(classes):
        raise UserError(f"Label {numbers.max():.0f} has no name: classes has {len(classes)} entries, from 0.")
    return [None if n < 0 else classes[n] if classes else str(n) for n in numbers.astype(int).tolist()]


def _text(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text).strip()
