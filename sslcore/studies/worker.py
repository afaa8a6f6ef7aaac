"""The background thread that the server owns. It outlives any page, tab or reload."""

import contextlib
import logging
import queue
import threading
from collections.abc import Callable
from weakref import WeakSet

from sslcore.data.dataset import Dataset
from sslcore.errors import UserError, plain_words
from sslcore.runs.job import Job
from sslcore.runs.replay import Replay
from sslcore.studies.study import Study
from sslcore.workspace.run import Run, Status

log = logging.getLogger(__name__)


class Worker:
    """Trains one job or study at a time, in the order submitted."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}  # those queued or running, by run
        self.studies: dict[str, Study] = {}
        self.failures: dict[str, str] = {}  # why a study as a whole could not go on
        self.mapping: set[str] = set()  # runs whose frames are being drawn
        self._mapped: set[str] = set()
        self._waiting: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._claim = threading.Lock()
        self._started: WeakSet[Job] = WeakSet()
        self._thread = threading.Thread(target=self._serve, name="training", daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        self.jobs[job.run.id] = job
        self._waiting.put(lambda: self._execute(job))

    def conduct(self, study: Study, ray: str | None = None) -> None:
        if self.studies.setdefault(study.record.id, study) is study:
            self.failures.pop(study.record.id, None)
            study.record.save()
            self._waiting.put(lambda: self._conduct(study, ray))

    def stop(self, job: Job) -> None:
        job.stop()
        if job.run.status == Status.QUEUED:  # it need not wait its turn to do nothing
            self._execute(job)

    def close(self) -> None:
        for job in list(self.jobs.values()):
            self.stop(job)
        for study in list(self.studies.values()):
            study.stop()
        self._waiting.put(None)
        self._thread.join(timeout=10)

    def complete_map(self, run: Run, data: Dataset) -> None:
        """Draw the frames of a run that had no live view, or that ended before UMAP was compiled."""
        with self._claim:
            if run.id in self._mapped:
                return
            self._mapped.add(run.id)
            self.mapping.add(run.id)
        threading.Thread(target=self._draw_frames, args=(run, data), daemon=True).start()

    def _serve(self) -> None:
        while work := self._waiting.get():
            work()

    def _execute(self, job: Job) -> None:
        with self._claim:
            if job in self._started:
                return
            self._started.add(job)
            self._mapped.discard(job.run.id)
        with contextlib.suppress(UserError, OSError):  # the run itself records why it failed
            job.execute(live=True)
        if self.jobs.get(job.run.id) is job:  # it may have been resumed already
            del self.jobs[job.run.id]

    def _conduct(self, study: Study, ray: str | None) -> None:
        try:
            study.execute(ray)
        except Exception as error:
            log.debug("A study failed", exc_info=True)
            self.failures[study.record.id] = plain_words(error)
        finally:
            self.studies.pop(study.record.id, None)

    def _draw_frames(self, run: Run, data: Dataset) -> None:
        try:
            Replay(run, data).save_missing_frames()
        except Exception:
            log.exception("Could not draw the map of run %s", run.id)
        finally:
            self.mapping.discard(run.id)
