"""Which images are scored, and which labels a budget reveals."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sslcore.data.copies import components
from sslcore.data.dataset import UNLABELLED, Dataset, Role
from sslcore.errors import UserError

TEST_SHARE = 0.2
FEWEST_PER_CLASS = 24  # below this, a fifth is too small to score and too dear to give up


def roles_of_parts(parts: Sequence[str], labels: np.ndarray) -> np.ndarray:
    """The data's own test part is scored. If it has no labels, `val` is scored too; else `val` trains."""
    names = np.array(parts)
    is_test = names == "test"
    if not (labels[is_test] != UNLABELLED).any():
        is_test |= names == "val"
    return np.where(is_test, Role.TEST, Role.POOL).astype(np.int8)


def part_to_train_on(parts: Collection[str]) -> str:
    """Data that has no training part was opened to be learned from all the same."""
    return next((part for part in ("train", "val") if part in parts), "test")


def grouped(data: Dataset, groups: Mapping[str, str]) -> Dataset:
    """`groups` names the group of some paths. It is numbered after its first image."""
    leaders: dict[str, int] = {}
    mates = [leaders.setdefault(groups[path], row) if path in groups else row for row, path in enumerate(data.paths)]
    return replace(data, groups=np.array(mates))


def units_of(data: Dataset) -> np.ndarray:
    """A number per image, shared by those that must stay on one side of a split: copies and groups."""
    _, first_rows, copy = np.unique(data.copies, return_index=True, return_inverse=True)
    return components(len(data), np.tile(np.arange(len(data)), 2), np.concatenate([first_rows[copy], data.bags]))


def hold_out(data: Dataset, units: np.ndarray) -> np.ndarray:
    """Roles with a stratified fifth of the labels held out, unless the data has a test set or too few."""
    known = (data.labels != UNLABELLED) & (data.roles == Role.POOL)
    counts = np.bincount(data.labels[known], minlength=len(data.classes))
    if len(data.test) or np.count_nonzero(counts) < 2 or np.median(counts[counts > 0]) < FEWEST_PER_CLASS:
        return data.roles

    # Taking units in the order of their content hash makes the split independent of names and seeds.
    members: dict[int, list[int]] = {}
    for row in sorted(np.flatnonzero(known).tolist(), key=data.digests.__getitem__):
        members.setdefault(units[row], []).append(row)
    wanted, held, chosen = np.rint(counts * TEST_SHARE), np.zeros_like(counts), []
    for unit, rows in members.items():
        after = held + np.bincount(data.labels[rows], minlength=len(counts))
        comes_closer = np.abs(wanted - after).sum() < np.abs(wanted - held).sum()
        if comes_closer and (after <= counts / 2).all():
            held = after
            chosen.append(unit)
    return withhold(data.roles, known & np.isin(units, chosen), units)


def withhold(roles: np.ndarray, scored: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Make the `scored` images test images, and take the rest of their units out of the pool."""
    roles = np.where((roles == Role.POOL) & np.isin(units, units[scored]), Role.ASIDE, roles)
    return np.where(scored, Role.TEST, roles).astype(np.int8)


def copies_across_split(data: Dataset) -> list[tuple[str, str]]:
    """Pairs of a test image and its copy in the pool. Only a split that the user made can have any."""
    trained = {data.copies[row]: row for row in data.pool}
    return [
        (data.paths[row], data.paths[trained[data.copies[row]]]) for row in data.test if data.copies[row] in trained
    ]


def apply_budget(labels: np.ndarray, budget: int | None, seed: int) -> np.ndarray:
    """Hide all but `budget` labels, balanced over classes. A larger budget keeps a smaller one's labels."""
    if budget is None:
        return labels.copy()
    known = np.flatnonzero(labels != UNLABELLED)
    if not 0 <= budget <= len(known):
        raise UserError(f"The budget is {budget:,}, but there are {len(known):,} training labels to draw from.")
    shuffled = np.random.default_rng(seed).permutation(known)
    turn = np.empty(len(shuffled), dtype=int)
    for label in np.unique(labels[known]):
        of_class = labels[shuffled] == label
        turn[of_class] = np.arange(of_class.sum())
    revealed = shuffled[np.argsort(turn, kind="stable")[:budget]]
    visible = np.full_like(labels, UNLABELLED)
    visible[revealed] = labels[revealed]
    return visible
