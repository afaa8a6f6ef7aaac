"""The queue of runs and studies that the server owns. It outlives any page, tab or reload."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from weakref import WeakKeyDictionary

from sslcore.config import TrainConfig
from sslcore.data.dataset import Dataset
from sslcore.data.realism import Realism
from sslcore.errors import plain_words
from sslcore.experiments.study import Study
from sslcore.training.job import Job
from sslcore.training.saved.replay import Replay
from sslcore.training.setup import fingerprint
from sslcore.wording import counted
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, Status

Task = Job | Study

log = logging.getLogger(__name__)


class Scheduler:
    """Trains one job or study at a time, in the order submitted. Asking twice for the same work gives it once."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}  # those queued or running, by run
        self.studies: dict[str, Study] = {}
        self.failures: dict[str, str] = {}  # why a study as a whole could not go on
        self.mapping: set[str] = set()  # runs whose frames are being drawn
        self._mapped: set[str] = set()
        self._queue: dict[Task, Callable[[], None]] = {}  # in order, with what carries each out
        self._running: Task | None = None
        self._yielding: set[Task] = set()  # studies that nobody asked for, and that give way to all other work
        self._is_closed = False
        self._changed = threading.Condition()  # guards all of the above
        self._planning = threading.Lock()  # apart, since planning reads data and pages must not wait for that
        self._requests: WeakKeyDictionary[Job, object] = WeakKeyDictionary()
        self._thread = threading.Thread(target=self._serve, name="training", daemon=True)
        self._thread.start()

    def start(self, project: Project, settings: TrainConfig, realism: Realism | None = None) -> Job:
        """A new run, or the queued or running one with the same data, labels and settings."""
        project, realism = project.snapshot(), realism or Realism()
        request = project.id, fingerprint(project, settings.source), settings, realism
        return self._once(request, lambda: Job.new(project, settings, realism=realism))

    def again(self, project: Project, run: Run, rows: Iterable[int]) -> Job:
        """`Job.again`, or the queued or running job that the same request made."""
        revealed = sorted(set(rows))
        return self._once((run.id, revealed), lambda: Job.again(project, run, revealed))

    def resume(self, project: Project, run: Run) -> Job | None:
        """The job that carries the run on, or None if it has finished meanwhile."""
        with self._planning:
            if (job := self.jobs.get(run.id)) and job.lock.is_locked:
                return job
            if Run.load(run.folder).status == Status.FINISHED:
                return None
            self.submit(job := Job.resume(project, run))
            return job

    def submit(self, job: Job) -> None:
        with self._changed:
            if self.jobs.get(job.run.id) is not job:
                self.jobs[job.run.id] = job
                self._queue[job] = lambda: self._execute(job)
                self._put_in_order()

    def conduct(self, study: Study, ray: str | None = None, yields: bool = False) -> None:
        """One that `yields` is broken off for any other work, and goes on after it."""
        with self._changed:
            if study.record.id not in self.studies:
                study.record.save()
                self.failures.pop(study.record.id, None)
                self.studies[study.record.id] = study
                self._queue[study] = lambda: self._conduct(study, ray)
                if yields:
                    self._yielding.add(study)
                self._put_in_order()

    def stop(self, task: Task) -> None:
        """Work that is queued ends at once: it need not wait its turn to do nothing."""
        task.stop()
        with self._changed:
            self._yielding.discard(task)
            if not self._queue.pop(task, None):
                return
            if isinstance(task, Study):
                del self.studies[task.record.id]
                return
        self._execute(task)  # which records it as stopped

    def waiting_for(self, name: str) -> str | None:
        """What is ahead of a run or study, such as "a comparison on beans and 1 run". None unless it is waiting."""
        with self._changed:
            task = self.jobs.get(name) or self.studies.get(name)
            line = [each for each in (self._running, *self._queue) if each]
        if task is None or task not in line[1:]:
            return None
        first, *others = line[: line.index(task)]
        parts = [_describe(first), *(counted(count, noun) for noun, count in Counter(map(_noun, others)).items())]
        return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))

    def is_working_on(self, project: str) -> bool:
        with self._changed:
            owners = [job.run.project for job in self.jobs.values()]
            return project in (*owners, *(study.project.id for study in self.studies.values()))

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            tasks: list[Task] = [*self.jobs.values(), *self.studies.values()]
            self._changed.notify()
        for task in tasks:
            self.stop(task)
        self._thread.join(timeout=10)

    def complete_map(self, run: Run, data: Dataset) -> None:
        """Draw the frames of a run that had no live view, or that ended before UMAP was compiled."""
        with self._changed:
            if run.id in self._mapped:
                return
            self._mapped.add(run.id)
            self.mapping.add(run.id)
        threading.Thread(target=self._draw_frames, args=(run, data), daemon=True).start()

    def _put_in_order(self) -> None:
        self._queue = dict(sorted(self._queue.items(), key=lambda pair: pair[0] in self._yielding))
        if self._running and self._running in self._yielding and self._queue.keys() - self._yielding:
            self._running.stop()
        self._changed.notify()

    def _once(self, request: object, plan: Callable[[], Job]) -> Job:
        with self._planning:
            for job, earlier in self._requests.items():
                if earlier == request and job.lock.is_locked and not (job.is_stopping or job.run.revealed_rows):
                    return job
            self.submit(job := plan())
            self._requests[job] = request
            return job

    def _serve(self) -> None:
        while self._do_next():
            pass

    def _do_next(self) -> bool:
        with self._changed:
            self._running = None
            self._changed.wait_for(lambda: self._queue or self._is_closed)
            if self._is_closed:
                return False
            self._running = next(iter(self._queue))
            work = self._queue.pop(self._running)
        work()
        return True

    def _execute(self, job: Job) -> None:
        try:
            job.execute(live=True)
        except Exception:  # the run itself records why, and the queue must go on
            log.debug("Run %s failed", job.run.id, exc_info=True)
        with self._changed:
            self._mapped.discard(job.run.id)
            if self.jobs.get(job.run.id) is job:  # it may have been resumed already
                del self.jobs[job.run.id]

    def _conduct(self, study: Study, ray: str | None) -> None:
        try:
            study.execute(ray)
        except Exception as error:
            log.debug("A study failed", exc_info=True)
            self.failures[study.record.id] = plain_words(error)
        with self._changed:
            if study in self._yielding and study.is_stopping:
                study.is_stopping = False
                self._queue[study] = lambda: self._conduct(study, ray)
            else:
                self._yielding.discard(study)
                del self.studies[study.record.id]

    def _draw_frames(self, run: Run, data: Dataset) -> None:
        try:
            Replay(run, data).save_missing_frames()
        except Exception:
            log.exception("Could not draw the map of run %s", run.id)
        finally:
            self.mapping.discard(run.id)


def _noun(task: Task) -> str:
    return task.noun if isinstance(task, Study) else "run"


def _describe(task: Task) -> str:
    if isinstance(task, Study):
        return f"a {task.noun} on {task.project.name}"
    return f"a {'paused run' if task.is_paused else 'run'} on {task.project_name}"
