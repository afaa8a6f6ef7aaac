"""What the Train page shows before there is a run: the data, and what the method will do with it."""

import numpy as np
import streamlit as st

from sslcore.app.gallery import Tile, gallery
from sslcore.app.images import index_images
from sslcore.app.plot import plot, preload_plotly
from sslcore.app.train.methods import method_card
from sslcore.config import TrainConfig
from sslcore.data.dataset import UNLABELLED
from sslcore.data.splits import apply_budget
from sslcore.devices import choose_device, describe_device
from sslcore.training.inference import can_learn
from sslcore.viz import charts
from sslcore.viz.palette import class_colour
from sslcore.wording import counted
from sslcore.workspace.project import Project

MOST_SHOWN = 40


def welcome(project: Project, settings: TrainConfig) -> None:
    data = project.data
    truth = data.labels[data.pool]
    known = int((truth != UNLABELLED).sum())
    labels = apply_budget(truth, settings.budget and min(settings.budget, known), settings.seed)
    given, hidden = np.flatnonzero(labels != UNLABELLED), np.flatnonzero(labels == UNLABELLED)
    pictures, about = st.columns([5, 3], gap="large")
    with pictures:
        st.subheader(
            f"Learn from {counted(len(given), 'label')} and {counted(len(hidden), 'unlabelled image')}", anchor=False
        )
        if not can_learn(truth):
            st.info("Training needs labels in at least two classes.", icon=":material/info:")
            st.page_link("pages/annotate.py", label="Label a few images", icon=":material/edit_note:")
        if data.shape == (2,) and data.array is not None:
            _show_points(data.array[data.pool], labels)
        elif not data.is_vectors:
            index, shown = index_images(project.raw), given[:MOST_SHOWN]
            if len(shown):
                st.caption("What the method is told")
                shown = shown[np.argsort(labels[shown], kind="stable")]
                gallery(index, (Tile(data.pool[row], data.classes[labels[row]], labels[row]) for row in shown))
            if len(hidden):
                st.caption("Some of what it has to work out")
                gallery(
                    index, (Tile(row) for row in np.random.default_rng(0).permutation(data.pool[hidden])[:MOST_SHOWN])
                )
    with about, st.container(border=True):
        method_card(settings.method)
        st.caption(f"Training will run on the {describe_device(choose_device())}.")
    preload_plotly()


def _show_points(points: np.ndarray, labels: np.ndarray) -> None:
    order = np.argsort(labels, kind="stable")
    marker = {"color": [class_colour(label) for label in labels[order]], "size": np.where(labels[order] < 0, 6, 14)}
    trace = {"type": "scatter", "mode": "markers", "x": points[order, 0], "y": points[order, 1], "marker": marker}
    axes = charts.layout({"visible": False}, {"visible": False, "scaleanchor": "x"}, hovermode=False)
    plot({"data": [trace], "layout": axes}, "The data", 440)
