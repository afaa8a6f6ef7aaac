"""A run's scores and charts on the Train page."""

import numpy as np
import streamlit as st

from sslcore.app.plot import plot
from sslcore.app.text import plain
from sslcore.diagnostics.alerts import balance
from sslcore.diagnostics.metrics import STAND_IN_THRESHOLD
from sslcore.viz import runs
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
    if ours is not None and ours == baseline:
        notes.insert(0, "Level with labels only.")
    elif ours is not None and baseline is not None:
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
        plot(runs.accuracy_chart(run, measured), "Accuracy against the baseline", 150)
    notes.append(plain(resting_on(run.config.pretrained_name)))
    if run.config.method_class.gradient_trained and run.config.trains_on_vectors:
        notes.append("Noise on the features stands in for image augmentation.")
    st.caption(" ".join(notes))


def detail_charts(run: Run, measured: Metrics, frame: Frame) -> None:
    panels = list(runs.detail_charts(run, measured))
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
