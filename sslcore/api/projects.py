"""Listing and deleting projects."""

import shutil
from pathlib import Path

from sslcore.api.opening import Home
from sslcore.errors import UserError
from sslcore.experiments.records import StudyRecord, list_records
from sslcore.workspace.catalogue import Catalogue, ProjectEntry
from sslcore.workspace.home import Workspace
from sslcore.workspace.run import Run, saved_runs


def list_projects(workspace: Home = None) -> list[ProjectEntry]:
    """By name. A built-in set is listed once its labels have been changed."""
    entries = (
        each for each in Catalogue(Workspace(workspace)).entries() if not each.is_built_in or each.history.revision()
    )
    return sorted(entries, key=lambda entry: entry.name.casefold())


def work_of(project: ProjectEntry) -> tuple[list[Run], list[StudyRecord]]:
    """The runs, and the comparisons and simulations, that are this project's and no other's."""
    workspace = project.workspace
    others = [entry for entry in Catalogue(workspace).entries() if entry.id != project.id]

    def is_own(work: Run | StudyRecord) -> bool:
        return project.owns(work.project, work.source) and not any(
            each.owns(work.project, work.source) for each in others
        )

    return list(filter(is_own, saved_runs(workspace))), list(filter(is_own, list_records(workspace)))


def delete_project(project: ProjectEntry) -> None:
    """Its labels, runs, studies and uploaded images go. A person's own files stay."""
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
