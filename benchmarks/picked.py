"""`auto` against the labels-only baseline when a strategy picks the labels, which leaves them uneven and atypical."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product

import click
import numpy as np

import sslcore
from benchmarks.common import DATA, publish
from sslcore.annotation.model import quick_settings
from sslcore.config import ResolvedConfig, TrainConfig, resolve
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.data.splits import apply_budget
from sslcore.strategies.picking import pick
from sslcore.training.inference import infer
from sslcore.training.learner import FittedModel, Learner, TrainTestData
from sslcore.training.trainer import Trainer
from sslcore.workspace.home import Workspace

POINTS = ("moons", "circles", "spirals", "blobs", "overlap")
FOLDERS = {"beans": DATA / "beans", "trashnet": DATA / "trashnet", "EuroSAT": DATA / "eurosat"}
STRATEGIES = ("margin", "entropy", "k-center")
ROUNDS, REPORTED = (1, 2, 4, 7, 10, 17, 25), (2, 4, 10, 25)  # labels per class
SEEDS = 5
NETWORK_STRATEGY = "entropy"
NETWORK_SEEDS, NETWORK_REPORTED = 3, (10,)  # each of these trains two networks


@cache
def load(name: str) -> Dataset:
    data = sslcore.open_data(FOLDERS.get(name, name)).data
    if name != "EuroSAT":
        return data
    rows = np.concatenate([data.pool[::5], data.test[::4]])
    arrays = {field: getattr(data, field)[rows] for field in ("copies", "labels", "roles")}
    return replace(data, paths=[data.paths[r] for r in rows], digests=[data.digests[r] for r in rows], **arrays)


@cache
def prepared(name: str) -> tuple[ResolvedConfig, TrainTestData]:
    """The model that Annotate uses, which is `auto` on points and on features."""
    data = load(name)
    config = resolve(quick_settings(TrainConfig(device="cpu"), data), data)
    return config, TrainTestData.prepare(data, config, Workspace().cache)


def trained(name: str, config: ResolvedConfig, labels: np.ndarray) -> Trainer:
    trainer = Trainer(config, prepared(name)[1].pool, labels, len(load(name).classes))
    trainer.train()
    return trainer


def rounds(name: str, strategy: str, seed: int) -> Iterator[tuple[int, Trainer]]:
    """From one random label per class, each round's model picks the labels of the next."""
    data, (config, tensors) = load(name), prepared(name)
    truth, classes = data.labels[data.pool], len(data.classes)
    learner = Learner(config, tensors, data.classes, data.copies[data.pool])
    labels = apply_budget(truth, classes, seed)
    trainer = trained(name, config, labels)
    for per_class in ROUNDS[1:]:
        context = FittedModel(learner, labels, trainer.method.predictor()).context
        count = per_class * classes - int((labels != UNLABELLED).sum())
        rows = [each.row for each in pick(context, strategy, count, seed)]
        labels[rows] = truth[rows]
        trainer = trained(name, config, labels)
        yield per_class, trainer


def accuracies(name: str, trainer: Trainer) -> list[float]:
    tensors = prepared(name)[1]
    guesses = (infer(each.predictor(), tensors.test).predictions for each in (trainer.method, trainer.baseline))
    return [100 * float((each == tensors.test_truth).mean()) for each in guesses]


def entries(by_seed: list[list[list[float]]]) -> list[str]:
    return [f"{ours:.1f} / {baseline:.1f}" for ours, baseline in np.mean(by_seed, axis=0)]


def quick_table(section: str, names: tuple[str, ...]) -> None:
    rows = [["Data", "Picked by", *(f"{each} per class" for each in REPORTED)]]
    for name, strategy in product(names, STRATEGIES):
        by_seed = [
            [accuracies(name, trainer) for per_class, trainer in rounds(name, strategy, seed) if per_class in REPORTED]
            for seed in range(SEEDS)
        ]
        rows.append([name, f"`{strategy}`", *entries(by_seed)])
    publish(section, rows)


def points() -> None:
    quick_table("picked-points", POINTS)


def features() -> None:
    quick_table("picked-features", tuple(FOLDERS))


def pixels() -> None:
    quick_table("picked-pixels", ("digits",))


def network() -> None:
    """`auto` as Train runs it on pixels, given the labels that Annotate's quick model picked."""
    heading = ["Data", "Picked by", *(f"{each} per class" for each in NETWORK_REPORTED)]
    by_seed = []
    for seed in range(NETWORK_SEEDS):
        config = resolve(TrainConfig(seed=seed, device="cpu"), load("digits"))
        picked = {per_class: each.method.known for per_class, each in rounds("digits", NETWORK_STRATEGY, seed)}
        by_seed.append([accuracies("digits", trained("digits", config, picked[n])) for n in NETWORK_REPORTED])
    publish("picked-network", [heading, ["digits", f"`{NETWORK_STRATEGY}`", *entries(by_seed)]])


TABLES = {table.__name__: table for table in (points, features, pixels, network)}


@click.command(help=f"{__doc__} TABLES: {', '.join(TABLES)}. Default: all.")
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
def main(tables: tuple[str, ...]) -> None:
    for name in tables or TABLES:
        TABLES[name]()


if __name__ == "__main__":
    main()
