"""The workspace folder and its database."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import platformdirs

from sslcore.errors import UserError
from sslcore.workspace.schema import FORMAT_VERSION, upgrade, version_of

IN_MEMORY = "memory-"  # begins the folder's name, which goes on with a hash of the content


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
            version = version_of(database)
            if version > FORMAT_VERSION:
                raise UserError(
                    f"The workspace {self.home} has format {version}, and this sslcore reads up to "
                    f"{FORMAT_VERSION}. Upgrade sslcore; nothing was changed."
                )
            if version < FORMAT_VERSION:
                upgrade(database, self.home)

    def holds_upload(self, source: str) -> bool:
        return Path(source).parent.parent == self.uploads

    def holds_in_memory(self, source: str) -> bool:
        """Whether it is an upload that came as Python objects. Such a one never changes."""
        return self.holds_upload(source) and Path(source).parent.name.startswith(IN_MEMORY)

    @contextmanager
    def database(self) -> Iterator[sqlite3.Connection]:
        """What is written inside the block is on disk when it ends, all of it or none."""
        try:
            with closing(sqlite3.connect(self.home / "labels.sqlite", timeout=60)) as database, database:
                yield database
        except sqlite3.DatabaseError as error:
            raise UserError(f"Cannot use the label database in {self.home}: {error}.") from error
