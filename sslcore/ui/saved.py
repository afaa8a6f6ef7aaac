"""Saved runs as the pages read them. Files are parsed again only when they change."""

import contextlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st

from sslcore.data.cache import file_stamp
from sslcore.diagnostics.review import Outcome
from sslcore.errors import UserError
from sslcore.methods import find_method
from sslcore.runs.setup import data_of
from sslcore.ui import address
from sslcore.ui.library import Album, library
from sslcore.wording import counted, percent
from sslcore.workspace.frames import Frame
from sslcore.workspace.ownership import is_owned
from sslcore.workspace.project import Project
from sslcore.workspace.run import Pool, Run, saved_runs

T = TypeVar("T")


def load_run(run_id: str) -> Run:
    return _latest(library().workspace.runs / run_id)


def _latest(folder: Path) -> Run:
    run = _run(folder, file_stamp(folder / "run.json"))
    has_died = run.status.is_active and not is_owned(folder)
    return Run.load(folder) if has_died else run


def runs_of(project: Project) -> list[Run]:
    """Newest first. Runs from before the data was moved count too; a study's only if the tab is on one."""
    if linked := address.recall("run"):
        st.session_state.run = linked
    places = {project.source, *project.history.earlier_sources()}
    runs = (run for run in saved_runs(library().workspace, _latest) if run.source in places)
    return [run for run in runs if not run.in_study or run.id == st.session_state.get("run")]


def with_frames(run: Run, project: Project) -> None:
    """Have any frames drawn that a run lacks."""
    if run.has_model and ((last := load_frame(run, run.history[-1].step)) is None or last.layout.awaits_umap):
        library().worker.complete_map(run, project.raw)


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
    run = Run.load(folder)
    pool, data = run.pool(), project.raw
    if run.source_domain:
        with contextlib.suppress(UserError):  # if the source is gone, only its pictures are
            data = data_of(run, project)
    return pool, library().album(data, pool.digests, pool.paths)


def outcome_of(run: Run) -> Outcome:
    return _outcome(run.folder, file_stamp(run.model_file))


def _by_stamp(read: Callable[[Path], T], most: int) -> Callable[[Path, Any], T]:
    return lru_cache(maxsize=most)(lambda path, stamp: read(path))


_run = _by_stamp(Run.load, 512)
_outcome = _by_stamp(lambda folder: Run.load(folder).outcome(), 2)
_frame = _by_stamp(Frame.load, 16)
