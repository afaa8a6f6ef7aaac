"""The formats that hold more than Pillow gives: deep and multi-band TIFF, 16-bit colour PNG, and DICOM."""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sslcore.data.pixels import FULL_SCALES, as_colours, describe_colours
from sslcore.errors import UserError

MOST_PIXELS = 178_000_000  # Pillow's limit
TOO_LARGE = "more than 178 million pixels"
NEEDS_DICOM = "DICOM needs an extra: pip install 'sslcore[dicom]'"
ORIENTATION, GDAL_NO_DATA = 274, 42113  # TIFF tags
RADIOGRAPHS = ("CR", "DX", "MG", "XA", "RF")  # which have no unit but their detector's range
HEADER_BYTES = 132
FIRST_PAGE = "only the first page or frame is used"

for library in ("tifffile", "PIL.TiffImagePlugin"):  # what they would print is reported with the file's name
    logging.getLogger(library).addHandler(logging.NullHandler())


class Raster(NamedTuple):
    values: np.ndarray  # (height, width, 1 or 3), of any type. NaN is no data
    note: str = ""  # what became of further pages and bands
    opacity: np.ndarray | None = None  # uint8
    orientation: int = 1  # as in EXIF


def is_dicom(start: bytes) -> bool:
    return start[128:132] == b"DICM"


def is_tiff(start: bytes) -> bool:
    return start[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_png(file: Path) -> Raster:
    from imagecodecs import png_decode

    values = np.atleast_3d(png_decode(file.read_bytes()))
    if values.shape[-1] in (2, 4):
        return Raster(values[..., :-1], opacity=_opacity(values[..., -1]))
    return Raster(values)


def read_tiff(file: Path) -> Raster:
    from tifffile import PHOTOMETRIC, TiffFile

    with TiffFile(file) as tiff:
        page: Any = tiff.pages.first
        values, axes = _tiff_stack(tiff)
        fill, orientation = page.tags.valueof(GDAL_NO_DATA), int(page.tags.valueof(ORIENTATION, 1))
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        values = _inverted(values, page.bitspersample)
    if fill and values.dtype != np.uint8:
        values = np.where(values == float(fill), np.nan, values.astype(np.float32))

    notes, opacity = [], None
    if "Z" in axes:
        notes.append("each pixel is its brightest over the slices")
        values, axes = np.fmax.reduce(values, axes.index("Z")), axes.replace("Z", "")
    # Samples, channels, or else pages are the bands. Of any other axis, such as time, the first is taken.
    band = next((axis for axis in "SCQIP" if axis in axes), None)
    kept = sorted({axes.rindex(axis) for axis in ("Y", "X", band or "X")})
    if len(kept) < len(axes):
        notes.append(FIRST_PAGE)
        values = values[tuple(slice(None) if at in kept else 0 for at in range(len(axes)))]
        axes = "".join(axes[at] for at in kept)
    values = np.moveaxis(values, axes.index(band), -1) if band else values[..., None]

    if band == "S" and page.extrasamples[-1:] in ((1,), (2,)) and values.shape[-1] in (2, 4):
        # Writers call any fourth band alpha. Real opacity is all or nothing nearly everywhere, and opaque somewhere.
        alpha = values[..., -1]
        if alpha.max() in FULL_SCALES and ((alpha == 0) | (alpha == alpha.max())).mean() > 0.8:
            values, opacity = values[..., :-1], _opacity(alpha)
    bands, is_colour = values.shape[-1], band == "S" and page.photometric == PHOTOMETRIC.RGB
    if is_colour and bands > 3:
        notes.append(f"only the red, green and blue of {bands} bands are used")
        values = values[..., :3]
    elif bands > 1 and not is_colour:
        notes.append(describe_colours(bands, "band" if band in ("S", "C") else "page"))
    return Raster(as_colours(values), ", and ".join(notes), opacity, orientation)


def read_dicom(file: Path) -> Raster:
    if not find_spec("pydicom"):
        raise UserError(NEEDS_DICOM)
    from pydicom import dcmread, pixels

    header = dcmread(file, stop_before_pixels=True)
    if "Rows" not in header:
        raise UserError("a DICOM file with no image in it")
    if header.Rows * header.Columns > MOST_PIXELS:
        raise UserError(TOO_LARGE)
    frames = int(header.get("NumberOfFrames") or 1)
    values, note = pixels.pixel_array(file, index=frames // 2), "only the middle frame is used" if frames > 1 else ""
    if header.PhotometricInterpretation == "PALETTE COLOR":
        values = pixels.apply_color_lut(values, header)
    elif values.ndim == 2:
        is_padding = values == header.get("PixelPaddingValue")
        if header.PhotometricInterpretation == "MONOCHROME1":
            values = _inverted(values, header.BitsStored)
        if values.dtype != np.uint8:  # in a unit that makes machines comparable
            if header.get("Modality") in RADIOGRAPHS:
                values = values * (4095 / (2**header.BitsStored - 1))
            else:
                values = pixels.apply_modality_lut(values, header)
            values = np.where(is_padding, np.nan, values)
    return Raster(np.atleast_3d(values), note)


def _tiff_stack(tiff: Any) -> tuple[np.ndarray, str]:
    """The main image with any pages like it, and tifffile's letter for each axis."""
    main = tiff.series[0]
    alike = [series for series in tiff.series if (series.shape, series.dtype) == (main.shape, main.dtype)]
    if main.size * len(alike) > 3 * MOST_PIXELS or main.keyframe.imagelength * main.keyframe.imagewidth > MOST_PIXELS:
        raise UserError(TOO_LARGE)
    values = np.stack([series.asarray() for series in alike])
    axes = "P" + main.axes
    single = tuple(at for at, axis in enumerate(axes) if values.shape[at] == 1 and axis not in "YX")
    return values.squeeze(single), "".join(axis for at, axis in enumerate(axes) if at not in single)


def _inverted(values: np.ndarray, bits: int) -> np.ndarray:
    return (2**bits - 1) - values if values.dtype.kind == "u" else -1 - values


def _opacity(alpha: np.ndarray) -> np.ndarray:
    opaque = np.iinfo(alpha.dtype).max if alpha.dtype.kind in "ui" else 1
    # Software that stores 12-bit data in 16 bits may do the same with opacity.
    return np.rint(np.nan_to_num(alpha / (min(opaque, np.nanmax(alpha)) or opaque)).clip(0, 1) * 255).astype(np.uint8)
