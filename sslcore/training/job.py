"""One run from request to result, with the controls that other threads use on it."""

import logging
import shutil
import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Self

from filelock import FileLock

from sslcore.config import TrainConfig, resolve
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.data.realism import Realism
from sslcore.devices import choose_device
from sslcore.diagnostics.metrics import has_uneven_classes
from sslcore.errors import UserError, plain_words
from sslcore.files import staged
from sslcore.progress import Progress, Stopped, silent
from sslcore.registry import plugin_files
from sslcore.scheduler import Task
from sslcore.training.learner import Learner, TrainTestData
from sslcore.training.observer import Observer, PretrainingObserver
from sslcore.training.pretraining import Pretraining
from sslcore.training.provenance import code_key
from sslcore.training.setup import data_of, fingerprint, is_data_of, reveal_budget, training_data
from sslcore.training.trainer import SLICE_SECONDS, Trainer, require_labels
from sslcore.workspace.ownership import take_ownership
from sslcore.workspace.project import Project
from sslcore.workspace.run import Pool, Run, Status, new_run_folder

CHECKPOINT_SECONDS = 10
LAST_REVEAL = 0.9  # of a network's steps; it would hardly learn from labels that came later

log = logging.getLogger(__name__)


class Job(Task):
    noun = "run"

    def __init__(self, run: Run, data: Dataset | None, lock: FileLock, project_name: str = "") -> None:
        """Use `Job.new`, `Job.again` or `Job.resume`, which check the request before any slow work."""
        super().__init__()
        self.key = run.id
        self.request: object = None  # what was asked for, to tell a second click from a new run
        self.run, self.data, self.lock, self.project_name = run, data, lock, project_name
        self.tensors: TrainTestData | None = None  # made from `data` unless it is supplied
        self.is_paused = False
        self._pool = run.pool()
        self._progress: Progress = silent
        self._wake = threading.Event()
        self._revealing = threading.Lock()
        self._takes_reveals = True
        run.save()

    @classmethod
    def new(
        cls,
        project: Project,
        settings: TrainConfig,
        use_held_out: bool = False,
        realism: Realism | None = None,
        folder: Path | None = None,
    ) -> Self:
        """A queued run on the labels as they are now. With a `folder` of its own, it is not among the saved runs."""
        project, realism = project.snapshot(), realism or Realism()
        data = training_data(project, settings, realism, use_held_out)
        config, pool = resolve(settings, data), reveal_budget(data, settings, realism)
        require_labels(pool.labels)
        run = Run(
            folder=folder or new_run_folder(project.workspace),
            source=project.source,
            folder_classes=project.chosen_folder_classes,
            label_file=project.label_file,
            read_options=project.options.changes(),
            columns=project.columns,
            classes=data.classes,
            config=config,
            budget=pool.spent(pool.labels),
            uses_held_out=use_held_out,
            source_domain=settings.source_domain and project.beside(settings.source_domain).source,
            realism=realism.changes(),
            revision=project.revision,
            fingerprint=fingerprint(project, settings.source_domain),
        )
        return cls._begin(project, run, data, pool)

    @classmethod
    def again(cls, project: Project, run: Run, rows: Iterable[int]) -> Self:
        """A new run with all that `run` was given, wrong labels and reveals included, and these pool rows' labels."""
        run.require_method()
        run = Run.load(run.folder)  # a page's copy may lack the latest reveals
        data, pool = _unchanged_data(run, project), run.pool()
        revealed, labels = _hidden(pool, [*run.revealed_rows, *rows]), pool.labels.copy()
        labels[revealed] = pool.truth[revealed]
        config = resolve(run.settings(), data)
        fresh = run.untrained(new_run_folder(project.workspace))
        fresh.source, fresh.config, fresh.budget = project.source, config, pool.spent(labels)
        return cls._begin(project, fresh, data, pool._replace(labels=labels))

    @classmethod
    def _begin(cls, project: Project, run: Run, data: Dataset, pool: Pool) -> Self:
        run.project, run.plugin = project.id, next(iter(plugin_files([run.config.method_class])), None)
        run.code, run.has_uneven_test_set = code_key(run.config), has_uneven_classes(data.labels[data.test])
        if run.config.pretrain:
            run.config = run.config.with_weights(run.encoder_file)
        run.save_arrays("pool", **pool._asdict())
        return cls(run, data, take_ownership(run.folder), project.name)

    @classmethod
    def resume(cls, project: Project, run: Run) -> Self:
        """Queue a stopped, failed or interrupted run again. It goes on from its last checkpoint, on its own labels."""
        run.require_method()
        origins = run.config.method_class.plugin_origins()
        if origins and all(each.source for each in origins) and run.code != code_key(run.config):
            raise UserError(f"{origins[0].file}, or sslcore, has changed since run {run.id} began. Start a new run.")
        data = _unchanged_data(run, project)
        choose_device(run.config.device)
        lock = take_ownership(run.folder)
        return cls(replace(Run.load(run.folder), status=Status.QUEUED, error=None, alerts=[]), data, lock, project.name)

    def work(self) -> None:
        self.execute(live=True)

    def drop(self) -> None:
        self.execute()  # which records it as stopped

    @property
    def is_over(self) -> bool:
        return not self.lock.is_locked

    def describe(self) -> str:
        return f"a {'paused run' if self.is_paused else 'run'} on {self.project_name}"

    def pause(self, paused: bool = True) -> None:
        self.is_paused = paused
        self._wake.set()

    def stop(self) -> None:
        """End now, and keep the model as it is."""
        self._takes_reveals, self.is_stopping = False, True
        self._wake.set()

    def reveal(self, rows: Iterable[int]) -> bool:
        """Hand the hidden labels of these pool images to the method and its baseline, as soon as they can take them.

        Returns False, and changes nothing, if it is too late for that. `Job.again` takes them then.
        """
        with self._revealing:
            asked_before = set(self.run.revealed_rows)
            new = [row for row in _hidden(self._pool, rows) if row not in asked_before]
            if new and not self._takes_reveals:
                return False
            self.run.pending_reveals = self.run.pending_reveals + new  # saved with the run, so they outlast a stop
        self._wake.set()
        return True

    @property
    def pending_reveals(self) -> int:
        return len(self.run.pending_reveals)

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
            with self._revealing:
                self._takes_reveals = False
            try:
                run.save()
            finally:
                self.lock.release()
        return run

    def pretrain(self, live: bool = False) -> None:
        """Give the run its own copy of the encoder that it asks for, since the cache may be emptied."""
        run = self.run
        if not run.config.pretrain or run.encoder_file.exists():
            return
        assert self.data is not None
        phase, checkpoint = Pretraining(run.config, self.data, run.workspace.cache), run.folder / "pretext.safetensors"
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
        run, config, pool, tensors = self.run, self.run.config, self._pool, self.tensors
        if tensors is None:
            assert self.data is not None
            tensors = TrainTestData.prepare(self.data, config, run.workspace.cache, self._prepare)
        self._prepare("Building the model", 0, 1)
        learner = Learner(config, tensors, run.classes, pool.copies)
        trainer = learner.start(pool.labels, not run.shared_baseline, bags=pool.bags, from_source=pool.from_source)
        observer = Observer(run, trainer, learner, live)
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
        method = trainer.method
        last_reveal = int(LAST_REVEAL * method.steps) if method.gradient_trained else method.steps
        while True:
            revealed = method.needs_labels and self._take_reveals(trainer, is_last_chance=method.done >= last_reveal)
            is_due = self.is_stopping or time.monotonic() - checkpointed > CHECKPOINT_SECONDS
            if revealed or (is_due and not trainer.is_finished):
                trainer.save(checkpoint)
                self.run.save()  # `Job.again` reads the reveals from there
                checkpointed = time.monotonic()
            if trainer.is_finished:
                return
            if self.is_stopping and trainer.method.done:
                return
            if revealed and self.is_paused:
                observer.look_if_due(forced=True)
            if self._wait_if_paused():
                continue
            milestone = observer.next_milestone
            stops = [step for step in (milestone, last_reveal) if step and step > method.done]
            trainer.train(SLICE_SECONDS, min(stops, default=None))
            observer.note_time()
            self._report(activity, trainer.method.done, trainer.method.steps)
            if not trainer.is_finished:
                observer.look_if_due(forced=revealed or trainer.method.done == milestone)

    def _report(self, activity: str, done: int, total: int) -> None:
        self.tracker(activity, done, total)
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
            self.tracker.restart()
        return is_held

    def _take_reveals(self, trainer: Trainer, is_last_chance: bool) -> bool:
        run = self.run
        with self._revealing:
            if is_last_chance:
                self._takes_reveals = False
            if not (rows := run.pending_reveals):
                return False
            run.reveals, run.pending_reveals = [*run.reveals, (trainer.method.done, rows)], []
        labels = trainer.method.known.copy()
        labels[rows] = self._pool.truth[rows]
        trainer.relabel(labels)
        run.budget = self._pool.spent(labels)
        return True


def _unchanged_data(run: Run, project: Project) -> Dataset:
    data = data_of(run, project)
    if not is_data_of(run, data):
        raise UserError(f"The images or classes have changed since run {run.id} began. Start a new run.")
    return data


def _hidden(pool: Pool, rows: Iterable[int]) -> list[int]:
    """Those of `rows` that have a label which the run was not given at its start, each once."""
    distinct = list(dict.fromkeys(map(int, rows)))
    if not all(0 <= row < len(pool.labels) for row in distinct):
        raise UserError(f"The pool's images are numbered from 0 to {len(pool.labels) - 1:,}.")
    return [row for row in distinct if pool.labels[row] == UNLABELLED and pool.truth[row] != UNLABELLED]
