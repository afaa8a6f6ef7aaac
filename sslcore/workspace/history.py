"""The append-only history of what people did to one project, which undo and redo move through."""

import uuid
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from sslcore.errors import UserError
from sslcore.wording import counted
from sslcore.workspace.home import Workspace


class Action(StrEnum):
    LABEL = "label"  # value: the class
    UNLABEL = "unlabel"
    SKIP = "skip"
    EXCLUDE = "exclude"  # "none of these"
    GROUP = "group"  # value: the group
    PART = "part"  # value: "train", "val" or "test"
    ADD_CLASS = "add-class"  # value: the class
    DROP_CLASS = "drop-class"  # value: the class, which goes if no image has it
    IMPORT = "import"  # value: how the label file that is the target was read
    RENAME_CLASS = "rename-class"  # value to target; a merge if the target exists
    FOLDER_CLASSES = "folder-classes"  # value: "on" or "off"
    READING = "reading"  # value: fields of ReadOptions, as JSON
    COLUMNS = "columns"  # value: the same, for the label file that is the target
    UNDO = "undo"  # value: the batch
    REDO = "redo"


class Event(NamedTuple):
    action: str
    origin: str  # how it was given: keyboard, grid, lasso, review, duplicate, spot-check, import, data or api
    value: str | None = None
    target: str | None = None
    path: str | None = None
    digest: str | None = None
    thumbnail: bytes | None = None
    batch: str = ""  # shared by what one gesture did, and undone together


COLUMNS = "action, source, value, target, path, digest, look, batch"  # that hold those fields
# For one event, and the noun that counts several.
WORDING = {
    Action.LABEL: ("the label “{value}” on {path}", "label"),
    Action.UNLABEL: ("clearing the label of {path}", "cleared label"),
    Action.SKIP: ("skipping {path}", "skip"),
    Action.EXCLUDE: ("leaving out {path}", "exclusion"),
    Action.GROUP: ("the group of {path}", "group name"),
    Action.PART: ("the split of {path}", "split name"),
    Action.READING: ("the choice of how to read the data", "choice"),
    Action.ADD_CLASS: ("adding the class “{value}”", "new class name"),
    Action.DROP_CLASS: ("removing the class “{value}”", "removed class name"),
    Action.RENAME_CLASS: ("renaming “{value}” to “{target}”", "renaming"),
    Action.FOLDER_CLASSES: ("turning {value} the data's own classes", "choice"),
}
OCCASIONS = {"grid": " from the grid", "lasso": " from the map", "import": " from a file", "data": " from a file"}


class Change(NamedTuple):
    """One step of undo."""

    batch: str
    events: list[Event]

    def describe(self) -> str:
        counts, phrases = Counter(event.action for event in self.events), []
        for action, event in {event.action: event for event in self.events if event.action in WORDING}.items():
            one, noun = WORDING[Action(action)]
            phrases.append(one.format(**event._asdict()) if counts[action] == 1 else counted(counts[action], noun))
        return (" and ".join(phrases) or "the choice of columns") + OCCASIONS.get(self.events[-1].origin, "")


class Timeline(NamedTuple):
    done: list[Change]  # oldest first
    undone: list[Change]  # those that redo offers, the next one last

    @property
    def events(self) -> list[Event]:
        return [event for change in self.done for event in change.events]

    def marks(self) -> list[Event]:
        """The last word on each image that is labelled, skipped or excluded."""
        last = {
            event.path: event for event in self.events if event.path and event.action not in (Action.GROUP, Action.PART)
        }
        return [event for event in last.values() if event.action != Action.UNLABEL]


class History:
    def __init__(self, workspace: Workspace, project: str) -> None:
        self._workspace, self._project = workspace, project

    def revision(self) -> int:
        """Grows with every change, whichever tab or process made it."""
        with self._workspace.database() as database:
            query = "SELECT coalesce(max(id), 0) FROM event WHERE project = ?"
            return database.execute(query, (self._project,)).fetchone()[0]

    def timeline(self, revision: int | None = None) -> Timeline:
        return self._timeline("id <= coalesce(?, id)", revision)

    def choices(self) -> list[Event]:
        """The events in force that are about no image. They are few, so this is quick."""
        return self._timeline("path IS NULL").events

    def _timeline(self, condition: str, *values: object) -> Timeline:
        with self._workspace.database() as database:
            query = f"SELECT {COLUMNS} FROM event WHERE project = ? AND {condition} ORDER BY id"
            events = [Event(*row) for row in database.execute(query, (self._project, *values))]
        changes: dict[str, Change] = {}
        undone: set[str] = set()
        offered: list[str] = []
        for event in events:
            batch = str(event.value)
            if event.action == Action.UNDO:
                if batch in changes and batch not in undone:
                    undone.add(batch)
                    offered.append(batch)
            elif event.action == Action.REDO:
                undone.discard(batch)
                offered = [each for each in offered if each != batch]
            else:
                changes.setdefault(event.batch, Change(event.batch, [])).events.append(event)
                offered = []
        done = [change for change in changes.values() if change.batch not in undone]
        return Timeline(done, [changes[batch] for batch in offered])

    def actions_since(self, revision: int) -> set[str]:
        """The kinds of event that followed it, undone ones included."""
        with self._workspace.database() as database:
            query = "SELECT DISTINCT action FROM event WHERE project = ? AND id > ?"
            return {action for (action,) in database.execute(query, (self._project, revision))}

    def start_of(self, batch: str) -> int:
        """The revision just before a batch."""
        with self._workspace.database() as database:
            query = "SELECT min(id) - 1 FROM event WHERE project = ? AND batch = ?"
            return database.execute(query, (self._project, batch)).fetchone()[0]

    def append(self, events: Iterable[Event], batch: str | None = None) -> str:
        """On disk when it returns. A batch that is sent again, as browsers do, is stored once."""
        batch, project = batch or uuid.uuid4().hex, self._project
        with self._workspace.database() as database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT 1 FROM project WHERE id = ?", (project,)).fetchone():
                raise UserError("This project has been deleted.")
            # The plus keeps SQLite on the index of batches.
            if not database.execute(
                "SELECT 1 FROM event WHERE batch = ? AND +project = ?", (batch, project)
            ).fetchone():
                database.executemany(
                    f"INSERT INTO event (project, {COLUMNS}) VALUES (?{', ?' * len(Event._fields)})",
                    ((project, *event._replace(batch=batch)) for event in events),
                )
        return batch
