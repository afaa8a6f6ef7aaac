"""Labelling many images at once, by lasso on the map."""

import numpy as np
import streamlit as st

from sslcore.annotation.queue import still_open
from sslcore.annotation.session import SessionState
from sslcore.app.gallery import selection_gallery
from sslcore.app.images import index_images
from sslcore.app.map import describe_map, show_map
from sslcore.app.notices import action, notify
from sslcore.app.plot import clear_selection, selection
from sslcore.viz.map import MapOptions
from sslcore.wording import counted
from sslcore.workspace.project import Project


def lasso(project: Project, state: SessionState) -> None:
    if (frame := state.frame) is None:
        st.caption("Drawing the map…")
        st.skeleton(height=420)
        return
    index, classes = index_images(project.raw), state.annotations.data.classes
    key, class_key = f"map-{index.key}", f"lasso-class-{project.data.classes}"  # a renamed class is not kept

    def selected() -> list[int]:
        return np.intersect1d(selection(key).rows, np.flatnonzero(still_open(project.annotations()))).tolist()

    def save() -> None:
        with action():
            if (rows := selected()) and (name := st.session_state.get(class_key)):
                project.mark(dict.fromkeys(rows, name), origin="lasso")
                notify(f"Labelled {counted(len(rows), 'image')} as {project.data.label_names()[rows[0]]}.")
                clear_selection(key)

    left, right = st.columns([2, 1], gap="medium")
    with left:
        show_map(frame, classes, frame.labels, index, key, MapOptions(picks="next", most_picks=6))
        st.caption(describe_map(frame, len(state.annotations.data.pool)))
    with right:
        name = st.selectbox(
            "Class", project.data.classes, None, key=class_key, accept_new_options=True, placeholder="Choose or type"
        )
        st.button(
            f"Label {counted(len(selected()), 'image')}",
            type="primary",
            key="label-lasso",
            on_click=save,
            disabled=not (selected() and name),
            help="Images that have a label already keep it.",
        )
        if not selection_gallery(frame, classes, index, key):
            st.caption("Draw round a group of points, or click one, to see and label those images.")
