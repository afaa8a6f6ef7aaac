"""The charts of a run. Nothing here knows one method from another."""

from collections.abc import Iterator

import numpy as np

from sslcore.viz import charts
from sslcore.viz.encoding import Figure
from sslcore.workspace.run import Metrics, Run


def accuracy_chart(run: Run, measured: Metrics) -> Figure:
    columns = (_column(run, measured, name) for name in ("step", "accuracy", "baseline_accuracy"))
    axis = charts.SHARES | {"autorangeoptions": {"clipmin": 0, "clipmax": 1.02}}
    return charts.over_steps(charts.against_baseline(run.config.method, *columns), axis, _marked(run, measured))


def detail_charts(run: Run, measured: Metrics) -> Iterator[tuple[str, Figure]]:
    steps, marked = _column(run, measured, "step"), _marked(run, measured)
    if measured.step >= 0:  # pretraining makes no pseudo-labels
        noun = "Pseudo-labels" if run.config.method_class.makes_pseudo_labels else "Confident predictions"
        kept, right = (_column(run, measured, name) for name in ("coverage", "precision"))
        quality = charts.series(steps, {"kept (coverage)": kept, "right (precision)": right})
        yield f"{noun} over time", charts.over_steps(quality, charts.WHOLE_RANGE, marked)
        yield f"{noun} by class", charts.class_quality(run.classes, measured.class_coverage, measured.class_precision)
    if measured.losses:
        losses = {name: [each.get(name) for each in _column(run, measured, "losses")] for name in measured.losses}
        yield "Loss terms", charts.over_steps(charts.series(steps, losses), {"rangemode": "tozero"}, marked)
    for title, value in measured.watched.items():
        if isinstance(value, dict):
            yield title, charts.by_name(list(value), list(value.values()), are_classes=False)
        elif isinstance(value, list) and np.shape(value) == (len(run.classes),):
            yield title, charts.by_name(run.classes, value, are_classes=True)
        elif isinstance(value, list):  # a plug-in's, which does not go by class
            flat = np.ravel(value).tolist()
            yield title, charts.by_name(list(map(str, range(len(flat)))), flat, are_classes=False)
        else:
            values = {title.lower(): [each.get(title) for each in _column(run, measured, "watched")]}
            yield title, charts.over_steps(charts.series(steps, values), None, marked)


def _column(run: Run, shown: Metrics, name: str) -> list:
    """Over the phase that is shown: pretraining, or the method's own steps."""
    return [getattr(measured, name) for measured in run.history if (measured.step < 0) == (shown.step < 0)]


def _marked(run: Run, measured: Metrics) -> int | None:
    return None if measured is run.history[-1] else measured.step
