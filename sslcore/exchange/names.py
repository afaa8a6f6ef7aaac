"""Finding the image that a label file means by a name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from sslcore.data.dataset import Dataset

Parts = tuple[str, ...]

UPLOADED = re.compile(r"/data/upload/(?:\d+/)?(?:[0-9a-f]{8}-)?(.+)")  # Label Studio renames uploads
URL = re.compile(r"(?:.*/data/local-files/?\?d=|[a-z][a-z0-9]+://)([^?]*)")
ARRAY_INDEX = re.compile(r"(?:.*/)?0*(\d+)(?:\.0|\.png)?")


class Match(NamedTuple):
    rows: Sequence[int] = ()
    base: Parts | None = None  # the folders that the name puts before the image's whole path


class Spelling:
    """The images by their paths under one kind of leniency."""

    def __init__(self, paths: Sequence[Parts], fold_case: bool, drop_extension: bool) -> None:
        self.fold_case = fold_case
        self.whole: dict[Parts, list[int]] = defaultdict(list)
        self.endings: dict[Parts, list[int]] = defaultdict(list)
        for row, path in enumerate(paths):
            key = self.key((*path[:-1], PurePosixPath(path[-1]).stem) if drop_extension else path)
            self.whole[key].append(row)
            for start in range(len(key)):
                self.endings[key[start:]].append(row)

    def key(self, parts: Parts) -> Parts:
        return tuple(part.casefold() for part in parts) if self.fold_case else parts


class ImageNames:
    def __init__(self, data: Dataset) -> None:
        self.paths = data.paths
        self.exact = {path: row for row, path in enumerate(data.paths)}
        self.root = _split(str(data.root)) if data.root else None

    def __contains__(self, name: str) -> bool:
        return bool(self.find([name]).rows)

    def find(self, names: Sequence[str]) -> Match:
        """The images that fit best. An exact path always wins, so our own exports are never ambiguous."""
        for name in names:
            if name in self.exact:
                return Match([self.exact[name]], ())
        return next((match for match in map(self._find_loosely, names) if match.rows), Match())

    def is_in_missing_folder(self, base: Parts, bases: set[Parts]) -> bool:
        """Where other rows say `x/a.jpg` for `a.jpg`, `x/day3/b.jpg` is not `b.jpg` but some other image."""
        if not base or base[-1:] == (self.root or ())[-1:]:
            return False
        is_absolute = base[0] == "" or base[0].endswith(":")
        return any(base[:length] in bases for length in range(1 if is_absolute else 0, len(base)))

    @cached_property
    def _spellings(self) -> list[Spelling]:
        paths = [_split(path) for path in self.paths]
        return [Spelling(paths, fold, drop) for drop in (False, True) for fold in (False, True)]

    def _find_loosely(self, name: str) -> Match:
        name = name.strip()
        if uploaded := UPLOADED.search(name):
            name = unquote(uploaded[1])
        elif url := URL.match(name):
            name = unquote(url[1])
        parts = _split(name)
        if self.root is None:
            index = ARRAY_INDEX.fullmatch("/".join(parts))
            return Match([self.exact[index[1]]]) if index and index[1] in self.exact else Match()
        if uploaded:  # its folders are lost, so it is no likelier to be a top-level image
            return Match(self._ending_in(parts))
        if parts[: len(self.root)] == self.root:
            return Match(self._called(parts[len(self.root) :]), self.root)
        for start in range(len(parts)):
            if rows := self._called(parts[start:]):
                return Match(rows, parts[:start])
            if start == 0 and (rows := self._ending_in(parts)):
                return Match(rows)
        return Match()

    def _called(self, parts: Parts) -> Sequence[int]:
        return next(filter(None, (each.whole.get(each.key(parts)) for each in self._spellings)), ())

    def _ending_in(self, parts: Parts) -> Sequence[int]:
        return next(filter(None, (each.endings.get(each.key(parts)) for each in self._spellings)), ())


def _split(path: str) -> Parts:
    """The folders and the file name. An absolute path begins with an empty part, or with its drive."""
    parts = re.split(r"[/\\]+", unicodedata.normalize("NFC", path))
    return tuple(part.strip() for part in parts if part != ".")
