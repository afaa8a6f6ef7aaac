"""Which arrays of a file hold the images, the labels and the class names of each part."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sslcore.data.account import Account
from sslcore.data.options import ReadOptions
from sslcore.data.vocabulary import PART_WORDS
from sslcore.errors import UserError
from sslcore.wording import listed

CONTENT_KEYS = ("images", "embeddings", "features", "x", "data", "arr_0")
LABEL_KEYS = ("labels", "y", "targets", "arr_1")
PARTS = ("", "train", "unlabelled", "unlabeled", "val", "test")  # in the order in which rows are counted
# The literal reading knows only those above.
MORE_CONTENT_KEYS = ("image", "imgs", "img", "embedding", "feature", "feats", "inputs", "pixels")
MORE_LABEL_KEYS = ("label", "target", "lbls", "class")
MORE_CLASS_KEYS = ("class_names", "classnames", "label_names", "target_names")


class Block(NamedTuple):
    part: str
    content: str
    labels: str | None


class Keys(NamedTuple):
    blocks: list[Block]
    classes: str | None
    account: Account
    label_account: Account


def find_keys(arrays: Mapping[str, np.ndarray], options: ReadOptions) -> Keys:
    """`options.label_column` names the label array, without its part."""
    content_keys, label_keys, class_keys, parts = [*CONTENT_KEYS], [*LABEL_KEYS], ["classes"], [*PARTS]
    if not options.literal:
        content_keys += MORE_CONTENT_KEYS
        label_keys += MORE_LABEL_KEYS
        class_keys += MORE_CLASS_KEYS
        parts += [word for word in PART_WORDS if word not in PARTS]
    if options.label_column:
        label_keys = [options.label_column.lower()]

    def first(part: str, keys: list[str]) -> str | None:
        joints = ("_",) if options.literal else ("_", "")
        spellings = (joint.join(pair) for joint in joints for key in keys for pair in ((part, key), (key, part)))
        return next((name.strip("_") for name in spellings if name.strip("_") in arrays), None)

    blocks = []
    for part in parts:
        if (content := first(part, content_keys)) and arrays[content].size and arrays[content].ndim:
            blocks.append(Block(PART_WORDS.get(part, "train"), content, first(part, label_keys)))
    if not blocks:
        raise UserError(
            "Expected a non-empty array named images, embeddings, train_images or x_train, "
            f"but found: {', '.join(arrays) or 'none'}."
        )
    classes = next((key for key in class_keys if key in arrays), None)
    labels = [block.labels for block in blocks if block.labels]
    unused = [key for key in arrays if key not in (classes, *labels, *(block.content for block in blocks))]
    if options.label_column and not labels:
        raise UserError(f"There is no array named {options.label_column}. The arrays are {listed([*arrays], 20)}.")
    notice = f"These arrays are not used: {listed(unused, 8)}. --label-column takes the labels from one."
    account = Account([f"The data is in {listed([block.content for block in blocks], 8)}."], [notice] if unused else [])
    named = f", and {classes} names them" if classes else ""
    return Keys(blocks, classes, account, Account([f"The labels are in {listed(labels, 8)}{named}."] if labels else []))
