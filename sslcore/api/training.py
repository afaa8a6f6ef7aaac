"""Training a model, and taking it away."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sslcore.api.opening import Data, Home, open_data, open_run, project_of, with_classes_today
from sslcore.config import TrainConfig, resolve
from sslcore.data.realism import Realism
from sslcore.errors import UserError
from sslcore.files import require_unused, scratch_folder
from sslcore.params import FROZEN
from sslcore.progress import Progress, silent
from sslcore.training.job import Job
from sslcore.training.saved import export
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, Status


def train(
    data: Data, *, workspace: Home = None, use_held_out: bool = False, progress: Progress = silent, **options: Any
) -> Run:
    """Train a method and its baseline, and save the run. `options` are those of `TrainConfig` and `Realism`."""
    project = open_data(data, workspace=workspace, progress=progress)
    settings, realism = TrainConfig.from_keywords(options), Realism.from_keywords(options)
    return Job.new(project, settings, use_held_out=use_held_out, realism=realism).execute(progress=progress)


def embed(
    data: Data, *, ray: str | None = None, workspace: Home = None, progress: Progress = silent, **settings: Any
) -> np.ndarray:
    """The backbone's features, a row per image. They are cached for all later use."""
    project = open_data(data, workspace=workspace, progress=progress)
    config = resolve(replace(TrainConfig(**settings), mode=FROZEN), project.raw)
    features = config.model.features(project.raw, torch.device(config.device), project.workspace.cache)
    if features is None:
        raise UserError("This data holds vectors already.")
    return features.fill(progress, ray=ray)


def resume(run: Run | str, *, workspace: Home = None, progress: Progress = silent) -> Run:
    """Take a stopped, failed or interrupted run to its end. On a CPU it ends as an unbroken run would."""
    saved = open_run(run, workspace)
    if saved.status == Status.FINISHED:
        return saved
    return Job.resume(project_of(saved, progress), saved).execute(progress=progress)


def refit(run: Run | str, *, workspace: Home = None, progress: Progress = silent) -> Run:
    """Train a run's recipe again on every label, the held-out ones too. Nothing is left to score it on."""
    saved = open_run(run, workspace)
    return Job.new(project_of(saved, progress), saved.settings(), use_held_out=True).execute(progress=progress)


def export_model(run: Run | str, out: str | Path, *, workspace: Home = None) -> None:
    """Write ONNX and safetensors, with class names and preprocessing, that work without sslcore."""
    export.export_model(with_classes_today(open_run(run, workspace)), Path(out))


def export_trained(project: Project, settings: TrainConfig, use_held_out: bool, out: Path) -> None:
    """Train a model only to export it. It leaves no run behind."""
    require_unused(out)
    # Two levels below the workspace, as a saved run is, so it uses the same cache.
    with scratch_folder(project.workspace.home) as folder:
        export.export_model(Job.new(project, settings, use_held_out, folder=folder).execute(), out)
