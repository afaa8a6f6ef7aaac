"""Giving each entry of a label file its image, with what the whole file says about unclear names."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

from sslcore.data.account import Account
from sslcore.data.dataset import Dataset
from sslcore.data.formats.entries import Entry, Finding, Problem
from sslcore.data.formats.names import ImageNames, Match, split_path
from sslcore.data.vocabulary import PART_WORDS, part_named, words_of
from sslcore.wording import listed

Matches = dict[tuple[str, ...], Match]  # by an entry's names

NO_IMAGE = "matches no image"


class Placement(NamedTuple):
    placed: list[tuple[int, Entry]]  # the entries that name exactly one image, each after its row
    problems: list[Problem]
    account: Account


def place(findings: Sequence[Finding], images: ImageNames, data: Dataset, file: Path) -> Placement:
    matches = {found.names: images.find(found.names) for found in findings if isinstance(found, Entry)}
    matches |= dict.fromkeys(_other_images(matches, images), Match())
    namesakes = Namesakes(matches, images, data, file)
    placed, problems = [], []
    for found in findings:
        if isinstance(found, Problem):
            problems.append(found)
            continue
        name, rows = found.names[0].strip(), namesakes.narrow(found, matches[found.names].rows)
        if len(rows) == 1:
            placed.append((rows[0], found))
        elif rows:
            paths = listed(images.paths[row] for row in rows)
            problems.append(Problem(found.where, f"{name} matches {len(rows)} images: {paths}"))
        else:
            problems.append(Problem(found.where, f"{name} {NO_IMAGE}"))
    inexact = _inexact_example(placed, matches, images, file)
    return Placement(placed, problems, Account(notices=[*namesakes.notices, *_off_by_one(matches, images)]) + inexact)


class Namesakes:
    """Tells apart images that share a name, such as train/1.jpg and test/1.jpg."""

    def __init__(self, matches: Matches, images: ImageNames, data: Dataset, file: Path) -> None:
        self.images, self.parts, self.file = images, data.parts or [], file
        self.known_parts = set(self.parts)
        self.notices: dict[str, None] = {}
        self.home = ""  # the label file's folder, where that is inside the data
        if data.root and (folder := file.resolve().parent).is_relative_to(root := data.root.resolve()):
            self.home = "/".join(folder.relative_to(root).parts)
        shared = {(match.rows[0], len(match.rows)): match.rows for match in matches.values() if len(match.rows) > 1}
        self.parts_share_names = len(self.known_parts) > 1 and any(
            len({self.parts[row] for row in rows}) > 1 for rows in shared.values()
        )

    def narrow(self, entry: Entry, rows: Sequence[int]) -> Sequence[int]:
        name = entry.names[0]
        if entry.folders and rows:
            rows = self.images.within(name, entry.folders)
        elif len(rows) > 1 and self.home and not entry.part:
            rows = self.images.within(name, [self.home]) or rows
            if len(rows) == 1:
                return rows
        if not self.parts_share_names or name in self.images.exact:
            return rows
        # Then a name that the intended part lacks does not mean the other part's image either.
        if len(rows) > 1 or (rows and not entry.folders and len(split_path(name)) == 1):
            part = self._intended_part(entry)
            return [row for row in rows if self.parts[row] == part] or (rows if len(rows) > 1 else ())
        return rows

    def _intended_part(self, entry: Entry) -> str:
        if entry.part in self.known_parts:
            return entry.part
        part = _part_of_file(entry.origin) or _part_of_file("/".join(self.file.parts[-2:]))
        cause = "as the label file's name or folder suggests"
        if part and part not in self.known_parts:
            return part
        if not part:
            part = "train"
            cause = "as the file does not say which. To choose, add a split column or put “test” in its name"
        self.notices[f"Some names fit images in several splits. They were taken for those in {part}, {cause}."] = None
        return part


def _off_by_one(matches: Matches, images: ImageNames) -> list[str]:
    """Numbers that run from 1 for images that run from 0, or the reverse, match all but one, and all wrongly."""
    unmatched = [names[0].strip() for names, match in matches.items() if not match.rows]
    if len(unmatched) != 1 or len(matches) < 3 or not all(names[0].strip().isdecimal() for names in matches):
        return []
    numbers = {int(names[0]) for names in matches}
    for step in (-1, 1):
        if int(unmatched[0]) - step not in numbers and all(str(number + step) in images for number in numbers):
            return [
                f"Every label may be on the wrong image: the numbers would all match if they were moved by {step:+}."
            ]
    return []


def _inexact_example(placed: Sequence[tuple[int, Entry]], matches: Matches, images: ImageNames, file: Path) -> Account:
    inexact = ((entry, images.paths[row]) for row, entry in placed if entry.names[0].strip() != images.paths[row])
    if not (example := max(inexact, key=lambda each: matches[each[0].names].is_moved, default=None)):
        return Account()
    entry, path = example
    sentence = f"Some names are not exact paths: “{entry.names[0].strip()}” was taken for “{path}”."
    meant, found = _part_of_file(entry.origin or file.name), part_named(path.partition("/")[0])
    if meant and found and meant != found:
        return Account(notices=[f"{sentence} Check this, as the label file's name suggests {meant} images."])
    return Account(notices=[sentence]) if matches[entry.names].is_moved else Account([sentence])


@cache
def _part_of_file(path: str) -> str | None:
    file = PurePath(path)
    in_name = {PART_WORDS[word] for word in words_of(file.stem) if word in PART_WORDS}
    return in_name.pop() if len(in_name) == 1 else part_named(file.parent.name)


def _other_images(matches: Matches, images: ImageNames) -> list[tuple[str, ...]]:
    """The names that end like an image's path, but whose folders show that they mean one that is not there."""
    bases = {match.base for match in matches.values() if match.base is not None}
    others = [names for names, (_, base, *_) in matches.items() if base and images.is_in_missing_folder(base, bases)]
    moved = {names: match for names, match in matches.items() if match.is_moved}
    if not moved:
        return others

    # A folder was renamed only if its old name is gone, and no other name leads to its images.
    paths = images.split_paths
    present = {folder.casefold() for path in paths for folder in path[:-1]}
    claimed = {paths[m.rows[0]][:-1] for m in matches.values() if len(m.rows) == 1 and not m.is_moved}
    is_one_to_one = len({match.rows[0] for match in moved.values()}) == len({split_path(n[0]) for n in moved})
    for names, match in moved.items():
        path = paths[match.rows[0]]
        old = split_path(names[0])[: -match.depth]
        old_parts, new_parts = ({part_named(folder) for folder in each} - {None} for each in (old[-1:], path[:-1]))
        is_other_part = old_parts and new_parts and old_parts != new_parts
        is_still_there = old and old[-1].casefold() in present and old[-1] not in path
        if not is_one_to_one or is_other_part or is_still_there or path[:-1] in claimed:
            others.append(names)
    return others
