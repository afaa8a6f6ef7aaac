"""A user's own method or strategy, from one file."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner

import sslcore
from sslcore.cli import main
from sslcore.experiments.planning import plan_study, resume_study
from sslcore.methods import METHODS
from sslcore.methods.fixmatch import FixMatch
from sslcore.methods.poisson import Poisson
from sslcore.methods.supervised import Supervised
from sslcore.strategies.base import Strategy
from sslcore.testing import check_method, check_strategy
from sslcore.testing.toy_data import blobs
from sslcore.training.job import Job
from sslcore.viz.runs import detail_charts
from tests.support import EXAMPLES, same_tensors
from tests.test_runs import weights

COPY = "from sslcore.methods.fixmatch import FixMatch\n\n\nclass Mine(FixMatch):\n    pass\n"
BROKEN = COPY.replace("pass", "def loss(self, batch):\n        return {'a': self.network(batch.rows)}")


@pytest.fixture
def method(tmp_path):
    return Path(shutil.copy(EXAMPLES / "rising_threshold.py", tmp_path))


@pytest.fixture
def strategy(tmp_path):
    return Path(shutil.copy(EXAMPLES / "doubtful_and_far.py", tmp_path))


@pytest.fixture
def write(tmp_path):
    def written(text, name="mine.py"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return written


def command(*words):
    result = CliRunner().invoke(main, [*map(str, words), "--json"], catch_exceptions=False)
    return result.stderr if result.exit_code else json.loads(result.stdout)


def test_the_examples_keep_the_contracts_and_are_short(method, strategy):
    check_method(method)
    check_strategy(f"{strategy}:distance_weight=2")
    assert len(method.read_text().splitlines()) < 40


def test_a_file_a_class_and_the_built_in_give_the_same_weights(vectors, write):
    class Lenient(FixMatch):
        class Params(FixMatch.Params):
            threshold = 0.4

    options = {"budget": 6, "steps": 10}
    built_in = sslcore.train(vectors, method="fixmatch", params={"threshold": 0.4}, **options)
    for choice in (Lenient, f"{write(COPY)}:threshold=0.4", f"{write(COPY)}:Mine:threshold=0.4"):
        assert same_tensors(weights(sslcore.train(vectors, method=choice, **options)), weights(built_in))


def test_it_is_taken_wherever_a_name_is(vectors, method, strategy):
    run = command("train", vectors, "--method", method, "--budget", 6, "--steps", 9, "--set", "start=0.2")
    assert run["method"] == "rising-threshold" and sslcore.open_run(run["run"]).config.params["start"] == 0.2
    assert "Chosen by doubtful-and-far" in command("pick", vectors, "--strategy", strategy, "--budget", 6)[0]["reason"]
    near, far = (f"{strategy}:distance_weight={weight}" for weight in (0, 10))
    rows = command("simulate", vectors, "--strategies", f"{near},{far}", "--budgets", "3,9", "--seeds", 1)
    assert len({row["strategy"] for row in rows if row["accuracy"]}) == 3
    listed = command("list", "--plugin", method, "--plugin", strategy)
    assert (listed["methods"][-1]["name"], listed["strategies"][-1]["name"]) == ("rising-threshold", "doubtful-and-far")
    X, truth, *_ = blobs().values()
    y = np.where(np.arange(180) < 6, truth, -1)
    assert sslcore.SemiSupervisedClassifier(method, steps=30).fit(X, y).score(X, truth) > 0.95
    assert sslcore.query(X, y, 5, near, 0).tolist() == sslcore.query(X, y, 5, "least-confidence", 0).tolist()


def test_a_subclass_is_never_swapped_for_its_bases_stand_in_or_graph(vectors):
    class Inverted(Supervised):
        def loss(self, batch):
            return {"labelled": -super().loss(batch)["labelled"]}

    class Scrambled(Poisson):
        def graph_space(self):
            return self.features.roll(1, 0)[torch.randperm(180, generator=torch.Generator().manual_seed(0))]

    found = sslcore.compare(vectors, ["poisson", Scrambled, Inverted], [6], 1, steps=30)
    assert {row["name"] for row in found if row["accuracy"] > 0.9} == {"labels only", "poisson"}


def test_an_edit_makes_only_that_files_results_again(vectors, method, strategy, write):
    def runs():
        found = sslcore.compare(vectors, [method, other, "poisson"], [6], 1, steps=5)
        simulation = sslcore.simulate(vectors, [strategy, "margin"], [3, 6], 1)
        return {(row["name"], row["run"]) for row in found} | {(t.name, t.key) for t in simulation.record.trials}

    other, before = write(COPY), None
    for file, changed in (
        (None, None),
        (None, set()),
        (method, {"rising-threshold"}),
        (strategy, {"doubtful-and-far"}),
    ):
        if file:
            stamp = file.stat()
            file.write_text(file.read_text().replace("0.5", "0.4"))
            os.utime(file, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))  # as an edit within one second looks
        after = runs()
        assert before is None or {name for name, _ in after - before} == changed
        before = after


def test_a_class_with_no_file_of_its_own_is_never_taken_from_the_cache(vectors):
    def accuracy(sign):
        class Signed(Supervised):
            def loss(self, batch):
                return {"labelled": sign * super().loss(batch)["labelled"]}

        return sslcore.compare(vectors, [Signed], [6], 1, steps=30)[-1]["accuracy"]

    assert accuracy(-1) < 0.5 < accuracy(1)


def test_a_stored_run_is_used_without_its_plugin_and_never_loads_it(vectors, write, tmp_path):
    file = write(COPY + f"open({str(tmp_path / 'loaded')!r}, 'w').close()\n")
    findings = sslcore.compare(vectors, [file], [6], 1, steps=5)
    job = Job.new(project := sslcore.open_data(vectors), sslcore.config.TrainConfig("mine", 6, steps=40))
    run = job.execute(progress=lambda activity, *_: activity == "Training" and job.stop())
    METHODS.plugins.clear()
    (tmp_path / "loaded").unlink()

    assert len(sslcore.predict(run.id, vectors)) == 360 and sslcore.pick(vectors, 1, run=run.id)
    sslcore.report(findings, tmp_path / "report.html")
    assert f"--plugin {file}" in findings.record.command and f"--plugin {file}" in command("resume", run.id)
    for from_a_page in (
        lambda: resume_study(project, findings.record),
        lambda: plan_study("compare", project, [6], 1, methods=[str(file)]),
        lambda: plan_study("simulate", project, [6], 1, strategies=[str(file)]),
    ):
        with pytest.raises(sslcore.UserError, match="There is no"):
            from_a_page()
    assert not (tmp_path / "loaded").exists()
    assert "has changed" in command("resume", run.id, "--plugin", write(COPY, "edited.py"))
    assert command("resume", run.id, "--plugin", file)["status"] == "finished"


@pytest.mark.parametrize(
    "text, said",
    [
        (BROKEN, "mine.py, line 6: "),
        (
            COPY.replace("pass", "def loss(self, batch):\n        pass"),
            "mine.py, line 4: TypeError: loss has to return",
        ),
        (COPY.replace("pass", "def loss(self"), "mine.py, line 5: '(' was never closed"),
        ("\nimport no_such_package", "mine.py, line 2: ModuleNotFoundError"),
        (COPY.replace("pass", "name = 'fixmatch'"), "mine.py, line 4: the name 'fixmatch' is built in"),
        (COPY.replace("pass", "name = 'rotation'"), "is built in"),
        (COPY.replace("pass", "class Params(FixMatch.Params):\n        new = 1"), "line 5: TypeError: Declare new as"),
        (COPY + "class Other(FixMatch):\n    pass", "mine.py:Mine or "),
        (BROKEN.replace("self.network(batch.rows)", "batch.labelled"), "The term 'a' has to be a tensor of one number"),
        (BROKEN.replace("(batch.rows)", "(batch.labelled)[:0].mean()"), ", in “a”. See "),
        ("value = 1", "defines no method"),
    ],
)
def test_a_mistake_names_the_users_file_and_line(vectors, write, text, said):
    assert said in command("train", vectors, "--method", write(text), "--steps", 2)


def test_a_strategys_mistakes_are_named_too(vectors, strategy):
    text = strategy.read_text()
    for new, said in (
        ("doubt[[999]]", "line 16: IndexError"),
        ("doubt[:3]", "line 6: ValueError"),
        ("doubt / 0 * 0", "NaN"),
    ):
        strategy.write_text(text.replace("doubt + self.params.distance_weight * distance", new))
        assert said in command("pick", vectors, "--strategy", strategy, "--budget", 6)


def test_a_comparison_says_which_method_failed(vectors, write):
    with pytest.warns(UserWarning, match=r"mine failed in 2 trials. .*mine.py, line 6"):
        found = sslcore.compare(vectors, [write(BROKEN), "poisson"], [6], 2)
    assert found.verdicts[-1].startswith("mine failed") and "mine failed" in found._repr_html_()


def test_whatever_a_method_shows_is_charted_as_what_it_is(vectors):
    class Showing(FixMatch):
        def loss(self, batch):
            self.shown |= {"Number": 0.5, "By row": batch.labelled[:5, 0], "By class": torch.ones(3)}
            return super().loss(batch)

    run = sslcore.train(vectors, method=Showing, budget=6, steps=2)
    charts = dict(detail_charts(run, run.history[-1]))
    assert [len(charts[title]["data"][0]["y"]) for title in ("By row", "By class")] == [5, 3]
    assert charts["Number"]["data"][0]["y"][-1] == 0.5 and len(charts["By row"]["layout"]["xaxis"]["ticktext"]) == 5


def test_two_plugins_of_one_name_are_not_taken_for_one(vectors, write):
    with pytest.raises(sslcore.UserError, match="Two plug-ins are named 'mine'"):
        sslcore.compare(vectors, [write(COPY, "a.py"), write(COPY, "b.py")], [6])


def test_the_contracts_catch_what_they_are_for():
    class Unseeded(FixMatch):
        def loss(self, batch):
            return super().loss(batch._replace(labelled=batch.labelled + 0.01 * torch.randn_like(batch.labelled)))

    class Forgetful(FixMatch):
        calls = 0

        def loss(self, batch):
            self.calls += 1
            return super().loss(batch._replace(labelled=batch.labelled + 0.001 * self.calls))

    class Detached(FixMatch):
        def loss(self, batch):
            return super().loss(batch) | {"idle": self.guess(batch.unlabelled).mean()}

    class Meddling(Strategy):
        def score(self, context, candidates, random):
            return context.embeddings.mul_(2)[candidates, 0]

    class Repeating(Strategy):
        def choose(self, context, candidates, count, random):
            return candidates[[0] * count], np.zeros(count)

    for check, plugin, said in (
        (check_method, Unseeded, "self.random"),
        (check_method, Forgetful, "register_buffer"),
        (check_method, Detached, "'idle' has no gradient"),
        (check_strategy, Meddling, "changes its context"),
        (check_strategy, Repeating, r"test_plugins.py, line \d+: .* different rows"),
    ):
        with pytest.raises(AssertionError, match=said):
            check(plugin)


def test_an_installed_package_offers_its_own_and_a_broken_one_is_left_out(method, strategy, tmp_path):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    entries = "a = rising_threshold\nb = doubtful_and_far:DoubtfulAndFar\nc = gone"
    (info / "entry_points.txt").write_text(f"[sslcore.plugins]\n{entries}\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = subprocess.run([sys.executable, "-m", "sslcore", "list"], env=environment, capture_output=True, text=True)
    assert (
        "rising-threshold" in done.stdout and "doubtful-and-far" in done.stdout and "gone was left out" in done.stderr
    )


def test_a_module_beside_a_plugin_counts_as_its_code(write, tmp_path, monkeypatch):
    from sslcore.training import provenance

    monkeypatch.syspath_prepend(tmp_path)
    write("from my_constants import RATE\n" + COPY, "uses_constants.py")
    keys = []
    for text in ("RATE = 1", "RATE = 1", "RATE = 2"):
        write(text, "my_constants.py")
        provenance._as_first_seen.cache_clear()  # as in a new process
        keys.append(provenance.key_of(importlib.import_module("uses_constants").Mine))
    assert keys[0] == keys[1] != keys[2]
