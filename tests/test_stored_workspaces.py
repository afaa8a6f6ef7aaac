"""Workspaces that a released version stored. Each holds, in a JSON file, what that version said about it."""

import json
import shutil
from pathlib import Path

import pytest

import sslcore
from sslcore.workspace.frames import Frame

HERE = Path(__file__).parent


@pytest.fixture
def expected(home):
    shutil.copytree(HERE / "workspace-1-full", home)
    return json.loads((home / "expected.json").read_text())


def test_labels_and_their_history_are_kept(expected):
    project = sslcore.open_data("moons")
    assert sslcore.inspect(project)["classes"] == expected["classes"]
    assert project.data.label_names()[:5] == expected["labels"]
    assert project.undo() and project.undo() and not project.undo()
    assert sslcore.inspect(project)["classes"] == {"0": 750, "1": 750}


@pytest.mark.parametrize("kind", ["graph", "network", "pretrained", "stopped"])
def test_a_run_says_and_predicts_what_it_did(expected, kind):
    stored = expected["runs"][kind]
    run, guesses = sslcore.open_run(stored["run"]), stored.pop("guesses")
    assert run.summary().items() >= stored.items()
    predicted = [each.label for each in sslcore.predict(run, stored["data"])[: len(guesses)]]
    assert sum(map(str.__ne__, predicted, guesses)) <= 3  # an encoder may run in bfloat16 here


def test_a_stopped_run_ends_as_it_would_have(expected):
    run = sslcore.resume(expected["runs"]["stopped"]["run"])
    assert (run.status, run.accuracy) == ("finished", pytest.approx(expected["resumed_accuracy"], abs=0.005))


def test_studies_keep_their_verdicts(expected, tmp_path):
    for name, stored in expected["studies"].items():
        sslcore.report([name], tmp_path / f"{name}.html")
        assert stored["verdict"] in (tmp_path / f"{name}.html").read_text(encoding="utf-8")


def test_frames_and_renamed_classes_are_kept(home):
    shutil.copytree(HERE / "workspace-1", home)
    report = sslcore.inspect("moons")
    assert (report["classes"], report["excluded"]) == (json.loads((home / "classes.json").read_text()), 1)
    (run,) = sslcore.list_runs()
    assert (run.status, run.budget, run.accuracy) == ("finished", 4, 1)
    assert len(Frame.load(run.frame_file(run.history[-1].step)).rows) == len(run.outcome().labels) == 1000
    guesses = [each.label for each in sslcore.predict(run, "moons")][:1000]
    assert guesses == [("0", "lower")[label] for label in run.outcome().predictions]  # "1" was renamed after the run
