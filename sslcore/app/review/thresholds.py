"""What a confidence threshold keeps, and how much of that is right."""

import streamlit as st

from sslcore.app import view_state
from sslcore.app.plot import plot
from sslcore.diagnostics import metrics
from sslcore.diagnostics.review import PoolPredictions
from sslcore.viz import charts
from sslcore.wording import percent


def threshold_panel(outcome: PoolPredictions) -> None:
    rows, classes = outcome.unlabelled, outcome.classes
    if not rows.any():
        st.info("Every image has a label, so there are no guesses. Train with a label budget to see some.")
        return
    guesses, confidence, right = outcome.predictions[rows], outcome.confidence[rows], outcome.right[rows]
    estimated = "" if outcome.has_truth else " (estimate)"
    table, error = metrics.calibration(confidence, right)

    slider, figures = st.columns([1, 1], gap="large", vertical_alignment="center")
    with slider:
        label = "Keep guesses at least this confident"
        threshold = view_state.number(label, "threshold", 0.8, 0.0, 1.0, st.slider, step=0.01, format="percent")
    kept = metrics.pseudo_label_quality(guesses, confidence >= threshold, right, len(classes))
    with figures.container(horizontal=True):
        st.metric(
            "Kept", percent(kept.coverage), help=f"Coverage: {sum(kept.class_counts):,} of {rows.sum():,} guesses."
        )
        st.metric(
            f"Right{estimated}", percent(kept.precision), help="Precision: the share of kept guesses that are right."
        )
        st.metric(
            f"Calibration gap{estimated}", percent(error), help="The mean gap between confidence and being right."
        )
    with st.container():
        if estimated:
            st.caption(
                "The true classes are unknown, so these are estimates: a guess counts as right as far as its nearest "
                "neighbours agree. That misses a whole cluster that is wrong; a spot-check does not."
            )
        if not kept.coverage:
            st.warning("No guess passes this threshold.", icon=":material/warning:")

    reference = "true" if outcome.has_truth else "neighbours say"
    panels = {
        f"Right against kept{estimated}": charts.trade_off(
            metrics.precision_against_coverage(confidence, right), kept.coverage, kept.precision
        ),
        f"By class{estimated}": charts.class_quality(classes, kept.class_coverage, kept.class_precision),
        f"Calibration{estimated}": charts.reliability(table),
        f"Confusion{estimated}": charts.confusion_matrix(
            metrics.confusion(outcome.reference[rows], guesses, len(classes)), classes, reference
        ),
    }
    for column, (title, figure) in zip(st.columns([4, 5, 4, 6], gap="medium"), panels.items(), strict=True):
        with column:
            st.markdown(f"**{title}**")
            plot(figure, title, 290)
