"""Labelling many images at once: in a grid of picks, or by lasso on the map."""

import numpy as np
import streamlit as st

from sslcore.figures.map import MapOptions
from sslcore.runs.annotator import State
from sslcore.ui.annotate.queue import Offer, offers, still_open, why_no_offers
from sslcore.ui.changes import change, undo_button
from sslcore.ui.gallery import Tile, gallery, selection_gallery
from sslcore.ui.library import library
from sslcore.ui.map import describe_map, show_map
from sslcore.ui.plot import clear_selection, selection
from sslcore.wording import counted
from sslcore.workspace.project import Project

GRID_SIZE, GRID_COLUMNS = 12, 6
SKIP, EXCLUDE = "(skip)", "(none of these)"


def grid(project: Project, state: State) -> None:
    now, album = project.annotations(), library().album(project.raw)
    # A batch and its guesses stay as they are until saved, whatever the model does meanwhile.
    batch_key, is_open = f"grid-{album.key}-{state.strategy}-{now.data.classes}", still_open(now)
    batch = [offer for offer in st.session_state.get(batch_key, []) if is_open[offer.row]]
    is_current = state.annotations.revision == now.revision
    if not batch and is_current:
        batch = st.session_state[batch_key] = offers(state, now)[:GRID_SIZE]
    if not batch:
        st.info(why_no_offers(state, now))
        undo_button(project, "grid")
        return

    choices = [*now.data.classes, SKIP, EXCLUDE]
    with st.form("grid", border=False, enter_to_submit=False):
        for start in range(0, len(batch), GRID_COLUMNS):
            for column, offer in zip(st.columns(GRID_COLUMNS), batch[start:], strict=False):
                with column:
                    gallery(album, [Tile(offer.row, offer.reason)], "single")
                    st.selectbox(
                        f"Class of image {offer.row}",
                        choices,
                        choices.index(offer.guess) if offer.guess else None,
                        key=_choice_key(offer),
                        label_visibility="collapsed",
                        accept_new_options=True,
                        placeholder="Class",
                    )
        with st.container(horizontal=True, vertical_alignment="center"):
            st.form_submit_button(
                "Save these labels", type="primary", on_click=_save_grid, args=(project, batch, batch_key)
            )
            st.caption("The model's guesses are filled in. Correct the wrong ones; hover for why each was picked.")
    undo_button(project, "grid")


def _choice_key(offer: Offer) -> str:
    return f"choice-{offer.row}-{offer.guess}"


def _save_grid(project: Project, batch: list[Offer], batch_key: str) -> None:
    chosen = {offer.row: st.session_state.get(_choice_key(offer)) for offer in batch}
    labels = {row: name for row, name in chosen.items() if name and name not in (SKIP, EXCLUDE)}
    skipped, excluded = ([row for row, name in chosen.items() if name == mark] for mark in (SKIP, EXCLUDE))
    change(
        project,
        f"Saved {counted(len(labels), 'label')}.",
        lambda: project.mark(labels, skip=skipped, exclude=excluded, source="grid"),
    )
    del st.session_state[batch_key]


def lasso(project: Project, state: State) -> None:
    if (frame := state.frame) is None:
        st.skeleton(height=420)
        return
    now, album, classes = project.annotations(), library().album(project.raw), state.annotations.data.classes
    key = f"map-{album.key}"
    left, right = st.columns([2, 1], gap="medium")
    with left:
        show_map(frame, classes, frame.labels, album, key, MapOptions(picks="next", most_picks=6))
        st.caption(describe_map(frame, len(state.annotations.data.pool)))
    with right:
        rows = np.intersect1d(selection(key).rows, np.flatnonzero(still_open(now))).astype(int).tolist()
        name = st.selectbox("Class", now.data.classes, None, accept_new_options=True, placeholder="Choose or type")

        def save() -> None:
            confirmation = f"Labelled {counted(len(rows), 'image')} as {name}."
            change(project, confirmation, lambda: project.mark(dict.fromkeys(rows, str(name)), source="lasso"))
            clear_selection(key)

        with st.container(horizontal=True):
            st.button(
                f"Label {counted(len(rows), 'image')}",
                type="primary",
                key="label-lasso",
                on_click=save,
                disabled=not (rows and name),
                help="Images that have a label already keep it.",
            )
            undo_button(project, "lasso")
        if not selection_gallery(frame, classes, album, key):
            st.caption("Draw round a group of points, or click one, to see and label those images.")
