"""The projects of a workspace: their names, and where each one's data is."""

import sqlite3
import time
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sslcore.data.access import may_read
from sslcore.data.names import tidy
from sslcore.errors import UserError
from sslcore.workspace.choices import Choices
from sslcore.workspace.history import COLUMNS, Action, History
from sslcore.workspace.home import Workspace
from sslcore.workspace.schema import inode_of, unused_name

LONGEST_NAME = 100


@dataclass(frozen=True)
class ProjectEntry:
    """What is known of a project without reading its data."""

    workspace: Workspace
    id: str
    name: str
    source: str
    inode: str | None
    sample: str  # the hashes of a few of its images, between spaces
    opened: float  # when the dashboard last opened it
    began_literal: bool  # its reading before any choice

    def choices(self) -> Choices:
        return Choices(self.history.choices(), bool(self.began_literal))

    @property
    def history(self) -> History:
        return History(self.workspace, self.id)

    @property
    def is_built_in(self) -> bool:
        return not Path(self.source).is_absolute()

    @property
    def is_upload(self) -> bool:
        return self.workspace.holds_upload(self.source)

    @property
    def is_away(self) -> bool:
        return not (self.is_built_in or Path(self.source).exists())

    def count_labels(self) -> int:
        """Those given in sslcore. Folder names and array labels are part of the data."""
        return sum(event.action == Action.LABEL for event in self.history.timeline().marks())

    @cached_property
    def places(self) -> set[str]:
        """Where its data is, and has been."""
        with self.workspace.database() as database:
            rows = database.execute("SELECT source FROM location WHERE project = ?", (self.id,))
            return {self.source, *(source for (source,) in rows)}

    def owns(self, project: str | None, source: str) -> bool:
        """Whether a run or study is this project's. One that names no project goes by where its data was."""
        return project == self.id if project else source in self.places


class Catalogue:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def entries(self) -> list[ProjectEntry]:
        """The last opened first. A server with a data root knows only of those beneath it."""
        with self._workspace.database() as database:
            query = (
                "SELECT id, name, source, inode, sample, opened, literal FROM project ORDER BY opened DESC, rowid DESC"
            )
            found = [ProjectEntry(self._workspace, *row) for row in database.execute(query)]
        return [entry for entry in found if entry.is_built_in or may_read(Path(entry.source))]

    def get(self, project: str) -> ProjectEntry | None:
        return next((entry for entry in self.entries() if entry.id == project), None)

    def at(self, source: str) -> ProjectEntry | None:
        """The likeliest project of data that has not been read yet."""
        inode, entries = inode_of(source), self.entries()
        return next((each for each in entries if each.source == source or (inode and each.inode == inode)), None)

    def has(self, source: str) -> bool:
        """Whether any project's data is there, beneath the data root or not."""
        with self._workspace.database() as database:
            return bool(database.execute("SELECT 1 FROM project WHERE source = ?", (source,)).fetchone())

    def follow(self, source: str) -> str:
        """Where data that was at `source` is now."""
        if not Path(source).is_absolute() or Path(source).exists():
            return source
        found = [entry.source for entry in self.entries() if source in entry.places]
        return found[0] if found and source not in found else source

    def add(self, source: str, sample: str, copy_of: ProjectEntry | None = None) -> str:
        project = uuid.uuid4().hex
        with self._workspace.database() as database:
            is_in_memory = self._workspace.holds_in_memory(source)
            name = unused_name(database, Path(source).stem if is_in_memory else Path(source).name)
            database.execute(
                "INSERT INTO project (id, name, source, inode, sample, literal) VALUES (?, ?, ?, ?, ?, ?)",
                (project, name, source, inode_of(source), sample, bool(copy_of and copy_of.began_literal)),
            )
            if copy_of:
                database.execute(
                    f"INSERT INTO event (project, time, {COLUMNS}) "
                    f"SELECT ?, time, {COLUMNS} FROM event WHERE project = ? ORDER BY id",
                    (project, copy_of.id),
                )
        return project

    def place(self, entry: ProjectEntry, source: str, sample: str) -> None:
        """Note where a project's data is now. A name that came from the folder follows the folder."""
        if (entry.source, entry.inode, entry.sample) == (source, inode := inode_of(source), sample):
            return
        with self._workspace.database() as database:
            query = "UPDATE project SET source = ?, inode = ?, sample = ? WHERE id = ?"
            database.execute(query, (source, inode, sample, entry.id))
            if entry.source != source:
                database.execute("INSERT OR IGNORE INTO location VALUES (?, ?)", (entry.source, entry.id))
            if entry.name == Path(entry.source).name != Path(source).name:
                _set_name(database, entry.id, unused_name(database, Path(source).name))

    def rename(self, project: str, typed: str) -> None:
        if not 0 < len(name := tidy(typed)) <= LONGEST_NAME:
            raise UserError(f"A project needs a name of 1 to {LONGEST_NAME} characters.")
        with self._workspace.database() as database:
            _set_name(database, project, "")  # its own name is not in the way
            if unused_name(database, name) != name:
                raise UserError(f"There is a project named “{name}” already.")
            _set_name(database, project, name)

    def note_opened(self, project: str) -> None:
        with self._workspace.database() as database:
            database.execute("UPDATE project SET opened = ? WHERE id = ?", (time.time(), project))

    def remove(self, project: str) -> None:
        with self._workspace.database() as database:
            database.execute("DELETE FROM project WHERE id = ?", (project,))
            database.execute("DELETE FROM location WHERE project = ?", (project,))
            database.execute("DELETE FROM event WHERE project = ?", (project,))


def _set_name(database: sqlite3.Connection, project: str, name: str) -> None:
    database.execute("UPDATE project SET name = ? WHERE id = ?", (name, project))
