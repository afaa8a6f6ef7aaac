"""The workspace folder and its database."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import platformdirs

from sslcore.errors import UserError

FORMAT_VERSION = 1
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS location (source TEXT, project TEXT, PRIMARY KEY (source, project));
CREATE TABLE IF NOT EXISTS event (
    id INTEGER PRIMARY KEY, project TEXT NOT NULL, time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    batch TEXT NOT NULL, action TEXT NOT NULL, source TEXT NOT NULL,
    value TEXT, target TEXT, path TEXT, digest TEXT, look BLOB
);
CREATE INDEX IF NOT EXISTS event_by_project ON event (project, id);
CREATE INDEX IF NOT EXISTS event_by_batch ON event (batch);
CREATE TRIGGER IF NOT EXISTS no_update BEFORE UPDATE ON event BEGIN SELECT RAISE(ABORT, 'append only'); END;
CREATE TRIGGER IF NOT EXISTS no_delete BEFORE DELETE ON event BEGIN SELECT RAISE(ABORT, 'append only'); END;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Workspace:
    def __init__(self, home: str | Path | None = None) -> None:
        chosen = home or os.environ.get("SSLCORE_HOME") or platformdirs.user_data_dir("sslcore", appauthor=False)
        self.home = Path(chosen).expanduser().resolve()
        self.cache = self.home / "cache"
        self.runs = self.home / "runs"
        self.studies = self.home / "studies"
        self.uploads = self.home / "uploads"
        try:
            self.home.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Cannot use {self.home} as the workspace: {error.strerror}.") from error
        with self.database() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise UserError(
                    f"The workspace {self.home} has format {version}, and this sslcore reads up to "
                    f"{FORMAT_VERSION}. Upgrade sslcore; nothing was changed."
                )
            if version == 0:
                database.executescript(SCHEMA)

    @contextmanager
    def database(self) -> Iterator[sqlite3.Connection]:
        """What is written inside the block is on disk when it ends, all of it or none."""
        try:
            with closing(sqlite3.connect(self.home / "labels.sqlite", timeout=60)) as database, database:
                yield database
        except sqlite3.DatabaseError as error:
            raise UserError(f"Cannot use the label database in {self.home}: {error}.") from error
