"""Decoding each new or changed file once, which is the only way to know that it is whole."""

import hashlib
import random
import struct
import time
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from sslcore.data.cache import Cache
from sslcore.data.copies import THUMBNAIL_SIZE, thumbnail_of
from sslcore.data.dataset import Skipped
from sslcore.data.images import UnreadableImage, is_jpeg, load, render
from sslcore.data.pixels import PixelScale, value_range
from sslcore.data.slices import in_slices
from sslcore.progress import Progress

SCAN_SIDE = 128  # small images keep their true size, and large JPEGs decode quickly
FEWEST_IN_A_PART = 64
RECORD = struct.Struct(f"<16sIIB{THUMBNAIL_SIZE}s")
DETAILS = struct.Struct("<??dd")  # these and the note follow the record, if there is anything to say


class Scan(NamedTuple):
    digest: bytes
    height: int
    width: int
    channels: int
    thumbnail: bytes  # of a deep image, on its own range
    is_converted: bool = False
    is_deep: bool = False
    low: float = 0
    high: float = 0
    note: str = ""

    def pack(self) -> bytes:
        details = DETAILS.pack(self.is_converted, self.is_deep, self.low, self.high) + self.note.encode()
        return RECORD.pack(*self[:5]) + (details if self.is_converted or self.note else b"")

    @classmethod
    def unpack(cls, packed: bytes) -> "Scan":
        if len(packed) == RECORD.size:
            return cls(*RECORD.unpack(packed))
        note = packed[RECORD.size + DETAILS.size :].decode()
        return cls._make((*RECORD.unpack_from(packed), *DETAILS.unpack_from(packed, RECORD.size), note))


def scan_all(
    root: Path, stamps: dict[str, str], cache: Cache, literal: bool, progress: Progress, seconds: float
) -> tuple[dict[str, Scan], list[Skipped]]:
    """The files that were read, and the damaged ones. If `seconds` are too few, a random part of them."""
    keys = {path: stamp if literal or is_jpeg(path) else f"{stamp}+" for path, stamp in stamps.items()}
    damaged: list[Skipped] = []
    known = cache.get(list(keys.values()))
    new = [path for path, key in keys.items() if key not in known]
    random.Random(0).shuffle(new)
    deadline, done = time.monotonic() + seconds, 0
    for results in in_slices(lambda path: _scan(root / path, literal), new):
        fresh = {}
        for path, result in zip(new[done:], results, strict=False):
            if isinstance(result, Scan):
                fresh[keys[path]] = result.pack()
            else:
                damaged.append(Skipped(path, result.reason))
        cache.put(fresh)
        known |= fresh
        progress("Reading images", done := done + len(results), len(new))
        if time.monotonic() > deadline and len(known) >= FEWEST_IN_A_PART:
            break
    return {path: Scan.unpack(known[key]) for path, key in keys.items() if key in known}, damaged


def _scan(file: Path, literal: bool) -> Scan | UnreadableImage:
    try:
        image, note, is_converted = load(file, SCAN_SIDE, literal)
    except UnreadableImage as error:
        return error
    own, is_deep = PixelScale(0, 0), not isinstance(image, Image.Image)
    if not isinstance(image, Image.Image):
        image = render(image, own := value_range(image.values))
    content = hashlib.sha256(file.read_bytes()).digest()[:16]
    thumbnail = thumbnail_of(image)
    is_grey = thumbnail[0::3] == thumbnail[1::3] == thumbnail[2::3]
    return Scan(content, image.height, image.width, 1 if is_grey else 3, thumbnail, is_converted, is_deep, *own, note)
