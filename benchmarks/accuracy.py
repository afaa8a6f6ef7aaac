"""Test accuracy of the methods. Each run takes one thread, and as many run at once as there are cores."""

import json
import multiprocessing
import os
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import torch
from tqdm import tqdm

from benchmarks.common import load, publish
from sslcore.annotation.model import AnnotationModel
from sslcore.config import ResolvedConfig, TrainConfig, resolve
from sslcore.data.cache import digest
from sslcore.data.splits import apply_budget
from sslcore.experiments.simulation import SimulatedSession
from sslcore.experiments.statistics import Scores
from sslcore.methods import BASELINE, METHODS
from sslcore.models.config import ModelConfig
from sslcore.models.tensor_store import TensorStore
from sslcore.strategies.picking import pick
from sslcore.training.inference import infer
from sslcore.training.learner import TrainTestData
from sslcore.training.trainer import build_method
from sslcore.workspace.home import Workspace

SPECIAL = ("adabn", "dann", "fine-tuning", "mil")  # they need a source or groups, and `weak` measures them
SKEW = 10
SCRATCH_SEEDS = 3  # in the safety table, where each seed is 32 runs
PAPER_SEEDS = 1
# The published error; settings shared with the baseline; and the method's own parameters.
PAPERS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "pseudo-label": (
        "16.2, from 21.9",
        {"network": "mlp-dropout", "steps": 4000, "params": {"batch_size": 32, "learning_rate": 0.0003}},
        {"threshold": 0, "weight": 1, "ramp": 1},
    ),
    "ladder": (
        "about 1.1",
        {"network": "mlp-ladder", "steps": 7000, "params": {"batch_size": 100, "learning_rate": 0.01}},
        {"noise": 0.3, "input_weight": 1000, "first_weight": 10, "weight": 0.1, "unlabelled_batch": 100},
    ),
}


class Trial(NamedTuple):
    data: str
    method: str
    budget: int
    seed: int
    skewed: bool = False
    settings: str = "{}"  # as JSON, so that cells can be keys

    def config(self) -> ResolvedConfig:
        return resolve(
            TrainConfig(self.method, seed=self.seed, device="cpu", **json.loads(self.settings)), load(self.data)
        )

    def key(self) -> str:
        """The same for cells that do the same work, such as `auto` and the method that it hands over to."""
        config = self.config()
        work = {name: value for name, value in vars(config).items() if name != "method"}
        return digest(self.data, self.budget, self.skewed, config.method_class.__name__, work)


class Result(NamedTuple):
    accuracy: float  # in percent
    seconds: float


@cache
def inputs_of(data: str, model: ModelConfig) -> TensorStore:
    return model.inputs(load(data), torch.device("cpu"), Workspace().cache)


def skew(rows: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Thin the classes out geometrically, in an order set by the seed, to a tenth for the last."""
    kept = np.random.default_rng(seed).permutation(np.geomspace(1, 1 / SKEW, labels.max() + 1))
    return rows[np.random.default_rng(seed).random(len(rows)) < kept[labels[rows]]]


def measure(trial: Trial) -> tuple[Trial, Result]:
    data, config = load(trial.data), trial.config()
    pool, test = (skew(rows, data.labels, trial.seed) if trial.skewed else rows for rows in (data.pool, data.test))
    labels = apply_budget(data.labels[pool], min(trial.budget, len(pool) // 2), trial.seed)
    inputs = inputs_of(trial.data, config.model)
    torch.optim.SGD([torch.zeros(1)])  # the first optimiser imports for seconds
    started = time.perf_counter()
    method = build_method(config, inputs.subset(pool), labels, len(data.classes))
    method.advance_to(1)
    network, seconds = method.predictor(), time.perf_counter() - started
    return trial, Result(
        100 * float((infer(network, inputs.subset(test)).predictions == data.labels[test]).mean()), seconds
    )


class Bench:
    def __init__(self, journal: Path | None, jobs: int) -> None:
        self.journal, self.jobs = journal, jobs
        lines = journal.read_text().splitlines() if journal and journal.exists() else []
        self.results = {key: Result(*result) for key, result in map(json.loads, lines)}

    def run(self, trials: Iterable[Trial]) -> None:
        wanted = list({trial.key(): trial for trial in trials if trial.key() not in self.results}.values())
        for trial in wanted:
            inputs_of(trial.data, trial.config().model)  # features are computed once, on all cores
        os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
        with multiprocessing.get_context("spawn").Pool(self.jobs) as workers:
            for trial, result in tqdm(workers.imap_unordered(measure, wanted), total=len(wanted), mininterval=10):
                self.results[trial.key()] = result
                if self.journal:
                    with self.journal.open("a") as stream:
                        print(json.dumps([trial.key(), result]), file=stream)

    def mean(self, trials: list[Trial]) -> Result:
        return Result(*np.mean([self.results[trial.key()] for trial in trials], axis=0))

    def fill(self, grid: dict[Any, list[Trial]]) -> dict[Any, Result]:
        self.run(trial for trials in grid.values() for trial in trials)
        return {place: self.mean(trials) for place, trials in grid.items()}


def seeds(count: int, data: str, method: str, budget: int, skewed: bool = False, **settings: Any) -> list[Trial]:
    return [Trial(data, method, budget, seed, skewed, json.dumps(settings)) for seed in range(count)]


def headline(bench: Bench) -> None:
    targets = [
        ("digits", "fixmatch", 40, 3, 95), ("flowers", "poisson", 20, 5, 90), ("CIFAR-10 10k", "auto", 40, 5, 95.5),
        ("EuroSAT", "auto", 40, 5, 85), ("flowers", "auto", 20, 5, 93), ("digits", "auto", 40, 5, 96),
    ]  # fmt: skip
    found = bench.fill({(t, m): seeds(t[3], t[0], m, t[2]) for t in targets for m in (t[1], BASELINE)})
    rows: list[tuple[object, ...]] = [
        ("Data", "Method", "Labels", "Seeds", "Target", "Accuracy", "Labels only", "Seconds")
    ]
    for target in targets:
        ours, baseline = found[target, target[1]], found[target, BASELINE]
        rows.append((*target, f"{ours.accuracy:.2f}", f"{baseline.accuracy:.2f}", f"{ours.seconds:.1f}"))
    publish("headline", rows)


def methods(bench: Bench) -> None:
    columns = {"digits": "scratch", "CIFAR-10 10k": "frozen", "EuroSAT": "frozen"}
    names = [BASELINE, *(name for name in METHODS if name != BASELINE)]
    names = [name for name in names if name not in SPECIAL]
    runnable = [(n, data) for n in names for data, mode in columns.items() if mode in METHODS[n].modes]
    found = bench.fill({(name, data): seeds(3, data, name, 40) for name, data in runnable})

    def entry(name: str, data: str) -> str:
        if (result := found.get((name, data))) is None:
            return "–"
        return (
            f"{result.accuracy:.1f} ({result.accuracy - found[BASELINE, data].accuracy:+.1f}), {result.seconds:.1f} s"
        )

    heading = ("Method", *(f"{data}, {mode}" for data, mode in columns.items()))
    publish("methods", [heading, *((f"`{name}`", *(entry(name, data) for data in columns)) for name in names)])


def safety(bench: Bench) -> None:
    sets = {"CIFAR-10 10k": 5, "EuroSAT": 5, "flowers": 5, "digits": SCRATCH_SEEDS, "Fashion-MNIST 10k": SCRATCH_SEEDS}
    per_class, cases = (1, 4, 25, 100), [(data, skewed) for data in sets for skewed in (False, True)]
    found = bench.fill(
        {
            (data, skewed, labels, method): seeds(sets[data], data, method, labels * len(load(data).classes), skewed)
            for data, skewed in cases
            for labels in per_class
            for method in ("auto", BASELINE)
        }
    )
    rows: list[tuple[object, ...]] = [("Data", "Classes", "Seeds", *(f"{labels} per class" for labels in per_class))]
    for data, skewed in cases:
        pairs = (
            [found[data, skewed, labels, method].accuracy for method in ("auto", BASELINE)] for labels in per_class
        )
        rows.append((data, "skewed" if skewed else "as given", sets[data], *(f"{a:.1f} / {b:.1f}" for a, b in pairs)))
    publish("safety", rows)


def papers(bench: Bench) -> None:
    grid = {}
    for name, (_, shared, own) in PAPERS.items():
        grid[name, BASELINE] = seeds(PAPER_SEEDS, "MNIST", BASELINE, 100, strength=0, **shared)
        grid[name, name] = seeds(
            PAPER_SEEDS, "MNIST", name, 100, strength=0, **shared | {"params": shared["params"] | own}
        )
    found = bench.fill(grid)
    rows: list[tuple[object, ...]] = [("Method", "Steps", "Published error", "Labels only", "Error", "Seconds")]
    for name, (published, shared, _) in PAPERS.items():
        errors = (f"{100 - found[name, method].accuracy:.1f}" for method in (BASELINE, name))
        rows.append((f"`{name}`", f"{shared['steps']:,}", published, *errors, f"{found[name, name].seconds:.0f}"))
    publish("papers", rows)


def picks(bench: Bench) -> None:
    rows: list[tuple[object, ...]] = [("Data", "Classes", "`auto`, seeds 0 to 4", "`random`, seeds 0 to 4")]
    for name in ("CIFAR-10 10k", "EuroSAT", "flowers"):
        data = load(name)
        truth = data.labels[data.pool]
        context = AnnotationModel(data, TrainConfig(), Workspace().cache).fit(data, np.full_like(truth, -1)).context
        covered = (
            [len({truth[each.row] for each in pick(context, strategy, 10, seed)}) for seed in range(5)]
            for strategy in ("auto", "random")
        )
        rows.append((name, len(data.classes), *(", ".join(map(str, counts)) for counts in covered)))
    publish("picks", rows)


def savings(bench: Bench) -> None:
    sets = {"CIFAR-10 10k": 5, "EuroSAT": 5, "flowers": 5, "digits": SCRATCH_SEEDS, "Fashion-MNIST 10k": SCRATCH_SEEDS}
    rows: list[tuple[object, ...]] = [
        ("Data", "Seeds", "`auto`, 1 per class", "3", "5", "`random`, 10 per class", "Labels to match it")
    ]
    for name, count in sets.items():
        data, found = load(name), {}
        classes, truth = len(data.classes), data.labels[data.pool]
        tensors = TrainTestData.split(data, inputs_of(name, resolve(TrainConfig(), data).model))
        rounds = (1, 3, 5) if count == SCRATCH_SEEDS else (1, 2, 3, 4, 5)  # from scratch, each is a whole run
        for method in ("auto", BASELINE):
            rest = data.classes, data.pool, data.copies[data.pool], truth, truth < 0
            sessions = [
                SimulatedSession(strategy, [each * classes for each in per_class], *rest)
                for strategy, per_class in (("auto", rounds), ("random", (10,)))
            ]
            configs = [resolve(TrainConfig(method, seed=seed), data) for seed in range(count)]
            found[method] = Scores(each for one in sessions for config in configs for each in one.run(config, tensors))
        places = [*(("auto", each * classes) for each in (1, 3, 5)), ("random", 10 * classes)]
        cells = [" / ".join(f"{100 * scores.at(*place).mean:.1f}" for scores in found.values()) for place in places]
        needed = found["auto"].labels_to_reach("auto", found["auto"].at(*places[-1]).mean)
        rows.append((name, count, *cells, f"{needed:.0f} of {10 * classes}" if needed else f"over {5 * classes}"))
        print(rows[-1], flush=True)
    publish("savings", rows)


TABLES = {table.__name__: table for table in (headline, methods, safety, papers, picks, savings)}


@click.command(help=f"{__doc__} TABLES: {', '.join(TABLES)}. Default: all.")
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--journal", type=click.Path(path_type=Path), help="Keep results here, and reuse those already in it.")
@click.option("--jobs", default=os.cpu_count(), help="Runs at once.")
def main(tables: tuple[str, ...], journal: Path | None, jobs: int) -> None:
    bench = Bench(journal, jobs)
    for name in tables or TABLES:
        TABLES[name](bench)


if __name__ == "__main__":
    main()
