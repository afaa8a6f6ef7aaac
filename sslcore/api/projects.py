"""Listing and deleting projects."""

import shutil
from pathlib import Path

from sslcore.api.opening import Home
from sslcore.api.results import ResultList
from sslcore.errors import UserError
from sslcore.experiments.records import StudyRecord, list_records
from sslcore.keywords import public
from sslcore.workspace.catalogue import Catalogue, ProjectEntry
from sslcore.workspace.home import Workspace
from sslcore.workspace.run import Run, saved_runs


@public()
def list_projects(workspace: Home = None) -> ResultList[ProjectEntry]:
    """The projects, by name. A built-in set is listed once its labels have been changed.

    >>> batch = sslcore.open_data("moons").mark(exclude=[0])
    >>> [entry.name for entry in sslcore.list_projects()]
    ['moons']
    """
    entries = (
        each for each in Catalogue(Workspace(workspace)).entries() if not each.is_built_in or each.history.revision()
    )
    return ResultList(sorted(entries, key=lambda entry: entry.name.casefold()))


def work_of(project: ProjectEntry) -> tuple[list[Run], list[StudyRecord]]:
    """The runs, and the comparisons and simulations, that are this project's and no other's."""
    workspace = project.workspace
    others = [entry for entry in Catalogue(workspace).entries() if entry.id != project.id]

    def is_own(work: Run | StudyRecord) -> bool:
        return project.owns(work.project, work.source) and not any(
            each.owns(work.project, work.source) for each in others
        )

    return list(filter(is_own, saved_runs(workspace))), list(filter(is_own, list_records(workspace)))


@public(project="An entry from `list_projects`.")
def delete_project(project: ProjectEntry) -> None:
    """Delete a project's labels, runs, studies and uploaded images. Your own files stay.

    >>> batch = sslcore.open_data("moons").mark(exclude=[0])
    >>> sslcore.delete_project(sslcore.list_projects()[0])
    >>> sslcore.list_projects()
    []
    """
    runs, records = work_of(project)
    if any(run.status.is_active for run in runs):
        raise UserError(f"“{project.name}” has a run going. Stop it first.")
    for run in runs:
        run.delete()
    for record in records:
        record.file.unlink(missing_ok=True)
    Catalogue(project.workspace).remove(project.id)
    if project.is_upload:
        shutil.rmtree(Path(project.source).parent, ignore_errors=True)
