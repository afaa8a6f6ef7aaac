"""The API's runs and studies, queued rather than waited for. Asking twice for the same work gives it once."""

import threading
from collections.abc import Callable, Iterable

from sslcore.config import TrainConfig
from sslcore.data.dataset import Dataset
from sslcore.experiments.study import Study
from sslcore.scheduler import Priority, Scheduler
from sslcore.training.job import Job
from sslcore.training.saved.replay import MapDrawing
from sslcore.training.setup import fingerprint
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, Status

_planning = threading.Lock()  # apart from the scheduler's, since planning reads data and pages must not wait for that


def train(scheduler: Scheduler, project: Project, settings: TrainConfig) -> Job:
    """A new run, or the queued or running one with the same data, labels and settings."""
    project = project.snapshot()
    request = project.id, fingerprint(project, settings.source_domain), settings
    return _once(scheduler, request, lambda: Job.new(project, settings))


def train_again(scheduler: Scheduler, project: Project, run: Run, rows: Iterable[int]) -> Job:
    revealed = sorted(set(rows))
    return _once(scheduler, (run.id, revealed), lambda: Job.again(project, run, revealed))


def resume(scheduler: Scheduler, project: Project, run: Run) -> Job | None:
    """The job that carries the run on, or None if it has finished meanwhile."""
    with _planning:
        if (job := scheduler.get(run.id, Job)) and not job.is_over:
            return job
        if Run.load(run.folder).status == Status.FINISHED:
            return None
        scheduler.submit(job := Job.resume(project, run))
        scheduler.ended.pop(MapDrawing.key_of(run), None)
        return job


def conduct(scheduler: Scheduler, study: Study, ray: str | None = None, priority: Priority = Priority.TRAINING) -> None:
    if not scheduler.get(study.record.id, Study):
        study.ray = ray
        study.record.save()
        scheduler.submit(study, priority)


def draw_missing_maps(scheduler: Scheduler, run: Run, data: Dataset) -> None:
    """Of a run that had no live view, or that ended before UMAP was compiled. It is tried once."""
    if MapDrawing.key_of(run) not in scheduler.ended:
        scheduler.submit(MapDrawing(run, data), Priority.INTERACTIVE)


def is_drawing(scheduler: Scheduler, run: Run) -> bool:
    return bool(scheduler.get(MapDrawing.key_of(run), MapDrawing))


def is_working_on(scheduler: Scheduler, project_id: str) -> bool:
    owners = [job.run.project for job in scheduler.tasks(Job)] + [study.project.id for study in scheduler.tasks(Study)]
    return project_id in owners


def _once(scheduler: Scheduler, request: object, plan: Callable[[], Job]) -> Job:
    with _planning:
        for job in scheduler.tasks(Job):
            if job.request == request and not (job.is_over or job.is_stopping or job.run.revealed_rows):
                return job
        job = plan()
        job.request = request
        scheduler.submit(job)
        return job
