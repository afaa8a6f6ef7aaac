"""Saved runs as the pages read them. Files are parsed again only when they change."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from sslcore.api import background
from sslcore.app import view_state
from sslcore.app.choosing import say_missing
from sslcore.app.images import ImageIndex, index_images
from sslcore.app.state import app_state
from sslcore.data.cache import file_stamp
from sslcore.diagnostics.review import PoolPredictions
from sslcore.errors import UserError
from sslcore.methods import METHODS, PRETEXTS
from sslcore.training.setup import classes_today, data_of
from sslcore.wording import counted, percent
from sslcore.workspace.frames import Frame
from sslcore.workspace.ownership import is_owned
from sslcore.workspace.project import Project
from sslcore.workspace.run import Pool, Run, Status, saved_runs

T = TypeVar("T")


def load_run(run_id: str) -> Run:
    return _latest(app_state().workspace.runs / run_id)


def _latest(folder: Path) -> Run:
    run = _run(folder, file_stamp(folder / "run.json"))
    has_died = run.status.is_active and not is_owned(folder)
    return Run.load(folder) if has_died else run


def runs_of(project: Project) -> list[Run]:
    """Newest first. A study's count only if the tab is on one."""
    entry, viewed = project.entry, view_state.get("run")
    runs = (run for run in saved_runs(app_state().workspace, _latest) if entry.owns(run.project, run.source))
    return [run for run in runs if not run.in_study or run.id == viewed]


def viewed_run(runs: dict[str, Run]) -> Run | None:
    """The one that the URL names, or else the one that is going, or the newest. Says so if it is missing."""
    going = [run.id for run in runs.values() if run.status in (Status.RUNNING, Status.PAUSED)]
    view_state.put("run", wanted := view_state.get("run") or next(iter(going or runs), None))
    if wanted and wanted not in runs:
        say_missing("run", wanted, lambda: view_run(None))
    return runs.get(wanted or "")


def view_run(run_id: str | None) -> None:
    view_state.put("run", run_id, resets=["step", "model"])


def as_named_today(run: Run, project: Project) -> Run:
    """A copy to show, not to train with. Classes that were merged since keep their old names in brackets."""
    if run.revision == (revision := project.revision):
        return run
    today = _classes_today(run.folder, project, revision)
    names = {
        old: new if old == new or today.count(new) == 1 else f"{new} (was {old})"
        for old, new in zip(run.classes, today, strict=True)
    }
    alerts = [re.sub("“(.*?)”", lambda found: f"“{names.get(found[1], found[1])}”", each) for each in run.alerts]
    return replace(run, classes=list(names.values()), alerts=alerts)


@lru_cache(maxsize=4)
def _classes_today(folder: Path, project: Project, revision: int) -> list[str]:
    return classes_today(_latest(folder), project.snapshot(revision))


def with_frames(run: Run, project: Project) -> None:
    """Have any frames drawn that a run lacks."""
    if run.has_model and ((last := load_frame(run, run.history[-1].step)) is None or last.layout.awaits_umap):
        background.draw_missing_maps(app_state().scheduler, run, project.raw)


def describe_run(run: Run) -> str:
    parts = [METHODS[run.config.method].card.title, counted(run.budget, "label")]
    if run.config.pretrain:
        parts[0] += f" after {PRETEXTS[run.config.pretrain].card.title}"
    if run.status != Status.FINISHED or run.accuracy is None:
        parts.append("in progress" if run.status.is_active else run.status.value)
    if run.accuracy is not None:
        parts.append(percent(run.accuracy))
    return " · ".join([*parts, f"{run.id[4:6]}-{run.id[6:8]} {run.id[9:11]}:{run.id[11:13]}:{run.id[13:15]}"])


def load_frame(run: Run, step: int) -> Frame | None:
    try:
        return _frame(run.frame_file(step), file_stamp(run.frame_file(step)))
    except FileNotFoundError:
        return None


@lru_cache(maxsize=4)
def pool_and_images(folder: Path, project: Project) -> tuple[Pool, ImageIndex]:
    run = Run.load(folder)
    pool, data = run.pool(), project.raw
    if run.source_domain:
        with contextlib.suppress(UserError):  # if the source is gone, only its pictures are
            data = data_of(run, project)
    return pool, index_images(data, pool.digests, pool.paths)


def outcome_of(run: Run) -> PoolPredictions:
    return _outcome(run.folder, file_stamp(run.model_file), tuple(run.classes))


@lru_cache(maxsize=2)
def _outcome(folder: Path, stamp: str, classes: tuple[str, ...]) -> PoolPredictions:
    return replace(Run.load(folder), classes=list(classes)).outcome()


def _by_stamp(read: Callable[[Path], T], most: int) -> Callable[[Path, Any], T]:
    return lru_cache(maxsize=most)(lambda path, stamp: read(path))


_run = _by_stamp(Run.load, 512)
_frame = _by_stamp(Frame.load, 16)
