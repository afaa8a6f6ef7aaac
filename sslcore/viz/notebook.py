"""The dashboard's figures as Plotly's own objects, which a notebook can show."""

import json
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from sslcore.data.dataset import Dataset
from sslcore.imports import slow_import
from sslcore.neighbors.layout import Projector
from sslcore.neighbors.umap_process import UMAP
from sslcore.strategies.picking import Pick
from sslcore.training.learner import FittedModel
from sslcore.training.maps import PICKS, draw_picks
from sslcore.training.saved.replay import Replay
from sslcore.viz import runs
from sslcore.viz.encoding import Figure, to_json
from sslcore.viz.map import MapOptions, map_figure
from sslcore.viz.palette import INK, PAPER
from sslcore.wording import counted, resting_on
from sslcore.workspace.frames import Frame
from sslcore.workspace.run import Run

if TYPE_CHECKING:
    from plotly import graph_objects

Figures = dict[str, "graph_objects.Figure"]
MOST_WITHOUT_WEBGL = 5000  # points. A browser allows only a few WebGL figures on a page


def as_plotly(figure: Figure, title: str, note: str, height: int = 360) -> "graph_objects.Figure":
    plain = json.loads(to_json(figure, 13).replace(INK, "#262730").replace(PAPER, "white"))  # there is no theme here
    drawn = slow_import("plotly.graph_objects").Figure(plain["data"], plain["layout"])
    heading = {"text": escape(title), "subtitle": {"text": note}, "x": 0.01, "y": 0.95}
    return drawn.update_layout(
        title=heading, template="none", height=height, margin_t=115, font_family="sans-serif", paper_bgcolor="white"
    )


def run_map(run: Run, data: Dataset | None) -> Figures:
    _start_umap(run.config.model.embedder.shape)
    frame, about = Replay(run, data).last_frame(), f"{run.config.method} with {counted(run.budget, 'label')}"
    return _map(frame, run.classes, run.pool().paths, about, run.config.pretrained_name)


def run_curves(run: Run) -> Figures:
    charts = dict(runs.detail_charts(run, last := run.history[-1]))
    if last.accuracy is not None:
        charts = {"Test accuracy": runs.accuracy_chart(run, last)} | charts
    return {title: as_plotly(each, title, resting_on(run.config.pretrained_name)) for title, each in charts.items()}


def picks_figures(fitted: FittedModel, picks: list[Pick], paths: np.ndarray) -> Figures:
    _start_umap(fitted.learner.config.model.embedder.shape)
    frame = draw_picks(Projector(), fitted, np.arange(len(paths)), picks)
    return _map(
        frame, fitted.learner.classes, paths, "the pool, with the picks numbered", fitted.learner.config.pretrained_name
    )


def _start_umap(shape: tuple[int, ...]) -> None:
    if shape != (2,):  # such points are their own map
        UMAP.is_ready(wait=True)


def _map(frame: Frame, classes: list[str], paths: np.ndarray, about: str, backbone: str | None) -> Figures:
    figure = map_figure(frame, classes, frame.labels, MapOptions(picks=PICKS))
    figure["layout"]["dragmode"] = "zoom"
    for trace in figure["data"]:
        if len(frame.rows) <= MOST_WITHOUT_WEBGL:
            trace["type"] = "scatter"
        if "customdata" in trace:
            trace |= {"hoverinfo": "text+name", "text": list(map(escape, paths[trace["customdata"]]))}
    kind = "Map" if frame.layout.kind == "exact" else frame.layout.kind
    note = f"Colours are predictions, and diamonds have a label.<br>{resting_on(backbone)}"
    return {"Map": as_plotly(figure, f"{kind} of {about}", note, 560)}
