"""What each folder of a tree is: a split, a level that could hold classes, or mere packaging."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sslcore.data.names import folded
from sslcore.data.vocabulary import FILLERS, PART_WORDS, is_unsorted, part_named, telling_words, without_part, words_of

CAMERA_FOLDER = re.compile(r"[^/]*/DCIM|DCIM/\d{3}\w{5}|[^/]*/[1-9]\d\d[A-Z]{2}[A-Z0-9_]{3}")  # such as 100CANON
DUMMIES = {"unknown", "dummy", "none"}  # which some loaders need around unlabelled images
ABOUT_THE_DATA = {"doc", "docs", "assets", "figures", "examples", "samples", "preview", "previews", "thumbnails"}


class Place(NamedTuple):
    """What a folder's path says of the images in it."""

    part: str | None = None
    part_folder: str = ""
    levels: tuple[str, ...] = ()  # the folders that could be its class, outermost first
    passed: tuple[str, ...] = ()  # the folders that say nothing
    is_closed: bool = False  # nothing further down is a class
    beside_training: bool = False  # outside the splits, of which one is for training
    on_card: bool = False  # the levels lie above a camera's own folders


@dataclass
class Folder:
    name: str = ""
    has_images: bool = False
    children: dict[str, "Folder"] = field(default_factory=dict)

    @property
    def telling(self) -> list["Folder"]:
        """The subfolders whose names could be classes."""
        others = [child for child in self.children.values() if not self.sets_aside(child)]
        # "photos" beside "paintings" is a class like it.
        return [] if all(_is_filler(child.name) for child in others) else others

    def sets_aside(self, child: "Folder") -> bool:
        name = child.name.strip().casefold()
        if name in ABOUT_THE_DATA and not child.children:
            return any(each.children for each in self.children.values())
        return is_unsorted(child.name)

    def descendants(self) -> Iterator["Folder"]:
        yield self
        for child in self.children.values():
            yield from child.descendants()


def places_of(folders: Iterable[str]) -> dict[str, Place]:
    """For each folder that holds images, by its path. The root is ""."""
    root = Folder()
    for path in folders:
        folder = root
        for name in filter(None, path.split("/")):
            folder = folder.children.setdefault(name, Folder(name))
        folder.has_images = True
    # A name that is set against another anywhere stays a class where it stands alone.
    contrasted = {
        class_key(child.name)
        for folder in root.descendants()
        if len(rivals := _rivals(folder, _splits_in(folder, None))) > 1
        for child in rivals
        if not _repeats(child, {each.name for each in rivals})
    }
    # So does one that holds the images of several splits.
    lone = Counter(
        class_key(child.name)
        for folder in root.descendants()
        for split in _splits_in(folder, None)
        for child in folder.children[split].telling
        if child.has_images and not part_named(child.name)
    )
    has_only_lone = lone.total() > 1 and not contrasted  # such as good parts to train on, and faulty ones to test
    contrasted |= {name for name, count in lone.items() if (count > 1 or has_only_lone) and name not in DUMMIES}
    places = dict(_visit(root, "", Place(), contrasted))
    trained = {class_key(place.levels[0]) for place in places.values() if place.part and place.levels}
    return {path: _within(place, trained) if place.beside_training else place for path, place in places.items()}


def class_key(name: str) -> str:
    """Equal for spellings of one class."""
    return folded(name.replace("_", " ")) or name


def _visit(folder: Folder, path: str, place: Place, contrasted: set[str]) -> Iterator[tuple[str, Place]]:
    if folder.has_images:
        yield path, place
    splits = _splits_in(folder, place.part)
    rivals = {child.name for child in _rivals(folder, splits)}
    repeat_their_split = place.part and len(rivals) > 1 and all(_parts_in(name) == {place.part} for name in rivals)
    for name, child in folder.children.items():
        inner = place._replace(beside_training=True) if "train" in splits.values() and not place.levels else place
        if name in splits:
            own = (without_part(name),) if _hold_classes(splits) else ()
            inner = place._replace(part=splits[name], part_folder=name, levels=place.levels + own)
        elif place.is_closed or folder.sets_aside(child):
            inner = inner._replace(is_closed=True)
        elif CAMERA_FOLDER.fullmatch(f"{folder.name}/{name}"):
            inner = inner._replace(passed=(*place.passed, name), on_card=bool(place.levels))
        elif (
            name not in rivals
            or _repeats(child, rivals)
            or (len(rivals) == 1 and _only_wraps(folder, child, place, contrasted))
        ):
            inner = inner._replace(passed=(*place.passed, name))
        else:
            inner = inner._replace(levels=(*place.levels, without_part(name) if repeat_their_split else name))
        yield from _visit(child, f"{path}/{name}" if path else name, inner, contrasted)


def _hold_classes(splits: dict[str, str]) -> bool:
    """As "train_cat" and "train_dog" do, beside "test_cat" and "test_dog"."""
    return len({tuple(telling_words(without_part(name))) for name in splits if not part_named(name)}) > 1


def _parts_in(name: str) -> set[str]:
    return {PART_WORDS[word] for word in words_of(name) if word in PART_WORDS} if without_part(name) else set()


def _repeats(folder: Folder, rivals: set[str]) -> bool:
    """Whether it holds the folders beside it once more, as some downloads do."""
    return len(rivals) > 2 and {child.name for child in folder.telling} == rivals - {folder.name}


def _rivals(folder: Folder, splits: dict[str, str]) -> list[Folder]:
    rest = Folder(children={name: child for name, child in folder.children.items() if name not in splits})
    return rest.telling


def _only_wraps(parent: Folder, child: Folder, place: Place, contrasted: set[str]) -> bool:
    """Of a folder with no rival: whether it is a wrapper, a doubled folder or a dummy class."""
    if class_key(child.name) == class_key(parent.name):
        return True
    if place.levels or class_key(child.name) in contrasted:
        return False
    # One folder of images beside unsorted ones is a first class.
    return not child.has_images or (len(parent.children) == 1 and not parent.has_images)


def _splits_in(folder: Folder, outer_part: str | None) -> dict[str, str]:
    """The subfolders that are splits, each with its part. "train" beside "bus" and "car" is a class like them."""
    splits = _named_like_splits(list(folder.children))
    parts = set(splits.values())
    if not splits:
        return {}
    others, inside = _rivals(folder, splits), [each for name in splits for each in folder.children[name].telling]
    if outer_part:
        is_split = not others and (parts == {outer_part} or (outer_part == "train" and len(parts) > 1))
    elif len(parts) > 1:
        is_split = bool(inside) or len(others) < 2
    elif len(splits) > 1:  # test1 and test2, with nothing to train on
        is_split = False
    elif not others or (parts == {"test"} and any(word in FILLERS for word in words_of(*splits))):
        is_split = True
    else:
        elsewhere = {each.name for other in others for each in (other, *other.telling)}
        is_shared = any(each.name in elsewhere for each in inside)
        is_split = parts != {"val"} and bool(inside) and (is_shared or not any(other.telling for other in others))
    return splits if is_split else {}


def _named_like_splits(names: list[str]) -> dict[str, str]:
    """Names such as "training_set", and those that differ only in such a word, as "cars_train" and "cars_test" do."""
    splits = {name: part for name in names if (part := part_named(name))}
    families: dict[tuple[str, ...], dict[str, str]] = {}
    for name in names:
        words = telling_words(name)
        if len(found := [word for word in words if word in PART_WORDS]) == 1:
            rest = tuple(word for word in words if word not in found)
            families.setdefault(rest, {})[name] = PART_WORDS[found[0]]
    for family in families.values():
        if "train" in family.values() and len(set(family.values())) > 1:
            splits |= family
    return splits


def _within(place: Place, classes: set[str]) -> Place:
    """Beside the splits, only a name that they use is a class."""
    start = next((at for at, name in enumerate(place.levels) if class_key(name) in classes), len(place.levels))
    return place._replace(levels=place.levels[start:], passed=place.passed + place.levels[:start])


def _is_filler(name: str) -> bool:
    words = [word for word in words_of(name) if not word.isdigit()]
    return bool(words) and all(word in FILLERS for word in words)
