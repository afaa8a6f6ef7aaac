"""The Annotate page: its bar, and the part that follows the model."""

import streamlit as st

from sslcore.annotation.loader import BackgroundLoader
from sslcore.annotation.queue import still_open
from sslcore.annotation.session import AnnotationSession, SessionState
from sslcore.app import view_state
from sslcore.app.annotate import panels
from sslcore.app.annotate.grid import grid
from sslcore.app.annotate.keyboard import keyboard
from sslcore.app.annotate.lasso import lasso
from sslcore.app.changes import follow_changes, undo_buttons
from sslcore.app.exporting import annotation_model_download, label_export
from sslcore.app.importing import label_import
from sslcore.app.state import OpenDataset, app_state
from sslcore.app.text import mistakes_shown, plain, show_activity
from sslcore.params import SCRATCH
from sslcore.strategies import STRATEGIES

POLL_SECONDS = 0.4
KEYBOARD, GRID, MAP, SPOT_CHECK = "Keyboard", "Grid", "Map", "Spot-check"


def annotate_bar(session: AnnotationSession) -> str:
    """Returns the chosen way of labelling."""
    project = session.project
    ways = [MAP] if project.raw.is_vectors else [KEYBOARD, GRID, MAP]
    if not (project.raw.is_vectors or project.raw.unread or project.annotations().has_own_test_set):
        ways.append(SPOT_CHECK)
    _strategy_select(session)
    way = view_state.segmented_control("Label by", ways, "way", ways[0], size="large")
    with st.popover("Classes", key="classes-menu"):
        panels.class_editor(project)
    if not project.raw.unread:  # a file would be matched with, or hold, only some of the images
        with st.popover("Import", key="import-menu", on_change="rerun"), st.container(width=520):
            label_import(project)
        with st.popover("Export", key="export-menu", on_change="rerun"), st.container(width=400):
            label_export(session)
            annotation_model_download(session)
    undo_buttons(project)
    return way


def _strategy_select(session: AnnotationSession) -> None:
    """A project has one queue, so a choice made in one tab shows in the others."""
    names, default = list(STRATEGIES), next(iter(STRATEGIES))
    wanted = view_state.chosen("strategy", names, default)
    is_first = "strategy" not in st.session_state.visit
    if view_state.get("strategy") if is_first else wanted != st.session_state.visit["strategy"]:
        session.strategy = wanted
    st.session_state.visit["strategy"] = session.strategy
    view_state.put("strategy", None if session.strategy == default else session.strategy)
    about = "\n".join(f"- **{name}**: {STRATEGIES[name].description}" for name in names)
    view_state.selectbox("Pick by", names, "strategy", default, width=140, help=about)


def labelling(session: AnnotationSession, way: str) -> None:
    now = session.project.annotations()
    if still_open(now).any() or now.labelled_in_order:
        _live(session, way, _outline(session))
    else:
        follow_changes(session.project)
        st.info("Every image here has a label already, so there is nothing to annotate.", icon=":material/info:")
        st.page_link("pages/data.py", label="Open a folder of your own", icon=":material/photo_library:")


def _outline(session: AnnotationSession) -> object:
    """What the bar shows, which a key or another tab can change."""
    entry = app_state().catalogue.get(session.project.id)
    return entry and (entry.name, entry.is_away, session.strategy, session.project.data.classes)


@st.fragment(run_every=POLL_SECONDS)
@mistakes_shown()
def _live(session: AnnotationSession, way: str, outline: object) -> None:
    opened = app_state().open_dataset(session.project)
    if opened.session is not session or _outline(session) != outline:
        st.rerun()
    session.refresh()
    state = session.state
    with st.container():
        if session.error:
            _failure(session)
        elif state is None:
            show_activity(session.tracker.activity)
            st.caption("Each image is looked at once and remembered, so next time this page opens at once.")
        elif state.is_partial:
            _filling_in(opened, state, way)
    work, side = st.columns([3, 1], gap="large")
    with work:
        if way == SPOT_CHECK or (way == KEYBOARD and state):
            keyboard(session, state, way == SPOT_CHECK)
        elif state:
            (grid if way == GRID else lasso)(session.project, state)
    if state:
        with side:
            panels.class_counts(session.project)
            with st.container():
                panels.quality(state, session.backbone)
            panels.agreement(state)


def _filling_in(opened: OpenDataset, state: SessionState, way: str) -> None:
    if opened.project.raw.unread and opened.loader is None:
        opened.loader = BackgroundLoader(
            opened.session
        )  # only now, so that the first picks had the cores to themselves
    rest = opened.loader
    if rest and rest.error:
        st.error(plain(rest.error), icon=":material/error:")
    elif rest and rest.whole:
        # A grid or a lasso that is half done would be lost, so there the person chooses the moment.
        if way == KEYBOARD or st.button(f"Go on with all {len(rest.whole.project.raw):,} images", type="primary"):
            st.rerun()
    else:
        known = f"Picks and map come from the {len(state.annotations.data.pool):,} seen so far."
        show_activity((rest or opened.session).tracker.activity, known)


def _failure(session: AnnotationSession) -> None:
    st.error(plain(str(session.error)), icon=":material/error:")
    with st.container(horizontal=True):
        st.button("Try again", on_click=session.retry)
        if session.state is None:
            st.button(
                "Go on with raw pixels",
                on_click=session.retry,
                args=(SCRATCH,),
                help="Needs no download, but picks and guesses are much weaker on photos.",
            )
