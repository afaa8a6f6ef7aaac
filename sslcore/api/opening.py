"""Opening data and saved runs."""

import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sslcore.api.results import ResultList, SavedRun
from sslcore.data.dataset import UNLABELLED
from sslcore.data.in_memory import DataLike
from sslcore.data.splits import copies_across_split
from sslcore.errors import UserError
from sslcore.keywords import public
from sslcore.progress import Progress, bars
from sslcore.training.setup import classes_today, project_of
from sslcore.workspace import storage as disk
from sslcore.workspace.account import account_of, notices_with_flags, question_of
from sslcore.workspace.catalogue import Catalogue
from sslcore.workspace.history import Action
from sslcore.workspace.home import Workspace
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, find_run, saved_runs

Data = Project | DataLike
Home = str | Path | None


@public(folder_classes="Whether the data's own names are classes. It holds for this opening only.")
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
    progress: Progress = bars,
) -> Project:
    """Open data as a project, with the labels that the workspace holds for it.

    A project has `mark`, `add_classes`, `rename_class`, `preview_import`, `import_labels`, `undo`, `redo` and `rename`.

    >>> project = sslcore.open_data("moons")
    >>> batch = project.mark({0: "odd one"})
    >>> project.data.classes
    ['0', '1', 'odd one']
    """
    if isinstance(data, Project):
        return data
    given = {"class_level": class_level, "path_column": path_column, "label_column": label_column, "literal": literal}
    choices = {name: value for name, value in given.items() if value is not None}
    project = Project(Workspace(workspace), data, folder_classes, label_file, progress, choices=choices)
    project.store_choices()
    if question := question_of(project):
        warnings.warn(question.with_flags(), stacklevel=3)
    return project


@public()
def inspect(data: Data, *, workspace: Home = None, progress: Progress = bars) -> dict[str, Any]:
    """Say what was read, what was skipped and why.

    >>> sslcore.inspect("moons")["classes"]
    {'0': 750, '1': 750}
    """
    project = open_data(data, workspace=workspace, progress=progress)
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


@public()
def list_runs(workspace: Home = None) -> ResultList[SavedRun]:
    """The saved runs, newest first.

    >>> run = sslcore.train("moons", method="poisson", budget=4)
    >>> list(sslcore.list_runs().to_pandas()["method"])
    ['poisson']
    """
    return ResultList(map(SavedRun.of, saved_runs(Workspace(workspace))))


@public()
def open_run(run: Run | str, workspace: Home = None) -> SavedRun:
    """A saved run.

    >>> run = sslcore.train("moons", method="poisson", budget=4)
    >>> sslcore.open_run(run.id).budget
    4
    """
    if isinstance(run, SavedRun):
        return run
    return SavedRun.of(run if isinstance(run, Run) else find_run(Workspace(workspace), run))


@public()
def storage(workspace: Home = None) -> ResultList[disk.Item]:
    """The runs, studies and caches in the workspace, with their sizes.

    >>> run = sslcore.train("moons", method="poisson", budget=4)
    >>> run.id in [item.name for item in sslcore.storage()]
    True
    """
    return ResultList(disk.stored(Workspace(workspace)))


@public(names="As `storage` lists them.")
def delete(*names: str, workspace: Home = None) -> None:
    """Delete runs, studies or caches.

    >>> run = sslcore.train("moons", method="poisson", budget=4)
    >>> sslcore.delete(run.id)
    >>> sslcore.list_runs()
    []
    """
    disk.delete(Workspace(workspace), list(names))


def with_classes_today(run: Run) -> Run:
    """A copy to predict or export with, not to save. A model outlives its data, and then keeps its own names."""
    # Reading the data can be slow, and is seldom needed.
    owners = (entry for entry in Catalogue(run.workspace).entries() if entry.owns(run.project, run.source))
    if any(Action.RENAME_CLASS in entry.history.actions_since(0) for entry in owners):
        with suppress(UserError, OSError):
            return replace(run, classes=classes_today(run, project_of(run)))
    return run
