"""Whose guesses are reviewed: a saved run's, or those of the model that follows the current labels."""

import streamlit as st

from sslcore.diagnostics.alerts import alerts
from sslcore.diagnostics.review import Outcome
from sslcore.runs.annotator import Annotator
from sslcore.training.inference import can_learn
from sslcore.ui.library import library
from sslcore.ui.saved import describe_run, outcome_of, runs_of
from sslcore.ui.text import plain, show_activity
from sslcore.wording import counted, percent, resting_on
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run

CURRENT = "The current labels (annotation model)"


def choose_model(project: Project) -> Run | None:
    runs = {run.id: run for run in runs_of(project) if run.has_model}
    options = [*runs, CURRENT]
    viewed = st.session_state.get("run")
    chosen = st.selectbox(
        "Model",
        options,
        options.index(viewed) if viewed in runs else 0,
        format_func=lambda each: describe_run(runs[each]) if each in runs else each,
        width=420,
    )
    return runs.get(chosen)


def outcome_of_choice(project: Project, run: Run | None) -> Outcome | None:
    """Also shows the model's score and warnings, or why there is nothing to review yet."""
    if run:
        scored = f"{counted(run.history[-1].test_size, 'test image')}"
        _show_verdict(run.alerts, run.accuracy, run.baseline_accuracy, scored, run.recipe.architecture.borrowed)
        return outcome_of(run)
    if not can_learn(project.data.labels[project.data.pool]):
        st.info("There are no guesses to review until two classes have a label.", icon=":material/info:")
        st.page_link("pages/annotate.py", label="Label a few images", icon=":material/edit_note:")
        return None
    annotator = library().annotator(project)
    state = annotator.state
    with st.container():
        if annotator.error:
            st.error(plain(annotator.error), icon=":material/error:")
        elif not annotator.is_settled:
            _await(annotator)
    if state is None or state.outcome is None:
        return None
    outcome, score = state.outcome, state.assessment.score
    found = alerts(outcome.predictions, outcome.labels, outcome.classes, None, score.accuracy, score.baseline_accuracy)
    scored = counted(score.test_size, "test image" if state.annotations.has_own_test_set else "spot-checked image")
    _show_verdict(found, score.accuracy, score.baseline_accuracy, scored, annotator.backbone)
    return outcome


@st.fragment(run_every=0.5)
def _await(annotator: Annotator) -> None:
    annotator.refresh()
    if annotator.is_settled:
        st.rerun()
    if annotator.state is None or annotator.state.outcome is None:
        show_activity(annotator.clock.activity)


def _show_verdict(
    warnings: list[str], accuracy: float | None, baseline: float | None, scored: str, backbone: str | None
) -> None:
    with st.container():
        for warning in warnings:
            st.warning(plain(warning), icon=":material/warning:")
        if accuracy is not None:
            st.caption(
                f"Accuracy {percent(accuracy)} against {percent(baseline)} from labels only, on {scored}."
                + f" {plain(resting_on(backbone))}"
            )
