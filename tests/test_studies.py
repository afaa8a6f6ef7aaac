import contextlib
import json
import shlex
import subprocess
import sys
import threading

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import sslcore
from sslcore.cli import main
from sslcore.data.arrays import from_arrays
from sslcore.data.realism import Realism
from sslcore.errors import UserError
from sslcore.experiments.planning import plan_study
from sslcore.experiments.playground import SCENES, PlaygroundRun, labels_near
from sslcore.experiments.records import Result
from sslcore.experiments.statistics import Scores
from sslcore.experiments.verdicts import comparison_verdict, savings_table, simulation_verdict
from sslcore.strategies.base import Strategy
from sslcore.testing.toy_data import blobs
from sslcore.training.saved.replay import Replay, side_by_side
from tests.support import EXAMPLES, require, same_tensors
from tests.test_runs import until, weights


@pytest.fixture
def hard(tmp_path):
    np.savez(tmp_path / "hard.npz", **blobs(classes=4, spread=1.1))
    return tmp_path / "hard.npz"


def command(*words):
    result = CliRunner().invoke(main, [*map(str, words), "--json"], catch_exceptions=False)
    return json.loads(result.stdout) if result.exit_code == 0 else result.stderr


def figures(rows):
    return [(row.get("name") or row["strategy"], row["budget"], row["seed"], row["accuracy"]) for row in rows]


def test_cells_share_splits_and_equal_single_runs(hard):
    rows = command(
        "compare", hard, "--methods", "fixmatch:threshold=0.5, poisson", "--budgets", "12,4", "--seeds", 2, "--steps", 9
    )
    assert [row["method"] for row in rows] == ["supervised", "fixmatch", "poisson"] * 4
    for baseline, *others in zip(*[iter(rows)] * 3, strict=True):
        assert {row["baseline_accuracy"] for row in others} == {baseline["accuracy"]}
        assert len({sslcore.open_run(row["run"]).pool().labels.tobytes() for row in (baseline, *others)}) == 1
    alone = sslcore.train(hard, method="fixmatch", params={"threshold": 0.5}, budget=12, seed=1, steps=9)
    assert same_tensors(weights(alone), weights(sslcore.open_run(rows[-2]["run"])))
    assert rows[0]["ceiling"] == sslcore.train(hard, method="supervised").accuracy


def test_a_stopped_sweep_goes_on_and_finished_cells_are_reused(hard):
    request = {"methods": ["fixmatch"], "budgets": [8], "seeds": 2, "steps": 30}
    study = plan_study("compare", sslcore.open_data(hard), **request)
    tracker = study.trial_tracker
    study.trial_tracker = lambda *report: (
        tracker(*report),
        report[0] == "Training" and report[2] == 30 and study.stop(),
    )
    record = study.execute()
    assert [record.is_done(trial) for trial in record.trials] == [True, False, True, False, True]
    assert sslcore.list_runs()[0].status == "stopped" and study.expected_seconds() > 0
    continued = sslcore.compare(hard, **request)
    assert len(sslcore.list_runs()) == 5
    assert figures(continued) == figures(sslcore.compare(hard, **request, workspace=hard.parent / "fresh"))
    sslcore.compare(hard, ["poisson", "fixmatch"], [8], 2, steps=30)
    assert len(sslcore.list_runs()) == 7
    sslcore.open_data(hard).mark({"0": "2"})
    sslcore.compare(hard, **request)
    assert len(sslcore.list_runs()) == 12


def test_one_failed_trial_does_not_end_a_sweep(hard, monkeypatch):
    monkeypatch.setattr("sslcore.methods.poisson.heat_flow", lambda *_: 1 / 0)
    with pytest.warns(UserWarning, match="poisson failed in 1 trial"):
        rows = sslcore.compare(hard, ["poisson", "mixture"], [8], 1)
    assert [(row["accuracy"] is None, bool(row["error"])) for row in rows] == [(0, 0), (1, 1), (0, 0)]
    monkeypatch.undo()
    assert all(
        row["accuracy"] for row in sslcore.compare(hard, ["poisson"], [8], 1, workspace=hard.parent / "workspace")
    )


@pytest.mark.parametrize(
    "words, message",
    [
        ("compare --methods nope --budgets 8", "no method 'nope'"),
        ("compare --methods fixmatch:threshold --budgets 8", "NAME=VALUE"),
        ("compare --methods gan --budgets 8", "cannot run in frozen"),
        ("compare --methods auto --budgets 1,000", "thousands separator"),
        ("compare --methods auto --budgets 9999", "240 training labels"),
        ("compare --methods auto --budgets 1", "at least two classes"),
        ("compare --methods auto --budgets 8 --foreign-classes 3", "fewer than two"),
        ("simulate --strategies nope --budgets 8", "no strategy"),
        ("simulate --strategies auto --budgets 8 --seeds 0", "seeds"),
    ],
)
def test_a_mistake_is_named_and_trains_nothing(hard, words, message):
    name, *options = words.split()
    assert message in command(name, hard, *options) and not sslcore.list_runs()


def table(**accuracies):
    """By name: a row of seeds for each of the budgets 10, 100, ..."""
    return [
        Result(name.replace("_", " "), 10 ** (turn + 1), seed, value)
        for name, rows in accuracies.items()
        for turn, row in enumerate(rows)
        for seed, value in enumerate(row)
    ]


def test_intervals_are_scipys_paired_ones():
    ours, theirs = np.random.default_rng(0).uniform(size=(2, 5))
    gap = Scores(table(a=[ours], b=[theirs])).difference("a", "b", 10)
    assert np.allclose(
        [gap.mean - gap.half_width, gap.mean + gap.half_width], stats.ttest_rel(ours, theirs).confidence_interval()
    )


def test_verdicts_say_what_the_numbers_do():
    baseline, steady = [[0.5, 0.6, 0.7], [0.8, 0.8, 0.8]], [[0.6, 0.7, 0.8], [0.9, 0.91, 0.9]]
    assert comparison_verdict(table(labels_only=baseline, a=steady)) == (
        "With 10 labels, a reaches 70.0%, where labels only would need about 32."
    )
    assert "no clear difference" in comparison_verdict(
        table(labels_only=baseline, a=[[0.9, 0.5, 0.7], [0.9, 0.7, 0.8]])
    )
    assert comparison_verdict(table(labels_only=steady, a=baseline)).startswith("Labels alone win")
    assert "more seeds" in comparison_verdict(table(labels_only=[[0.5]], a=[[0.9]]))
    simulated = table(random=baseline, auto=steady)
    assert simulation_verdict(simulated).startswith("auto reaches with about 31 labels the 80.0%")
    assert savings_table(simulated)[0]["Labels saved"] == "69%"


@pytest.mark.parametrize("seed", range(3))
def test_realism_does_what_each_setting_says(seed):
    data = from_arrays(blobs(per_class=1000, classes=5, dimensions=5))
    changed = Realism(foreign_classes=2, foreign_share=0.5, imbalance=10).apply(data, seed)
    counts = np.bincount(data.labels[changed.pool])
    assert np.allclose([*sorted(counts[:3]), *counts[3:]], [100, 316, 1000, 500, 500], rtol=0.3)
    assert changed.classes == data.classes[:3] and len(changed.test) == 3000 and changed.labels.max() == 2
    assert len(Realism(pool_size=123).apply(data, seed).pool) == 123
    truth = data.labels[data.pool]
    labels, validation = Realism(wrong_labels=0.25, validation=500).reveal(truth, 5, 2500, seed)
    assert ((labels >= 0).sum(), (validation >= 0).sum(), ((labels >= 0) & (validation >= 0)).sum()) == (2000, 500, 0)
    assert (labels != truth)[labels >= 0].mean() == pytest.approx(0.25, abs=0.04)


def test_a_realistic_comparison_with_transfer_and_pretraining(photos, tiny_backbone):
    found = sslcore.compare(
        photos, ["poisson", "transfer"], [8], 1, pretrain=["none", "rotation"], pretrain_steps=3,
        foreign_classes=1, validation=4, **tiny_backbone,
    )  # fmt: skip
    runs = {row["name"]: sslcore.open_run(row["run"]) for row in found}
    assert list(runs) == ["labels only", "poisson", "transfer", "labels only after rotation", "poisson after rotation"]
    assert runs["transfer"].config.mode == "finetune" and found[4]["baseline_accuracy"] == found[3]["accuracy"]
    assert {(run.budget, (run.outcome().labels >= 0).sum(), len(run.classes)) for run in runs.values()} == {(8, 4, 2)}
    assert "validation set picks" in found.verdicts[1]
    assert figures(command(*shlex.split(found.record.command)[1:])) == figures(found)


def test_a_race_starts_from_nothing_and_only_revealed_labels_steer_it(hard, tmp_path):
    rows = command("simulate", hard, "--strategies", "auto", "--budgets", "1,4,10", "--seeds", 2)
    assert [row[:3] for row in figures(rows)] == [
        (n, b, s) for s in (0, 1) for n in ("random", "auto") for b in (1, 4, 10)
    ]
    assert rows[0]["accuracy"] == 0.25 and rows[-1]["accuracy"] > 0.7 and rows[-1]["baseline_accuracy"] > 0.5

    def picked(source):
        return [
            r.picked
            for r in sslcore.simulate(source, ["auto"], [1, 4, 10], 1).results
            if r.name == "auto" and r.uses_pool
        ]

    arrays, rounds = dict(np.load(hard)), picked(hard)
    asked = np.isin(np.arange(240), np.concatenate(rounds).astype(int))
    np.savez(
        tmp_path / "other.npz",
        **arrays | {"y_train": np.where(asked, arrays["y_train"], 0), "y_test": 3 - arrays["y_test"]},
    )
    assert asked.sum() == 10 and picked(tmp_path / "other.npz") == rounds


def test_maps_side_by_side_show_the_same_images_at_the_same_moments(hard):
    runs = [sslcore.open_run(row["run"]) for row in sslcore.compare(hard, ["fixmatch", "poisson"], [8], 1, steps=36)]
    moments = side_by_side([Replay(run, None) for run in runs])
    assert [moment[1].step for moment in moments] == [1, 4, 9, 16, 25, 36]
    for frame, run in zip(moments[-1], runs, strict=True):
        assert (frame.predictions == run.outcome().predictions).all()
        assert np.allclose(frame.layout.points, moments[-1][0].layout.points)


def test_a_report_of_loose_runs_has_their_baseline_and_commands(hard, photos, tmp_path):
    runs = [sslcore.train(hard, method="poisson", budget=8, params={"neighbours": k}) for k in (5, 9)]
    command("report", *(run.id for run in runs), "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("poisson:neighbours=5", "<td>labels only</td>", "--set neighbours=9"))
    assert "already exists" in command("report", runs[0].id, "--out", tmp_path / "report.html")
    with pytest.raises(UserError, match="different data"):
        sslcore.report([runs[0], sslcore.train(photos, method="poisson", mode="scratch")], tmp_path / "mixed.html")


@pytest.mark.parametrize("name", [name for name, scene in SCENES.items() if not scene.shows_picks])
def test_each_scene_shows_what_it_says(name, monkeypatch):
    monkeypatch.setattr("sslcore.experiments.playground.LOOKS", 1)
    data = sslcore.open_data(SCENES[name].data).raw
    playground_run = PlaygroundRun(data, SCENES[name].method, labels_near(data, SCENES[name].near))
    playground_run.work()
    gain = playground_run.views[0].accuracy - playground_run.views[1].accuracy
    assert gain < -0.03 if SCENES[name].data == "overlap" else gain > 0.02


def test_ray_gives_the_same_results_also_after_a_worker_dies(hard, photos, tiny_backbone, tmp_path):
    require(subprocess.run([sys.executable, "-c", "import ray"]).returncode == 0, "Ray")
    import psutil
    import ray

    killed = []

    def kill_one():
        for child in psutil.Process().children(True):
            with contextlib.suppress(psutil.Error):  # Ray's helpers come and go
                if "ray::_call" in "".join(child.cmdline()):
                    child.kill()
                    killed.append(child)
                    break
        return killed

    class Farthest(Strategy):
        def score(self, context, candidates, random):
            return context.embeddings[candidates].norm(dim=1)

    class Broken(Strategy):
        def score(self, context, candidates, random):
            return 1 / 0

    def everything(**where):
        compared = sslcore.compare(
            hard, ["fixmatch", "poisson", EXAMPLES / "rising_threshold.py"], [8], 2, steps=40, **where
        )
        simulated = sslcore.simulate(hard, ["auto", Farthest], [4, 8], 1, **where)
        return figures(compared) + figures(simulated), compared, sslcore.embed(photos, **tiny_backbone, **where)

    threading.Thread(target=until, args=[kill_one], daemon=True).start()
    try:
        there, here = everything(ray="local", workspace=tmp_path / "there"), everything()
        with pytest.warns(UserWarning, match=r"test_studies.py, line \d+: ZeroDivisionError"):
            sslcore.simulate(hard, [Broken], [4, 8], 1, ray="local")
    finally:
        ray.shutdown()
    assert killed and there[0] == here[0] and np.allclose(there[2], here[2], atol=0.05)
    assert sslcore.predict(there[1][1]["run"], hard, workspace=tmp_path / "there")
