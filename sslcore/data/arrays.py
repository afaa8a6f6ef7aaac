"""Reading images or ready-made embeddings from NumPy arrays."""

import unicodedata
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sslcore.data.account import Account
from sslcore.data.array_keys import find_keys
from sslcore.data.copies import find_copies
from sslcore.data.dataset import Dataset, encode_labels, row_digests
from sslcore.data.options import INFERRED, ReadOptions
from sslcore.data.pixels import (
    UNSET,
    PixelScale,
    array_bytes,
    as_colours,
    blank_account,
    common_scale,
    describe_colours,
    scale_account,
    value_range,
)
from sslcore.data.splits import roles_of_parts
from sslcore.errors import UserError

MOST_BYTES = 16 * 2**30
LARGEST_VALUE, SMALLEST_SPAN = 1e15, 1e-10  # float32 has to hold their squares, and sums of many of those
SMALLEST_RELATIVE_SPAN = 1e-5  # of float32's seven digits, this leaves two
MOST_MEASURED = 2000  # images whose values set the scale


def read_array_file(file: Path, options: ReadOptions = INFERRED) -> Dataset:
    try:
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return from_arrays({"data": loaded}, options)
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
    return from_arrays(arrays, options)


def from_arrays(arrays: Mapping[str, np.ndarray], options: ReadOptions = INFERRED) -> Dataset:
    """Keys such as `images` and `labels`, `train_images` or `x_test`; `classes` names the label numbers."""
    keys = find_keys(arrays, options)
    classes = [_text(name) for name in arrays[keys.classes].ravel().tolist()] if keys.classes else None
    blocks, parts = [arrays[block.content] for block in keys.blocks], []
    names: list[str | None] = []
    for block, content in zip(keys.blocks, blocks, strict=True):
        parts += [block.part] * len(content)
        names += _label_names(arrays[block.labels] if block.labels else None, len(content), classes)
    if len({block.shape[1:] for block in blocks}) > 1:
        raise UserError(f"The arrays differ in shape: {', '.join(str(block.shape) for block in blocks)}.")

    values = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
    if values.dtype.kind not in "buif" or values.ndim not in (2, 3, 4):
        raise UserError(
            f"Expected numbers shaped (n, height, width[, channels]) or (n, dimensions), "
            f"but found {values.dtype} shaped {values.shape}."
        )
    scale, account = None if options.literal else UNSET, keys.account
    is_deep = values.ndim > 2 and values.dtype != np.uint8
    if values.ndim == 2:
        _check_vectors(values)
        array = values.astype(np.float32, copy=False)
    else:
        values, band_account = bands_last(values)
        account += band_account
        if is_deep and options.literal:
            _row_peaks(values)
        elif is_deep:
            scale, pixel_account = _scale_of(values)
            account += pixel_account
        array = array_bytes(values, scale)
        if not is_deep:
            account += blank_account(array, [f"row {row}" for row in range(len(array))])
    classes, labels = encode_labels(names, classes and list(dict.fromkeys(classes)))
    digests = row_digests(values if is_deep and not options.literal else array)
    return Dataset(
        paths=[str(index) for index in range(len(array))],
        digests=digests,
        copies=find_copies(digests),
        classes=classes,
        labels=labels,
        roles=roles_of_parts(parts, labels),
        shape=array.shape[1:],
        array=array,
        parts=parts,
        account=account,
        label_account=keys.label_account,
        has_columns=True,
        scale=scale,
        deep_array=values if is_deep else None,
    )


def bands_last(images: np.ndarray) -> tuple[np.ndarray, Account]:
    if images.ndim == 3:
        images = images[..., None]
    elif images.shape[-1] > 4 and images.shape[1] <= max(images.shape[-1] - 1, 4):
        images = images.transpose(0, 2, 3, 1)
    bands = images.shape[-1]
    if bands == 4:
        return images[..., :3], Account(notices=["The fourth channel is taken for opacity, and is not used."])
    notices = [] if bands in (1, 3) else [f"In every image, {describe_colours(bands, 'band')}."]
    return images, Account(notices=notices)


def _scale_of(images: np.ndarray) -> tuple[PixelScale, Account]:
    rows = range(0, len(images), len(images) // MOST_MEASURED + 1)
    ranges = np.array([value_range(as_colours(images[row])) for row in rows])
    scale = common_scale(ranges)
    return scale, scale_account(scale, len(images), ranges, [f"row {row}" for row in rows])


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


def _label_names(labels: np.ndarray | None, count: int, classes: list[str] | None) -> list[str | None]:
    if labels is None:
        return [None] * count
    if labels.ndim == 2 and labels.shape[1] > 1:
        if not np.isin(labels, (0, 1)).all() or (labels.sum(1) > 1).any():
            raise UserError("Each image takes one label, but the label array gives several per row.")
        labels = np.where(labels.any(1), labels.argmax(1), -1)
    labels = labels.ravel()
    if len(labels) != count:
        raise UserError(f"There are {len(labels):,} labels for {count:,} images, counted along the first axis.")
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
