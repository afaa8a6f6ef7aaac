"""A run's figures and charts. Nothing here knows one method from another."""

from collections.abc import Iterator

import numpy as np
import streamlit as st

from sslcore.app.plot import plot
from sslcore.app.text import plain
from sslcore.diagnostics.alerts import balance
from sslcore.diagnostics.metrics import STAND_IN_THRESHOLD
from sslcore.viz import charts
from sslcore.viz.encoding import Figure
from sslcore.wording import NOTHING_TO_SCORE, counted, percent, resting_on
from sslcore.workspace.frames import Frame
from sslcore.workspace.run import Metrics, Run


def scores(run: Run, measured: Metrics) -> None:
    ours, baseline = measured.accuracy, measured.baseline_accuracy
    with st.container(horizontal=True):
        st.metric("Accuracy", percent(ours))
        st.metric("Labels only", percent(baseline), help="The same model and labels, without the unlabelled images.")
        st.metric("Labels used", f"{measured.labels:,}")
    is_last = run.has_model and measured is run.history[-1]
    notes = [f"On {'' if is_last else 'a sample of '}{counted(measured.test_size, 'test image')}."]
    if ours is not None and baseline is not None:
        notes.insert(
            0, f"{100 * abs(ours - baseline):.1f} points {'under' if ours < baseline else 'over'} labels only."
        )
    if run.config.method_class.learns_from_bags:
        notes.append("Whole groups are scored.")
    if measured.step < 0:
        notes = ["Pretraining uses no label. The colours come from a throwaway probe, and nothing is scored yet."]
    elif ours is None:
        notes = [NOTHING_TO_SCORE]
    else:
        if run.has_uneven_classes:
            st.markdown(plain(balance(run.classes, measured.class_accuracy, measured.baseline_class_accuracy)))
        traces = charts.against_baseline(
            run.config.method, *(_column(run, measured, name) for name in ("step", "accuracy", "baseline_accuracy"))
        )
        axis = charts.SHARES | {"autorangeoptions": {"clipmin": 0, "clipmax": 1.02}}
        plot(charts.over_steps(traces, axis, _marked(run, measured)), "Accuracy against the baseline", 150)
    notes.append(plain(resting_on(run.config.pretrained_name)))
    if run.config.method_class.gradient_trained and run.config.trains_on_vectors:
        notes.append("Noise on the features stands in for image augmentation.")
    st.caption(" ".join(notes))


def detail_charts(run: Run, measured: Metrics, frame: Frame) -> None:
    panels = list(_panels(run, measured))
    for start in range(0, len(panels), 3):
        for column, (title, figure) in zip(st.columns(3, gap="medium"), panels[start:], strict=False):
            with column:
                st.markdown(f"**{title}**")
                plot(figure, title, 230)
    if measured.step >= 0 and not run.config.method_class.makes_pseudo_labels:
        st.caption(
            f"This method trains on no pseudo-labels. Shown in their place: its predictions with at least "
            f"{STAND_IN_THRESHOLD:.0%} confidence."
        )
    for title, pictures in frame.pictures.items():
        st.markdown(f"**{title}**")
        st.image(np.hstack(list(pictures)), width="stretch")


def _panels(run: Run, measured: Metrics) -> Iterator[tuple[str, Figure]]:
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
        elif isinstance(value, list):
            yield title, charts.by_name(run.classes, value, are_classes=True)
        else:
            values = {title.lower(): [each.get(title) for each in _column(run, measured, "watched")]}
            yield title, charts.over_steps(charts.series(steps, values), None, marked)


def _column(run: Run, shown: Metrics, name: str) -> list:
    """Over the phase that is shown: pretraining, or the method's own steps."""
    return [getattr(measured, name) for measured in run.history if (measured.step < 0) == (shown.step < 0)]


def _marked(run: Run, measured: Metrics) -> int | None:
    return None if measured is run.history[-1] else measured.step
