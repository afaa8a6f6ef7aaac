"""The words with which people name folders, files and splits."""

import re
from functools import lru_cache

GUESSES_FOLDER = "_model_guesses"  # where exports put guesses; never read as labels
NO_CLASS = {"unlabeled", "unlabelled", "_unlabeled", "_unlabelled", "no_label", GUESSES_FOLDER}
PARTS = {
    "train": "train", "training": "train",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}  # fmt: skip
PART_WORDS = PARTS | {
    "trainset": "train", "trainval": "train", "trn": "train",
    "valset": "val", "validset": "val", "validate": "val", "dev": "val", "eval": "val", "evaluation": "val",
    "testset": "test", "tst": "test", "holdout": "test", "heldout": "test",
}  # fmt: skip
# These say that a folder holds images, and nothing about what is in them.
FILLERS = {
    "image", "images", "img", "imgs", "photo", "photos", "picture", "pictures", "pics", "jpg", "jpeg", "png", "tif",
    "tiff", "files", "data", "dataset", "set", "split", "input", "inputs", "all", "labeled", "labelled", "dcim",
}  # fmt: skip
QUALIFIERS = {"public", "private", "final", "official"}  # of a split
UNSORTED = {
    "unlabeled",
    "unlabelled",
    "unsorted",
    "unannotated",
    "tolabel",
    "topredict",
    "pred",
    "predict",
    "inference",
}

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """("train", "images", "2") of "TrainImages_2"."""
    return tuple(word.casefold() for word in WORD.findall(name))


def part_named(name: str) -> str | None:
    """Which of "train", "val" and "test" a name such as "Training_set" or "test1" stands for."""
    return PART_WORDS.get("".join(word for word in telling_words(name) if word not in QUALIFIERS))


def telling_words(name: str) -> list[str]:
    return [word for word in words_of(name) if word not in FILLERS and not word.isdigit()]


def without_part(name: str) -> str:
    """What "TrainCat" says besides its split."""
    return WORD.sub(lambda word: "" if word[0].casefold() in PART_WORDS else word[0], name).strip("_-. ")


def is_unsorted(name: str) -> bool:
    """Whether a folder says that its images have no class. An export escapes a class of such a name."""
    return name.strip().casefold() in NO_CLASS or ("".join(telling_words(name)) in UNSORTED and "%" not in name)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
