"""A run, live or saved: its status, its map and what stands beside it."""

from dataclasses import replace

import streamlit as st
import torch

from sslcore.data.dataset import UNLABELLED
from sslcore.figures.map import BY_DOMAIN, COLOURINGS, MapOptions
from sslcore.networks.devices import describe_device
from sslcore.reporting.subject import Subject
from sslcore.runs.job import Job
from sslcore.runs.maps import MAP_STRATEGIES
from sslcore.training.recipe import Settings
from sslcore.ui import address
from sslcore.ui.choosing import saved_select
from sslcore.ui.exporting import model_download, report_download
from sslcore.ui.gallery import Tile, gallery, selection_gallery
from sslcore.ui.library import Album, library
from sslcore.ui.map import describe_map, show_map
from sslcore.ui.plot import preload_plotly, selection
from sslcore.ui.saved import describe_run, load_frame, load_run, pool_and_album, runs_of, with_frames
from sslcore.ui.text import mistakes_shown, plain, show_activity
from sslcore.ui.train.controls import MODE_NAMES, start
from sslcore.ui.train.looking import where_it_looked
from sslcore.ui.train.methods import method_card
from sslcore.ui.train.readings import detail_charts, scores
from sslcore.ui.train.welcome import welcome
from sslcore.wording import counted
from sslcore.workspace.frames import Frame
from sslcore.workspace.project import Project
from sslcore.workspace.run import Pool, Run, Status

POLL_SECONDS = 1.0  # as often as frames come, which leaves time for the controls in between


def show_runs(project: Project, settings: Settings) -> None:
    runs = {run.id: run for run in runs_of(project)}
    if not runs:
        welcome(project, settings)
        return
    if st.session_state.get("run") not in runs:
        going = [run.id for run in runs.values() if run.status in (Status.RUNNING, Status.PAUSED)]
        st.session_state.run = next(iter(going or runs))
    run = runs[st.session_state.run]
    address.publish("run", run.id)
    with_frames(run, project)
    is_live = _is_live(run)
    st.fragment(_run_view, run_every=POLL_SECONDS if is_live else None, key="run-view")(project, runs, run.id, is_live)


def _is_live(run: Run) -> bool:
    return run.status.is_active or run.id in library().worker.mapping


@mistakes_shown()
def _run_view(project: Project, runs: dict[str, Run], run_id: str, was_live: bool) -> None:
    run = load_run(run_id)
    if (
        st.session_state.run != run_id
        or _is_live(run) != was_live
        or run.status.is_active != runs[run_id].status.is_active
    ):
        st.rerun()
    job = library().worker.jobs.get(run_id)
    _status_bar(project, run, job, runs)
    with st.container():
        if run.error:
            st.error(f"This run failed. {plain(run.error)}", icon=":material/error:")
        for alert in run.alerts:
            st.warning(plain(alert), icon=":material/warning:")

    steps = [reading.step for reading in run.history]
    if (linked := address.recall("step")) in [str(step) for step in steps]:
        st.session_state[_replay_key(run)] = int(str(linked))
    replayed = st.session_state.get(_replay_key(run))
    address.publish("step", replayed if replayed in steps[:-1] else None)
    reading = run.history[steps.index(replayed) if replayed in steps else -1] if steps else None
    frame = load_frame(run, reading.step) if reading else None
    if reading is None or frame is None:
        if _is_live(run):
            st.skeleton(height=420)
            preload_plotly()
        return

    pool, album = pool_and_album(run.folder, project)
    key = f"map-{run_id}"
    left, right = st.columns([5, 3], gap="medium")
    with left:
        _map(run, frame, pool, album, key)
        st.caption(describe_map(frame, len(pool.truth)))
        _replay_slider(run, steps)
    with right:
        scores(run, reading)
        with st.container(border=True):
            if (clicked := selection(key)).is_click:
                where_it_looked(run, album, clicked.rows[0])
            if not selection_gallery(frame, run.classes, album, key):
                _picks(project, run, job, frame, pool, album)
    detail_charts(run, reading, frame)
    with st.expander("About this method"):
        method_card(run.recipe.method)


def _status_bar(project: Project, run: Run, job: Job | None, runs: dict[str, Run]) -> None:
    left, right = st.columns([5, 3], gap="medium", vertical_alignment="center")
    with left, st.container(horizontal=True, vertical_alignment="center"):
        if job:
            _job_controls(job)
        else:
            ending = run.status.value.capitalize() + f" after {run.train_seconds:.1f} s of training" * run.has_model
            st.markdown(f"**{ending}** · {_setting(run)}", width="stretch")
            if not run.status.is_active and run.status != Status.FINISHED:
                st.button("Carry on", icon=":material/play_arrow:", on_click=_resume, args=(project, run))
    with right, st.container(horizontal=True, vertical_alignment="center"):
        saved_select("run", {name: describe_run(each) for name, each in runs.items()})
        if not run.status.is_active:
            with st.popover("More"), mistakes_shown():
                if run.has_model:
                    report_download(lambda: Subject.of_runs([run]))
                    model_download(run)
                if st.button("Delete this run", icon=":material/delete:"):
                    run.delete()
                    st.rerun()


def _job_controls(job: Job) -> None:
    worker = library().worker
    with st.container():
        if job.run.status == Status.QUEUED:
            ahead = sum(
                each < job.run.id or other.run.status != Status.QUEUED for each, other in list(worker.jobs.items())
            )
            st.progress(0.0, f"Queued behind {counted(ahead, 'run')}")
        else:
            activity = job.clock.activity
            shown = activity._replace(name="Paused", seconds_left=None) if job.is_paused else activity
            show_activity(shown, suffix=_setting(job.run))
    label, icon = ("Resume", "play_arrow") if job.is_paused else ("Pause", "pause")
    st.button(label, key="pause", icon=f":material/{icon}:", on_click=job.pause, args=(not job.is_paused,))
    st.button("Stop", icon=":material/stop:", on_click=worker.stop, args=(job,), disabled=job.is_stopping)


def _setting(run: Run) -> str:
    device = torch.device(run.recipe.device)
    where = describe_device(device) if device.type == "cpu" or torch.accelerator.is_available() else "GPU"
    return f"{MODE_NAMES[run.recipe.mode].lower()} on the {where}"


@st.fragment
def _map(run: Run, frame: Frame, pool: Pool, album: Album, key: str) -> None:
    """Its controls redraw nothing else, which keeps them quick during training."""
    with st.container(horizontal=True, vertical_alignment="center"):
        colouring = st.segmented_control(
            "Colour by",
            [*COLOURINGS, *[BY_DOMAIN] * bool(pool.from_source.any())],
            default=COLOURINGS[0],
            required=True,
            key="colouring",
            bind="query-params",
            label_visibility="collapsed",
        )
        boundary = st.toggle("Boundary", True, key="boundary", bind="query-params")
        graph = st.toggle("Graph", key="graph", bind="query-params")
    picks = st.session_state.get("map_strategy", MAP_STRATEGIES[0])
    options = MapOptions(colouring, boundary, graph, picks, domains=pool.from_source[frame.rows])
    show_map(frame, run.classes, pool.truth[frame.rows], album, key, options, lambda: st.rerun("run-view"))


def _replay_slider(run: Run, steps: list[int]) -> None:
    if not run.status.is_active and len(steps) > 1:
        st.session_state.setdefault(_replay_key(run), steps[-1])
        moments = {reading.step: reading.moment for reading in run.history}
        st.select_slider("Replay the run", steps, format_func=moments.__getitem__, key=_replay_key(run))


def _replay_key(run: Run) -> str:
    return f"replay-{run.id}-{run.status}-{len(run.history)}"


def _picks(project: Project, run: Run, job: Job | None, frame: Frame, pool: Pool, album: Album) -> None:
    header = st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="bottom")
    strategy = header.segmented_control(
        "**Label these next**",
        MAP_STRATEGIES,
        default=MAP_STRATEGIES[0],
        required=True,
        key="map_strategy",
        persist_state="session",
    )
    picks = frame.picks[strategy]
    tiles = (Tile(frame.rows[p.row], f"{n}. {p.reason}", frame.predictions[p.row]) for n, p in enumerate(picks, 1))
    gallery(album, tiles, "rows")
    rows = [int(row) for row in frame.rows[[each.row for each in picks]] if pool.truth[row] != UNLABELLED]
    if not picks:
        st.caption("Every image has a label already.")
    elif not rows:
        header.page_link("pages/annotate.py", label="Annotate", icon=":material/edit_note:")
    else:
        header.button(
            "Reveal these labels",
            on_click=(lambda: job.reveal(rows)) if job else lambda: _train_again(project, run, pool, rows),
            disabled=run.status.is_active and not job,  # another process is training it
            help="The model and its baseline get these hidden labels, and they count in the budget. "
            "If the run has ended, a new one starts with them.",
        )


def _resume(project: Project, run: Run) -> None:
    with mistakes_shown(as_toast=True):
        start(Job.resume(project, run))


def _train_again(project: Project, run: Run, pool: Pool, rows: list[int]) -> None:
    revealed = pool.labels != UNLABELLED
    revealed[rows + [row for _, earlier in run.reveals for row in earlier]] = True
    with mistakes_shown(as_toast=True):
        start(Job.new(project, replace(run.settings(), budget=0), also_reveal=pool.paths[revealed].tolist()))
