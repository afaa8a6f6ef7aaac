"""Beside the labelling: the classes, how good the model is, and where strategies agree."""

import numpy as np
import streamlit as st

from sslcore.annotation.session import SessionState, compared_with
from sslcore.app.gallery import class_legend
from sslcore.app.notices import action, notify
from sslcore.app.plot import plot
from sslcore.app.text import plain
from sslcore.diagnostics.alerts import balance
from sslcore.diagnostics.metrics import Score, wilson_interval
from sslcore.viz import charts
from sslcore.wording import counted, percent, resting_on
from sslcore.workspace.project import Project


def class_counts(project: Project) -> None:
    class_legend(project.data.classes, list(project.data.class_counts().values()))


def class_editor(project: Project) -> None:
    old_key = f"old-class-{project.data.classes}"  # a box would go on sending a name that is gone

    def add() -> None:
        with action():
            before = len(project.data.classes)
            if typed := [name for name in st.session_state.new_classes.split(",") if name.strip()]:
                project.add_classes(typed)
                added = project.data.classes[before:]
                notify(f"Added {', '.join(added)}." if added else "Those classes are there already.")

    def rename() -> None:
        with action():
            old, before = st.session_state[old_key], len(project.data.classes)
            project.rename_class(old, st.session_state.new_name)
            new = project.annotations().timeline.done[-1].events[0].target
            if len(project.data.classes) < before:
                notify(f"Merged: {old} is now {new}. The classes after it have new number keys and colours.")
            else:
                notify(f"Renamed: {old} is now {new}.")

    with st.form("add-classes", clear_on_submit=True, border=False, width=340):
        st.text_input("New classes", key="new_classes", placeholder="cat, dog, rabbit")
        st.form_submit_button("Add", on_click=add)
    if project.data.classes:
        with st.form("rename-class", clear_on_submit=True, border=False, width=340):
            st.selectbox("Rename or merge", project.data.classes, key=old_key)
            st.text_input("New name", key="new_name", placeholder="An existing name merges the two")
            st.form_submit_button("Rename", on_click=rename)


def quality(state: SessionState, backbone: str | None) -> None:
    st.markdown("**How good is it?**")
    score = state.score
    if state.fitted.context.model is None:
        st.caption("The model starts once two classes have a label.")
        return
    if score.accuracy is None and state.annotations.data.is_vectors:
        st.caption("Unknown, since this data has no test set. Picked rows are no fair test.")
        return
    if score.accuracy is None:
        st.caption(
            "Unknown so far. Picked images are no fair test, so label some random ones under Spot-check. "
            "Thirty give a first idea."
        )
        return
    low, high = wilson_interval(score.accuracy, score.test_size)
    with st.container(horizontal=True):
        st.metric("Accuracy", percent(score.accuracy, 0))
        st.metric("Labels only", percent(score.baseline_accuracy, 0), help="A logistic probe on the same features.")
    kind = "test" if state.annotations.has_own_test_set else "spot-checked"
    st.caption(
        f"Between {low:.0%} and {high:.0%} (95% interval), from {counted(score.test_size, f'{kind} image')}."
        + f" {plain(resting_on(backbone))}"
    )
    if state.has_uneven_classes:
        classes = state.annotations.data.classes
        st.caption(plain(balance(classes, score.class_accuracy, score.baseline_class_accuracy)))
    curve = [each for each in state.curve or [] if each.accuracy is not None]
    if len(curve) > 1:
        labels, ours, baseline = zip(*((s.labels, s.accuracy, s.baseline_accuracy) for s in curve), strict=True)
        intervals = [wilson_interval(accuracy, score.test_size) for accuracy in ours]
        plot(charts.learning_curve(labels, ours, baseline, intervals), "Accuracy against labels spent", 190)
        st.caption(worth_more(curve))


def worth_more(curve: list[Score]) -> str:
    last = curve[-1]
    half = min(curve[:-1], key=lambda each: abs(each.labels - last.labels / 2))
    gain = (last.accuracy or 0) - (half.accuracy or 0)
    change = f"Going from {half.labels:,} to {last.labels:,} labels changed accuracy by {100 * gain:+.0f} points"
    if abs(gain) * last.test_size < 3 and last.test_size < 100:
        return f"{change}, which so few checked images cannot tell from chance."
    return f"{change}, so more labels " + ("should still pay." if gain > 0.02 else "may add little.")


def agreement(state: SessionState) -> None:
    if not state.agreeing:
        return
    names = compared_with(state.strategy, state.fitted.context)
    shares = [float(np.mean([name in others for others in state.agreeing.values()])) for name in names]
    st.markdown(
        "**Where strategies agree**",
        help="The share of the next picks that each other strategy also chose, or chose a near neighbour of.",
    )
    figure = charts.by_name(names, shares, are_classes=False)
    figure["layout"]["yaxis"] |= charts.WHOLE_RANGE
    plot(figure, "Agreement between strategies", 150)
