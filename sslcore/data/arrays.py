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
from sslcore.data.options import INFERRED, ReadOptions
from sslcore.data.splits import roles_of_parts
from sslcore.errors import UserError

MOST_BYTES = 16 * 2**30
LARGEST_VALUE, SMALLEST_SPAN = 1e15, 1e-10  # float32 has to hold their squares, and sums of many of those
SMALLEST_RELATIVE_SPAN = 1e-5  # of float32's seven digits, this leaves two
CONTENT_KEYS = ("images", "embeddings", "features", "x", "data", "arr_0")
LABEL_KEYS = ("labels", "y", "targets", "arr_1")
PARTS = ("", "train", "unlabelled", "unlabeled", "val", "test")


def read_array_file(file: Path, options: ReadOptions = INFERRED) -> Dataset:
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
    if array.ndim == 2:
        _check_vectors(array)
        return array.astype(np.float32, copy=False)
    if array.ndim == 3:
        array = array[..., None]
    elif array.shape[-1] > 4:
        array = array.transpose(0, 2, 3, 1)
    if array.shape[-1] not in (1, 3, 4):
        raise UserError(f"Images need 1, 3 or 4 channels, but these have {array.shape[-1]}.")
    if array.dtype != np.uint8:
        _check_pixels(array[..., :3])
    return np.ascontiguousarray(to_bytes(array[..., :3]))


def _row_peaks(array: np.ndarray) -> np.ndarray:
    """Each row's largest magnitude, once it is known that float32 can square and sum them all."""
    axes = tuple(range(1, array.ndim))
    peaks = np.maximum(array.max(axes).astype(np.longdouble), -array.min(axes).astype(np.longdouble))
    if not np.isfinite(peaks).all():
        raise UserError(f"Row {np.isfinite(peaks).argmin()} holds NaN or infinity.")
    if peaks[row := peaks.argmax()] > LARGEST_VALUE:
        raise UserError(
            f"Row {row} holds a value of size {peaks[row]:.3g}, and the limit is {LARGEST_VALUE:g}. "
            "Correct or remove that row, or scale the data down."
        )
    return peaks


def _check_vectors(array: np.ndarray) -> None:
    peaks = _row_peaks(array)
    span = (array.max(0).astype(float) - array.min(0)).max()
    if 0 < span < max(SMALLEST_SPAN, SMALLEST_RELATIVE_SPAN * peaks.max()):
        raise UserError(
            f"The rows differ by at most {span:.3g}, and row {peaks.argmax()} holds a value of size {peaks.max():.3g}. "
            "Single precision would lose such differences. Subtract the mean row, and scale the data to about 1."
        )


def _check_pixels(array: np.ndarray) -> None:
    """All images go onto one scale of 255 levels, which a single value must not use up."""
    peaks = _row_peaks(array)
    usual, row = np.quantile(peaks, 0.95, method="lower"), peaks.argmax()
    if 0 < 255 * usual < peaks[row]:
        raise UserError(
            f"Row {row} holds a value of size {peaks[row]:.3g}, beside which the other images, with values up to "
            f"{usual:.3g}, would be blank. Correct or remove that row."
        )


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
    if numbers.max() > 2**53:  # beyond this, different labels would be rounded to the same number
        raise UserError(f"The label in row {numbers.argmax()} is too large to be the number of a class.")
    if classes and numbers.max() >= len(classes):
        raise UserError(f"Label {numbers.max():.0f} has no name: classes has {len(classes)} entries, from 0.")
    return [None if n < 0 else classes[n] if classes else str(n) for n in numbers.clip(-1).astype(int).tolist()]


def _text(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text).strip()
