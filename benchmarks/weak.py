"""Learning with no labels or weak ones. Each figure is a mean of three seeds, on one thread."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score

import sslcore
from benchmarks import made
from benchmarks.common import load, publish
from sslcore.config import TrainConfig, resolve
from sslcore.data.realism import Realism
from sslcore.data.splits import apply_budget
from sslcore.methods import PRETEXTS
from sslcore.methods.supervised import Probe
from sslcore.models.heads import logistic_regression
from sslcore.training.inference import infer
from sslcore.training.learner import TrainTestData
from sslcore.training.pretraining import Pretraining
from sslcore.training.setup import reveal_budget
from sslcore.training.trainer import Trainer

SEEDS = range(3)
LOOKING = {"network": "cnn-pooled", "resolution": made.CANVAS, "steps": 1500, "strength": 0.1}


def over_seeds(measure: Callable[..., Any], *arguments: Any) -> np.ndarray:
    return np.mean([measure(*arguments, seed) for seed in SEEDS], axis=0)


def probe_before_and_after(name: str, task: str, folder: Path, seed: int) -> tuple[float, float, float]:
    data = load(name)
    phase = Pretraining(resolve(TrainConfig("supervised", pretrain=task, seed=seed), data), data, folder)
    trainer, tensors = phase.trainer(), TrainTestData.prepare(data, phase.config, folder)
    labelled = np.flatnonzero(apply_budget(data.labels[data.pool], 100, seed) >= 0)

    def probe() -> float:
        network = trainer.method.predictor()
        parts = (tensors.pool.subset(np.arange(0, len(data.pool), 10)), tensors.pool.subset(labelled), tensors.test)
        sample, given, test = (infer(network, part).embeddings for part in parts)
        given, test = (F.normalize(each - sample.mean(0)) for each in (given, test))
        targets = F.one_hot(torch.from_numpy(data.labels[data.pool][labelled])).float()
        layer = logistic_regression(given, targets, Probe.Params.resolve().penalty)
        return 100 * float((F.linear(test, *layer).argmax(1).numpy() == tensors.test_truth).mean())

    before = probe()
    trainer.finish()
    return before, probe(), trainer.seconds


def pretraining(folder: Path) -> None:
    sets, rows = ("digits", "EuroSAT"), []
    for task in PRETEXTS:
        found = [over_seeds(probe_before_and_after, name, task, folder) for name in sets]
        rows.append(
            (f"`{task}`", *(f"{after:.1f} ({after - before:+.1f}), {time:.0f} s" for before, after, time in found))
        )
    publish("pretraining", [("Task", *sets), ("Random weights", *(f"{each[0]:.1f}" for each in found)), *rows])


def bag_figures(folder: Path, seed: int) -> list[list[float]]:
    file, label_file, digits = made.bags(folder)
    data, settings = (
        sslcore.open_data(file, label_file=label_file, workspace=folder / "home").data,
        TrainConfig("mil", seed=seed),
    )
    config, pool = resolve(settings, data), reveal_budget(data, settings, Realism())
    tensors, is_nine = TrainTestData.prepare(data, config, folder), digits[data.test] == made.WANTED
    trainer = Trainer(config, tensors.pool, pool.labels, 2, bags=pool.bags)
    trainer.finish()
    rows, is_nine, figures = np.arange(len(data.test)).reshape(-1, made.BAG), is_nine.reshape(-1, made.BAG), []
    for learner in (trainer.method, trainer.baseline):
        seen, positive = infer(learner.predictor(), tensors.test), is_nine.any(1)
        scores = [float(torch.sub(*learner.bag_scores(*seen.subset(bag)))) for bag in rows]
        odds = learner.predictor().head(seen.embeddings).detach().diff().neg().view(rows.shape)
        first = is_nine[np.arange(len(rows)), odds.argmax(1)][positive].mean()
        figures.append([roc_auc_score(positive, scores), first, trainer.seconds])
    return figures


def box_figures(folder: Path, seed: int) -> tuple[float, float, float]:
    file, test, truth = made.cluttered(folder)
    run = sslcore.train(file, method="supervised", mode="scratch", seed=seed, workspace=folder / "home", **LOOKING)
    boxes = np.array([each[3:] for each in sslcore.explain(run, test, folder / f"masks-{seed}")])
    common = (np.minimum(boxes[:, 2:], truth[:, 2:]) - np.maximum(boxes[:, :2], truth[:, :2])).clip(0).prod(1)
    areas = sum((each[:, 2:] - each[:, :2]).prod(1) for each in (boxes, truth))
    return (common / (areas - common) >= 0.5).mean(), run.accuracy, run.train_seconds


def weak(folder: Path) -> None:
    (auc, first, seconds), (plain_auc, plain_first, _) = over_seeds(bag_figures, folder)
    overlap, accuracy, box_seconds = over_seeds(box_figures, folder)
    rows = [
        ("What", "Target", "Measured", "Labels only", "Seconds"),
        ("Bags: AUC", "0.95", f"{auc:.3f}", f"{plain_auc:.3f}", f"{seconds:.0f}"),
        ("Bags: the 9 is ranked first", "90%", f"{first:.1%}", f"{plain_first:.1%}", ""),
        ("Clutter: boxes that overlap by half", "70%", f"{overlap:.1%}", "the same model", f"{box_seconds:.0f}"),
        ("Clutter: accuracy", "", f"{accuracy:.1%}", "the same model", ""),
    ]
    publish("weak", rows)


def domains(folder: Path) -> None:
    source, target = made.two_domains(folder)

    def measure(method: str, budget: int, seed: int) -> tuple[float, float, float]:
        options = {"mode": "scratch", "source": str(source), "workspace": folder / "home"}
        run = sslcore.train(target, method=method, budget=budget, seed=seed, **options)
        return 100 * run.accuracy, 100 * run.baseline_accuracy, run.train_seconds

    rows: list[tuple[object, ...]] = [("Method", "Target labels", "Accuracy", "Labels only", "Seconds")]
    for method, budget in (("adabn", 0), ("dann", 0), ("auto", 0), ("fine-tuning", 100)):
        rows.append((f"`{method}`", budget, *(f"{figure:.1f}" for figure in over_seeds(measure, method, budget))))
    publish("domains", rows)


TABLES = {table.__name__: table for table in (pretraining, weak, domains)}


@click.command(help=f"{__doc__} TABLES: {', '.join(TABLES)}. Default: all.")
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
def main(tables: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in tables or TABLES:
            TABLES[name](Path(folder))


if __name__ == "__main__":
    main()
