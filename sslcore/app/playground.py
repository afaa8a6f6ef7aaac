"""The Playground page."""

import streamlit as st

from sslcore.app import view_state
from sslcore.app.images import ImageIndex, index_images
from sslcore.app.plot import clear_selection, latest_selected, plot, selection
from sslcore.app.state import app_state
from sslcore.app.text import plain
from sslcore.app.train.methods import title_of
from sslcore.experiments.playground import SCENES, SETS, PlaygroundRun, View, labels_near, one_label_each
from sslcore.methods import METHODS, methods_for_single_images
from sslcore.progress import silent
from sslcore.scheduler import Priority
from sslcore.training.maps import MAP_STRATEGIES
from sslcore.viz.map import MapOptions, map_figure
from sslcore.wording import counted, percent
from sslcore.workspace.project import Project

POLL_SECONDS = 0.25
HEIGHT = "clamp(340px, calc(100vh - 380px), 720px)"
FIRST_SCENE, LABELLED = next(iter(SCENES)), "playground.labelled"
KEYS = [f"playground-{slot}" for slot in range(len(MAP_STRATEGIES))]


def playground() -> None:
    name = view_state.segmented_control(
        "Scene", list(SCENES), "scene", FIRST_SCENE, resets=["playground"], size="large"
    )
    scene = SCENES[name]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        points = view_state.selectbox("Points", SETS, "playground.points", scene.data, resets=[LABELLED], width=140)
        method = view_state.selectbox(
            "Method", methods_for_single_images(), "playground.method", scene.method, format_func=title_of, width=250
        )
        project = app_state().project(points, silent)
        st.button("Reset labels", icon=":material/restart_alt:", on_click=view_state.put, args=(LABELLED, None))
        is_as_set = (points, method) == (scene.data, scene.method)
        st.markdown(scene.words if is_as_set else f"It assumes: {METHODS[method].card.assumption}", width="stretch")
    first = labels_near(project.raw, scene.near) if points == scene.data else one_label_each(project.raw)
    labelled = view_state.read(LABELLED, lambda texts: {int(each) for each in texts[0].split()}, first)
    labelled &= set(range(len(project.raw.pool)))
    task = st.session_state.get("playground-task")
    if task is None or task.request != (id(project.raw), method, labelled):
        before, task = task, PlaygroundRun(project.raw, method, labelled)
        if before:
            before.stop()
            if before.request[0] == task.request[0]:  # the old picture stays until there is a new one
                task.views = task.views or before.views
        st.session_state["playground-task"] = task
        app_state().scheduler.submit(task, Priority.INTERACTIVE)
    is_live = task in app_state().scheduler
    show = st.fragment(_boards, run_every=POLL_SECONDS if is_live else None)
    show(project, task, method, labelled, scene.shows_picks, is_live)


def _boards(
    project: Project, task: PlaygroundRun, method: str, labelled: set[int], shows_picks: bool, was_live: bool
) -> None:
    key = latest_selected(KEYS)
    if clicked := set(selection(key).rows):
        clear_selection(key)
        view_state.put(LABELLED, " ".join(map(str, sorted(labelled ^ clicked))))
    if clicked or (task in app_state().scheduler) != was_live:
        st.rerun()
    with st.container():
        if task.error:
            stale = " The picture is of the labels before." if task.views else ""
            st.error(plain(task.error + stale), icon=":material/error:")
    if task.views is None:
        st.skeleton(height=380)
        return
    (ours, alone), index = task.views, index_images(project.raw)
    boards: list[tuple[str, View, str | None]] = [(f"{title_of(method)} · {percent(ours.accuracy)}", ours, None)]
    boards += [(f"Labels only · {percent(alone.accuracy)}", alone, None)]
    picking: list[tuple[str, View, str | None]] = [(f"Picks by {name}", ours, name) for name in MAP_STRATEGIES]
    shown = picking if shows_picks else boards
    for column, key, (title, view, picks) in zip(st.columns(len(shown), gap="medium"), KEYS, shown, strict=False):
        with column:
            st.markdown(f"#### {title}", anchors=False)
            _board(view, picks, project, index, title.partition(" · ")[0], key)
    state = f"Training: {task.tracker.activity.done / task.tracker.activity.total:.0%}" if was_live else "Done"
    st.caption(
        f"{state}, with {counted(len(labelled), 'label')}. Click a point to give it its true label, or a diamond "
        "to take that away." + ("" if shows_picks else f" Accuracy is on {len(project.raw.test)} other points.")
    )


def _board(view: View, picks: str | None, project: Project, index: ImageIndex, name: str, key: str) -> None:
    figure = map_figure(view.frame, project.raw.classes, view.frame.labels, MapOptions(picks=picks, legend=False))
    figure["layout"] |= {"dragmode": False, "uirevision": project.source}
    plot(figure | {"config": {}}, f"Boundary: {name}", HEIGHT, key, index)
