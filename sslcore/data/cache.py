"""Results that are slow to compute and safe to lose, kept on disk."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from sslcore.errors import UserError

KEYS_PER_QUERY = 10_000


def digest(*parts: object) -> str:
    """A short stable hash of byte strings and of values with a stable repr."""
    state = hashlib.sha256()
    for part in parts:
        state.update(part if isinstance(part, bytes) else repr(part).encode())
    return state.hexdigest()[:32]


def file_stamp(file: Path) -> str:
    """Changes whenever the file does, without reading it."""
    return stamp_of(str(file), file.stat())


def stamp_of(path: str, status: os.stat_result) -> str:
    return digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


class Cache:
    """Bytes by key in one SQLite file, so that processes can share it and a crash cannot tear it."""

    def __init__(self, file: Path) -> None:
        self.file = file

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        with self._open() as database:
            for start in range(0, len(keys), KEYS_PER_QUERY):
                chunk = keys[start : start + KEYS_PER_QUERY]
                marks = ",".join("?" * len(chunk))
                found.update(database.execute(f"SELECT key, value FROM entry WHERE key IN ({marks})", chunk))
        return found

    def put(self, entries: Mapping[str, bytes]) -> None:
        with self._open() as database:
            database.executemany("INSERT OR REPLACE INTO entry VALUES (?, ?)", entries.items())

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.file, timeout=60)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS entry (key TEXT PRIMARY KEY, value BLOB)")
                yield database
        except sqlite3.OperationalError as error:
            raise UserError(f"Cannot use the cache {self.file}: {error}.") from error
        except sqlite3.DatabaseError as error:
            self.file.unlink(missing_ok=True)
            raise UserError(f"The cache {self.file} was damaged, and has been emptied. Try again.") from error
