"""A run for an audience: its map and two large numbers."""

import time

import streamlit as st

from sslcore.api import background
from sslcore.app import view_state
from sslcore.app.plot import plot, preload_plotly
from sslcore.app.saved import as_named_today, load_frame, load_run, pool_and_images, runs_of, viewed_run, with_frames
from sslcore.app.state import app_state
from sslcore.app.text import mistakes_shown, plain, show_activity
from sslcore.app.train.methods import title_of
from sslcore.diagnostics.alerts import balance
from sslcore.training.job import Job
from sslcore.training.setup import run_is_outdated
from sslcore.viz.map import MapOptions, map_figure
from sslcore.wording import counted, percent, resting_on
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run

HEIGHT = "clamp(360px, calc(100vh - 300px), 800px)"
FONT_SIZE = 17
POLL_SECONDS, REPLAY_SECONDS = 0.5, 10


def present_run(project: Project) -> None:
    """The run that the Train page shows."""
    if run := viewed_run({run.id: run for run in runs_of(project)}):
        st.header(f"Learning from {counted(run.budget, 'label')}", anchor=False)
        stage(project, run, f"{title_of(run.config.method)} also studies the images that have no label.")
    elif not view_state.get("run"):
        st.header("There is no run to show yet", anchor=False)
        st.page_link("pages/train.py", label="Train one", icon=":material/play_circle:")


def stage(project: Project, run: Run, words: str) -> None:
    with_frames(run, project)
    is_moving = _is_moving(run)
    st.fragment(_stage, run_every=POLL_SECONDS if is_moving else None)(project, run.id, words, is_moving)


def _replayed() -> float:
    """How far the replay has come, from 0 to 1."""
    return min((time.monotonic() - st.session_state.get("replay-began", -1e9)) / REPLAY_SECONDS, 1)


def _is_moving(run: Run) -> bool:
    return run.status.is_active or background.is_drawing(app_state().scheduler, run) or _replayed() < 1


@mistakes_shown()
def _stage(project: Project, run_id: str, words: str, was_moving: bool) -> None:
    run = as_named_today(load_run(run_id), project)
    if _is_moving(run) != was_moving:
        st.rerun()
    left, right = st.columns([5, 3], gap="large")
    measured = run.history[int(_replayed() * (len(run.history) - 1))] if run.history else None
    with left:
        if measured and (frame := load_frame(run, measured.step)):
            pool, index = pool_and_images(run.folder, project)
            figure = map_figure(frame, run.classes, pool.truth[frame.rows], MapOptions())
            figure["layout"]["dragmode"], figure["config"] = False, {}
            plot(figure, "Embedding map", HEIGHT, "stage", index, font_size=FONT_SIZE)
        else:
            st.skeleton(height=420)
            preload_plotly()
    with right:
        st.markdown(words)
        with st.container(horizontal=True):
            st.metric("With unlabelled images", percent(measured.accuracy if measured else None, 0))
            st.metric("Labels only", percent(measured.baseline_accuracy if measured else None, 0))
        backbone = run.config.pretrained_name
        st.caption(
            "Accuracy on images that neither model has seen. Each dot is an image, coloured by the model's guess."
            + f" {plain(resting_on(backbone))}"
        )
        if measured and measured.accuracy is not None and run.has_uneven_classes:
            st.caption(plain(balance(run.classes, measured.class_accuracy, measured.baseline_class_accuracy)))
        if run_is_outdated(load_run(run_id), project):
            st.caption("The labels or images have changed since this run began.")
        if run.error:
            st.error(plain(run.error))
        elif ahead := app_state().scheduler.waiting_for(run_id):
            st.caption(plain(f"Waiting for {ahead}."))
        elif job := app_state().scheduler.get(run_id, Job):
            show_activity(job.tracker.activity)
        elif run.has_model:
            st.button(
                "Replay",
                icon=":material/replay:",
                on_click=lambda: st.session_state.update({"replay-began": time.monotonic()}),
            )
