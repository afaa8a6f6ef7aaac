"""The background thread that the server owns. It outlives any page, tab or reload."""

import contextlib
import logging
import queue
import threading
from weakref import WeakSet

import torch

from sslcore.errors import UserError
from sslcore.geometry.layout import Projector
from sslcore.geometry.umap_process import UMAP
from sslcore.networks.inputs import Inputs
from sslcore.runs.job import Job
from sslcore.runs.maps import MOST_MAPPED, Plane, draw_frame, sample_rows
from sslcore.runs.models import load_network
from sslcore.training.inference import Inference, situation_of
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, Status

log = logging.getLogger(__name__)


class Worker:
    """Trains one job at a time, in the order submitted."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}  # those queued or running, by run
        self.mapping: set[str] = set()  # runs whose final map is being drawn
        self._mapped: set[str] = set()
        self._waiting: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._claim = threading.Lock()
        self._started: WeakSet[Job] = WeakSet()
        self._thread = threading.Thread(target=self._serve, name="training", daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        self.jobs[job.run.id] = job
        self._waiting.put(job)

    def stop(self, job: Job) -> None:
        job.stop()
        if job.run.status == Status.QUEUED:  # it need not wait its turn to do nothing
            self._execute(job)

    def close(self) -> None:
        for job in list(self.jobs.values()):
            self.stop(job)
        self._waiting.put(None)
        self._thread.join(timeout=10)

    def complete_map(self, run: Run, project: Project | None) -> None:
        """Draw the final frame of a run that had no live view, or that ended before UMAP was compiled."""
        with self._claim:
            if run.id in self._mapped:
                return
            self._mapped.add(run.id)
            self.mapping.add(run.id)
        threading.Thread(target=self._draw_final, args=(run, project), daemon=True).start()

    def _serve(self) -> None:
        while job := self._waiting.get():
            self._execute(job)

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

    def _draw_final(self, run: Run, project: Project | None) -> None:
        try:
            outcome, step, network = run.outcome(), run.history[-1].step, load_network(run)
            rows = sample_rows(outcome.labels, MOST_MAPPED)
            seen = Inference(torch.from_numpy(outcome.embeddings), torch.from_numpy(outcome.probabilities))
            plane = None
            if project and project.raw.shape == (2,):
                assert project.raw.array is not None
                plane = Plane(network, Inputs.hold(project.raw.array[outcome.paths.astype(int)], torch.device("cpu")))
            situation = situation_of(
                run.recipe,
                network,
                None,
                seen.subset(rows),
                outcome.labels[rows],
                run.classes,
                outcome.copies[rows],
            )
            pseudo_labels, projector = run.arrays("outcome")["pseudo_labels"][rows], Projector()
            for wait in (False, True):
                UMAP.is_ready(wait)
                frame = draw_frame(projector, step, rows, situation, pseudo_labels, plane)
                frame.save(run.frame_file(step))
                if not frame.layout.awaits_umap:
                    break
        except Exception:
            log.exception("Could not draw the map of run %s", run.id)
        finally:
            self.mapping.discard(run.id)
