"""Labels that belong to a group of images, rather than to each image in it."""

from dataclasses import replace

import numpy as np

from sslcore.data.dataset import UNLABELLED, Dataset, Role, natural_order
from sslcore.errors import UserError

SEPARATOR = ";"


def members_of(bags: np.ndarray) -> list[np.ndarray]:
    """The rows of each bag."""
    order = np.argsort(bags, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(bags[order])) + 1) if len(bags) else []


def deal_labels(data: Dataset, excluded: np.ndarray) -> Dataset:
    """A bag's labels are all those on its images, "a;b" being two. They are dealt out over its images in turn."""
    names = data.label_names()

    def parts(name: str | None) -> list[str]:
        return [part.strip() for part in (name or "").split(SEPARATOR) if part.strip()]

    for members in members_of(data.bags):
        rows = members[~excluded[members]]
        labels = natural_order(part for row in rows for part in parts(names[row]))
        if len(labels) > len(rows):
            raise UserError(f"The group of {data.paths[rows[0]]} has more labels than images.")
        if not all(names[row] in labels for row in rows):
            for turn, row in enumerate(rows):
                names[row] = labels[turn % len(labels)] if labels else None
    is_scored = np.isin(data.bags, data.bags[data.test]) & (data.roles == Role.ASIDE) & ~excluded
    classes = list(dict.fromkeys(part for name in data.classes for part in parts(name)))
    return replace(data.relabelled(names, classes), roles=np.where(is_scored, Role.TEST, data.roles))


def reveal_whole_bags(labels: np.ndarray, truth: np.ndarray, bags: np.ndarray) -> np.ndarray:
    return np.where((labels == UNLABELLED) & np.isin(bags, bags[labels != UNLABELLED]), truth, labels)
