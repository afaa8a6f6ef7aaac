"""The embedding map."""

import base64
import io
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageColor

from sslcore.data.dataset import UNLABELLED
from sslcore.neighbors.boundary import Surface
from sslcore.viz.encoding import Figure
from sslcore.viz.palette import GREY, INK, METHOD, PAPER, WRONG, class_colour
from sslcore.workspace.frames import Frame

COLOURINGS = ("Prediction", "Pseudo-label", "True class", "Confidence", "Right or wrong")
BY_DOMAIN = "Domain"
MOST_IN_LEGEND = 20
NAME_ROOM = (0.12, 0.06)  # of the width and height of the map
GRAPH_EDGES = 3  # per point
NEIGHBOURS_SHOWN = 8


class MapOptions(NamedTuple):
    colouring: str = COLOURINGS[0]
    boundary: bool = True
    graph: bool = False
    picks: str | None = None  # the strategy whose picks are marked
    most_picks: int | None = None
    legend: bool = True
    domains: np.ndarray | None = None  # per point, whether it is of the source; for colouring by BY_DOMAIN


def map_figure(
    frame: Frame,
    classes: list[str],
    truth: np.ndarray,
    options: MapOptions,
    selected: np.ndarray | None = None,
    is_click: bool = False,
) -> Figure:
    selected = np.zeros(len(frame.rows), bool) if selected is None else selected
    points, neighbours = frame.layout.points, frame.layout.neighbours
    size = float(np.clip(260 / np.sqrt(len(points)), 2 if len(points) > 30_000 else 3, 9))
    traces = []
    if options.colouring == BY_DOMAIN and options.domains is not None:
        groups = [("source", class_colour(1), options.domains), ("target", class_colour(0), ~options.domains)]
    else:
        groups = _groups(frame, classes, truth, options.colouring)
    if options.graph:  # an edge takes its point's colour, so that labels are seen to travel along it
        for _, colour, members in groups:
            rows = np.flatnonzero(members)
            traces.append(_edges(points, rows, neighbours[rows, :GRAPH_EDGES], colour, 1) | {"opacity": 0.3})

    def scatter(rows: np.ndarray, name: str, marker: dict[str, Any], **others: Any) -> dict[str, Any]:
        trace: dict[str, Any] = {
            "type": "scattergl",
            "mode": "markers",
            "name": escape(name),
            "meta": name,
            "hoverinfo": "none",
        }
        trace |= {"x": points[rows, 0], "y": points[rows, 1], "customdata": frame.rows[rows], "marker": marker}
        dimming = selected.any() and not is_click
        trace["selectedpoints"] = np.flatnonzero(selected[rows]).tolist() if dimming else None
        return trace | {"unselected": {"marker": {"opacity": 0.15}}} | others

    if options.colouring == "Confidence":
        bar = {"thickness": 10, "len": 0.5, "tickformat": ".0%", "outlinewidth": 0, "x": 1, "xanchor": "right"}
        scale = {
            "color": frame.confidence,
            "colorscale": "Viridis",
            "cmin": 1 / len(classes),
            "cmax": 1,
            "colorbar": bar,
        }
        traces.append(scatter(np.arange(len(points)), "", {"size": size} | scale, showlegend=False))
    else:
        for name, colour, members in groups:
            marker = {"size": size, "color": colour, "opacity": 0.45 if colour == GREY else 0.85}
            traces.append(scatter(np.flatnonzero(members), name, marker, showlegend=len(groups) <= MOST_IN_LEGEND))

    labelled = np.flatnonzero(frame.labels != UNLABELLED)
    if len(labelled):
        is_few = len(labelled) <= 300
        marker = {
            "symbol": "diamond",
            "size": max(11, 2 * size) if is_few else size + 1,
            "line": {"color": INK, "width": max(1.5, size / 3) if is_few else 0.4},
        }
        own = [class_colour(label) for label in frame.labels[labelled].tolist()]
        if is_few or (options.colouring == COLOURINGS[0] and len(labelled) < len(points) / 3):
            traces.append(scatter(labelled, "labelled", marker | {"color": own}, showlegend=False))
    if is_click and selected.any():
        clicked = np.flatnonzero(selected)
        traces.append(_edges(points, clicked, neighbours[clicked, :NEIGHBOURS_SHOWN], INK, 1.5))
        traces.append(scatter(clicked, "selected", {"size": 12, "color": INK}, showlegend=False))

    if len(groups) > MOST_IN_LEGEND:
        traces.append(_place_names(points, groups))

    picks = frame.picks.get(options.picks or "", [])[: options.most_picks]
    has_surface = options.boundary and options.colouring != BY_DOMAIN  # whose colours would be read as classes
    axis = {"visible": False}
    layout = {
        "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
        "xaxis": axis,
        "yaxis": axis | ({"scaleanchor": "x"} if frame.layout.kind == "exact" else {}),
        "images": [_backdrop(frame.surface, len(classes))] if has_surface and frame.surface else [],
        "annotations": [_pin(number, points[each.row]) for number, each in enumerate(picks, 1)],
        "legend": {
            "orientation": "h",
            "x": 0.5,
            "xanchor": "center",
            "y": 0,
            "yanchor": "top",
            "itemsizing": "constant",
        },
        "modebar": {"bgcolor": "rgba(0,0,0,0)", "color": GREY, "activecolor": METHOD},
        "showlegend": options.legend,
        "dragmode": "lasso",
        "hovermode": "closest",
        "uirevision": "kept",
        "selectionrevision": f"{frame.step}-{hash(selected.tobytes())}",
    }
    tools = [["lasso2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d"]]
    return {
        "data": traces,
        "layout": layout,
        "config": {"scrollZoom": True, "displayModeBar": True, "modeBarButtons": tools},
    }


def _groups(
    frame: Frame, classes: Sequence[str], truth: np.ndarray, colouring: str
) -> list[tuple[str, str, np.ndarray]]:
    if colouring == "Confidence":
        return [("", GREY, np.ones(len(truth), bool))]
    if colouring == "Right or wrong":
        known, right = truth != UNLABELLED, frame.predictions == truth
        groups = [("unknown", GREY, ~known), ("right", METHOD, known & right), ("wrong", WRONG, known & ~right)]
        return [group for group in groups if group[2].any()]
    values, blank = {
        "Prediction": (frame.predictions, "no guess yet"),
        "Pseudo-label": (frame.pseudo_labels, "none"),
        "True class": (truth, "unknown"),
    }[colouring]
    groups = [(name, class_colour(label), values == label) for label, name in enumerate(classes)]
    return [(blank, GREY, values < 0), *groups] if (values < 0).any() else groups


def _edges(points: np.ndarray, sources: np.ndarray, targets: np.ndarray, colour: str, width: float) -> dict[str, Any]:
    starts, ends = points[np.repeat(sources, targets.shape[1])], points[targets.ravel()]
    path = np.stack([starts, ends, np.full_like(starts, np.nan)], 1).reshape(-1, 2)
    trace = {"type": "scattergl", "mode": "lines", "name": "edges", "x": path[:, 0], "y": path[:, 1]}
    return trace | {"line": {"color": colour, "width": width}, "hoverinfo": "skip", "showlegend": False}


def _place_names(points: np.ndarray, groups: list[tuple[str, str, np.ndarray]]) -> dict[str, Any]:
    """Too many classes for a legend are named on the map: the largest first, as far as there is room."""
    names: list[str] = []
    places, room = np.empty((0, 2)), np.ptp(points, axis=0) * NAME_ROOM
    for name, _, members in sorted((each for each in groups if each[1] != GREY), key=lambda each: -each[2].sum()):
        if members.any() and (np.abs(places - (place := np.median(points[members], 0))) > room).any(1).all():
            names, places = [*names, escape(name[:18])], np.vstack([places, place])
    trace = {"type": "scatter", "mode": "text", "name": "names", "x": places[:, 0], "y": places[:, 1], "text": names}
    look = {"textposition": "top center", "textfont": {"size": 11}, "hoverinfo": "skip", "showlegend": False}
    return trace | look


def _pin(number: int, point: np.ndarray) -> dict[str, Any]:
    label = {"text": f"<b>{number}</b>", "font": {"color": PAPER, "size": 11}, "bgcolor": INK, "borderpad": 2}
    arrow = {"ax": 0, "ay": -22, "arrowhead": 6, "arrowsize": 1, "arrowwidth": 1.5, "arrowcolor": INK}
    return {"x": float(point[0]), "y": float(point[1])} | label | arrow


@lru_cache(maxsize=16)
def _backdrop(surface: Surface, classes: int) -> dict[str, Any]:
    colours = np.array([ImageColor.getrgb(class_colour(label)) for label in range(classes)], np.uint8)
    pixels = np.dstack([colours[surface.classes], surface.strength // 4])[::-1]
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "png", compress_level=1)
    (left, bottom), (right, top) = surface.extent.tolist()
    place = {"xref": "x", "yref": "y", "x": left, "y": top, "sizex": right - left, "sizey": top - bottom}
    source = "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()
    return {"source": source, "sizing": "stretch", "layer": "below"} | place
