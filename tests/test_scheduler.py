"""The queue, and what the pages ask about work that was planned earlier."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import sslcore
from sslcore.annotation.session import AnnotationSession
from sslcore.api import background
from sslcore.api.training import export_trained
from sslcore.app.present import story_work as story
from sslcore.config import TrainConfig
from sslcore.data.realism import Realism
from sslcore.errors import UserError
from sslcore.experiments.planning import plan_study, resume_study, study_is_outdated
from sslcore.experiments.study import Study
from sslcore.scheduler import Priority, Scheduler, Task
from sslcore.testing.toy_data import blobs
from sslcore.training.job import Job
from sslcore.training.provenance import _gather
from sslcore.training.setup import classes_today, run_is_outdated
from tests.test_runs import until
from tests.test_snapshots import scramble

QUICK = TrainConfig("poisson", 6)


@pytest.fixture
def project(vectors):
    return sslcore.open_data(vectors)


@pytest.fixture
def held_up(project):
    """A scheduler whose running job is paused."""
    scheduler, job = Scheduler(), Job.new(project, QUICK)
    job.pause()
    scheduler.submit(job)
    until(lambda: job.run.status == "paused")
    yield scheduler
    scheduler.close()


def twice_at_once(action):
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: action(), range(2))
    assert first is second
    return first


def test_waiting_work_says_what_is_ahead_and_stops_at_once(project, held_up):
    (paused,) = (job.key for job in held_up.tasks(Job))
    background.conduct(held_up, study := plan_study("compare", project, [6], 1, methods=["poisson"]))
    first, last = (background.train(held_up, project, replace(QUICK, seed=seed)) for seed in (1, 2))
    assert [held_up.waiting_for(name) for name in (paused, study.record.id, last.run.id)] == [
        None,
        "a paused run on vectors.npz",
        "a paused run on vectors.npz, 1 comparison and 1 run",
    ]
    held_up.stop(study)
    held_up.stop(first)
    assert not held_up.tasks(Study) and held_up.waiting_for(last.run.id) == "a paused run on vectors.npz"


def test_work_that_nobody_asked_for_gives_way_and_goes_on_afterwards(project):
    scheduler, study = Scheduler(), plan_study("simulate", project, [3, 6], 12, strategies=["margin"])
    background.conduct(scheduler, study, priority=Priority.IDLE)
    until(lambda: study.record.is_done(study.record.trials[0]))
    (job := Job.new(project, QUICK)).pause()
    scheduler.submit(job)
    until(lambda: job.run.status == "paused")
    assert scheduler.waiting_for(study.record.id) == "a paused run on vectors.npz"
    job.pause(False)
    until(lambda: not scheduler.tasks(Task))
    assert all(map(study.record.is_done, study.record.trials))
    scheduler.close()


def test_a_double_click_makes_one_job(project, held_up):
    job = twice_at_once(lambda: background.train(held_up, project, QUICK))
    held_up.stop(job)
    assert twice_at_once(lambda: background.resume(held_up, project, job.run)).run.id == job.run.id
    twice_at_once(lambda: background.train_again(held_up, project, job.run, [7, 8]))
    assert len(sslcore.list_runs()) == 3
    before = background.train(held_up, project, QUICK)
    scramble(project)
    assert background.train(held_up, project, QUICK) is not before


def test_a_run_made_again_keeps_all_that_it_was_given(project):
    job = Job.new(project, TrainConfig("poisson", 30), realism=Realism(pool_size=100, wrong_labels=0.3, validation=6))
    pool = job.run.pool()
    rows = np.flatnonzero((pool.labels < 0) & (pool.validation < 0))[:4].tolist()
    job.reveal(rows[:2])
    run = job.execute()
    scramble(project)
    again = Job.again(project, run, rows[1:]).execute()
    expected = np.where(np.isin(np.arange(100), rows), pool.truth, pool.labels)
    assert (expected != pool.truth)[expected >= 0].any() and np.array_equal(again.outcome().labels, expected)
    assert (again.budget, again.realism, again.revision, again.reveals) == (34, run.realism, run.revision, [])


def test_results_are_outdated_while_the_labels_differ(project):
    record = sslcore.compare(project, ["poisson"], [6], 1).record
    run = sslcore.list_runs()[0]
    stored = json.loads((run.folder / "run.json").read_text())
    (run.folder / "run.json").write_text(json.dumps(stored | {"revision": None, "fingerprint": None}))
    unstamped = sslcore.open_run(run.id)

    def outdated():
        return {run_is_outdated(run, project), run_is_outdated(unstamped, project), study_is_outdated(record, project)}

    project.mark(skip=[0])
    assert outdated() == {False} and record.test_size == 180
    for change in (scramble, lambda _: project.rename_class("0", "zero"), lambda _: project.mark(exclude=[1])):
        batch = change(project)
        assert outdated() == {True}
        project.undo(batch)
        assert outdated() == {False}


def test_a_study_is_carried_on_as_it_began_or_not_at_all(project, vectors, monkeypatch):
    record = plan_study("compare", project, [6], 1, methods=["poisson"]).record
    scramble(project)
    assert resume_study(project, record).execute() == record
    assert [result.accuracy > 0.95 for result in record.results()] == [True] * 3
    monkeypatch.setattr("sslcore.experiments.comparison.code_key", lambda *_: "upgraded")
    with pytest.raises(UserError, match="The code"):
        resume_study(project, record)
    np.savez(vectors, **blobs(seed=1))
    with pytest.raises(UserError, match="The images"):
        resume_study(sslcore.open_data(vectors), record)


def test_a_methods_code_takes_in_the_methods_that_it_builds_on():
    _gather("sslcore.methods.auto", None, found := {})
    assert {file.stem for file in found} & {"mean_teacher", "fixmatch"} == {"mean_teacher"}


def test_the_story_reuses_only_a_run_of_todays_code_and_labels(project, held_up, monkeypatch):
    monkeypatch.setattr(story, "SETTINGS", QUICK)
    run = Job.new(project, QUICK).execute()
    assert story.story_run(project, [run], held_up) is run
    assert story.story_run(project, [replace(run, code="older")], held_up).id != run.id
    scramble(project)
    assert story.story_run(project, [run], held_up).id != run.id


def test_class_names_follow_renames_and_their_undoing_but_not_relabelling(project):
    undone = project.rename_class("2", "two")
    run = Job.new(project, QUICK).execute()
    project.mark(dict.fromkeys(range(0, 360, 3), "1"))
    assert classes_today(run, project) == ["0", "1", "two"]
    project.undo(undone)
    for old, new in (("0", "spare"), ("1", "0"), ("spare", "1")):
        project.rename_class(old, new)
    assert classes_today(run, project) == ["1", "0", "2"]


def test_a_model_trained_for_download_leaves_no_run(photos, tiny_backbone, home, tmp_path):
    export_trained(sslcore.open_data(photos), TrainConfig(**tiny_backbone), True, tmp_path / "model.safetensors")
    assert (tmp_path / "model.safetensors").exists() and not sslcore.list_runs() and not list(home.glob(".*"))
    assert list(home.glob("cache/features/*"))


def test_the_annotation_score_is_also_balanced(project):
    project.mark(exclude=range(180, 330, 3))
    state = AnnotationSession(project, Scheduler()).current_state()
    score = state.score
    assert state.has_uneven_classes and score.class_accuracy == [1, 1, 1]
    assert (score.balanced_accuracy, score.baseline_balanced_accuracy, score.test_size) == (1, 1, 130)
