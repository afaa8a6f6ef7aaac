"""A run, live or saved: its status, its map and what stands beside it."""

import numpy as np
import streamlit as st

from sslcore.api import background
from sslcore.app import view_state
from sslcore.app.gallery import Tile, gallery, selection_gallery
from sslcore.app.images import ImageIndex
from sslcore.app.map import describe_map, show_map
from sslcore.app.notices import action, notify
from sslcore.app.plot import preload_plotly, selection
from sslcore.app.saved import (
    as_named_today,
    load_frame,
    load_run,
    pool_and_images,
    runs_of,
    view_run,
    viewed_run,
    with_frames,
)
from sslcore.app.state import app_state
from sslcore.app.text import mistakes_shown, plain
from sslcore.app.train.methods import method_card
from sslcore.app.train.metrics import detail_charts, scores
from sslcore.app.train.saliency import where_it_looked
from sslcore.app.train.status import status_bar
from sslcore.app.train.welcome import welcome
from sslcore.config import TrainConfig
from sslcore.data.dataset import UNLABELLED
from sslcore.training.job import Job
from sslcore.training.maps import MAP_STRATEGIES
from sslcore.training.setup import run_is_outdated
from sslcore.viz.map import BY_DOMAIN, COLOURINGS, MapOptions
from sslcore.wording import counted
from sslcore.workspace.frames import Frame
from sslcore.workspace.project import Project
from sslcore.workspace.run import Pool, Run

POLL_SECONDS = 1.0  # as often as frames come, which leaves time for the controls in between
MOST_WITHOUT_SCROLLING = 12


def show_runs(project: Project, settings: TrainConfig) -> None:
    if not (run := viewed_run(runs := {run.id: run for run in runs_of(project)})):
        if not view_state.get("run"):
            welcome(project, settings)
        return
    steps = [] if run.status.is_active else [measured.step for measured in run.history]
    view_state.chosen("step", steps, None)  # here, where a link to a missing step can be told so
    with_frames(run, project)
    is_live = _is_live(run)
    st.fragment(_run_view, run_every=POLL_SECONDS if is_live else None, key="run-view")(project, runs, run.id, is_live)


def _is_live(run: Run) -> bool:
    scheduler = app_state().scheduler
    return run.status.is_active or bool(scheduler.get(run.id, Job)) or background.is_drawing(scheduler, run)


@mistakes_shown()
def _run_view(project: Project, runs: dict[str, Run], run_id: str, was_live: bool) -> None:
    if not runs[run_id].folder.exists():
        st.rerun()
    saved = load_run(run_id)
    if _is_live(saved) != was_live or saved.status.is_active != runs[run_id].status.is_active:
        st.rerun()
    job, run = app_state().scheduler.get(run_id, Job), as_named_today(saved, project)
    status_bar(project, saved, job, runs)
    with st.container():
        if run.error:
            st.error(f"This run failed. {plain(run.error)}", icon=":material/error:")
        if run_is_outdated(saved, project):
            words = "The labels or images have changed since this run began. A new run would use them as they are now."
            st.info(words, icon=":material/history:")
        for alert in run.alerts:
            st.warning(plain(alert), icon=":material/warning:")

    history = {measured.step: measured for measured in run.history}
    measured = history[view_state.chosen("step", history, max(history))] if history else None
    frame = load_frame(run, measured.step) if measured else None
    if measured is None or frame is None:
        if _is_live(run):
            if not run.status.is_active:
                st.caption("Drawing the map…")
            st.skeleton(height=420)
            preload_plotly()
        elif history:
            st.caption("This moment has no map.")
            _replay_slider(run)
        return

    pool, index = pool_and_images(run.folder, project)
    key = f"map-{run_id}"
    left, right = st.columns([5, 3], gap="medium")
    with left:
        _map(run, frame, pool, index, key)
        st.caption(describe_map(frame, len(pool.truth)))
        _replay_slider(run)
    with right:
        scores(run, measured)
        with st.container():
            if np.isin((chosen := selection(key)).rows, frame.rows).any():
                is_long = len(chosen.rows) > MOST_WITHOUT_SCROLLING  # the picks stay within reach
                with st.container(border=True, height=270 if is_long else "content"):
                    if chosen.is_click:
                        where_it_looked(run, measured, index, chosen.rows[0])
                    selection_gallery(frame, run.classes, index, key)
        with st.container(border=True):
            _picks(project, saved, job, frame, pool, index)
    detail_charts(run, measured, frame)
    with st.expander("About this method"):
        method_card(run.config.method)


@st.fragment
def _map(run: Run, frame: Frame, pool: Pool, index: ImageIndex, key: str) -> None:
    """Its controls redraw nothing else, which keeps them quick during training."""
    colourings = [*COLOURINGS, BY_DOMAIN] if pool.from_source.any() else COLOURINGS
    with st.container(horizontal=True, vertical_alignment="center"):
        colouring = view_state.segmented_control(
            "Colour by", colourings, "colouring", COLOURINGS[0], label_visibility="collapsed"
        )
        boundary, graph = view_state.toggle("Boundary", "boundary", True), view_state.toggle("Graph", "graph")
    picks = view_state.chosen("picks", MAP_STRATEGIES, MAP_STRATEGIES[0])
    options = MapOptions(colouring, boundary, graph, picks, domains=pool.from_source[frame.rows])
    show_map(frame, run.classes, pool.truth[frame.rows], index, key, options, lambda: st.rerun("run-view"))


def _replay_slider(run: Run) -> None:
    moments = {measured.step: measured.moment for measured in run.history}
    if not run.status.is_active and len(moments) > 1:
        view_state.select_slider("Replay the run", list(moments), "step", max(moments), format_func=moments.get)


def _picks(project: Project, run: Run, job: Job | None, frame: Frame, pool: Pool, index: ImageIndex) -> None:
    with (header := st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="bottom")):
        strategy = view_state.segmented_control("**Label these next**", MAP_STRATEGIES, "picks", MAP_STRATEGIES[0])
    picks = frame.picks[strategy]
    tiles = (Tile(frame.rows[p.row], f"{n}. {p.reason}", frame.predictions[p.row]) for n, p in enumerate(picks, 1))
    gallery(index, tiles, "rows")
    rows = [int(row) for row in frame.rows[[each.row for each in picks]] if pool.truth[row] != UNLABELLED]
    if not picks:
        st.caption("Every image has a label already.")
    elif not rows:
        header.page_link("pages/annotate.py", label="Annotate", icon=":material/edit_note:")
    else:
        header.button(
            "Reveal these labels",
            on_click=_reveal,
            args=(project, run, job, rows),
            disabled=run.status.is_active and not job,  # another process is training it
            help="The model and its baseline get these hidden labels, and they count in the budget. "
            "If the run has ended, a new one starts with them.",
        )
    if job and job.pending_reveals:
        st.caption(f"{counted(job.pending_reveals, 'revealed label')} will be used as soon as training can take them.")


def _reveal(project: Project, run: Run, job: Job | None, rows: list[int]) -> None:
    with action():
        if not (job and job.reveal(rows)):
            view_run(background.train_again(app_state().scheduler, project, run, rows).run.id)
            notify(f"A new run starts with {counted(len(rows), 'more label')}.")
