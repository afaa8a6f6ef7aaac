"""Saved runs as the pages read them. Files are parsed again only when they change."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from sslcore.data.cache import file_stamp
from sslcore.diagnostics.review import Outcome
from sslcore.methods import find_method
from sslcore.ui.library import Album, library
from sslcore.ui.text import counted, percent
from sslcore.workspace.frames import Frame
from sslcore.workspace.project import Project
from sslcore.workspace.run import Pool, Run, run_ids

T = TypeVar("T")


def load_run(run_id: str) -> Run:
    folder = library().workspace.runs / run_id
    run = _run(folder, file_stamp(folder / "run.json"))
    return Run.load(folder) if run.status.is_active else run  # its process may have died since


def runs_of(project: Project) -> list[Run]:
    """Newest first. Runs from before the data was moved count too."""
    places = {project.source, *project.history.earlier_sources()}
    return [run for run in map(load_run, run_ids(library().workspace)) if run.source in places]


def describe_run(run: Run) -> str:
    ending = percent(run.accuracy) if run.accuracy is not None else run.status.value
    ending = "in progress" if run.status.is_active else ending
    when = f"{run.id[4:6]}-{run.id[6:8]} {run.id[9:11]}:{run.id[11:13]}:{run.id[13:15]}"
    return f"{find_method(run.recipe.method).card.title} · {counted(run.budget, 'label')} · {ending} · {when}"


def load_frame(run: Run, step: int) -> Frame | None:
    try:
        return _frame(run.frame_file(step), file_stamp(run.frame_file(step)))
    except FileNotFoundError:
        return None


@lru_cache(maxsize=4)
def pool_and_album(folder: Path, project: Project) -> tuple[Pool, Album]:
    pool = Run.load(folder).pool()
    return pool, library().album(project.raw, pool.digests, pool.paths)


def outcome_of(run: Run) -> Outcome:
    return _outcome(run.folder, file_stamp(run.model_file))


def _by_stamp(read: Callable[[Path], T], most: int) -> Callable[[Path, Any], T]:
    return lru_cache(maxsize=most)(lambda path, stamp: read(path))


_run = _by_stamp(Run.load, 512)
_outcome = _by_stamp(lambda folder: Run.load(folder).outcome(), 2)
_frame = _by_stamp(Frame.load, 16)
