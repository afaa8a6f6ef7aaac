"""The append-only history of what people did to one data set."""

import sqlite3
import uuid
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from sslcore.data.dataset import Dataset
from sslcore.workspace.home import Workspace

SHARE_THAT_MOVED = 0.5


class Action(StrEnum):
    LABEL = "label"  # value: the class
    SKIP = "skip"
    EXCLUDE = "exclude"  # "none of these"
    GROUP = "group"  # value: the group
    ADD_CLASS = "add-class"  # value: the class
    RENAME_CLASS = "rename-class"  # value to target; a merge if the target exists
    FOLDER_CLASSES = "folder-classes"  # value: "on" or "off"
    UNDO = "undo"  # value: the batch


class Event(NamedTuple):
    action: str
    source: str  # how it was given: keyboard, grid, lasso, review, duplicate, spot-check, import, data or api
    value: str | None = None
    target: str | None = None
    path: str | None = None
    digest: str | None = None
    look: bytes | None = None
    batch: str = ""  # shared by what one gesture did, and undone together


class History:
    def __init__(self, workspace: Workspace, source: str, data: Dataset) -> None:
        self._workspace = workspace
        self._source = source
        self._digests = set(data.digests)
        self._project: str | None = None

    def revision(self) -> int:
        """Grows with every change, whichever tab or process made it."""
        with self._workspace.database() as database:
            query = "SELECT coalesce(max(id), 0) FROM event WHERE project = ?"
            return database.execute(query, (self._find(database),)).fetchone()[0]

    def events(self, revision: int) -> list[Event]:
        """Those not undone at that revision, oldest first."""
        with self._workspace.database() as database:
            query = f"SELECT {', '.join(Event._fields)} FROM event WHERE project = ? AND id <= ? ORDER BY id"
            events = [Event(*row) for row in database.execute(query, (self._find(database), revision))]
        undone = {event.value for event in events if event.action == Action.UNDO}
        return [event for event in events if event.action != Action.UNDO and event.batch not in undone]

    def earlier_sources(self) -> list[str]:
        """Everywhere that this data has been labelled."""
        with self._workspace.database() as database:
            query = "SELECT source FROM location WHERE project = ?"
            return [source for (source,) in database.execute(query, (self._find(database),))]

    def is_surely_empty(self) -> bool:
        """Nothing was labelled here, and no labelled data has left its place, so none can have moved here."""
        with self._workspace.database() as database:
            places = _places(database).items()
            return not any(self._source in each or _has_left(database, project, each) for project, each in places)

    def append(self, events: Iterable[Event], batch: str | None = None) -> str:
        """On disk when it returns. A batch that is sent again, as browsers do, is stored once."""
        batch = batch or uuid.uuid4().hex
        with self._workspace.database() as database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT 1 FROM event WHERE batch = ?", (batch,)).fetchone():
                project = self._find(database) or uuid.uuid4().hex
                database.execute("INSERT OR IGNORE INTO location VALUES (?, ?)", (self._source, project))
                database.executemany(
                    f"INSERT INTO event (project, {', '.join(Event._fields)}) VALUES (?{', ?' * len(Event._fields)})",
                    ((project, *event._replace(batch=batch)) for event in events),
                )
        return batch

    def _find(self, database: sqlite3.Connection) -> str | None:
        """This data's project: the latest one here, unless another's images have moved here."""
        if self._project is None:
            places = _places(database)
            here = [project for project, sources in places.items() if self._source in sources]
            self._project = next((project for project in here if self._share_here(database, project)), None)
            self._project = self._project or self._adopt(database, places) or next(iter(here), None)
        return self._project

    def _adopt(self, database: sqlite3.Connection, places: dict[str, list[str]]) -> str | None:
        for project, sources in places.items():
            if _has_left(database, project, sources) and self._share_here(database, project) >= SHARE_THAT_MOVED:
                database.execute("INSERT OR IGNORE INTO location VALUES (?, ?)", (self._source, project))
                return project
        return None

    def _share_here(self, database: sqlite3.Connection, project: str) -> float:
        query = "SELECT DISTINCT digest FROM event WHERE project = ? AND digest NOT NULL"
        digests = {digest for (digest,) in database.execute(query, (project,))}
        return len(digests & self._digests) / max(len(digests), 1)


def _places(database: sqlite3.Connection) -> dict[str, list[str]]:
    places: dict[str, list[str]] = {}
    for source, project in database.execute("SELECT source, project FROM location ORDER BY rowid DESC"):
        places.setdefault(project, []).append(source)
    return places


def _has_left(database: sqlite3.Connection, project: str, sources: list[str]) -> bool:
    return not any(_still_holds(database, project, source) for source in sources)


def _still_holds(database: sqlite3.Connection, project: str, source: str) -> bool:
    place = Path(source)
    if not place.is_absolute() or place.is_file():  # a built-in set, a zip or arrays
        return True
    paths = database.execute("SELECT path FROM event WHERE project = ? AND path NOT NULL LIMIT 200", (project,))
    return any((place / path).exists() for (path,) in paths.fetchall())
