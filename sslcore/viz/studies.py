"""The charts of a comparison or a simulation."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from PIL import ImageColor

from sslcore.experiments.records import CEILING, LABELS_ONLY, RANDOM, Result
from sslcore.experiments.statistics import Estimate, Scores
from sslcore.experiments.verdicts import baseline_name, class_table, with_learner
from sslcore.viz import charts
from sslcore.viz.encoding import Figure
from sslcore.viz.palette import GREY, INK, class_colour

POINTS = {"ticksuffix": " pt", "hoverformat": "+.1f", "tickformat": "+", "zeroline": True, "zerolinecolor": GREY}


def colours_of(names: Sequence[str]) -> dict[str, str]:
    others = [name for name in names if name not in (LABELS_ONLY, RANDOM)]
    return dict.fromkeys(names, GREY) | {name: class_colour(number) for number, name in enumerate(others)}


def study_figures(results: list[Result], classes: list[str], is_simulation: bool) -> dict[str, Figure]:
    """By title, the main one first."""
    main = with_learner(results) if is_simulation else results
    scores = Scores(main)
    if not scores.names:
        return {}
    colours, reference = colours_of(scores.names), RANDOM if is_simulation else baseline_name(scores)
    figures = {"Accuracy against labels": against_budget(scores, colours)}
    if is_simulation and len(main) < len(results):
        alone = Scores(each for each in results if not each.uses_pool)
        figures["The same without unlabelled data"] = against_budget(alone, colours_of(alone.names) | colours)
    figures[f"Gain over {reference}, paired by seed"] = paired_gains(scores, reference, colours)
    if not is_simulation:
        figures["Accuracy against training time"] = against_time(scores, Scores(main, "seconds"), colours)
    figures["Balanced accuracy"] = against_budget(Scores(main, "balanced_accuracy"), colours)
    budget = scores.budgets[0]
    figures[f"Accuracy on each class, with {budget:,} labels"] = by_class(class_table(main, classes, budget), classes)
    return figures


def against_budget(scores: Scores, colours: Mapping[str, str]) -> Figure:
    traces = [each for name in scores.names for each in _with_band(name, scores.curve(name), colours[name])]
    layout = charts.layout(_budgets(scores), charts.SHARES | _span(scores), showlegend=True)
    if scores.ceiling is not None:
        level, dashes = {"y0": scores.ceiling, "y1": scores.ceiling}, {"color": GREY, "width": 1, "dash": "dash"}
        label = {"text": f"{CEILING}: {scores.ceiling:.1%}", "textposition": "start", "yanchor": "bottom"}
        layout["shapes"] = [{"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": dashes, "label": label} | level]
    return {"data": traces, "layout": layout}


def paired_gains(scores: Scores, reference: str, colours: Mapping[str, str]) -> Figure:
    traces = []
    for name in (each for each in scores.names if each != reference):
        gains = {str(budget): gain for budget in scores.budgets if (gain := scores.difference(name, reference, budget))}
        half_width = [100 * gain.half_width if gain.seeds > 1 else None for gain in gains.values()]
        marker = {"color": colours[name], "opacity": [1 if gain.is_clear else 0.4 for gain in gains.values()]}
        heights = [100 * gain.mean for gain in gains.values()]
        whiskers = {"array": half_width, "color": INK, "thickness": 1, "width": 2}
        bar = {"type": "bar", "name": escape(name), "x": list(gains), "y": heights}
        traces.append(bar | {"marker": marker, "error_y": whiskers})
    x = charts.titled("labels (pale: no clear difference)") | {"type": "category"}
    return {"data": traces, "layout": charts.layout(x, POINTS, showlegend=True)}


def against_time(scores: Scores, seconds: Scores, colours: Mapping[str, str]) -> Figure:
    traces = []
    for name in seconds.names:
        curve, times = scores.curve(name), seconds.curve(name)
        trace = charts.line(name, [each.mean for each in times.values()], [curve[b].mean for b in times], colours[name])
        half_width = [curve[budget].half_width if curve[budget].seeds > 1 else None for budget in times]
        trace |= {
            "mode": "markers",
            "error_y": {"array": half_width, "thickness": 1, "width": 0, "color": colours[name]},
        }
        trace["marker"] |= {"size": [8 + 8 * turn / len(times) for turn in range(len(times))], "opacity": 0.9}
        traces.append(trace | {"hovertext": [f"{budget:,} labels" for budget in times]})
    x = charts.titled("seconds (larger: more labels)") | {"rangemode": "tozero", "hoverformat": ".1f"}
    return {"data": traces, "layout": charts.layout(x, charts.SHARES | _span(scores), hovermode="closest")}


def by_class(table: Mapping[str, Sequence[float | None]], classes: Sequence[str]) -> Figure:
    heatmap = charts.heatmap([list(row) for row in table.values()]) | {
        "text": [["" if share is None else f"{100 * share:.0f}" for share in row] for row in table.values()],
        "hovertext": [[f"{escape(name)}, {escape(each)}" for each in classes] for name in table],
        "hovertemplate": "%{hovertext}: %{text}%<extra></extra>",
    }
    rows = charts.named_ticks(list(table)) | {"autorange": "reversed", "showgrid": False}
    return {"data": [heatmap], "layout": charts.layout(charts.named_ticks(classes), rows, hovermode="closest")}


def _with_band(name: str, curve: Mapping[int, Estimate], colour: str) -> list[dict[str, Any]]:
    line = charts.line(name, list(curve), [each.mean for each in curve.values()], colour)
    line |= {"mode": "lines+markers", "legendgroup": name}
    sure = {budget: each for budget, each in curve.items() if each.seeds > 1}
    if len(sure) == 1:
        return [line | {"error_y": {"array": [each.half_width if each.seeds > 1 else None for each in curve.values()]}}]
    bounds = [(each.mean - each.half_width, min(each.mean + each.half_width, 1)) for each in sure.values()]
    shade = "rgba({},{},{},0.13)".format(*ImageColor.getrgb(colour))
    return [charts.band(list(sure), bounds, shade) | {"legendgroup": name}, line]


def _budgets(scores: Scores) -> dict[str, Any]:
    return charts.titled("labels") | {"type": "log", "tickvals": scores.budgets, "tickformat": ",d"}


def _span(scores: Scores) -> dict[str, Any]:
    """Set by the means, since two seeds can give an interval as wide as the world."""
    means = [each.mean for name in scores.names for each in scores.curve(name).values()] + [scores.ceiling or 0]
    low, high = min(filter(None, means), default=0), max(means)
    margin = max(0.2 * (high - low), 0.02)
    return {"range": [max(low - margin, 0), min(high + margin, 1.015)]}
