"""The classes and splits that the paths of a folder's images stand for, and how else they could be read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

from sslcore.data.account import Account, Alternative
from sslcore.data.options import FILE_NAME, ReadOptions
from sslcore.data.splits import part_to_train_on
from sslcore.data.tree import Place, class_key, places_of
from sslcore.data.vocabulary import FILLERS, NO_CLASS, PART_WORDS, PARTS, part_named, words_of
from sslcore.errors import UserError
from sslcore.wording import counted, listed, quoted

Names = list[str | None]

DATE = re.compile(r"(Photos from )?(19|20)\d\d([-_. ]?[01]\d(_+\w?|[-_. ]?[0-3]\d.*)?)?")
WEEKDAYS = {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
OCCASIONS = {
    "batch", "cam", "camera", "card", "chunk", "day", "fold", "folder", "part", "patient", "plate", "roll", "run",
    "scan", "session", "shard", "site", "slide", "station", "trip", "video", "visit", "week", *PART_WORDS,
}  # fmt: skip
FILE_PREFIXES = {
    "dsc", "dscf", "dscn", "dji", "gopr", "pxl", "mvimg", "imag", "pict", "im", "frame", "screenshot", "copy", "file",
    "untitled", "sample", "tile", "patch", "id", *FILLERS, *OCCASIONS,
}  # fmt: skip
NAME_AND_NUMBER = re.compile(r"[\d\W_]*([^\W\d_](?:\D*[^\W\d_])?)[\d\W_]*")
NOT_CLASSES = {"images", "imgs", "data", "all"}
MOST_LEVELS = 4
ORDINALS = ("First", "Second", "Third", "Fourth")
PART_TITLES = {"train": "training", "val": "validation", "test": "testing"}


class Structure(NamedTuple):
    parts: list[str]
    names: Names
    account: Account  # of the classes
    layout: Account = Account()  # of the rest, which holds even where other labels are used

    def of_rows(self, rows: list[int]) -> "Structure":
        ways = [way._replace(names=[way.names[row] for row in rows]) for way in self.account.alternatives]
        parts, names = [self.parts[row] for row in rows], [self.names[row] for row in rows]
        return Structure(parts, names, replace(self.account, alternatives=ways), self.layout)


def find_structure(paths: Sequence[str], options: ReadOptions, has_tables: bool = False) -> Structure:
    """With tables among the images, file names are not taken for labels unasked."""
    folders = [unicodedata.normalize("NFC", path.rpartition("/")[0]) for path in paths]
    by_folder = (_literal_places if options.literal else places_of)(set(folders))
    places = [by_folder[folder] for folder in folders]
    found = {place.part or "train" for place in by_folder.values()}
    trains = "train" if options.literal else part_to_train_on(found)
    parts = ["train" if place.part in (None, trains) else str(place.part) for place in places]

    levels = _levels(places)
    telling = [level for level, names in levels.items() if not _are_occasions(set(names.values()))]
    on_cards = all(place.on_card for place in by_folder.values() if place.levels)
    ways: dict[int | str, Names] = {level: _by_level(places, level, options.literal) for level in levels}
    from_files = None if telling and not on_cards else _by_file_name(paths, parts)
    if from_files:
        ways[FILE_NAME] = from_files

    chosen, doubt = options.class_level, ""
    if chosen is None and options.literal:
        chosen = 1
    elif chosen is None:
        chosen, doubt = _default(levels, telling, on_cards, from_files, len(found) > 1 and not has_tables)
    if chosen is not None and chosen not in ways:
        ways[chosen] = _unforeseen(paths, places, chosen, options)
    names: Names = [None] * len(paths) if chosen is None else ways[chosen]
    offered = [Alternative(_title(way), {"class_level": way}, each) for way, each in ways.items() if any(each)]
    summary, notices = _describe_classes(paths, places, names, chosen)
    return Structure(parts, names, Account(summary, notices, offered, doubt), _describe_layout(by_folder, parts))


def _literal_places(folders: set[str]) -> dict[str, Place]:
    chains = {folder: folder.split("/") if folder else [] for folder in folders}
    tops = {(chain[0].casefold(), len(chain) > 1) for chain in chains.values() if chain}
    is_split = any(top in PARTS and has_folders for top, has_folders in tops) or all(
        top in PARTS or top in NO_CLASS for top, _ in tops
    )
    places = {}
    for folder, chain in chains.items():
        part = PARTS.get(chain[0].casefold()) if is_split and chain else None
        inner = chain[1:] if part else chain
        has_class = inner and inner[0].strip().casefold() not in NO_CLASS
        places[folder] = Place(part, chain[0] if part else "", tuple(inner) if has_class else ())
    return places


def _levels(places: list[Place]) -> dict[int, dict[tuple[str, ...], str]]:
    """The first level, and each deeper one that divides most of the images further. Each has its names by path."""
    counts = Counter(place.levels for place in places if place.levels)
    levels, groups_above = {}, 0
    for level in range(1, MOST_LEVELS + 1):
        groups = {chain[:level] for chain in counts}
        reaching = sum(count for chain, count in counts.items() if len(chain) >= level)
        names = {group[-1] for group in groups if len(group) == level}
        divides = len(names) > 1 and (len(groups) > groups_above or len(names) < len(groups) / 2)
        if (divides or (level == 1 and names)) and reaching >= counts.total() / 2:
            levels[level] = {group: group[-1] for group in sorted(groups) if len(group) == level}
        groups_above = len(groups)
    return levels


def _default(
    levels: dict[int, dict[tuple[str, ...], str]],
    telling: list[int],
    on_cards: bool,
    from_files: Names | None,
    is_prepared: bool,
) -> tuple[int | str | None, str]:
    """The likeliest reading, and the reason to doubt it. Data `is_prepared` for learning if it comes split."""

    def examples(level: int) -> str:
        return quoted(list(dict.fromkeys(levels[level].values())), 2)

    if levels and on_cards:
        return None, f"The folders {examples(1)} hold camera cards, so they may be places and not classes."
    if len(telling) > 1 or (telling and telling[0] > 1):
        level, other = telling[0], next(each for each in [*telling[1:], *levels] if each != telling[0])
        return level, f"The folders are nested: the classes could be {examples(level)}, or {examples(other)}."
    if levels:
        return 1, "" if telling else f"The folders {examples(1)} may say when or where images were taken."
    if from_files:
        found = quoted(sorted(filter(None, set(from_files))), 3)
        return (FILE_NAME if is_prepared else None), f"The file names may hold the classes: {found}."
    return None, ""


def _by_level(places: list[Place], level: int, literal: bool) -> Names:
    """A folder that is not divided as deeply as the others is a class itself."""
    chains = Counter(place.levels for place in places if place.levels)
    divided = {chain[:depth] for chain in chains for depth in range(len(chain))}
    folders = {chain: chain[:level][-1] for chain in sorted(chains) if len(chain) >= level or chain not in divided}
    training_first = dict.fromkeys(place.levels for place in places if place.part in (None, "train"))
    spellings: dict[str, str] = {}
    classes: dict[tuple[str, ...], str | None] = {}
    for chain in [*training_first, *folders]:
        if chain in folders:
            name = unquote(folders[chain])  # exports escape "a/b", and end in a space where case alone would differ
            key = name if literal or name.endswith(" ") else class_key(name)
            classes[chain] = spellings.setdefault(key, name.strip()) or None
    return [classes.get(place.levels) for place in places]


def _by_file_name(paths: Sequence[str], parts: list[str]) -> Names | None:
    """If nearly all training images are called by one of a few names and a number, as "cat.17.jpg" is."""
    training = [path for path, part in zip(paths, parts, strict=True) if part == "train"]
    sample = [_name_in(path) for path in training[:: len(training) // 200 + 1]]
    if sample.count(None) > len(sample) / 10:
        return None
    names = _file_names(paths)
    counts = Counter(name for name, part in zip(names, parts, strict=True) if name and part == "train")
    if not 2 <= len(counts) <= counts.total() / 2:
        return None
    return [name if name in counts else None for name in names]


def _file_names(paths: Sequence[str]) -> Names:
    spellings: dict[str, str] = {}
    return [name and spellings.setdefault(class_key(name), name) for name in map(_name_in, paths)]


def _name_in(path: str) -> str | None:
    stem = unicodedata.normalize("NFC", path.rpartition("/")[2]).rsplit(".", 1)[0]
    found = NAME_AND_NUMBER.fullmatch(stem)
    return None if not found or all(word in FILE_PREFIXES for word in words_of(found[1])) else found[1]


def _unforeseen(paths: Sequence[str], places: list[Place], level: int | str, options: ReadOptions) -> Names:
    """The reading that a person asked for, although the tree does not suggest it."""
    if isinstance(level, str):
        return _file_names(paths)
    if max(len(place.levels) for place in places) < level:  # then wrappers count as levels too
        places = [place._replace(levels=place.passed + place.levels) for place in places]
    deepest = max(len(place.levels) for place in places)
    if level > max(deepest, 1):
        raise UserError(f"There are no folders at class level {level}. The deepest is level {deepest}.")
    return _by_level(places, level, options.literal)


def _are_occasions(names: set[str]) -> bool:
    """Dates, and the likes of "day 2" and "site_A"."""

    def is_occasion(name: str) -> bool:
        words = words_of(name)
        is_numbered = any(word in OCCASIONS and (then.isdigit() or len(then) == 1) for word, then in pairwise(words))
        return is_numbered or name.casefold() in (*WEEKDAYS, "new folder") or bool(DATE.fullmatch(name))

    return all(map(is_occasion, names))


def _title(level: int | str) -> str:
    if isinstance(level, str):
        return "File names"
    return f"{ORDINALS[level - 1]}-level folders" if level <= len(ORDINALS) else f"Folders at level {level}"


def _describe_classes(
    paths: Sequence[str], places: list[Place], names: Names, level: int | str | None
) -> tuple[list[str], list[str]]:
    example = next(((path, name) for path, name in zip(paths, names, strict=True) if name), None)
    if example is None:
        return [], []
    summary = f"{'File' if level == FILE_NAME else 'Folder'} names are the classes: {example[0]} is “{example[1]}”."
    spellings: dict[str, set[str]] = {}
    if isinstance(level, int):
        for chain, name in set(zip((place.levels for place in places), names, strict=True)):
            if name and chain:
                spellings.setdefault(name, set()).add(chain[:level][-1])
    merged = [" = ".join(sorted(each)) for _, each in sorted(spellings.items()) if len(each) > 1]
    notices = []
    if merged:
        notices.append(
            f"Folders that differ only in letter case or spacing are one class: {listed(merged)}. "
            "The literal reading keeps them apart."
        )
    if odd := sorted(name for name in spellings if part_named(name) == "test" or name.casefold() in NOT_CLASSES):
        notices.append(f"{quoted(odd)} is taken for a class. If its images have none, call that folder “unlabeled”.")
    loose = [path for path, name in zip(paths, names, strict=True) if not name]
    no_class = [f"That leaves {counted(len(loose), 'image')} with no class, such as {loose[0]}."] if loose else []
    return [summary, *no_class], notices


def _describe_layout(places: dict[str, Place], parts: list[str]) -> Account:
    summary = []
    if len(set(parts)) > 1:
        folders = {
            part: sorted({each.part_folder for each in places.values() if each.part == part}) for part in PART_TITLES
        }
        splits = [f"{quoted(names)} for {PART_TITLES[part]}" for part, names in folders.items() if names]
        summary.append(f"The data comes split: {listed(splits)}.")
    if passed := sorted({name for place in places.values() for name in place.passed}):
        summary.append(f"These folders are not taken for classes: {quoted(passed)}.")
    return Account(summary)
