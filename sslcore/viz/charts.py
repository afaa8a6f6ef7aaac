"""The small charts."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from sslcore.viz.encoding import Figure
from sslcore.viz.palette import FAINT, GREY, INK, METHOD, PAPER, class_colour

Values = Sequence[float | None] | np.ndarray
SHARES = {"tickformat": ".1~%", "hoverformat": ".1%"}
WHOLE_RANGE = SHARES | {"range": [0, 1.03]}
MOST_TICKS, SHORT_LIST = 20, 12  # of more classes than the first, charts name only the second many


def layout(x: Mapping[str, Any] | None = None, y: Mapping[str, Any] | None = None, **others: Any) -> dict[str, Any]:
    axis = {"gridcolor": FAINT, "zeroline": False, "fixedrange": True, "automargin": True, "ticklabelstandoff": 3}
    return {
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "xaxis": axis | {"showgrid": False} | dict(x or {}),
        "yaxis": axis | dict(y or {}),
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hoverlabel": {"bgcolor": PAPER, "bordercolor": GREY, "font": {"color": INK}},
        "hovermode": "x unified",
    } | others


def titled(text: str) -> dict[str, Any]:
    return {"title": {"text": text, "standoff": 6, "font": {"size": 12}}}


def line(name: str, x: Values, y: Values, colour: str, **style: Any) -> dict[str, Any]:
    mode = "lines" if len(x) > 1 else "markers"
    look = {"line": {"color": colour, "width": 2.5} | style, "marker": {"color": colour, "size": 8}}
    return {"type": "scatter", "mode": mode, "name": escape(name), "x": x, "y": y} | look


def rule(x: float) -> dict[str, Any]:
    return {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": {"color": GREY, "width": 1}}


def against_baseline(name: str, x: Values, ours: Values, baseline: Values) -> list[dict[str, Any]]:
    return [line(name, x, ours, METHOD), line("labels only", x, baseline, GREY, dash="dot")]


def over_steps(traces: list[dict[str, Any]], y: Mapping[str, Any] | None = None, marked: int | None = None) -> Figure:
    shapes = [] if marked is None else [rule(marked)]
    x = {"rangemode": "tozero", "tickprefix": "step ", "showtickprefix": "first"}
    return {"data": traces, "layout": layout(x, y, shapes=shapes, showlegend=True)}


def series(steps: Sequence[int], values: Mapping[str, Values]) -> list[dict[str, Any]]:
    return [line(name, steps, each, class_colour(number)) for number, (name, each) in enumerate(values.items())]


def named_ticks(names: Sequence[str]) -> dict[str, Any]:
    """By position, or Plotly would read classes such as "007" as numbers."""
    shown = range(0, len(names), 1 if len(names) <= MOST_TICKS else -(-len(names) // SHORT_LIST))
    texts = [escape(names[each][:18]) for each in shown]
    return {"tickvals": list(shown), "ticktext": texts, "ticklabeloverflow": "allow", "ticks": ""}


def bars(names: Sequence[str], values: Values, colours: Sequence[str] | str, label: str = "") -> dict[str, Any]:
    return {
        "type": "bar",
        "name": label,
        "x": list(range(len(names))),
        "y": values,
        "marker": {"color": colours},
        "hovertext": [escape(name) for name in names],
        "hovertemplate": "%{hovertext}: %{y}<extra>" + label + "</extra>",
    }


def by_name(names: Sequence[str], values: Values, are_classes: bool) -> Figure:
    colours = [class_colour(label) for label in range(len(names))] if are_classes else METHOD
    return {"data": [bars(names, values, colours)], "layout": layout(named_ticks(names), hovermode="closest")}


def class_quality(classes: Sequence[str], coverage: Values, precision: Values) -> Figure:
    shown, title = list(range(len(classes))), {}
    if len(classes) > MOST_TICKS:
        shown = np.lexsort(np.array([coverage, precision], float))[:SHORT_LIST].tolist()
        title = titled(f"the weakest {SHORT_LIST} of {len(classes):,}")
    names = [classes[label] for label in shown]
    kept = bars(names, [coverage[label] for label in shown], list(map(class_colour, shown)), "kept (bars)")
    marker = {"color": PAPER, "size": 9, "line": {"color": INK, "width": 2}}
    right = bars(names, [precision[label] for label in shown], "", "right") | {
        "type": "scatter",
        "mode": "markers",
        "marker": marker,
    }
    axes = layout(named_ticks(names) | title, SHARES | {"range": [0, 1.06]}, hovermode="closest")
    return {"data": [kept, right], "layout": axes}


def trade_off(curve: np.ndarray, coverage: float | None, precision: float | None) -> Figure:
    trace = line("right", curve[:, 1], curve[:, 2], METHOD)
    here = line("this threshold", [coverage], [precision], INK)
    axes = layout(WHOLE_RANGE | titled("share kept"), SHARES | titled("share right"), showlegend=False)
    return {"data": [trace, here], "layout": axes}


def reliability(table: np.ndarray) -> Figure:
    ideal = line("ideal", [0, 1], [0, 1], GREY, dash="dot", width=1) | {"hoverinfo": "skip"}
    sizes = 6 + 14 * np.sqrt(table[:, 2] / table[:, 2].max(initial=1))
    seen = line("right", table[:, 0], table[:, 1], METHOD)
    seen |= {"mode": "lines+markers", "marker": {"color": METHOD, "size": sizes, "opacity": 1}, "cliponaxis": False}
    axes = layout(WHOLE_RANGE | titled("confidence"), WHOLE_RANGE | titled("share right"), showlegend=False)
    return {"data": [ideal, seen], "layout": axes}


def heatmap(shades: list[list[Any]]) -> dict[str, Any]:
    return {
        "type": "heatmap",
        "z": shades,
        "texttemplate": "%{text}" if len(shades[0]) <= 15 else "",
        "textfont": {"color": INK},
        "colorscale": [[0, "rgba(59,130,246,0.04)"], [1, "rgba(59,130,246,0.75)"]],
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
    }


def confusion_matrix(counts: np.ndarray, classes: Sequence[str], reference: str) -> Figure:
    if len(classes) > MOST_TICKS:
        return commonest_mistakes(counts, classes, reference)
    names = [escape(name) for name in classes]
    shades = np.sqrt(counts / counts.sum(1, keepdims=True).clip(1))  # the root keeps rare mistakes visible
    cells = heatmap(shades.tolist()) | {
        "text": [[f"{count:,}" if count else "" for count in row] for row in counts.tolist()],
        "hovertext": [[f"{reference} {truth}, guessed {guess}" for guess in names] for truth in names],
        "hovertemplate": "%{hovertext}: %{text}<extra></extra>",
    }
    rows = named_ticks(classes) | titled(reference) | {"autorange": "reversed", "showgrid": False}
    return {"data": [cells], "layout": layout(named_ticks(classes) | titled("guessed"), rows, hovermode="closest")}


def commonest_mistakes(counts: np.ndarray, classes: Sequence[str], reference: str) -> Figure:
    mistakes = (counts - np.diag(np.diag(counts))).ravel()
    cells = np.argsort(-mistakes, kind="stable")[: min(SHORT_LIST, np.count_nonzero(mistakes))]
    pairs = np.column_stack(np.divmod(cells, len(classes))).tolist()
    names = [escape(" → ".join(classes[label][:18] for label in pair)) for pair in pairs]
    places, colours = list(range(len(pairs))), [class_colour(truth) for truth, _ in pairs]
    trace = {"type": "bar", "orientation": "h", "x": mistakes[cells], "y": places, "marker": {"color": colours}}
    rows = {"tickvals": places, "ticktext": names, "autorange": "reversed", "showgrid": False}
    return {"data": [trace], "layout": layout(titled(f"{reference} → guessed"), rows, hovermode="closest")}


def band(x: Values, intervals: Sequence[tuple[float, float]], shade: str) -> dict[str, Any]:
    outline = {"x": [*x, *reversed(x)], "y": [low for low, _ in intervals] + [high for _, high in intervals[::-1]]}
    look = {"fill": "toself", "fillcolor": shade, "hoverinfo": "skip", "showlegend": False}
    return {"type": "scatter", "mode": "none", "name": "95% interval"} | outline | look


def learning_curve(labels: Values, ours: Values, baseline: Values, intervals: list[tuple[float, float]]) -> Figure:
    traces = [band(labels, intervals, "rgba(59,130,246,0.15)"), *against_baseline("model", labels, ours, baseline)]
    return {"data": traces, "layout": layout(titled("labels spent") | {"rangemode": "tozero"}, SHARES)}
