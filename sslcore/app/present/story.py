"""Learning from few labels in five steps. Every number comes from a run or a simulation made here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import streamlit as st

from sslcore.app import view_state
from sslcore.app.gallery import Tile, gallery
from sslcore.app.images import index_images
from sslcore.app.plot import plot
from sslcore.app.present import story_work
from sslcore.app.present.stage import FONT_SIZE, HEIGHT, stage
from sslcore.app.saved import load_run, outcome_of, pool_and_images, runs_of
from sslcore.app.state import app_state
from sslcore.app.text import mistakes_shown, plain, show_activity
from sslcore.data.dataset import UNLABELLED
from sslcore.experiments.records import RANDOM, StudyRecord
from sslcore.experiments.statistics import Scores
from sslcore.experiments.study import Study
from sslcore.experiments.verdicts import with_learner
from sslcore.progress import silent
from sslcore.training.job import Job
from sslcore.viz.studies import against_budget, colours_of
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run


class Story(NamedTuple):
    project: Project
    run: Run
    simulation: StudyRecord


def tell_story() -> None:
    project, scheduler = app_state().project(story_work.DATA, silent), app_state().scheduler
    runs = runs_of(project)
    # A tab keeps its run even if that fails, or each failure would start another.
    run = next((each for each in runs if each.id == st.session_state.get("story-run")), None)
    run = run or story_work.story_run(project, runs, scheduler)
    st.session_state["story-run"] = run.id
    story = Story(project, run, story_work.story_simulation(project, scheduler))
    number = view_state.chosen("slide", range(1, len(STEPS) + 1), 1)
    title, show = STEPS[number - 1]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header(f":gray[{number}/{len(STEPS)}] {title}", anchor=False)
        for label, move, key in (("Back", -1, "Left"), ("Next", 1, "Right")):
            st.button(
                label,
                type="primary" if move > 0 else "secondary",
                shortcut=key,
                disabled=not 1 <= number + move <= len(STEPS),
                on_click=view_state.put,
                args=("slide", number + move),
            )
    with st.container(key=f"story-{number}"):
        show(story)


def _few_labels(story: Story) -> None:
    pool, index = pool_and_images(story.run.folder, story.project)
    given = np.flatnonzero(pool.labels != UNLABELLED)
    left, right = st.columns([5, 3], gap="large")
    with left:
        by_class = given[np.argsort(pool.labels[given], kind="stable")].reshape(len(story.run.classes), -1)
        in_order = by_class.T.ravel().tolist()
        gallery(
            index,
            (Tile(row, story.run.classes[pool.labels[row]], pool.labels[row]) for row in in_order),
            "strip-of-ten",
        )
    with right:
        st.markdown(
            "Images are cheap. Labels cost someone's time.\n\n"
            f"These **{len(given)}** digits are all that the computer "
            f"is told about. Another **{len(pool.labels) - len(given):,}** come with no label at all:"
        )
        gallery(index, map(Tile, np.flatnonzero(pool.labels == UNLABELLED)[:40].tolist()), "strip-of-ten")


def _unlabelled_data_helps(story: Story) -> None:
    words = "The model guesses labels for the rest, and learns from the guesses that it is sure of."
    stage(story.project, story.run, words)


def _guesses_can_be_wrong(story: Story) -> None:
    run = story.run
    if run.status.is_active:
        _wait_for(story, lambda: not load_run(run.id).status.is_active)
        return
    run.require_model()
    outcome, (_, index), last = outcome_of(run), pool_and_images(run.folder, story.project), run.history[-1]
    left, right = st.columns([5, 3], gap="large")
    with left:
        names, guesses = run.classes, outcome.predictions
        wrong = outcome.confident_mistakes()[:24]
        gallery(
            index, (Tile(n, f"{names[guesses[n]]}? No, {names[outcome.truth[n]]}", guesses[n]) for n in wrong), "wall"
        )
    with right:
        st.markdown(
            "A guess that is learnt from is called a **pseudo-label**. A wrong one teaches the model its own mistake."
            "\n\nOn the left are the mistakes that it is surest of."
        )
        with st.container(horizontal=True):
            st.metric("Guesses learnt from", f"{last.coverage or 0:.0%}")
            st.metric("Of those, wrong", f"{1 - (last.precision or 0):.1%}")


def _choosing_labels(story: Story) -> None:
    if (scores := _race_scores(story)) is None:
        return
    data, budget, index = story.project.raw, story_work.BUDGETS[0], index_images(story.project.raw)
    st.markdown(f"With time for only **{budget}** labels, it matters which. The computer can ask for typical images.")
    for name, title in ((RANDOM, "Picked at random"), (story_work.STRATEGY, "Picked by the computer")):
        first = next(r for r in with_learner(story.simulation.results()) if (r.name, r.budget) == (name, budget))
        rows = sorted(map(data.paths.index, first.picked), key=data.labels.__getitem__)
        left, right = st.columns([5, 2], gap="large", vertical_alignment="center")
        with left:
            st.markdown(f"**{title}:** {len(set(data.labels[rows]))} of the {len(data.classes)} digits")
            gallery(index, (Tile(row, label=data.labels[row]) for row in rows), "strip-of-ten")
        right.metric("Accuracy", f"{scores.curve(name)[budget].mean:.0%}")
    st.caption(
        f"Accuracy is the mean of {story_work.SEEDS} tries, with a simpler and much quicker learner than before."
    )


def _what_it_saves(story: Story) -> None:
    if (scores := _race_scores(story)) is None:
        return
    most = story_work.BUDGETS[-1]
    target = scores.curve(RANDOM)[most].mean
    needed = scores.labels_to_reach(story_work.STRATEGY, target)
    left, right = st.columns([5, 3], gap="large")
    with left:
        figure = against_budget(scores, colours_of(scores.names))
        for trace in figure["data"]:
            trace["name"] = {RANDOM: "picked at random", story_work.STRATEGY: "picked by the computer"}.get(
                trace["name"]
            )
        figure["layout"]["xaxis"]["title"]["font"]["size"] = FONT_SIZE
        plot(figure, "Accuracy against labels", HEIGHT, font_size=FONT_SIZE)
    with right:
        st.markdown(f"To reach **{target:.0%}** accuracy, this many labels are needed:")
        with st.container(horizontal=True):
            st.metric("At random", most)
            st.metric("Well picked", f"{needed:.0f}" if needed else f"over {most}")
        if needed and needed < most:
            st.markdown(f"That saves **{1 - needed / most:.0%}** of the work.")
        alone = Scores(each for each in story.simulation.results() if not each.uses_pool).curve(RANDOM)[most].mean
        st.caption(f"Without the unlabelled images, {most} random labels give {alone:.0%}. Bands are 95% intervals.")


def _race_scores(story: Story) -> Scores | None:
    simulation = story.simulation
    if all(map(simulation.is_done, simulation.trials)):
        return Scores(with_learner(simulation.results()))
    _wait_for(story, lambda: all(map(simulation.is_done, simulation.trials)))
    return None


@st.fragment(run_every=0.5)
@mistakes_shown()
def _wait_for(story: Story, is_ready: Callable[[], bool]) -> None:
    if is_ready():
        st.rerun()
    scheduler = app_state().scheduler
    ahead = scheduler.waiting_for(story.run.id if scheduler.get(story.run.id, Job) else story.simulation.id)
    if ahead:
        st.markdown(plain(f"This is waiting for {ahead}."))
    elif busy := scheduler.get(story.run.id, Job) or scheduler.get(story.simulation.id, Study):
        st.markdown("This is being worked out right now.")
        show_activity(busy.tracker.activity)
    elif failure := next(
        filter(None, [scheduler.ended.get(story.simulation.id), *(r.error for r in story.simulation.results())]), None
    ):
        st.error(plain(failure))


STEPS: tuple[tuple[str, Callable[[Story], None]], ...] = (
    ("Only a few labels", _few_labels),
    ("Unlabelled images help", _unlabelled_data_helps),
    ("Guesses can be wrong", _guesses_can_be_wrong),
    ("Choosing labels well", _choosing_labels),
    ("What that saves", _what_it_saves),
)
