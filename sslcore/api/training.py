"""Training a model, and taking it away."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from sslcore.api.opening import Data, Home, open_data, open_run, with_classes_today
from sslcore.api.plugins import settings_from
from sslcore.api.results import SavedRun
from sslcore.config import TrainConfig, resolve
from sslcore.data.realism import Realism
from sslcore.errors import UserError
from sslcore.files import require_unused, scratch_folder
from sslcore.keywords import public
from sslcore.params import FROZEN
from sslcore.progress import Progress, bars
from sslcore.registry import Choice
from sslcore.training.job import Job
from sslcore.training.saved import export
from sslcore.training.setup import project_of
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, Status


@public()
def train(
    data: Data,
    *,
    method: Choice = "auto",
    budget: int | None = None,
    seed: int = 0,
    params: Mapping[str, object] | None = None,
    pretrain: str | None = None,
    source: str | Path | None = None,
    use_held_out: bool = False,
    mode: str | None = None,
    backbone: str | None = None,
    weights: str | Path | None = None,
    resolution: int | None = None,
    device: str | None = None,
    steps: int | None = None,
    network: str | None = None,
    flip: bool | None = None,
    strength: float | None = None,
    pretrain_steps: int | None = None,
    foreign_classes: int = 0,
    foreign_share: float = 1.0,
    imbalance: float = 1.0,
    wrong_labels: float = 0.0,
    pool_size: int = 0,
    validation: int = 0,
    workspace: Home = None,
    progress: Progress = bars,
) -> SavedRun:
    """Train a method and its labels-only baseline, and save the run.

    A run has `accuracy`, `baseline_accuracy`, `summary()`, `to_pandas()`, `figures()` and `show()`.

    >>> run = sslcore.train("moons", method="poisson", budget=4)
    >>> run.accuracy > run.baseline_accuracy
    True
    """
    settings, realism = settings_from(locals()), Realism.from_keywords(locals())
    project = open_data(data, workspace=workspace, progress=progress)
    return SavedRun.of(Job.new(project, settings, use_held_out, realism).execute(progress=progress))


@public(mode="It has no effect here.")
def embed(
    data: Data,
    *,
    ray: str | None = None,
    mode: str | None = None,
    backbone: str | None = None,
    weights: str | Path | None = None,
    resolution: int | None = None,
    device: str | None = None,
    workspace: Home = None,
    progress: Progress = bars,
) -> np.ndarray:
    """The backbone's features, with a row for each image. They are cached for all later use.

    >>> sslcore.embed(sslcore.open_data("digits").data.array[:3]).shape
    (3, 384)
    """
    settings = replace(settings_from(locals()), mode=FROZEN)
    project = open_data(data, workspace=workspace, progress=progress)
    config = resolve(settings, project.raw)
    features = config.model.features(project.raw, torch.device(config.device), project.workspace.cache)
    if features is None:
        raise UserError("This data holds vectors already.")
    return features.fill(progress, ray=ray)


@public()
def resume(run: Run | str, *, workspace: Home = None, progress: Progress = bars) -> SavedRun:
    """Take a stopped, failed or interrupted run to its end. On a CPU it ends as an unbroken run would.

    >>> run = sslcore.train("moons", method="poisson", budget=4)
    >>> print(sslcore.resume(run.id).status)
    finished
    """
    saved = open_run(run, workspace)
    if saved.status == Status.FINISHED:
        return saved
    return SavedRun.of(Job.resume(project_of(saved, progress), saved).execute(progress=progress))


@public()
def refit(run: Run | str, *, workspace: Home = None, progress: Progress = bars) -> SavedRun:
    """Train a run's configuration again on every label, the held-out ones too. Nothing is left to score it on.

    >>> run = sslcore.train("moons", method="poisson", budget=4)
    >>> sslcore.refit(run).budget
    1500
    """
    saved = open_run(run, workspace)
    saved.require_method()
    return SavedRun.of(
        Job.new(project_of(saved, progress), saved.settings(), use_held_out=True).execute(progress=progress)
    )


@public(out="A new folder, or one .onnx or .safetensors file.")
def export_model(run: Run | str, out: str | Path, *, workspace: Home = None) -> None:
    """Write ONNX and safetensors, with class names and preprocessing, that work without sslcore.

    >>> run = sslcore.train("moons", method="poisson", budget=4)
    >>> sslcore.export_model(run, "model.safetensors")
    """
    export.export_model(with_classes_today(open_run(run, workspace)), Path(out))


def export_trained(project: Project, settings: TrainConfig, use_held_out: bool, out: Path) -> None:
    """Train a model only to export it. It leaves no run behind."""
    require_unused(out)
    # Two levels below the workspace, as a saved run is, so it uses the same cache.
    with scratch_folder(project.workspace.home) as folder:
        export.export_model(Job.new(project, settings, use_held_out, folder=folder).execute(), out)
