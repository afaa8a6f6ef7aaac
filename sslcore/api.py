"""The Python API. The command line and the dashboard are thin fronts on the same functions."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sslcore import active
from sslcore.data import sources
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.data.splits import apply_budget, copies_across_split
from sslcore.errors import UserError
from sslcore.exchange.writers import Record, write_labels
from sslcore.networks.classifier import Network
from sslcore.networks.inputs import Inputs
from sslcore.progress import Progress, silent
from sslcore.runs import models
from sslcore.runs.assessment import Assessor
from sslcore.runs.job import Job
from sslcore.training.inference import infer, situation_of
from sslcore.training.recipe import Settings
from sslcore.training.trainer import require_labels
from sslcore.workspace.home import Workspace
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, Status, find_run, run_ids

Data = Project | str | Path
Home = str | Path | None


class Suggestion(NamedTuple):
    path: str
    score: float
    reason: str


class Prediction(NamedTuple):
    path: str
    label: str
    confidence: float


class Exportable(list[Any]):
    """A list of picks or predictions that can also be written for an annotation tool."""

    def __init__(self, items: list[Any], data: Dataset, records: list[Record]) -> None:
        super().__init__(items)
        self.data, self.records = data, records

    def write(self, out: str | Path, format: str = "csv") -> None:
        write_labels(format, self.data, self.records, Path(out))


def open_data(
    data: Data,
    *,
    workspace: Home = None,
    folder_classes: bool | None = None,
    label_file: str | Path | None = None,
    progress: Progress = silent,
) -> Project:
    """A built-in name, a folder, a zip or an .npz, with the labels that the workspace holds for it."""
    if isinstance(data, Project):
        return data
    return Project(Workspace(workspace), data, folder_classes, label_file, progress)


def inspect(data: Data, *, workspace: Home = None) -> dict[str, Any]:
    """What was read, what was skipped and why."""
    project = open_data(data, workspace=workspace)
    annotations, file = project.annotations(), project.file_labels
    read = annotations.data
    return {
        "images": len(read),
        "classes": read.class_counts(),
        "unlabelled": int((read.labels == UNLABELLED).sum()),
        "skipped": [each._asdict() for each in read.skipped],
        "test_size": len(read.test),
        "excluded": int(annotations.excluded.sum()),
        "copies_across_split": [{"test": test, "train": train} for test, train in copies_across_split(read)],
        "labels_without_image": annotations.orphans,
        "label_file_problems": [each._asdict() for each in file.problems] if file else [],
    }


def train(
    data: Data,
    *,
    workspace: Home = None,
    use_held_out: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Run:
    """Train a method and its labels-only baseline, and save the run. `settings` are those of `Settings`."""
    project = open_data(data, workspace=workspace, progress=progress)
    return Job.new(project, Settings(**settings), use_held_out=use_held_out).execute(progress=progress)


def resume(run: Run | str, *, workspace: Home = None, progress: Progress = silent) -> Run:
    """Take a stopped, failed or interrupted run to its end. On a CPU it ends as an unbroken run would."""
    saved = open_run(run, workspace)
    if saved.status == Status.FINISHED:
        return saved
    return Job.resume(_project_of(saved, progress), saved).execute(progress=progress)


def list_runs(workspace: Home = None) -> list[Run]:
    """Newest first."""
    home = Workspace(workspace)
    return [find_run(home, run_id) for run_id in run_ids(home)]


def open_run(run: Run | str, workspace: Home = None) -> Run:
    return run if isinstance(run, Run) else find_run(Workspace(workspace), run)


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
) -> Exportable:
    """`Suggestion`s of what to label next, by a saved run's model or by a quick one of the known labels."""
    active.find_strategy(strategy)
    if count < 0 or metric not in ("euclidean", "cosine"):
        raise UserError("The number of picks must be 0 or more, and the metric euclidean or cosine.")
    if run is not None and budget is not None:
        raise UserError("Give a budget or a run, not both: a run has its own labels.")
    project, chosen = (
        open_data(data, workspace=workspace, progress=progress),
        Settings(**settings),
    )
    annotations, cache = project.annotations(), project.workspace.cache
    read, rows = annotations.data, annotations.data.pool
    if run is None:
        labels = apply_budget(read.labels[rows], budget, chosen.seed)
        situation = Assessor(read, chosen, cache, progress).assess(read, labels).situation
    else:
        saved = open_run(run, project.workspace.home)
        network, inputs = models.load_for(saved, read, cache, progress)
        pool, (labels, classes) = inputs.subset(rows), _labels_seen_by(saved, read)
        situation = situation_of(saved.recipe, network, pool, infer(network, pool), labels, classes, read.copies[rows])
    picks = active.pick(replace(situation, metric=metric), strategy, count, chosen.seed, annotations.passed[rows])
    suggestions = [Suggestion(read.paths[rows[each.row]], each.score, each.reason) for each in picks]
    return Exportable(suggestions, read, pick_records(picks, situation, rows))


def pick_records(picks: list[active.Pick], situation: active.Situation, pool: np.ndarray) -> list[Record]:
    records = []
    for rank, each in enumerate(picks, 1):
        guess, confidence = situation.guess(each.row)
        records.append(Record(int(pool[each.row]), guess, "model", confidence, rank, each.reason))
    return records


def predict(run: Run | str, images: str | Path, *, workspace: Home = None, progress: Progress = silent) -> Exportable:
    """A `Prediction` for each image in a folder, a zip, an .npz or a single file."""
    saved = open_run(run, workspace)
    saved.require_model()
    cache = saved.workspace.cache
    read = sources.read(sources.locate(images), cache, progress)
    network, inputs = models.load_for(saved, read, cache, progress)
    records = guess_records(network, inputs, saved.classes, np.arange(len(read)), progress)
    predictions = [Prediction(read.paths[each.row], str(each.label), each.confidence or 0) for each in records]
    return Exportable(predictions, read, records)


def guess_records(
    network: Network, inputs: Inputs, classes: list[str], rows: np.ndarray, progress: Progress = silent
) -> list[Record]:
    confidences, guesses = infer(network, inputs.subset(rows), progress).probabilities.max(1)
    guessed = zip(rows.tolist(), guesses.tolist(), confidences.tolist(), strict=True)
    return [Record(row, classes[guess], "model", confidence) for row, guess, confidence in guessed]


def label_records(
    project: Project,
    guesses: bool = False,
    run: Run | str | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> list[Record]:
    """People's labels and, if asked for, a model's guesses for the other images."""
    annotations, cache = project.annotations(), project.workspace.cache
    read = annotations.data
    records = [Record(row, name, "human") for row, name in enumerate(read.label_names()) if name is not None]
    if not guesses and run is None:
        return records
    if run is None:
        require_labels(read.labels[read.pool])
        assessor = Assessor(read, Settings(**settings), cache, progress)
        network, inputs, classes = assessor.assess(read).network, assessor.inputs, read.classes
    else:
        saved = open_run(run, project.workspace.home)
        (network, inputs), classes = models.load_for(saved, read, cache, progress), saved.classes
    unlabelled = np.flatnonzero((read.labels == UNLABELLED) & ~annotations.excluded)
    return sorted(records + guess_records(network, inputs, classes, unlabelled, progress))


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
    project = open_data(data, workspace=workspace, progress=progress)
    records = label_records(project, guesses, run, progress, **settings)
    write_labels(format, project.data, records, Path(out))
    return {source: sum(each.source == source for each in records) for source in ("human", "model")}


def refit(run: Run | str, *, workspace: Home = None, progress: Progress = silent) -> Run:
    """Train a run's recipe again on every label, the held-out ones too. Nothing is left to score it on."""
    saved = open_run(run, workspace)
    return Job.new(_project_of(saved, progress), saved.recipe.settings(), use_held_out=True).execute(progress=progress)


def export_model(run: Run | str, out: str | Path, *, workspace: Home = None) -> None:
    """Write ONNX and safetensors, with class names and preprocessing, that work without sslcore."""
    models.export_model(open_run(run, workspace), Path(out))


def _project_of(run: Run, progress: Progress) -> Project:
    return Project(run.workspace, run.source, run.folder_classes, run.label_file, progress)


def _labels_seen_by(run: Run, data: Dataset) -> tuple[np.ndarray, list[str]]:
    """Today's labels of the pool without those that the run's budget hid, the run's classes first."""
    outcome = run.outcome()
    hidden = set(outcome.digests[outcome.unlabelled & (outcome.truth != UNLABELLED)])
    hidden -= set(outcome.digests[~outcome.unlabelled])
    names = [None if digest in hidden else name for digest, name in zip(data.digests, data.label_names(), strict=True)]
    classes = list(dict.fromkeys([*run.classes, *data.classes]))
    return data.relabelled(names, classes).labels[data.pool], classes
