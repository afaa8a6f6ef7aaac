"""The present state of a data set's labels: its own, with the history replayed over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sslcore.data.copies import alike
from sslcore.data.dataset import UNLABELLED, Dataset, Role
from sslcore.data.formats.matching import FileLabels
from sslcore.data.names import ClassNames
from sslcore.data.splits import grouped, hold_out, roles_of_parts, units_of, withhold
from sslcore.workspace.history import Action, Event, Timeline

CAME_WITH_DATA = "data"
SPOT_CHECK = "spot-check"
DUPLICATE = "duplicate"


@dataclass(frozen=True, eq=False)
class Annotations:
    data: Dataset  # with today's classes, labels and roles
    units: np.ndarray
    skipped: np.ndarray  # four masks
    excluded: np.ndarray
    dropped: np.ndarray  # excluded only for being the duplicate of another
    spot_checked: np.ndarray
    labelled_in_order: list[int]  # rows labelled by hand or import, oldest first
    orphans: int  # labels whose image is gone, or is now another picture
    timeline: Timeline
    revision: int

    @property
    def has_own_test_set(self) -> bool:
        return not self.spot_checked[self.data.test].all()

    @property
    def rejected(self) -> np.ndarray:
        """Images not to pick: those that a person turned down, and their copies."""
        turned_down = self.skipped | (self.excluded & ~self.dropped)
        return np.isin(self.data.copies, self.data.copies[turned_down]) | self.excluded

    def spot_check_queue(self) -> np.ndarray:
        """Unlabelled images in an order that no model has a say in, none tied to a training label."""
        data = self.data
        is_open = (data.roles == Role.POOL) & ~np.isin(self.units, self.units[data.labels != UNLABELLED])
        rows = np.flatnonzero(is_open & ~self.rejected)
        rows = rows[np.unique(data.copies[rows], return_index=True)[1]]
        return rows[np.argsort(np.array(data.digests)[rows])]


def replay(
    own: Dataset,
    file: FileLabels | None,
    timeline: Timeline,
    revision: int,
    aliases: Sequence[str] = (),
    literal: bool = False,
) -> Annotations:
    """`file` came with the data. `aliases` are the digests of the same rows under another reading."""
    locate = _locator(own, aliases)
    located = [(event, locate(event)) for event in timeline.events]
    own_parts = own.parts or ["train"] * len(own)
    groups, parts = {}, dict(enumerate(own_parts))
    if file:
        spelling = ClassNames(own.classes)
        labels = {row: spelling(name) for row, name in file.labels.items()}
        own = own.relabelled([labels.get(row, name) for row, name in enumerate(own.label_names())])
        groups = {own.paths[row]: group for row, group in file.groups.items()}
        parts |= {} if literal else file.parts

    # The split sees only what came with the data, so that it does not shift as labels are added.
    original = own.label_names()
    for event, row in located:
        if row is not None and event.action == Action.GROUP:
            groups[own.paths[row]] = str(event.value)
        elif row is not None and event.action == Action.PART:
            parts[row] = str(event.value)
        elif row is not None and event.action == Action.LABEL and event.origin == CAME_WITH_DATA:
            original[row] = event.value
    own = grouped(own, groups) if groups else own
    units, as_it_came = units_of(own), own.relabelled(original)
    split = list(parts.values())
    has_test_labels = "val" in split and any(
        name and part == "test" for name, part in zip(original, split, strict=True)
    )
    if "train" in split and (split != own_parts or (has_test_labels and not literal)):
        own = replace(own, parts=split)
        as_it_came = replace(as_it_came, roles=roles_of_parts(split, as_it_came.labels))
    roles = hold_out(as_it_came, units)

    names, classes = own.label_names(), list(own.classes)
    skipped, excluded, dropped, spot_checked = np.zeros((4, len(own)), dtype=bool)
    order: dict[int, None] = {}
    for event, row in located:
        value = str(event.value)
        if event.action == Action.RENAME_CLASS and value in classes:
            names = [event.target if name == value else name for name in names]
            if event.target in classes:
                classes.remove(value)
            else:
                classes[classes.index(value)] = str(event.target)
        elif event.action == Action.ADD_CLASS and value not in classes:
            classes.append(value)
        elif event.action == Action.DROP_CLASS and value in classes and value not in names:
            classes.remove(value)
        elif row is None:
            continue
        elif event.action == Action.LABEL:
            if value not in classes:
                classes.append(value)
            names[row], skipped[row], excluded[row], order[row] = value, False, False, None
            spot_checked[row] |= event.origin == SPOT_CHECK
        elif event.action == Action.SKIP:
            skipped[row] = True
        elif event.action == Action.EXCLUDE:
            names[row], excluded[row], dropped[row] = None, True, event.origin == DUPLICATE
        elif event.action == Action.UNLABEL:
            names[row], skipped[row], excluded[row], spot_checked[row] = None, False, False, False

    roles = withhold(roles, spot_checked & ~excluded, units)
    roles[excluded] = Role.ASIDE
    orphans = len({event.digest for event, row in located if row is None and event.action == Action.LABEL})
    data = replace(own.relabelled(names, classes), roles=roles)
    in_order = [row for row in order if names[row] is not None]
    return Annotations(
        data, units, skipped, excluded, dropped & excluded, spot_checked, in_order, orphans, timeline, revision
    )


def _locator(data: Dataset, aliases: Sequence[str]) -> Callable[[Event], int | None]:
    """An event follows its image through a rename or a re-save, but not to another picture of that name."""
    by_path = {path: row for row, path in enumerate(data.paths)}
    by_digest = {digest: row for row, digest in reversed(list(enumerate(data.digests)))}

    def locate(event: Event) -> int | None:
        row = by_path.get(str(event.path))
        if row is not None and event.digest in (data.digests[row], *aliases[row : row + 1]):
            return row
        is_drop = (event.action, event.origin) == (Action.EXCLUDE, DUPLICATE)  # which must spare the original
        if event.digest in by_digest and not is_drop:
            return by_digest[event.digest]
        if row is not None and event.thumbnail and data.thumbnails is not None:
            return row if alike(np.frombuffer(event.thumbnail, np.uint8)[None], data.thumbnails[[row]]).item() else None
        return None

    return locate
