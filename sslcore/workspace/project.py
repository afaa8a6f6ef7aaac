"""A data set opened in a workspace, and everything a person can do to its labels."""

import copy
import math
import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import lru_cache
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from sslcore.data import sources
from sslcore.data.account import Account
from sslcore.data.dataset import UNLABELLED, Dataset, natural_order
from sslcore.data.in_memory import DataLike, store
from sslcore.data.names import ClassNames
from sslcore.data.options import COLUMN_OPTIONS, INFERRED, ReadOptions
from sslcore.errors import UserError
from sslcore.progress import Progress, silent
from sslcore.workspace.annotations import CAME_WITH_DATA, DUPLICATE, Annotations, replay
from sslcore.workspace.catalogue import Catalogue, ProjectEntry
from sslcore.workspace.choices import Choices
from sslcore.workspace.history import Action, Change, Event, History, Timeline
from sslcore.workspace.home import IN_MEMORY, Workspace
from sslcore.workspace.identity import Relation, identify, may_have_labels
from sslcore.workspace.importing import LabelImport, plan_import
from sslcore.workspace.label_files import has_metadata, read_metadata, read_with_columns

Image = TypeVar("Image", int, str)  # a row or a path


class Project:
    def __init__(
        self,
        workspace: Workspace,
        source: DataLike,
        folder_classes: bool | None = None,
        label_file: str | Path | None = None,
        progress: Progress = silent,
        seconds: float = math.inf,
        relation: Relation | None = Relation.COPY,
        choices: Mapping[str, Any] | None = None,
    ) -> None:
        """`folder_classes`, `label_file` and `choices` hold for this opening only, over any stored choice.

        `choices` are fields of `ReadOptions`. Columns are those of the label file, if there is one. A new, unlabelled
        folder that takes more than `seconds` to read is opened in part. `relation` is `identify`'s. Data that
        is given as Python objects is kept as an upload is.
        """
        self.workspace = workspace
        self.label_file = str(Path(label_file).expanduser().resolve()) if label_file else None
        self.chosen_folder_classes, self._choices = folder_classes, dict(choices or {})
        self.columns = {
            name: self._choices.pop(name) for name in COLUMN_OPTIONS if label_file and name in self._choices
        }
        if isinstance(source, str | os.PathLike):
            self.source = sources.locate(os.fspath(source))
        else:
            columns = {name: self._choices.pop(name, None) for name in COLUMN_OPTIONS}
            self.source = str(store(source, workspace.uploads, IN_MEMORY, **columns))
        if workspace.home.is_relative_to(self.source) and not _is_hidden_within(workspace.home, self.source):
            raise UserError(f"The workspace {workspace.home} is inside the data. Put it somewhere else.")

        likeliest = Catalogue(workspace).at(self.source)
        try:
            self._read(likeliest.choices().options if likeliest else INFERRED, progress, seconds)
        except UserError:
            if not isinstance(source, str | os.PathLike) and not Catalogue(workspace).has(self.source):
                shutil.rmtree(Path(self.source).parent)  # no project would ever delete this copy
            raise
        # It takes the whole to tell which labels are for testing, and which stored ones belong here.
        has_labels = self.raw.classes or has_metadata(self.raw)
        if self.raw.unread and (has_labels or may_have_labels(workspace, self.source, self.raw)):
            self._read(self.stored_options, progress)
        self.id, self.copied_from = identify(workspace, self.source, self.raw, relation)
        self.history = History(workspace, self.id)
        if self.has_new_options:
            self._read(self.entry.choices().options, progress)
        if any(map(self._choices.get, COLUMN_OPTIONS)) and not (self.raw.has_columns or has_metadata(self.raw)):
            raise UserError("This data has no columns. Give the table that has them as the label file (--label-file).")
        self.file_labels = None
        if self.label_file:
            self.file_labels, self.columns = read_with_columns(
                Path(self.label_file), self.raw, self.columns, self.entry.choices()
            )
        self._beside: dict[str, Project] = {}
        self._pinned_revision: int | None = None

    def _read(self, stored: ReadOptions, progress: Progress = silent, seconds: float = math.inf) -> None:
        self.stored_options, self.options = stored, replace(stored, **self._choices)
        try:
            self.raw = sources.read(self.source, self.workspace.cache, progress, seconds, self.options)
        except UserError as error:
            # The data may have changed under a stored choice, which must not lock anyone out.
            if (plain := replace(ReadOptions(literal=stored.literal), **self._choices)) == self.options:
                raise
            raw = sources.read(self.source, self.workspace.cache, progress, seconds, plain)
            stale = Account(notices=[f"The stored choice of how to read this data no longer fits. {error}"])
            self.options, self.raw = plain, replace(raw, account=stale + raw.account)
        self.rows = {path: row for row, path in enumerate(self.raw.paths)}
        self.metadata = read_metadata(self.raw, self.options)
        self._annotations: Annotations | None = None
        self._other_readings: dict[ReadOptions, Project] = {}

    @property
    def has_new_options(self) -> bool:
        """Whether another reading was chosen since this object was opened. It keeps its own."""
        return self.entry.choices().options != self.stored_options

    def read_as(self, options: ReadOptions) -> "Project":
        """The same project under another reading, which is not stored."""
        if options == self.options:
            return self
        if options not in self._other_readings:
            choices = asdict(options) | self.columns
            self._other_readings[options] = Project(
                self.workspace, self.source, self.chosen_folder_classes, self.label_file, choices=choices
            )
        other = self._other_readings[options]
        return other if self._pinned_revision is None else other.snapshot(self._pinned_revision)

    def store_choices(self) -> None:
        """Keep the `choices` of this opening for later ones."""
        stored = self.entry.choices()
        events = stored.for_options(self._choices) + stored.for_columns(Path(self.label_file or "").name, self.columns)
        if "class_level" in self._choices and stored.folder_classes is False and self.chosen_folder_classes is None:
            events += stored.for_folder_classes(True)
        if events:
            self.history.append(events)
            self.stored_options = self.entry.choices().options

    def choose_classes(self, choices: Mapping[str, Any] | None) -> str:
        """Store which of the data's own names are its classes. None is none of them."""
        stored, self.chosen_folder_classes = self.entry.choices(), None
        events = stored.for_options(choices or {})
        if choices is None or not events or stored.folder_classes is False:
            events += stored.for_folder_classes(choices is not None)
        return self.history.append(events)

    def choose_literal(self, literal: bool) -> str:
        """Store whether to read literally. The two readings count class levels differently."""
        stored = self.entry.choices()
        afresh: dict[str, Any] = {} if literal == stored.options.literal else {"class_level": None}
        try:
            self.read_as(replace(stored.options, literal=literal, **afresh))
        except UserError as error:
            raise UserError(f"It stays as it is, since it cannot be read that way. {error}") from error
        return self.history.append(stored.for_options({"literal": literal, **afresh}))

    @property
    def has_chosen_literal(self) -> bool:
        return "literal" in self._choices or self.entry.choices().has_literal

    @property
    def has_chosen_classes(self) -> bool:
        said = (self.chosen_folder_classes, self.label_file, self.options.class_level, self.options.label_column)
        return any(each is not None for each in (*said, self.entry.choices().folder_classes))

    @property
    def entry(self) -> ProjectEntry:
        if entry := Catalogue(self.workspace).get(self.id):
            return entry
        raise UserError("This project has been deleted.")

    @property
    def name(self) -> str:
        return self.entry.name

    def rename(self, name: str) -> None:
        Catalogue(self.workspace).rename(self.id, name)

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
            timeline = self.history.timeline(revision)
            keeps = self._keeps_own_labels(timeline)
            own = self.raw if keeps else self.raw.relabelled([None] * len(self.raw))
            file = self.file_labels or (self.metadata if keeps else None)
            self._annotations = latest = replay(own, file, timeline, revision, self._aliases(), self.options.literal)
        return latest

    @property
    def folders_are_classes(self) -> bool:
        return self._keeps_own_labels(self.annotations().timeline)

    def mark(
        self,
        labels: Mapping[Image, str] | None = None,
        *,
        skip: Iterable[Image] = (),
        exclude: Iterable[Image] = (),
        clear: Iterable[Image] = (),
        origin: str = "api",
        batch: str | None = None,
    ) -> str:
        """Label images, skip them, exclude them from training and picks ("none of these"), or clear all that.

        Like every change, it is on disk on return, and gives the batch that `undo` takes.
        """
        labels = labels or {}
        spelling = ClassNames(self._classes_for(labels.values()))
        events = [self._about(image, Action.LABEL, origin, spelling(name)) for image, name in labels.items()]
        for action, images in ((Action.SKIP, skip), (Action.EXCLUDE, exclude), (Action.UNLABEL, clear)):
            if isinstance(images, str):
                raise UserError(f"Give a list of images, such as [{images!r}].")
            events += [self._about(image, action, origin) for image in images]
        return self.history.append(events, batch)

    def drop_duplicate(self, row: int, twin: int) -> str:
        """Leave one of two copies out. Its label passes to the other if that has none."""
        now = self.annotations()
        if now.excluded[twin]:
            raise UserError("The other copy is left out already.")
        label = now.data.labels[row]
        passed_on = {twin: now.data.classes[label]} if now.data.labels[twin] == UNLABELLED != label else {}
        return self.mark(passed_on, exclude=[] if now.excluded[row] else [row], origin=DUPLICATE)

    def add_classes(self, names: Iterable[str]) -> str:
        classes = self.data.classes
        new = [name for name in dict.fromkeys(map(ClassNames(classes), names)) if name not in classes]
        return self.history.append([Event(Action.ADD_CLASS, "api", name) for name in new])

    def rename_class(self, old: str, new: str, batch: str | None = None) -> str:
        """Merges the two if `new` exists."""
        classes = self.data.classes
        target = ClassNames(name for name in classes if name != old)(new)
        if old not in classes or old == target:
            raise UserError(f"Cannot rename {old!r} to {new!r}: give an existing class a different name.")
        return self.history.append([Event(Action.RENAME_CLASS, "api", old, target)], batch)

    def read_folders_as_classes(self, wanted: bool) -> str:
        return self.choose_classes({} if wanted else None)

    def undo(self, batch: str | None = None, *, request: str | None = None) -> str | None:
        """Take back the latest change, or the one that gave `batch`. Says what it was, or None if there is none.

        A `request` that is sent again is carried out once.
        """
        done = self.annotations().timeline.done
        if not (change := _chosen(done, batch)):
            return None
        first = change.events[0]
        if change is not done[-1] and first.action == Action.RENAME_CLASS and self._made_its_target(change):
            if first.target not in self.data.classes:
                return None
            # Labels given since then carry the new name, and have to follow the class back.
            self.rename_class(str(first.target), str(first.value), batch=f"undo-{change.batch}")
        else:
            self.history.append([Event(Action.UNDO, "api", change.batch)], request)
        return change.describe()

    def redo(self, batch: str | None = None, *, request: str | None = None) -> str | None:
        """The opposite of `undo`, until another change is made."""
        if not (change := _chosen(self.annotations().timeline.undone, batch)):
            return None
        self.history.append([Event(Action.REDO, "api", change.batch)], request)
        return change.describe()

    def preview_import(
        self, file: str | Path, came_with_data: bool | None = None, **columns: str | None
    ) -> LabelImport:
        """What `import_labels` would add, change and ignore."""
        file = Path(file).expanduser()
        found, used = read_with_columns(file, self.raw, columns, stored := self.entry.choices())
        planned = plan_import(found, self.raw, self.annotations(), self.chosen_folder_classes, came_with_data)
        return replace(planned, columns=stored.for_columns(file.name, used), file_name=file.name)

    def import_labels(self, file: str | Path, came_with_data: bool | None = None, **columns: str | None) -> LabelImport:
        """Store a label file's labels, as one change. Those that `came_with_data` may be held out for scoring.

        `path_column` and `label_column` say what an unclear file means.
        """
        self.apply_import(planned := self.preview_import(file, came_with_data, **columns))
        return planned

    def apply_import(self, planned: LabelImport, batch: str | None = None) -> str:
        origin = CAME_WITH_DATA if planned.came_with_data else "import"
        events = (
            [] if planned.folder_classes is None else self.entry.choices().for_folder_classes(planned.folder_classes)
        )
        new = natural_order(set(planned.labels.values()) - set(self.data.classes))
        if len(new) > 1 and all(map(str.isdecimal, new)):  # or their keys would follow the order of the rows
            events += [Event(Action.ADD_CLASS, origin, name) for name in new]
        events += [self._about(row, Action.LABEL, origin, name) for row, name in planned.labels.items()]
        events += [self._about(row, Action.GROUP, origin, group) for row, group in planned.file.groups.items()]
        events += [self._about(row, Action.PART, origin, part) for row, part in planned.parts.items()]
        events += [Event(Action.DROP_CLASS, origin, name) for name in planned.emptied]
        heading = Event(Action.IMPORT, origin, " ".join(planned.file.account.summary), planned.file_name)
        return self.history.append([heading, *planned.columns, *events] if events else [], batch)

    def _aliases(self) -> list[str]:
        """The two readings hash the rows of a deep array differently, and labels may have been given under either."""
        if self.raw.deep_array is None or not self.has_chosen_literal:
            return []
        return _digests_under(self.raw, self.source, self.workspace.cache, not self.options.literal)

    def _classes_for(self, names: Iterable[str]) -> list[str]:
        """Enough of the classes to spell these names. A loop of `mark` is spared a replay of the history each time."""
        last, keep_classes = self._annotations, {Action.LABEL, Action.SKIP, Action.EXCLUDE}
        is_known = last and all(name in last.data.classes for name in names)
        if last and is_known and self.history.actions_since(last.revision) <= keep_classes:
            return last.data.classes
        return self.data.classes

    def _made_its_target(self, renaming: Change) -> bool:
        before = self.snapshot(self.history.start_of(renaming.batch))
        return renaming.events[0].target not in before.data.classes

    def _keeps_own_labels(self, timeline: Timeline) -> bool:
        if self.chosen_folder_classes is not None:
            return self.chosen_folder_classes
        return self.label_file is None and Choices(timeline.events).folder_classes is not False

    def _about(self, image: int | str, action: Action, origin: str, value: str | None = None) -> Event:
        is_row = isinstance(image, Integral) and not isinstance(image, bool) and 0 <= int(image) < len(self.raw)
        row = int(image) if is_row else self.rows.get(image) if isinstance(image, str) else None
        if row is None:
            raise UserError(f"There is no image {image!r} in {self.name}.")
        thumbnail = None if self.raw.thumbnails is None else self.raw.thumbnails[row].tobytes()
        return Event(action, origin, value, None, self.raw.paths[row], self.raw.digests[row], thumbnail)


def _chosen(changes: list[Change], batch: str | None) -> Change | None:
    return next((change for change in reversed(changes) if batch in (None, change.batch)), None)


@lru_cache(maxsize=2)
def _digests_under(raw: Dataset, source: str, cache: Path, literal: bool) -> list[str]:
    """`raw` keys the cache, as it changes with the file."""
    try:
        return sources.read(source, cache, options=ReadOptions(literal=literal)).digests
    except UserError:
        return []


def _is_hidden_within(inner: Path, outer: str) -> bool:
    return any(part.startswith(".") for part in inner.relative_to(outer).parts)
