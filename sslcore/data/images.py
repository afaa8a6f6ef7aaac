"""The one image decoder, shared by training, thumbnails and prediction."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, SAMPLESPERPIXEL

from sslcore.data import rasters
from sslcore.data.pixels import UNSET, PixelScale, common_scale, literal_bytes, value_range
from sslcore.data.rasters import Raster
from sslcore.errors import UserError

if find_spec("pillow_heif"):  # a bare GPU machine lacks it
    import_module("pillow_heif").register_heif_opener()

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "HEIF", "AVIF", "PPM")
SUFFIXES = {suffix for suffix, name in Image.registered_extensions().items() if name in FORMATS}

UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class UnreadableImage(UserError):
    def __init__(self, file: Path, reason: str) -> None:
        super().__init__(f"Cannot read {file}: {reason}.")
        self.reason = reason


class Loaded(NamedTuple):
    """A file's content: 8-bit RGB, or else values that still need a scale."""

    content: Image.Image | Raster
    note: str = ""  # what became of further pages and bands
    is_converted: bool = False  # whether Pillow alone would show it otherwise, or not at all


def decode(file: Path, side: int | None = None, scale: PixelScale | None = UNSET) -> Image.Image:
    """Upright and in 8-bit RGB. With `side`, a JPEG shrinks to no less than twice that.

    Deep pixels go on `scale`, or on their own range if it is not set. None is the literal reading.
    """
    content = load(file, side, literal=scale is None).content
    if isinstance(content, Image.Image):
        return content
    return render(content, scale if scale and scale.is_set else common_scale(np.array([value_range(content.values)])))


def load(file: Path, side: int | None = None, literal: bool = False) -> Loaded:
    """The `literal` reading is Pillow's: the first page, with deep pixels on the smallest scale that holds them."""
    try:
        return _load(file, side, literal or is_jpeg(file.name))
    except UnidentifiedImageError:
        raise UnreadableImage(file, "not an image, or its header is damaged") from None
    except Image.DecompressionBombError:
        raise UnreadableImage(file, rasters.TOO_LARGE) from None
    except UserError as error:
        raise UnreadableImage(file, str(error)) from None
    except Exception as error:  # each codec raises its own kinds
        cause = " ".join(str(error).split())
        raise UnreadableImage(file, getattr(error, "strerror", None) or f"damaged ({cause})") from error


def render(raster: Raster, scale: PixelScale) -> Image.Image:
    pixels = raster.values if raster.values.dtype == np.uint8 else scale.apply(raster.values)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    if raster.opacity is not None:
        image.putalpha(Image.fromarray(raster.opacity))
    return _upright(_to_rgb(image), raster.orientation)


def is_jpeg(name: str) -> bool:
    """Such a file is the same under every reading."""
    return name.lower().endswith((".jpg", ".jpeg"))


def fit(image: Image.Image, side: int, channels: int = 3) -> np.ndarray:
    """The central square at `side` pixels, as uint8 (side, side, channels): what a model sees."""
    square = ImageOps.fit(image, (side, side), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(square.convert("L") if channels == 1 else square))


def _load(file: Path, side: int | None, literal: bool) -> Loaded:
    try:
        image = Image.open(file, formats=FORMATS)
    except (UnidentifiedImageError, ValueError):
        with file.open("rb") as stream:
            start = stream.read(rasters.HEADER_BYTES)
        if literal or not (rasters.is_dicom(start) or rasters.is_tiff(start)):
            raise
        return _loaded(rasters.read_dicom(file) if rasters.is_dicom(start) else rasters.read_tiff(file))
    with image:
        if not literal and (raster := _raster_of(image, file)):
            return _loaded(raster)
        if side:
            image.draft("RGB", (2 * side, 2 * side))
        image.load()
        picture = _upright(_to_rgb(image), _orientation(image))
        has_more = not literal and image.format != "MPO" and getattr(image, "is_animated", False)
    return Loaded(picture, rasters.FIRST_PAGE if has_more else "")


def _raster_of(image: Any, file: Path) -> Raster | None:
    """The file's own values, if Pillow would lose some of them."""
    if image.format == "TIFF" and _needs_tifffile(image):
        return rasters.read_tiff(file)
    if image.mode.startswith(("I", "F")):
        return Raster(np.atleast_3d(np.asarray(image)), orientation=_orientation(image))
    if image.format == "PNG" and ";16" in image.tile[0].args:
        return rasters.read_png(file)._replace(orientation=_orientation(image))
    return None


def _needs_tifffile(image: Any) -> bool:
    """Pillow is several times quicker, so it keeps what it reads whole."""
    tags, photometric = image.tag_v2, image.tag_v2.get(PHOTOMETRIC_INTERPRETATION, 1)
    if photometric not in (0, 1, 2):  # neither grey nor RGB
        return False
    if tags.get(SAMPLESPERPIXEL, 1) > len(image.mode.rstrip("X").partition(";")[0]) or image.mode in ("RGBA", "LA"):
        return True
    if max(tags.get(BITSPERSAMPLE, (1,))) <= 8:
        return image.mode == "L" and image.is_animated
    return not image.mode.startswith("I;16") or image.is_animated or photometric == 0 or rasters.GDAL_NO_DATA in tags


def _loaded(raster: Raster) -> Loaded:
    return Loaded(render(raster, UNSET) if raster.values.dtype == np.uint8 else raster, raster.note, True)


def _orientation(image: Image.Image) -> int:
    # ImageOps.exif_transpose also rewrites the other tags, and fails on ones that cameras got wrong.
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # unreadable EXIF says nothing about orientation, and the pixels are fine
        return 1


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(UPRIGHT[orientation]) if orientation in UPRIGHT else image


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(literal_bytes(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
