"""Work reads its data, labels and code as they were when it was planned, and disturbs no other work."""

import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from safetensors import safe_open
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score

import sslcore
from sslcore.cli import main
from sslcore.config import TrainConfig
from sslcore.devices import cpu_threads
from sslcore.diagnostics.alerts import alerts
from sslcore.errors import UserError
from sslcore.experiments.planning import plan_study
from sslcore.experiments.records import list_records
from sslcore.testing.toy_data import blobs
from sslcore.training.job import Job
from sslcore.workspace.home import Workspace
from tests.support import same_tensors
from tests.test_runs import weights
from tests.test_studies import command

QUICK = {"method": "poisson", "mode": "scratch"}


def scramble(project):
    return project.mark({row: str(row // 7 % 3) for row in range(150)})


def description_of(run, folder):
    sslcore.export_model(run, folder / "model.safetensors")
    with safe_open(folder / "model.safetensors", "pt") as saved:
        return json.loads(saved.metadata()["sslcore"])


@pytest.mark.parametrize(
    "kind, options",
    [("compare", {"methods": ["poisson"]}), ("simulate", {"strategies": ["margin"], "method": "poisson"})],
)
def test_a_study_keeps_the_labels_that_it_was_planned_on(vectors, tmp_path, kind, options):
    project = sslcore.open_data(vectors)
    study = plan_study(kind, project, [9], 1, **options)
    scramble(project)
    undisturbed = plan_study(kind, sslcore.open_data(vectors, workspace=tmp_path / "other"), [9], 1, **options)
    assert [r.accuracy for r in study.execute().results()] == [r.accuracy for r in undisturbed.execute().results()]


def test_a_run_resumes_on_its_own_labels(vectors):
    project, settings = sslcore.open_data(vectors), TrainConfig("fixmatch", 6, steps=20)
    unbroken, job = Job.new(project, settings).execute(), Job.new(project, settings)
    job.execute(progress=lambda activity, *_: activity == "Training" and job.stop())
    project.mark(dict.fromkeys(range(180, 360), "0"), exclude=[0])
    project.rename_class("1", "one")
    resumed = sslcore.resume(job.run.id)
    assert same_tensors(weights(resumed), weights(unbroken)) and resumed.accuracy == unbroken.accuracy > 0.9


COMPARES = """
import json, sys, sslcore
found = sslcore.compare(sys.argv[1], ["poisson", "auto", "prototypes"], [6], 1)
sslcore.pick(sys.argv[2], 1, pretrain="rotation", pretrain_steps=1)
print(json.dumps({row["method"]: row["run"] for row in found}))
"""


def test_cached_results_are_made_again_when_their_code_changes(vectors, photos, home, tmp_path):
    def after_changing(name):
        with (copy / name).open("a") as file:
            file.write("CHANGED = True\n")
        runs = json.loads(subprocess.check_output([sys.executable, "-c", COMPARES, vectors, photos], cwd=copy.parent))
        return {method for method in runs if runs[method] != first[method]}, len(list(home.glob("cache/encoders/*")))

    copy = shutil.copytree(Path(sslcore.__file__).parent, tmp_path / "code/sslcore")
    first = {row["method"]: row["run"] for row in sslcore.compare(vectors, ["poisson", "auto", "prototypes"], [6], 1)}
    sslcore.pick(photos, 1, pretrain="rotation", pretrain_steps=1)
    assert after_changing("methods/prototypes.py") == ({"prototypes"}, 1)
    assert after_changing("models/heads.py") == (first.keys(), 2)


def test_a_reveal_is_taken_once_or_refused(vectors):
    job = Job.new(sslcore.open_data(vectors), TrainConfig("fixmatch", 6, steps=20))
    early, late = np.flatnonzero(job.run.pool().labels < 0)[:4].reshape(2, 2).tolist()
    answers = {}

    def press(activity, *_):
        rows = late if activity == "Predicting" else early
        answers[activity] = job.reveal(rows), job.reveal(rows)

    run = job.execute(progress=press)
    assert (answers["Starting"], answers["Training"], answers["Predicting"]) == ((1, 1), (1, 1), (0, 0))
    assert (run.budget, run.reveals) == (8, [(0, early)])


def test_a_reveal_during_pretraining_outlasts_a_stop(photos):
    job = Job.new(sslcore.open_data(photos), TrainConfig("poisson", 6, pretrain="rotation", pretrain_steps=8))
    rows = np.flatnonzero(job.run.pool().labels < 0)[:3].tolist()
    job.execute(progress=lambda activity, *_: activity == "Pretraining" and (job.reveal(rows), job.stop()))
    assert job.run.status == "stopped" and sslcore.resume(job.run.id).budget == 9 and job.pending_reveals == 3


@pytest.fixture
def rare(tmp_path):
    """One class in a hundred, which looks just like the other. 198 and 2 of the pool have labels."""
    points, labels = np.random.default_rng(0).normal(size=(3000, 20)), (np.arange(3000) % 100 == 0).astype(int)
    known = np.where(np.arange(2000) < 200, labels[:2000], -1)
    np.savez(tmp_path / "rare.npz", x_train=points[:2000], y_train=known, x_test=points[2000:], y_test=labels[2000:])
    return tmp_path / "rare.npz"


def test_a_rare_class_that_is_never_found_shows_everywhere(rare, tmp_path):
    result = command("train", rare, "--method", "supervised")
    guesses = [each.label for each in sslcore.predict(result["run"], rare)][2000:]
    expected = balanced_accuracy_score(np.load(rare)["y_test"].astype(str), guesses)
    assert result["accuracy"] > 0.98 and result["balanced_accuracy"] == pytest.approx(expected) and expected < 0.51
    assert result["baseline_balanced_accuracy"] == result["balanced_accuracy"] and "collapsed" in result["alerts"][0]
    weakest = "The weakest class is “1”, with 0.0% of its test images right."
    assert weakest in CliRunner().invoke(main, ["resume", result["run"]]).stdout
    assert description_of(result["run"], tmp_path)["weakest_class"] == "1"
    found = sslcore.compare(rare, ["self-training"], [200], 1)
    assert f"“1”, with {found.results[1].class_accuracy[1]:.1%}" in found.verdicts[1]
    assert found.table()[0]["Weakest class"] == "1: 0.0%"
    assert found[1]["baseline_balanced_accuracy"] == found[0]["balanced_accuracy"]


@pytest.mark.parametrize("has_test_set", [True, False])
def test_the_collapse_alert_goes_by_what_is_found_and_not_by_label_counts(has_test_set):
    def alerts_for(guesses, labelled):
        labels = np.where(np.isin(np.arange(2000), labelled), truth, -1)
        recalls = [[(guesses == truth)[truth == label].mean() for label in (0, 1)]] if has_test_set else []
        return alerts(guesses, labels, ["sound", "cracked"], None, None, None, *recalls)

    truth = (np.arange(2000) % 100 == 0).astype(int)
    memorised = np.where(np.arange(2000) < 200, truth, 0)
    assert "collapsed" in alerts_for(memorised, np.arange(200))[0]
    assert alerts_for(truth, [*range(1, 52), *range(0, 1300, 100)]) == []


def test_picks_and_guesses_come_from_the_method_asked_for(tmp_path):
    arrays = blobs(spread=1.1)
    np.savez(file := tmp_path / "few.npz", **arrays | {"y_train": np.where(np.arange(180) < 9, arrays["y_train"], -1)})
    for method in ("prototypes", "supervised"):
        run = sslcore.train(file, method=method)
        assert sslcore.pick(file, 5, "margin", method=method) == sslcore.pick(file, 5, "margin", run=run)
        sslcore.export_labels(file, tmp_path / f"{method}.csv", guesses=True, method=method)
        sslcore.export_labels(file, tmp_path / f"{run.id}.csv", run=run)
        assert (tmp_path / f"{method}.csv").read_text() == (tmp_path / f"{run.id}.csv").read_text()
    with pytest.raises(UserError, match="no method 'nope'"):
        sslcore.pick(file, method="nope")


def test_an_export_changes_no_setting_under_other_threads(vectors, tmp_path):
    def settings():
        return torch.backends.mkldnn.enabled, torch.compiler.is_compiling(), torch.compiler.is_exporting()

    run, seen = sslcore.train(vectors, method="poisson", budget=6), {settings()}
    export = threading.Thread(target=sslcore.export_model, args=(run, tmp_path / "model.onnx"))
    export.start()
    while export.is_alive():
        seen.add(settings())
        export.join(0.002)
    assert len(seen) == 1 and (tmp_path / "model.onnx").exists()


def test_a_thread_that_starts_during_training_keeps_its_cores():
    usual = torch.get_num_threads()
    with cpu_threads(usual + 1), ThreadPoolExecutor(1) as other:
        assert (torch.get_num_threads(), other.submit(torch.get_num_threads).result()) == (usual + 1, usual)


def test_predictions_and_exports_use_todays_class_names(photos, tmp_path):
    project = sslcore.open_data(photos)
    run = sslcore.train(project, **QUICK)
    project.rename_class("red", "crimson")
    project.mark({"red/red0.png": "blue", "red/red1.png": "blue"})
    project.rename_class("green", "blue")
    assert {each.label for each in sslcore.predict(run, photos)} == {"crimson", "blue"}
    assert description_of(run, tmp_path)["classes"] == ["blue", "blue", "crimson"]


def test_an_exported_accuracy_has_its_count_and_interval(photos, tmp_path):
    about = description_of(sslcore.train(photos, **QUICK), tmp_path)
    assert (about["accuracy"], about["test_size"]) == (1, 18)
    assert about["accuracy_interval"] == pytest.approx(tuple(binomtest(18, 18).proportion_ci(method="wilson")))


def test_an_open_zip_outlives_the_cache(photos, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "zipped", "zip", photos))
    project = sslcore.open_data(archive)
    before = project.data.picture(3).tobytes()
    sslcore.delete("cache/archives", "cache/scans")
    assert project.data.picture(3).tobytes() == before
    sslcore.delete("cache/archives")
    sslcore.export_labels(project, tmp_path / "out", "folders")
    assert len(list(tmp_path.glob("out/*/*.png"))) == 90
    sslcore.delete("cache/archives")
    archive.write_bytes(b"something else")
    with pytest.raises(UserError, match="changed after it was read"):
        project.data.picture(3)


def with_extra_fields(value):
    if isinstance(value, dict):
        return {name: with_extra_fields(each) for name, each in value.items()} | {"from_a_later_version": 1}
    return [with_extra_fields(each) for each in value] if isinstance(value, list) else value


def test_unknown_fields_and_damaged_records_break_no_list(photos, tiny_backbone, home):
    found = sslcore.compare(photos, ["poisson"], [6], 1, **tiny_backbone)
    summaries = [run.summary() for run in sslcore.list_runs()]
    for file in (*home.glob("runs/*/run.json"), *home.glob("studies/**/*.json")):
        file.write_text(json.dumps(with_extra_fields(json.loads(file.read_text()))))
    assert [run.summary() for run in sslcore.list_runs()] == summaries
    for damage in ("[]", "{}", '{"status": "finished"}', '{"cel'):
        (home / "runs" / summaries[0]["run"] / "run.json").write_text(damage)
        (home / "studies/compare-damaged.json").write_text(damage)
        assert [run.summary() for run in sslcore.list_runs()] == summaries[1:]
        assert [record.results() for record in list_records(Workspace())] == [found.results]


WAITS_WHILE_WRITING = """
import pathlib, sys
from sslcore.files import staged
with staged(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


def test_what_a_killed_export_left_is_removed_but_not_a_live_ones(vectors, tmp_path):
    out = tmp_path / "exports"
    words = [sys.executable, "-c", WAITS_WHILE_WRITING, out / "slow.csv"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        sslcore.export_labels(vectors, out / "first.csv")
        assert [file.read_text() for file in out.rglob("slow.csv")] == ["half"]
        writer.kill()
    sslcore.export_labels(vectors, out / "second.csv")
    assert sorted(file.name for file in out.iterdir()) == ["first.csv", "second.csv"]
