"""Opening data and saved runs."""

import warnings
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sslcore.data.dataset import UNLABELLED
from sslcore.data.splits import copies_across_split
from sslcore.errors import UserError
from sslcore.progress import Progress, silent
from sslcore.training.setup import classes_today
from sslcore.workspace import storage as disk
from sslcore.workspace.account import account_of, notices_with_flags, question_of
from sslcore.workspace.catalogue import Catalogue
from sslcore.workspace.history import Action
from sslcore.workspace.home import Workspace
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, find_run, saved_runs

Data = Project | str | Path
Home = str | Path | None


def open_data(
    data: Data,
    *,
    workspace: Home = None,
    folder_classes: bool | None = None,
    label_file: str | Path | None = None,
    class_level: int | str | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    literal: bool | None = None,
    progress: Progress = silent,
) -> Project:
    """A built-in name, a folder, an archive, Parquet or an .npz, with the labels that the workspace holds for it.

    `class_level`, the columns and `literal` say how to read it, and are stored with the project.
    """
    if isinstance(data, Project):
        return data
    given = {"class_level": class_level, "path_column": path_column, "label_column": label_column, "literal": literal}
    choices = {name: value for name, value in given.items() if value is not None}
    project = Project(Workspace(workspace), data, folder_classes, label_file, progress, choices=choices)
    project.store_choices()
    if question := question_of(project):
        warnings.warn(question.with_flags(), stacklevel=2)
    return project


def inspect(data: Data, *, workspace: Home = None) -> dict[str, Any]:
    """What was read, what was skipped and why."""
    project = open_data(data, workspace=workspace)
    annotations, file = project.annotations(), project.file_labels
    read, account = annotations.data, account_of(project)
    return {
        "images": len(read),
        "classes": read.class_counts(),
        "unlabelled": int((read.labels == UNLABELLED).sum()),
        "skipped": [each._asdict() for each in read.skipped],
        "summary": account.summary,
        "notices": notices_with_flags(project),
        "test": len(read.test),
        "test_size": len(read.test),
        "excluded": int(annotations.excluded.sum()),
        "copies_across_split": [{"test": test, "train": train} for test, train in copies_across_split(read)],
        "labels_without_image": annotations.orphans,
        "label_file_problems": [each._asdict() for each in file.problems] if file else [],
    }


def list_runs(workspace: Home = None) -> list[Run]:
    """Newest first."""
    return saved_runs(Workspace(workspace))


def open_run(run: Run | str, workspace: Home = None) -> Run:
    return run if isinstance(run, Run) else find_run(Workspace(workspace), run)


def storage(workspace: Home = None) -> list[disk.Item]:
    """The runs, studies and caches, with their sizes."""
    return disk.stored(Workspace(workspace))


def delete(*names: str, workspace: Home = None) -> None:
    disk.delete(Workspace(workspace), list(names))


def project_of(run: Run, progress: Progress = silent) -> Project:
    catalogue = Catalogue(run.workspace)
    entry = catalogue.get(run.project) if run.project else None
    source = entry.source if entry else catalogue.follow(run.source)
    choices = asdict(run.options) | run.columns
    return Project(run.workspace, source, run.folder_classes, run.label_file, progress, choices=choices)


def with_classes_today(run: Run) -> Run:
    """A copy to predict or export with, not to save. A model outlives its data, and then keeps its own names."""
    # Reading the data can be slow, and is seldom needed.
    owners = (entry for entry in Catalogue(run.workspace).entries() if entry.owns(run.project, run.source))
    if any(Action.RENAME_CLASS in entry.history.actions_since(0) for entry in owners):
        with suppress(UserError, OSError):
            return replace(run, classes=classes_today(run, project_of(run)))
    return run
