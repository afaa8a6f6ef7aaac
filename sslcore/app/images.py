"""The images that a browser can ask for by number."""

import io
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image

from sslcore.data.cache import digest
from sslcore.data.dataset import Dataset

THUMBNAIL, PREVIEW, FULL = 256, 1024, 8192  # the longest side, in pixels


@dataclass(frozen=True, eq=False)
class ImageIndex:
    key: str
    data: Dataset
    rows: np.ndarray  # each one's row in `data`, or -1 if it is gone

    @property
    def has_pictures(self) -> bool:
        return not self.data.is_vectors

    def url(self, number: int | str, side: int = THUMBNAIL) -> str | None:
        return f"/sslcore/image/{self.key}/{side}/{number}" if self.has_pictures else None

    def picture(self, number: int, side: int) -> Image.Image | None:
        if self.data.is_vectors or number >= len(self.rows) or self.rows[number] < 0:
            return None
        return self.data.picture(self.rows[number], side // 2 + 1)


_served: dict[str, ImageIndex] = {}


def index_images(data: Dataset, digests: np.ndarray | None = None, paths: np.ndarray | None = None) -> ImageIndex:
    """All of `data`, or those of its images that had these digests and paths."""
    wanted = None if digests is None or paths is None else tuple(zip(digests.tolist(), paths.tolist(), strict=True))
    index = _image_index(data, wanted)
    _served[index.key] = index
    return index


def encoded_image(index: str, side: int, row: int) -> tuple[bytes, str] | None:
    """The content and its media type."""
    picture = _served[index].picture(row, side) if index in _served and side else None
    if picture is None:
        return None
    picture.thumbnail((side, side))
    kind, content = "png" if max(picture.size) <= 96 else "jpeg", io.BytesIO()
    picture.save(content, kind, quality=88)
    return content.getvalue(), f"image/{kind}"


@lru_cache(maxsize=16)
def _image_index(data: Dataset, wanted: tuple[tuple[str, str], ...] | None) -> ImageIndex:
    rows = np.arange(len(data))
    if wanted is not None:
        renamed = {each: row for row, each in enumerate(data.digests)}
        same = {pair: row for row, pair in enumerate(zip(data.digests, data.paths, strict=True))}
        rows = np.array([same.get(pair, renamed.get(pair[0], -1)) for pair in wanted])
    return ImageIndex(digest("".join(data.pixel_keys).encode(), rows.tobytes()), data, rows)
