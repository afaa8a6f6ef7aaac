"""One run from request to result, with the controls that other threads use on it."""

import logging
import queue
import shutil
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from filelock import FileLock

from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.data.realism import Realism
from sslcore.errors import UserError, plain_words
from sslcore.files import staged
from sslcore.networks.devices import choose_device
from sslcore.progress import Progress, Stopped, silent
from sslcore.runs.clock import Clock
from sslcore.runs.observer import Observer, PretrainingObserver
from sslcore.runs.setup import data_of, reveal_budget, training_data
from sslcore.training.material import Material
from sslcore.training.pretraining import Pretraining
from sslcore.training.recipe import Settings, plan
from sslcore.training.trainer import SLICE_SECONDS, Trainer, require_labels
from sslcore.workspace.ownership import take_ownership
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, Status, new_run_folder

CHECKPOINT_SECONDS = 10

log = logging.getLogger(__name__)


class Job:
    def __init__(self, run: Run, data: Dataset | None, lock: FileLock) -> None:
        """Use `Job.new` or `Job.resume`, which check the request before any slow work."""
        self.run, self.data, self.lock = run, data, lock
        self.material: Material | None = None  # made from `data` unless it is supplied
        self.clock = Clock()
        self.is_paused = self.is_stopping = False
        self._pool = run.pool()
        self._progress: Progress = silent
        self._wake = threading.Event()
        self._reveals: queue.SimpleQueue[list[int]] = queue.SimpleQueue()
        run.save()

    @classmethod
    def new(
        cls,
        project: Project,
        settings: Settings,
        also_reveal: Sequence[str] = (),
        use_held_out: bool = False,
        realism: Realism | None = None,
    ) -> Self:
        """A queued run. `also_reveal` adds paths to the labels that the budget reveals."""
        realism = realism or Realism()
        data = training_data(project, settings, realism, use_held_out)
        recipe, pool = plan(settings, data), reveal_budget(data, settings, realism)
        pool = pool._replace(labels=np.where(np.isin(pool.paths, also_reveal), pool.truth, pool.labels))
        require_labels(pool.labels)
        run = Run(
            folder=new_run_folder(project.workspace),
            source=project.source,
            folder_classes=project.chosen_folder_classes,
            label_file=project.label_file,
            classes=data.classes,
            recipe=recipe,
            budget=pool.spent(pool.labels),
            uses_held_out=use_held_out,
            source_domain=settings.source and project.beside(settings.source).source,
            realism=realism.changes(),
        )
        if recipe.pretrain:
            run.recipe = recipe.with_weights(run.encoder_file)
        run.save_arrays("pool", **pool._asdict())
        return cls(run, data, take_ownership(run.folder))

    @classmethod
    def resume(cls, project: Project, run: Run) -> Self:
        """Queue a stopped, failed or interrupted run again. It goes on from its last checkpoint."""
        data = data_of(run, project)
        if data.classes != run.classes or not np.array_equal(np.array(data.digests)[data.pool], run.pool().digests):
            raise UserError(f"The images or classes have changed since run {run.id} began. Start a new run.")
        choose_device(run.recipe.device)
        lock = take_ownership(run.folder)
        return cls(replace(Run.load(run.folder), status=Status.QUEUED, error=None, alerts=[]), data, lock)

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
        run, self._progress = self.run, progress
        try:
            self._prepare("Starting", 0, 1)
            self.pretrain(live)
            self._train(live)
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
                self.lock.release()
        return run

    def pretrain(self, live: bool = False) -> None:
        """Give the run its own copy of the encoder that it asks for, since the cache may be emptied."""
        run = self.run
        if not run.recipe.pretrain or run.encoder_file.exists():
            return
        assert self.data is not None
        phase, checkpoint = Pretraining(run.recipe, self.data, run.workspace.cache), run.folder / "pretext.safetensors"
        if not phase.file.exists():
            trainer = phase.trainer(self._prepare)
            self._drive(PretrainingObserver(run, trainer, live), checkpoint, "Pretraining")
            if not trainer.is_finished:
                raise Stopped
            phase.keep(trainer)
        with staged(run.encoder_file) as partial:
            shutil.copyfile(phase.file, partial)
        checkpoint.unlink(missing_ok=True)

    def _train(self, live: bool) -> None:
        run, recipe, pool, material = self.run, self.run.recipe, self._pool, self.material
        if material is None:
            assert self.data is not None
            material = Material.prepare(
                self.data, recipe.architecture, recipe.device, run.workspace.cache, self._prepare
            )
        self._prepare("Building the model", 0, 1)
        context = {"bags": pool.bags, "from_source": pool.from_source}
        trainer = Trainer(recipe, material.pool, pool.labels, len(run.classes), bool(run.shared_baseline), **context)
        observer = Observer(run, trainer, material, live)
        self._drive(observer, run.checkpoint_file, "Training")
        observer.conclude(self._report)
        run.status = Status.FINISHED if trainer.is_finished else Status.STOPPED
        if trainer.is_finished:
            run.save()
            run.checkpoint_file.unlink(missing_ok=True)

    def _drive(self, observer: Observer, checkpoint: Path, activity: str) -> None:
        """The one loop: until the trainer has finished or Stop is pressed."""
        trainer = observer.trainer
        if checkpoint.exists():
            trainer.load(checkpoint)
        self.run.rewind(observer.step, self._pool.spent(observer.labels))
        checkpointed = time.monotonic()
        while True:
            revealed = trainer.method.needs_labels and self._take_reveals(trainer)
            if trainer.is_finished:
                return
            if revealed or self.is_stopping or time.monotonic() - checkpointed > CHECKPOINT_SECONDS:
                trainer.save(checkpoint)
                checkpointed = time.monotonic()
            if self.is_stopping and trainer.method.done:
                return
            if revealed and self.is_paused:
                observer.look_if_due(forced=True)
            if self._wait_if_paused():
                continue
            milestone = observer.next_milestone
            trainer.train(SLICE_SECONDS, milestone)
            observer.note_time()
            self._report(activity, trainer.method.done, trainer.method.steps)
            if not trainer.is_finished:
                observer.look_if_due(forced=revealed or trainer.method.done == milestone)

    def _report(self, activity: str, done: int, total: int) -> None:
        self.clock(activity, done, total)
        self._progress(activity, done, total)

    def _prepare(self, activity: str, done: int, total: int) -> None:
        """Progress of work that can be dropped halfway."""
        self._report(activity, done, total)
        while self._wait_if_paused():
            pass
        if self.is_stopping:
            raise Stopped

    def _wait_if_paused(self) -> bool:
        """Returns True if it slept, until any control was touched."""
        self._wake.clear()
        is_held = self.is_paused and not self.is_stopping
        status = Status.PAUSED if is_held else Status.RUNNING
        if self.run.status != status:
            self.run.status = status
            self.run.save()
        if is_held:
            self._wake.wait(timeout=0.5)
            self.clock.restart()
        return is_held

    def _take_reveals(self, trainer: Trainer) -> bool:
        if self._reveals.empty():
            return False
        known = trainer.method.known
        labels = known.copy()
        while not self._reveals.empty():
            rows = self._reveals.get()
            labels[rows] = self._pool.truth[rows]
        new = np.flatnonzero((labels != known) & (known == UNLABELLED)).tolist()
        if new:
            trainer.relabel(labels)
            self.run.reveals.append((trainer.method.done, new))
            self.run.budget += len(new)
        return bool(new)
