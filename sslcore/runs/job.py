"""One run from request to result, with the controls that other threads use on it."""

import logging
import queue
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from filelock import FileLock

from sslcore.data.dataset import UNLABELLED, Dataset, Role
from sslcore.data.splits import apply_budget
from sslcore.errors import UserError, plain_words
from sslcore.networks.devices import choose_device
from sslcore.progress import Progress, silent
from sslcore.runs.clock import Clock
from sslcore.runs.observer import Observer
from sslcore.training.recipe import Settings, plan
from sslcore.training.trainer import Trainer, require_labels
from sslcore.workspace.project import Project
from sslcore.workspace.run import Pool, Run, Status, new_run_folder, take_ownership

SLICE_SECONDS = 0.15  # between looks at the controls
CHECKPOINT_SECONDS = 10

log = logging.getLogger(__name__)


class Stopped(Exception):
    """Stop was pressed before there was anything to keep."""


class Job:
    def __init__(self, run: Run, data: Dataset, cache: Path, lock: FileLock) -> None:
        """Use `Job.new` or `Job.resume`, which check the request before any slow work."""
        self.run, self.data, self.cache = run, data, cache
        self.clock = Clock()
        self.is_paused = self.is_stopping = False
        self._lock = lock
        self._pool = run.pool()
        self._wake = threading.Event()
        self._reveals: queue.SimpleQueue[list[int]] = queue.SimpleQueue()
        run.save()

    @classmethod
    def new(
        cls, project: Project, settings: Settings, also_reveal: Sequence[str] = (), use_held_out: bool = False
    ) -> Self:
        """A queued run. `also_reveal` adds paths to the labels that the budget reveals."""
        data = _training_data(project, use_held_out)
        recipe, rows = plan(settings, data), data.pool
        paths, truth = np.array(data.paths)[rows], data.labels[rows]
        labels = np.where(np.isin(paths, also_reveal), truth, apply_budget(truth, settings.budget, settings.seed))
        require_labels(labels)
        run = Run(
            folder=new_run_folder(project.workspace),
            source=project.source,
            folder_classes=project.chosen_folder_classes,
            label_file=project.label_file,
            classes=data.classes,
            recipe=recipe,
            budget=int((labels != UNLABELLED).sum()),
            uses_held_out=use_held_out,
        )
        run.save_arrays("pool", **Pool(paths, np.array(data.digests)[rows], data.copies[rows], truth, labels)._asdict())
        return cls(run, data, project.workspace.cache, take_ownership(run.folder))

    @classmethod
    def resume(cls, project: Project, run: Run) -> Self:
        """Queue a stopped, failed or interrupted run again. It goes on from its last checkpoint."""
        data = _training_data(project, run.uses_held_out)
        if data.classes != run.classes or not np.array_equal(np.array(data.digests)[data.pool], run.pool().digests):
            raise UserError(f"The images or classes have changed since run {run.id} began. Start a new run.")
        choose_device(run.recipe.device)
        lock = take_ownership(run.folder)
        queued = replace(Run.load(run.folder), status=Status.QUEUED, error=None, alerts=[])
        return cls(queued, data, project.workspace.cache, lock)

    def pause(self, paused: bool = True) -> None:
        self.is_paused = paused
        self._wake.set()

    def stop(self) -> None:
        """End now, and keep the model as it is."""
        self.is_stopping = True
        self._wake.set()

    def reveal(self, rows: Iterable[int]) -> None:
        """Hand the hidden labels of these pool images to the method and its baseline."""
        self._reveals.put(list(rows))
        self._wake.set()

    def execute(self, live: bool = False, progress: Progress = silent) -> Run:
        """Train in this thread. A failure is saved in plain words, and raised as well."""
        run = self.run
        try:
            self._train(live, progress)
        except Stopped:
            run.status = Status.STOPPED
        except Exception as error:
            run.status, run.error = Status.FAILED, plain_words(error)
            if not isinstance(error, UserError):
                log.debug("Run %s failed", run.id, exc_info=True)
            raise UserError(run.error) from error
        finally:
            try:
                run.save()
            finally:
                self._lock.release()
        return run

    def _train(self, live: bool, progress: Progress) -> None:
        def report(activity: str, done: int, total: int) -> None:
            self.clock(activity, done, total)
            progress(activity, done, total)

        def prepare(activity: str, done: int, total: int) -> None:
            report(activity, done, total)
            while self._wait_if_paused():
                pass
            if self.is_stopping:
                raise Stopped

        run, data = self.run, self.data
        prepare("Starting", 0, 1)
        self._set_status(Status.RUNNING)
        inputs = run.recipe.architecture.inputs(data, torch.device(run.recipe.device), self.cache, prepare)
        prepare("Building the model", 0, 1)
        trainer = Trainer(run.recipe, inputs.subset(data.pool), self._pool.labels, len(data.classes))
        if run.checkpoint_file.exists():
            trainer.load(run.checkpoint_file)
        run.rewind(trainer.method.done, len(trainer.method.labelled))
        checkpointed = time.monotonic()
        observer = Observer(run, trainer, inputs.subset(data.test), data.labels[data.test], live)
        while True:
            revealed = self._take_reveals(trainer)
            if trainer.is_finished:
                break
            if revealed or self.is_stopping or time.monotonic() - checkpointed > CHECKPOINT_SECONDS:
                trainer.save(run.checkpoint_file)
                checkpointed = time.monotonic()
            if self.is_stopping and trainer.method.done:
                break
            if revealed and self.is_paused:
                observer.look_if_due(forced=True)
            if self._wait_if_paused():
                continue
            milestone = observer.next_milestone
            trainer.train(SLICE_SECONDS, milestone)
            run.train_seconds = trainer.seconds
            report("Training", trainer.method.done, trainer.method.steps)
            if not trainer.is_finished:
                observer.look_if_due(forced=revealed or trainer.method.done == milestone)
        observer.conclude(report)
        run.status = Status.FINISHED if trainer.is_finished else Status.STOPPED
        if trainer.is_finished:
            run.save()
            run.checkpoint_file.unlink(missing_ok=True)

    def _wait_if_paused(self) -> bool:
        """Returns True if it slept, until any control was touched."""
        self._wake.clear()
        is_held = self.is_paused and not self.is_stopping
        self._set_status(Status.PAUSED if is_held else Status.RUNNING)
        if is_held:
            self._wake.wait(timeout=0.5)
            self.clock.restart()
        return is_held

    def _take_reveals(self, trainer: Trainer) -> bool:
        known = trainer.method.known
        labels = known.copy()
        while not self._reveals.empty():
            rows = self._reveals.get()
            labels[rows] = self._pool.truth[rows]
        new = np.flatnonzero(labels != known).tolist()
        if new:
            trainer.relabel(labels)
            self.run.reveals.append((trainer.method.done, new))
            self.run.budget += len(new)
        return bool(new)

    def _set_status(self, status: Status) -> None:
        if self.run.status != status:
            self.run.status = status
            self.run.save()


def _training_data(project: Project, use_held_out: bool) -> Dataset:
    annotations = project.annotations()
    if use_held_out:
        return replace(annotations.data, roles=np.where(annotations.excluded, Role.ASIDE, Role.POOL))
    return annotations.data
