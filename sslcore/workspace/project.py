"""A data set opened in a workspace, and everything a person can do to its labels."""

import copy
import math
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from sslcore.data import sources
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.errors import UserError
from sslcore.exchange.matching import FileLabels, read_labels
from sslcore.progress import Progress, silent
from sslcore.wording import counted
from sslcore.workspace.annotations import CAME_WITH_DATA, Annotations, replay
from sslcore.workspace.history import Action, Event, History
from sslcore.workspace.home import Workspace

Image = TypeVar("Image", int, str)  # a row or a path

UNBIASED_SHARE = 0.5  # a first import that covers this much of the data cannot be a biased pick of it


@dataclass(frozen=True)
class Imported:
    file: FileLabels
    changed: int
    turned_folders_off: bool

    def describe(self) -> str:
        found = self.file
        sentences = [f"Imported {counted(len(found.labels), 'label')}, {self.changed:,} of them new or changed."]
        if found.problems:
            sentences.append(f"Rows not imported: {len(found.problems):,}.")
        if found.guesses_ignored:
            sentences.append(f"Left out {found.guesses_ignored:,} guesses by a model.")
        if self.turned_folders_off:
            sentences.append("Folder names are no longer read as classes.")
        return " ".join(sentences)


class Project:
    def __init__(
        self,
        workspace: Workspace,
        source: str | Path,
        folder_classes: bool | None = None,
        label_file: str | Path | None = None,
        progress: Progress = silent,
        seconds: float = math.inf,
    ) -> None:
        """`folder_classes` and `label_file` hold for this opening only, over any stored choice.

        A new, unlabelled folder that takes more than `seconds` to read is opened in part.
        """
        self.workspace = workspace
        self.source = sources.locate(source)
        if workspace.home.is_relative_to(self.source) and not _is_hidden_within(workspace.home, self.source):
            raise UserError(f"The workspace {workspace.home} is inside the data. Put it somewhere else.")
        self.raw = sources.read(self.source, workspace.cache, progress, seconds)
        # It takes the whole to tell which labels are for testing, and which stored ones belong here.
        if self.raw.unread and (self.raw.classes or not History(workspace, self.source, self.raw).is_surely_empty()):
            self.raw = sources.read(self.source, workspace.cache, progress)
        self._rows = {path: row for row, path in enumerate(self.raw.paths)}
        self.history = History(workspace, self.source, self.raw)
        self.label_file = str(Path(label_file).expanduser().resolve()) if label_file else None
        self.file_labels = read_labels(Path(self.label_file), self.raw) if self.label_file else None
        self.chosen_folder_classes = folder_classes
        self._annotations: Annotations | None = None
        self._beside: dict[str, Project] = {}
        self._pinned_revision: int | None = None

    @property
    def name(self) -> str:
        return Path(self.source).name

    @property
    def data(self) -> Dataset:
        return self.annotations().data

    @property
    def revision(self) -> int:
        """Grows with every change to the labels, whichever tab or process made it."""
        return self.history.revision() if self._pinned_revision is None else self._pinned_revision

    def snapshot(self, revision: int | None = None) -> "Project":
        """The project as it is now, or was at `revision`. Later changes to the labels do not show in it."""
        pinned = copy.copy(self)
        pinned._pinned_revision = self.revision if revision is None else revision
        pinned._beside = dict(self._beside)
        return pinned

    def beside(self, source: str) -> "Project":
        """Other data in the same workspace, read once."""
        if (place := sources.locate(source)) not in self._beside:
            self._beside[place] = Project(self.workspace, place)
        if self._pinned_revision is not None and self._beside[place]._pinned_revision is None:
            self._beside[place] = self._beside[place].snapshot()
        return self._beside[place]

    def annotations(self) -> Annotations:
        revision, latest = self.revision, self._annotations
        if latest is None or latest.revision != revision:
            events = self.history.events(revision)
            own = self.raw if self._keeps_own_labels(events) else self.raw.relabelled([None] * len(self.raw))
            groups: dict[str, str] = {}
            if file := self.file_labels:
                groups = {own.paths[row]: group for row, group in file.groups.items()}
                own = own.relabelled([file.labels.get(row, name) for row, name in enumerate(own.label_names())])
            self._annotations = latest = replay(own, groups, events, revision)
        return latest

    @property
    def folders_are_classes(self) -> bool:
        return self._keeps_own_labels(self.history.events(self.revision))

    def mark(
        self,
        labels: Mapping[Image, str] | None = None,
        *,
        skip: Iterable[Image] = (),
        exclude: Iterable[Image] = (),
        source: str = "api",
        batch: str | None = None,
    ) -> str:
        """Label images, skip them, or exclude them from training and picks ("none of these").

        Like every change, it is on disk on return, and gives the batch that `undo` takes.
        """
        events = [self._about(image, Action.LABEL, source, class_name(name)) for image, name in (labels or {}).items()]
        events += [self._about(image, Action.SKIP, source) for image in skip]
        events += [self._about(image, Action.EXCLUDE, source) for image in exclude]
        return self.history.append(events, batch)

    def add_classes(self, names: Iterable[str]) -> str:
        return self.history.append([Event(Action.ADD_CLASS, "api", class_name(name)) for name in names])

    def rename_class(self, old: str, new: str) -> str:
        """Merges the two if `new` exists."""
        if old not in self.data.classes or old == class_name(new):
            raise UserError(f"Cannot rename {old!r} to {new!r}: give an existing class a different name.")
        return self.history.append([Event(Action.RENAME_CLASS, "api", old, class_name(new))])

    def read_folders_as_classes(self, wanted: bool) -> str:
        self.chosen_folder_classes = None
        return self.history.append([_folder_choice(wanted)])

    def undo(self, batch: str) -> None:
        self.history.append([Event(Action.UNDO, "api", batch)], batch=f"undo-{batch}")

    def import_labels(self, file: str | Path, came_with_data: bool | None = None) -> Imported:
        """Store a label file's labels. Those that `came_with_data` may be held out for scoring."""
        found = read_labels(Path(file).expanduser(), self.raw)
        events, current = [], self.data.label_names()
        keep_folders = self.chosen_folder_classes
        if keep_folders is None and self._folders_are_not_classes(found):
            keep_folders = False
        if keep_folders is not None:
            events.append(_folder_choice(keep_folders))
        if keep_folders is False:
            by_hand = set(self.annotations().labelled_in_order)
            current = [name if row in by_hand else None for row, name in enumerate(current)]
        if came_with_data is None:
            came_with_data = not any(current) and len(found.labels) >= UNBIASED_SHARE * len(self.raw)

        source = CAME_WITH_DATA if came_with_data else "import"
        changed = {row: name for row, name in found.labels.items() if came_with_data or current[row] != name}
        events += [self._about(row, Action.LABEL, source, name) for row, name in changed.items()]
        events += [self._about(row, Action.GROUP, source, group) for row, group in found.groups.items()]
        turned_off = keep_folders is False and bool(self.raw.classes) and self.folders_are_classes
        self.history.append(events)
        return Imported(found, len(changed), turned_off)

    def _folders_are_not_classes(self, found: FileLabels) -> bool:
        """A file that labels images inside folders, never with a folder's name, shows they mean something else."""
        in_folders = np.flatnonzero(self.raw.labels != UNLABELLED)
        names = {*self.raw.classes, *(self.data.classes[label] for label in self.data.labels[in_folders] if label >= 0)}
        return (
            self.raw.root is not None
            and not found.labels.keys().isdisjoint(in_folders.tolist())
            and names.isdisjoint(found.labels.values())
        )

    def _keeps_own_labels(self, events: list[Event]) -> bool:
        if self.chosen_folder_classes is not None:
            return self.chosen_folder_classes
        stored = [event.value == "on" for event in events if event.action == Action.FOLDER_CLASSES]
        return self.label_file is None and (stored[-1] if stored else True)

    def _about(self, image: int | str, action: Action, source: str, value: str | None = None) -> Event:
        row = self._rows.get(image) if isinstance(image, str) else image
        if row is None:
            raise UserError(f"There is no image {image!r} in {self.name}.")
        look = None if self.raw.looks is None else self.raw.looks[row].tobytes()
        return Event(action, source, value, None, self.raw.paths[row], self.raw.digests[row], look)


def class_name(typed: str) -> str:
    if not (name := unicodedata.normalize("NFC", typed).strip()):
        raise UserError("A class needs a name.")
    return name


def _folder_choice(wanted: bool) -> Event:
    return Event(Action.FOLDER_CLASSES, "api", "on" if wanted else "off")


def _is_hidden_within(inner: Path, outer: str) -> bool:
    return any(part.startswith(".") for part in inner.relative_to(outer).parts)
