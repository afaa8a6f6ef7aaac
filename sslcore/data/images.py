"""The one image decoder, shared by training, thumbnails and prediction."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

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


def decode(file: Path, side: int | None = None) -> Image.Image:
    """The first frame, upright and in 8-bit RGB. With `side`, a JPEG shrinks to no less than twice that."""
    try:
        with Image.open(file, formats=FORMATS) as image:
            if side:
                image.draft("RGB", (2 * side, 2 * side))
            image.load()
            turn = _turn_upright(image)
            rgb = _to_rgb(image)
    except UnidentifiedImageError:
        raise UnreadableImage(file, "not an image, or its header is damaged") from None
    except Image.DecompressionBombError:
        raise UnreadableImage(file, "more than 178 million pixels") from None
    except Exception as error:  # each codec raises its own kinds
        raise UnreadableImage(file, getattr(error, "strerror", None) or f"damaged ({error})") from error
    return rgb if turn is None else rgb.transpose(turn)


def fit(image: Image.Image, side: int, channels: int = 3) -> np.ndarray:
    """The central square at `side` pixels, as uint8 (side, side, channels): what a model sees."""
    square = ImageOps.fit(image, (side, side), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(square.convert("L") if channels == 1 else square))


def to_bytes(values: np.ndarray) -> np.ndarray:
    """Pixel values of any numeric type on the 0 to 255 scale."""
    if values.dtype == np.uint8:
        return values
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if low < 0 or high > 65535:
        values, full_scale = values - low, high - low or 1
    else:
        # Cameras and microscopes put 12-bit data in 16-bit files, which would otherwise look black.
        full_scale = next(scale for scale in (1, 255, 4095, 65535) if high <= scale)
    return np.rint(values * (255 / full_scale)).astype(np.uint8)


def _turn_upright(image: Image.Image) -> Image.Transpose | None:
    # ImageOps.exif_transpose also rewrites the other tags, and fails on ones that cameras got wrong.
    try:
        return UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # unreadable EXIF says nothing about orientation, and the pixels are fine
        return None


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(to_bytes(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
