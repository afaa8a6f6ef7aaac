"""Finding the image that a label file means by a name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from sslcore.data.dataset import Dataset
from sslcore.data.images import SUFFIXES

Parts = tuple[str, ...]

UPLOADED = re.compile(r"/data/upload/(?:\d+/)?(?:[0-9a-f]{8}-)?(.+)")  # Label Studio renames uploads
URL = re.compile(r"(?:.*/data/local-files/?\?d=|[a-z][a-z0-9]+://)([^?]*)")
ARRAY_INDEX = re.compile(r"(?:.*/)?0*(\d+)(?:\.0|\.png)?")
NUMBERED = re.compile(r"0*(\d+)(?:\.0+|(\.[a-z]\w*))?")
ENDINGS = tuple(sorted({*SUFFIXES, ".dcm", ".dicom"}))
CONVERTED = ".png"  # exports add it to the name of an image that annotation tools could not show


class Match(NamedTuple):
    rows: Sequence[int] = ()
    base: Parts | None = None  # the folders that the name puts before the image's whole path
    depth: int = 1  # how many of the name's last parts agree with the path
    is_moved: bool = False  # the name's other folders disagree with it


class Leniency(NamedTuple):
    fold_case: bool = False
    drop_extension: bool = False
    drop_padding: bool = False


LENIENCIES = (
    Leniency(),
    Leniency(fold_case=True),
    Leniency(drop_extension=True),
    Leniency(fold_case=True, drop_extension=True),
    Leniency(fold_case=True, drop_padding=True),
    Leniency(fold_case=True, drop_extension=True, drop_padding=True),
)


class Spelling:
    """The images by their paths under one kind of leniency. Each index is built when a name first needs it."""

    def __init__(self, paths: Sequence[Parts], leniency: Leniency) -> None:
        self.paths, self.leniency = paths, leniency
        self._endings: dict[int, dict[Parts, list[int]]] = {}

    def called(self, parts: Parts) -> Sequence[int]:
        return self._whole.get(self._key(parts), ())

    def ending_in(self, parts: Parts) -> Sequence[int]:
        if (length := len(parts)) not in self._endings:
            self._endings[length] = _rows_by(key[-length:] for key in self._keys)
        return self._endings[length].get(self._key(parts), ())

    def has_file(self, name: str) -> bool:
        return self._file_key(name) in self._file_set

    @cached_property
    def _files(self) -> list[str]:
        files = (path[-1] for path in self.paths)
        return list(map(self._file_key, map(_stem, files) if self.leniency.drop_extension else files))

    @cached_property
    def _file_set(self) -> set[str]:
        return set(self._files)

    @cached_property
    def _keys(self) -> list[Parts]:
        return [(*self._folders(path), file) for path, file in zip(self.paths, self._files, strict=True)]

    @cached_property
    def _whole(self) -> dict[Parts, list[int]]:
        return _rows_by(self._keys)

    def _key(self, parts: Parts) -> Parts:
        return (*self._folders(parts), self._file_key(parts[-1]))

    def _folders(self, parts: Parts) -> Iterable[str]:
        return map(str.casefold, parts[:-1]) if self.leniency.fold_case else parts[:-1]

    def _file_key(self, name: str) -> str:
        name = name.casefold() if self.leniency.fold_case else name
        if self.leniency.drop_padding and (numbered := NUMBERED.fullmatch(name)):
            return numbered[1] + (numbered[2] or "")
        return name


class ImageNames:
    def __init__(self, data: Dataset) -> None:
        self.paths = data.paths
        self.exact = {path: row for row, path in enumerate(data.paths)}
        self.root = split_path(str(data.root)) if data.root else None
        self._namesakes: dict[str, dict[str, set[int]]] = {}

    def __contains__(self, name: str) -> bool:
        return bool(self.find([name]).rows)

    def find(self, names: Sequence[str]) -> Match:
        """The images that fit best. An exact path always wins, so our own exports are never ambiguous."""
        for name in names:
            if name in self.exact:
                return Match([self.exact[name]], (), name.count("/") + 1)
        first, *others = map(self._find_loosely, names)
        if not others:
            return first
        # Only the file's own words tell which folders it expects.
        matches = [match for match in (first, *(other._replace(base=None) for other in others)) if match.rows]
        return min(matches, key=lambda match: (match.is_moved, len(match.rows) > 1), default=Match())

    def within(self, name: str, folders: Iterable[str]) -> list[int]:
        """Those of the images that fit `name` which lie in all these folders."""
        if name not in self._namesakes:
            by_folder = self._namesakes[name] = defaultdict[str, set[int]](set)
            for row in self._find_loosely(name).rows:
                for folder in ("", *self.split_paths[row][:-1]):
                    by_folder[folder.casefold()].add(row)
        wanted = [part.casefold() for folder in folders for part in split_path(folder)] or [""]
        return sorted(set.intersection(*(self._namesakes[name].get(part, set()) for part in wanted)))

    def is_in_missing_folder(self, base: Parts, bases: set[Parts]) -> bool:
        """Where other rows say `x/a.jpg` for `a.jpg`, `x/day3/b.jpg` is not `b.jpg` but some other image."""
        if not base or base[-1:] == (self.root or ())[-1:]:
            return False
        is_absolute = base[0] == "" or base[0].endswith(":")
        return any(base[:length] in bases for length in range(1 if is_absolute else 0, len(base)))

    @cached_property
    def split_paths(self) -> list[Parts]:
        return [split_path(path) for path in self.paths]

    @cached_property
    def _spellings(self) -> list[Spelling]:
        return [Spelling(self.split_paths, leniency) for leniency in LENIENCIES]

    def _find_loosely(self, name: str) -> Match:
        name = name.strip().rstrip("\0")
        if uploaded := UPLOADED.search(name):
            name = unquote(uploaded[1])
        elif url := URL.match(name):
            name = unquote(url[1])
        parts = split_path(name)
        if self.root is None:
            index = ARRAY_INDEX.fullmatch("/".join(parts))
            return Match([self.exact[index[1]]]) if index and index[1] in self.exact else Match()
        if not parts:
            return Match()
        if parts[-1].endswith(CONVERTED) and not any(self._spellings_with(parts[-1])):
            original = parts[-1].removesuffix(CONVERTED)
            parts = (*parts[:-1], original) if self._spellings[0].has_file(original) else parts
        if uploaded:  # its folders are lost, so it is no likelier to be a top-level image
            return Match(self._ending_in(parts))
        if parts[: len(self.root)] == self.root and (inner := parts[len(self.root) :]):
            return Match(self._called(inner), self.root, len(inner))
        return self._find_by_parts(parts)

    def _find_by_parts(self, parts: Parts) -> Match:
        for start in range(len(parts)):
            if rows := self._called(parts[start:]):
                return Match(rows, parts[:start], len(parts) - start)
            if start == 0 and (rows := self._ending_in(parts)):
                return Match(rows, depth=len(parts))
        for start in range(1, len(parts)):
            if rows := self._ending_in(parts[start:]):
                return Match(rows, depth=len(parts) - start, is_moved=True)
        return Match()

    def _called(self, parts: Parts) -> Sequence[int]:
        return next(filter(None, (each.called(parts) for each in self._spellings_with(parts[-1]))), ())

    def _ending_in(self, parts: Parts) -> Sequence[int]:
        return next(filter(None, (each.ending_in(parts) for each in self._spellings_with(parts[-1]))), ())

    def _spellings_with(self, file: str) -> Iterator[Spelling]:
        """The strictest first. Where a name fits as it is padded, 7 and 007 are different images."""
        fits_as_padded = False
        for spelling in self._spellings:
            if spelling.leniency.drop_padding and (fits_as_padded or not file[:1].isdigit()):
                return
            if spelling.has_file(file):
                fits_as_padded = True
                yield spelling


def is_file_name(text: str) -> bool:
    return text.rstrip().lower().endswith(ENDINGS)


def split_path(path: str) -> Parts:
    """The folders and the file name. An absolute path begins with an empty part, or with its drive."""
    first, *rest = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return tuple([part.strip() for part in (first, *filter(None, rest)) if part != "."])


def _stem(file: str) -> str:
    return file.rpartition(".")[0] or file


def _rows_by(keys: Iterable[Parts]) -> dict[Parts, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return rows
