"""The Annotate page: its bar, and the part that follows the model."""

import streamlit as st

from sslcore.active import STRATEGIES
from sslcore.runs.annotator import Annotator, State
from sslcore.runs.remainder import Remainder
from sslcore.ui import view_state
from sslcore.ui.annotate import panels
from sslcore.ui.annotate.grid import grid
from sslcore.ui.annotate.keyboard import keyboard
from sslcore.ui.annotate.lasso import lasso
from sslcore.ui.annotate.queue import still_open
from sslcore.ui.changes import follow_changes, undo_buttons
from sslcore.ui.exporting import annotation_model_download, label_export
from sslcore.ui.importing import label_import
from sslcore.ui.library import Held, library
from sslcore.ui.text import mistakes_shown, plain, show_activity

POLL_SECONDS = 0.4
KEYBOARD, GRID, MAP, SPOT_CHECK = "Keyboard", "Grid", "Map", "Spot-check"


def annotate_bar(annotator: Annotator) -> str:
    """Returns the chosen way of labelling."""
    project = annotator.project
    ways = [MAP] if project.raw.is_vectors else [KEYBOARD, GRID, MAP]
    if not (project.raw.is_vectors or project.raw.unread or project.annotations().has_own_test_set):
        ways.append(SPOT_CHECK)
    _strategy_select(annotator)
    way = view_state.segmented_control("Label by", ways, "way", ways[0], size="large")
    with st.popover("Classes", key="classes-menu"):
        panels.class_editor(project)
    if not project.raw.unread:  # a file would be matched with, or hold, only some of the images
        with st.popover("Import", key="import-menu", on_change="rerun"), st.container(width=520):
            label_import(project)
        with st.popover("Export", key="export-menu", on_change="rerun"), st.container(width=400):
            label_export(annotator)
            annotation_model_download(annotator)
    undo_buttons(project)
    return way


def _strategy_select(annotator: Annotator) -> None:
    """A project has one queue, so a choice made in one tab shows in the others."""
    names, default = list(STRATEGIES), next(iter(STRATEGIES))
    wanted = view_state.chosen("strategy", names, default)
    is_first = "strategy" not in st.session_state.visit
    if view_state.get("strategy") if is_first else wanted != st.session_state.visit["strategy"]:
        annotator.strategy = wanted
    st.session_state.visit["strategy"] = annotator.strategy
    view_state.put("strategy", None if annotator.strategy == default else annotator.strategy)
    about = "\n".join(f"- **{name}**: {each.description}" for name, each in STRATEGIES.items())
    view_state.selectbox("Pick by", names, "strategy", default, width=140, help=about)


def labelling(annotator: Annotator, way: str) -> None:
    now = annotator.project.annotations()
    if still_open(now).any() or now.labelled_in_order:
        _live(annotator, way, _outline(annotator))
    else:
        follow_changes(annotator.project)
        st.info("Every image here has a label already, so there is nothing to annotate.", icon=":material/info:")
        st.page_link("pages/data.py", label="Open a folder of your own", icon=":material/photo_library:")


def _outline(annotator: Annotator) -> object:
    """What the bar shows, which a key or another tab can change."""
    entry = library().catalogue.get(annotator.project.id)
    return entry and (entry.name, entry.is_away, annotator.strategy, annotator.project.data.classes)


@st.fragment(run_every=POLL_SECONDS)
@mistakes_shown()
def _live(annotator: Annotator, way: str, outline: object) -> None:
    held = library().held(annotator.project)
    if held.annotator is not annotator or _outline(annotator) != outline:
        st.rerun()
    annotator.refresh()
    state = annotator.state
    with st.container():
        if annotator.error:
            _failure(annotator)
        elif state is None:
            show_activity(annotator.clock.activity)
            st.caption("Each image is looked at once and remembered, so next time this page opens at once.")
        elif state.is_partial:
            _filling_in(held, state, way)
    work, side = st.columns([3, 1], gap="large")
    with work:
        if way == SPOT_CHECK or (way == KEYBOARD and state):
            keyboard(annotator, state, way == SPOT_CHECK)
        elif state:
            (grid if way == GRID else lasso)(annotator.project, state)
    if state:
        with side:
            panels.class_counts(annotator.project)
            with st.container():
                panels.quality(state, annotator.backbone)
            panels.agreement(state)


def _filling_in(held: Held, state: State, way: str) -> None:
    if held.project.raw.unread and held.remainder is None:
        held.remainder = Remainder(held.annotator)  # only now, so that the first picks had the cores to themselves
    rest = held.remainder
    if rest and rest.error:
        st.error(plain(rest.error), icon=":material/error:")
    elif rest and rest.whole:
        # A grid or a lasso that is half done would be lost, so there the person chooses the moment.
        if way == KEYBOARD or st.button(f"Go on with all {len(rest.whole.project.raw):,} images", type="primary"):
            st.rerun()
    else:
        known = f"Picks and map come from the {len(state.annotations.data.pool):,} seen so far."
        show_activity((rest or held.annotator).clock.activity, known)


def _failure(annotator: Annotator) -> None:
    st.error(plain(str(annotator.error)), icon=":material/error:")
    with st.container(horizontal=True):
        st.button("Try again", on_click=annotator.retry)
        if annotator.state is None:
            st.button(
                "Go on with raw pixels",
                on_click=annotator.retry,
                args=("scratch",),
                help="Needs no download, but picks and guesses are much weaker on photos.",
            )
