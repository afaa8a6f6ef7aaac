"""The label database's tables, and the steps from each format to the next."""

import contextlib
import json
import sqlite3
import uuid
from pathlib import Path
from typing import Any


def upgrade(database: sqlite3.Connection, home: Path) -> None:
    """All the way or not at all, and once however many processes try."""
    database.execute("BEGIN IMMEDIATE")
    for step in STEPS[version_of(database) :]:
        step(database, home)
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def version_of(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def inode_of(source: str) -> str | None:
    """What stays the same when a file or folder is renamed, and differs in a copy."""
    if not Path(source).is_absolute() or not Path(source).exists():
        return None
    status = Path(source).stat()
    return f"{status.st_dev}:{status.st_ino}"


def unused_name(database: sqlite3.Connection, wanted: str) -> str:
    taken = {name.casefold() for (name,) in database.execute("SELECT name FROM project")}
    names = [wanted, *(f"{wanted} ({number})" for number in range(2, len(taken) + 2))]
    return next(name for name in names if name.casefold() not in taken)


def _add_events(database: sqlite3.Connection, home: Path) -> None:
    for statement in (
        "CREATE TABLE location (source TEXT, project TEXT, PRIMARY KEY (source, project))",
        """CREATE TABLE event (
            id INTEGER PRIMARY KEY, project TEXT NOT NULL, time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
            batch TEXT NOT NULL, action TEXT NOT NULL, source TEXT NOT NULL,
            value TEXT, target TEXT, path TEXT, digest TEXT, look BLOB
        )""",
        "CREATE INDEX event_by_project ON event (project, id)",
        "CREATE INDEX event_by_batch ON event (batch)",
        "CREATE TRIGGER no_update BEFORE UPDATE ON event BEGIN SELECT RAISE(ABORT, 'append only'); END",
    ):
        database.execute(statement)


def _add_projects(database: sqlite3.Connection, home: Path) -> None:
    """Whatever was labelled, trained on, uploaded or lately opened becomes a project, which keeps its reading."""
    for statement in (
        """CREATE TABLE project (
            id TEXT PRIMARY KEY, name TEXT NOT NULL, source TEXT NOT NULL,
            inode TEXT, sample TEXT NOT NULL DEFAULT '', opened REAL NOT NULL DEFAULT 0,
            literal INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX event_of_no_image ON event (project, id) WHERE path IS NULL",
        "DROP TRIGGER IF EXISTS no_delete",
        """CREATE TRIGGER no_delete BEFORE DELETE ON event WHEN OLD.project IN (SELECT id FROM project)
            BEGIN SELECT RAISE(ABORT, 'append only'); END""",
    ):
        database.execute(statement)
    places: dict[str, list[str]] = {}
    for source, project in database.execute("SELECT source, project FROM location ORDER BY rowid").fetchall():
        places.setdefault(project, []).insert(0, source)
    recent: list[str] = []
    with contextlib.suppress(OSError, ValueError):
        recent = json.loads((home / "recent.json").read_text())
    used = []
    for file in sorted([*home.glob("runs/*/run.json"), *home.glob("studies/*.json")]):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(file.read_text())
            used += [record["source"], *filter(None, [record.get("source_domain")])]
    labelled = {source for sources in places.values() for source in sources}
    for source in dict.fromkeys([*recent, *used, *map(str, home.glob("uploads/[!.]*/*"))]):
        if source not in labelled:
            places[uuid.uuid4().hex] = [source]
    for project, sources in places.items():
        source = next(filter(inode_of, sources), sources[0])
        opened = len(recent) - recent.index(source) if source in recent else 0
        database.execute(
            "INSERT INTO project (id, name, source, inode, opened, literal) VALUES (?, ?, ?, ?, ?, ?)",
            (
                project,
                unused_name(database, Path(source).name),
                source,
                inode_of(source),
                opened,
                Path(source).is_absolute(),
            ),
        )


def upgraded_run(record: dict[str, Any]) -> dict[str, Any]:
    """A run's record in today's shape. Its file is left as it is."""
    if "recipe" not in record:
        return record
    architecture = record["recipe"]["architecture"]
    network, backbone = architecture["network"], architecture["backbone"] or {}
    is_head = network in ("linear", "kernel")
    kind = "pretext" if backbone.get("pretext") else "timm" if backbone else "raw" if is_head else "new"
    embedder = {"shape": architecture["shape"], "name": "" if is_head else network, "task": backbone.get("pretext")}
    model = {"kind": kind, "embedder": embedder | backbone, "head": network if is_head else "linear", "scale": None}
    return record | {"config": record["recipe"] | {"model": model | {"trains_embedder": not is_head}}}


def upgraded_study(record: dict[str, Any]) -> dict[str, Any]:
    return record | {"trials": record["cells"]} if "cells" in record else record


STEPS = (_add_events, _add_projects)
FORMAT_VERSION = len(STEPS)
