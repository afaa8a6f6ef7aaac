"""A set of images (or vectors) and what is known about each."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from sslcore.data.account import Account
from sslcore.data.cache import digest, file_stamp
from sslcore.data.images import decode
from sslcore.data.pixels import UNSET, PixelScale, array_bytes
from sslcore.errors import UserError

UNLABELLED = -1


class Role(IntEnum):
    POOL = 0  # trained on, with or without a label
    TEST = 1  # only ever scored
    ASIDE = 2  # neither: a copy of a test image, say, or one marked "none of these"


class Skipped(NamedTuple):
    path: str
    reason: str


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every array has one row per image. The content is files below `root`, or else `array`."""

    paths: list[str]  # identity: relative to the root with "/" separators, or the index for arrays
    digests: list[str]  # hash of the content
    copies: np.ndarray  # equal for copies of one picture
    classes: list[str]
    labels: np.ndarray  # index into `classes`, or UNLABELLED
    roles: np.ndarray
    shape: tuple[int, ...]  # the typical (height, width, channels), or (dimensions,) for vectors
    root: Path | None = None
    array: np.ndarray | None = None  # uint8 (n, height, width, channels) or float32 (n, dimensions)
    stamps: dict[str, str] = field(default_factory=dict)  # of each file when it was read
    thumbnails: np.ndarray | None = None  # tiny thumbnails of files, which recognise a re-saved picture
    skipped: list[Skipped] = field(default_factory=list)
    parts: list[str] | None = None  # "train", "val" or "test", where the data itself says so
    account: Account = field(default_factory=Account)
    label_account: Account = field(default_factory=Account)  # the part of it that is about the data's own labels
    tables: list[str] = field(default_factory=list)  # files below the root that may hold labels
    has_columns: bool = False  # whether the options that name columns apply to it
    scale: PixelScale | None = UNSET  # of deep pixels. None is the literal reading
    is_converted: np.ndarray | None = None  # the files whose pixels depend on `scale`
    deep_array: np.ndarray | None = None  # the values that `scale` turned into `array`
    unread: int = 0  # files that there was no time for
    groups: np.ndarray | None = None  # equal for the images of one slide, video or batch
    unpack_again: Callable[[], None] | None = None  # if `root` was unpacked into the cache, which may be emptied

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def is_vectors(self) -> bool:
        return len(self.shape) == 1

    @property
    def pool(self) -> np.ndarray:
        return np.flatnonzero(self.roles == Role.POOL)

    @property
    def test(self) -> np.ndarray:
        return np.flatnonzero((self.roles == Role.TEST) & (self.labels != UNLABELLED))

    @property
    def bags(self) -> np.ndarray:
        """The groups, with each ungrouped image in one of its own."""
        return np.arange(len(self)) if self.groups is None else self.groups

    @property
    def from_source(self) -> np.ndarray:
        """Which images belong to a second, labelled domain."""
        return np.zeros(len(self), bool)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any image, class, label, role or group."""
        arrays = (self.labels, self.roles.astype(np.int8), self.bags)
        return digest("".join(self.pixel_keys).encode(), self.classes, *(each.tobytes() for each in arrays))

    @cached_property
    def pixel_keys(self) -> list[str]:
        """Equal for images that a model sees alike: the content, and the scale where that matters."""
        if self.deep_array is not None and self.array is not None:
            return row_digests(self.array)
        if self.scale is None or self.is_converted is None:
            return self.digests
        pairs = zip(self.digests, self.is_converted.tolist(), strict=True)
        return [digest(content, *map(float, self.scale)) if matters else content for content, matters in pairs]

    def rescaled(self, scale: PixelScale | None) -> Self:
        """As a model with that scale sees it. One that has met no deep image takes the data's own."""
        if scale == self.scale or scale == UNSET:
            return self
        array = self.array if self.deep_array is None else array_bytes(self.deep_array, scale)
        return replace(self, scale=scale, array=array)

    def label_names(self) -> list[str | None]:
        return [None if label == UNLABELLED else self.classes[label] for label in self.labels.tolist()]

    def class_counts(self) -> dict[str, int]:
        counts = np.bincount(self.labels[self.labels != UNLABELLED], minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def relabelled(self, names: Sequence[str | None], classes: Sequence[str] | None = None) -> Self:
        classes, labels = encode_labels(names, classes)
        return replace(self, classes=classes, labels=labels)

    def file(self, row: int) -> Path:
        """Where to read an image, for data that is made of files."""
        assert self.root is not None
        file = self.root / self.paths[row]
        if self.unpack_again and not file.exists():
            self.unpack_again()
        return file

    def export_path(self, row: int) -> str:
        """Its path, made to stay inside a folder: a frame's paths may be absolute or lead upwards."""
        path = Path(self.paths[row])
        return "/".join(part for part in path.parts if part not in (path.anchor, ".."))

    def picture(self, row: int, side: int | None = None) -> Image.Image:
        """The image, upright and in RGB. With `side`, a large JPEG may come smaller, for speed."""
        if self.root is not None:
            file = self.file(row)
            picture = decode(file, side, self.scale)
            # Its features would be filed under the old hash. An archive's stamp vouches for its content.
            if not self.unpack_again and file_stamp(file) != self.stamps[self.paths[row]]:
                raise UserError(f"{file} changed after it was read. Open the data again.")
            return picture
        assert self.array is not None and not self.is_vectors
        pixels = self.array[row]
        return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).convert("RGB")


def row_digests(array: np.ndarray) -> list[str]:
    return [digest(row.tobytes(), row.shape) for row in array]


def natural_order(names: Iterable[str]) -> list[str]:
    """Distinct names sorted as people count: "2" before "10"."""

    def key(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name

    return sorted(set(names), key=key)


def encode_labels(names: Sequence[str | None], classes: Sequence[str] | None = None) -> tuple[list[str], np.ndarray]:
    classes = natural_order(name for name in names if name is not None) if classes is None else list(classes)
    index = {name: position for position, name in enumerate(classes)}
    return classes, np.array([UNLABELLED if name is None else index[name] for name in names], dtype=np.int64)
