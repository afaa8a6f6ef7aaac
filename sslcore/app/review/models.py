"""Whose guesses are reviewed: a saved run's, or those of the model that follows the current labels."""

from collections.abc import Callable

import streamlit as st

from sslcore.annotation.session import AnnotationSession, SessionState
from sslcore.app import view_state
from sslcore.app.saved import as_named_today, describe_run, outcome_of, runs_of
from sslcore.app.state import app_state
from sslcore.app.text import mistakes_shown, plain, show_activity
from sslcore.diagnostics.alerts import alerts, balance
from sslcore.diagnostics.metrics import Score
from sslcore.diagnostics.review import PoolPredictions
from sslcore.training.inference import can_learn
from sslcore.training.setup import run_is_outdated
from sslcore.wording import counted, percent, resting_on
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run

CURRENT = "current"


def choose_model(project: Project) -> Run | None:
    """Unless told: the run that Train shows, or the newest, as long as the labels are still those that it had."""
    runs = {run.id: run for run in runs_of(project) if run.has_model}
    likely = runs.get(view_state.get("run") or "") or next(iter(runs.values()), None)
    default = likely.id if likely and not run_is_outdated(likely, project) else CURRENT
    # Fixing a label here must not change the model under the person's hands.
    default = st.session_state.visit.setdefault((project.id, "model"), default)
    chosen = view_state.selectbox(
        "Model",
        [*runs, CURRENT],
        "model",
        default if default in runs else CURRENT,
        format_func=lambda each: describe_run(runs[each]) if each in runs else "The current labels (annotation model)",
        resets=["page"],
        width=420,
    )
    if chosen in runs and run_is_outdated(runs[chosen], project):
        view_state.put("model", chosen)  # a reload would not choose it
    return runs.get(chosen)


def outcome_of_choice(project: Project, run: Run | None) -> PoolPredictions | None:
    """Also shows the model's score and warnings, or why there is nothing to review yet."""
    if run:
        with st.container():
            if run_is_outdated(run, project):
                words = "The labels or images have changed since this run began."
                _offer(words, "Review the current labels", lambda: view_state.put("model", CURRENT, resets=["page"]))
        run = as_named_today(run, project)
        last, backbone = run.history[-1], run.config.pretrained_name
        _show_verdict(run.alerts, last, "test image", run.classes if run.has_uneven_classes else None, backbone)
        return outcome_of(run)
    if not can_learn(project.data.labels[project.data.pool]):
        st.info("There are no guesses to review until two classes have a label.", icon=":material/info:")
        st.page_link("pages/annotate.py", label="Label a few images", icon=":material/edit_note:")
        return None

    session = app_state().session(project)
    with st.container():
        state = _held_state(session)
    if state is None or (outcome := state.outcome) is None:
        return None
    score = state.score
    scores = score.accuracy, score.baseline_accuracy, score.class_accuracy, score.baseline_class_accuracy
    found = alerts(outcome.predictions, outcome.labels, outcome.classes, None, *scores)
    noun = "test image" if state.annotations.has_own_test_set else "spot-checked image"
    _show_verdict(found, score, noun, outcome.classes if state.has_uneven_classes else None, session.backbone)
    return outcome


def _held_state(session: AnnotationSession) -> SessionState | None:
    """The first model of the current labels stays until the person asks, so that no card moves while it is fixed."""
    visit, now = st.session_state.visit, session.project.annotations()
    if session not in visit and _has_caught_up(session):
        visit[session] = session.state
    if state := visit.get(session):
        if state.annotations.data.fingerprint != now.data.fingerprint:
            words = "The labels have changed since these figures and lists were made."
            _offer(words, "Bring them up to date", lambda: visit.pop(session, None))
    elif session.error:
        st.error(plain(session.error), icon=":material/error:")
        st.button("Try again", on_click=session.retry, args=(session.settings.mode,))
    else:
        _await(session)
    return state


def _has_caught_up(session: AnnotationSession) -> bool:
    state = session.state
    return bool(state and state.outcome and state.annotations.revision == session.project.revision)


@st.fragment(run_every=0.5)
@mistakes_shown()
def _await(session: AnnotationSession) -> None:
    session.refresh()
    if session.error or session.is_stopping or _has_caught_up(session):
        st.rerun()
    if session.state is None or session.state.waiting:
        show_activity(session.tracker.activity)
    else:
        labels = int((session.project.data.labels[session.project.data.pool] >= 0).sum())
        st.info(f"The model is catching up with your {counted(labels, 'label')}.", icon=":material/hourglass_top:")


def _offer(words: str, label: str, act: Callable[[], object]) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.info(words, icon=":material/history:")
        st.button(label, on_click=act)  # type: ignore[arg-type]


def _show_verdict(
    warnings: list[str], score: Score, noun: str, uneven_classes: list[str] | None, backbone: str | None
) -> None:
    with st.container():
        for warning in warnings:
            st.warning(plain(warning), icon=":material/warning:")
        if score.accuracy is not None:
            words = [
                f"Accuracy {percent(score.accuracy)} against {percent(score.baseline_accuracy)} from labels only, "
                f"on {counted(score.test_size, noun)}."
            ]
            if uneven_classes:
                words.append(balance(uneven_classes, score.class_accuracy, score.baseline_class_accuracy))
            st.caption(plain(" ".join([*words, resting_on(backbone)])))
