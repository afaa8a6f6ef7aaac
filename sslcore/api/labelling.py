"""Picks, predictions and labels."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from sslcore.annotation.model import AnnotationModel
from sslcore.api.opening import Data, Home, open_data, open_run, with_classes_today
from sslcore.config import TrainConfig
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.data.formats.entries import HUMAN, MODEL, LabelRecord
from sslcore.data.formats.writers import write_labels
from sslcore.data.splits import apply_budget
from sslcore.errors import UserError
from sslcore.models.network import Network
from sslcore.models.tensor_store import TensorStore
from sslcore.progress import Progress, silent
from sslcore.strategies import STRATEGIES, picking
from sslcore.strategies.context import QueryContext
from sslcore.training.inference import infer
from sslcore.training.learner import FittedModel, Learner
from sslcore.training.saved import loading
from sslcore.training.setup import classes_today
from sslcore.training.trainer import require_labels
from sslcore.workspace.annotations import Annotations
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run


class Suggestion(NamedTuple):
    path: str
    score: float
    reason: str


class Prediction(NamedTuple):
    path: str
    label: str
    confidence: float


class ExportableList(list[Any]):
    """A list of picks or predictions that can also be written for an annotation tool."""

    def __init__(self, items: list[Any], data: Dataset, records: list[LabelRecord]) -> None:
        super().__init__(items)
        self.data, self.records = data, records

    def write(self, out: str | Path, format: str = "csv") -> None:
        write_labels(format, self.data, self.records, Path(out))


def pick(
    data: Data,
    count: int = 10,
    strategy: str = "auto",
    *,
    budget: int | None = None,
    run: Run | str | None = None,
    metric: str = "euclidean",
    workspace: Home = None,
    progress: Progress = silent,
    **settings: Any,
) -> ExportableList:
    """`Suggestion`s of what to label next, by a saved run's model or by a quick one of the known labels."""
    STRATEGIES.require(strategy)
    if count < 0 or metric not in ("euclidean", "cosine"):
        raise UserError("The number of picks must be 0 or more, and the metric euclidean or cosine.")
    if run is not None and budget is not None:
        raise UserError("Give a budget or a run, not both: a run has its own labels.")
    _require_one_model(run, settings)
    project = open_data(data, workspace=workspace, progress=progress).snapshot()
    chosen = TrainConfig.from_keywords(settings)
    annotations, cache = project.annotations(), project.workspace.cache
    read, rows = annotations.data, annotations.data.pool
    if run is None:
        labels = apply_budget(read.labels[rows], budget, chosen.seed)
        fitted = AnnotationModel(read, chosen, cache, progress).fit(read, labels)
    else:
        saved = open_run(run, project.workspace.home)
        network, inputs = loading.load_for(saved, read, cache, progress)
        labels, classes = _labels_seen_by(saved, project)
        fitted = FittedModel(replace(Learner.on(read, saved.config, inputs), classes=classes), labels, network)
    context = replace(fitted.context, metric=metric)
    picks = picking.pick(context, strategy, count, chosen.seed, annotations.rejected[rows])
    suggestions = [Suggestion(read.paths[rows[each.row]], each.score, each.reason) for each in picks]
    return ExportableList(suggestions, read, pick_records(picks, context, rows))


def pick_records(picks: list[picking.Pick], context: QueryContext, pool: np.ndarray) -> list[LabelRecord]:
    records = []
    for rank, each in enumerate(picks, 1):
        guess, confidence = context.guess(each.row)
        records.append(LabelRecord(int(pool[each.row]), guess, MODEL, confidence, rank, each.reason))
    return records


def predict(
    run: Run | str, images: str | Path, *, workspace: Home = None, progress: Progress = silent
) -> ExportableList:
    """A `Prediction` for each image in a folder, an archive, an .npz or a single file."""
    saved = with_classes_today(open_run(run, workspace))
    saved.require_model()
    read = loading.read_for(saved, images, progress)
    network, inputs = loading.load_for(saved, read, saved.workspace.cache, progress)
    records = Predictor(network, inputs, saved.classes).guess(np.arange(len(read)), progress)
    predictions = [Prediction(read.paths[each.row], str(each.label), each.confidence or 0) for each in records]
    return ExportableList(predictions, read, records)


class Predictor(NamedTuple):
    network: Network
    inputs: TensorStore  # of every image in the data
    classes: list[str]

    def guess(self, rows: np.ndarray, progress: Progress = silent) -> list[LabelRecord]:
        network, inputs, classes = self
        probabilities = infer(network, inputs.subset(rows), progress).probabilities
        first_of_name = torch.tensor([classes.index(name) for name in classes])  # classes merged since add up
        confidences, guesses = torch.zeros_like(probabilities).index_add_(1, first_of_name, probabilities).max(1)
        guessed = zip(rows.tolist(), guesses.tolist(), confidences.tolist(), strict=True)
        return [LabelRecord(row, classes[guess], MODEL, confidence) for row, guess, confidence in guessed]


def label_records(
    annotations: Annotations, predictor: Predictor | None = None, progress: Progress = silent
) -> list[LabelRecord]:
    """People's labels and, with a `predictor`, its guesses for the other images."""
    data = annotations.data
    records = [LabelRecord(row, name, HUMAN) for row, name in enumerate(data.label_names()) if name is not None]
    if predictor:
        records += predictor.guess(np.flatnonzero((data.labels == UNLABELLED) & ~annotations.excluded), progress)
    return sorted(records)


def export_labels(
    data: Data,
    out: str | Path,
    format: str = "csv",
    *,
    guesses: bool = False,
    run: Run | str | None = None,
    workspace: Home = None,
    progress: Progress = silent,
    **settings: Any,
) -> Mapping[str, int]:
    """Write `label_records`, and return how many came from people and how many from the model."""
    project = open_data(data, workspace=workspace, progress=progress).snapshot()
    _require_one_model(run, settings)
    read, cache, predictor = project.data, project.workspace.cache, None
    if run is not None:
        saved = open_run(run, project.workspace.home)
        predictor = Predictor(*loading.load_for(saved, read, cache, progress), classes_today(saved, project))
    elif guesses:
        require_labels(read.labels[read.pool])
        model = AnnotationModel(read, TrainConfig.from_keywords(settings), cache, progress)
        predictor = Predictor(model.fit(read).network, model.inputs, read.classes)
    records = label_records(project.annotations(), predictor, progress)
    write_labels(format, project.data, records, Path(out))
    return {author: sum(each.author == author for each in records) for author in (HUMAN, MODEL)}


def _require_one_model(run: Run | str | None, settings: dict[str, Any]) -> None:
    if run is not None and "method" in settings:
        raise UserError("Give a method or a run, not both: a run has its own model.")


def _labels_seen_by(run: Run, project: Project) -> tuple[np.ndarray, list[str]]:
    """Today's labels of the pool without those that the run's budget hid, the run's classes first."""
    data, outcome = project.data, run.outcome()
    hidden = set(outcome.digests[outcome.unlabelled & (outcome.truth != UNLABELLED)])
    hidden -= set(outcome.digests[~outcome.unlabelled])
    names = [None if digest in hidden else name for digest, name in zip(data.digests, data.label_names(), strict=True)]
    classes = classes_today(run, project)
    classes += [name for name in data.classes if name not in classes]
    return data.relabelled(names, classes).labels[data.pool], classes
