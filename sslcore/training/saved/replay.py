"""Frames of a saved run, drawn from what it kept. Nothing is trained again."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from sslcore.data.dataset import Dataset
from sslcore.models.network import Network
from sslcore.models.tensor_store import TensorStore
from sslcore.neighbors.layout import Layout, Projector
from sslcore.neighbors.umap_process import UMAP
from sslcore.randomness import CPU
from sslcore.scheduler import Task
from sslcore.strategies.context import Model, QueryContext
from sslcore.training.inference import Inference
from sslcore.training.maps import MOST_MAPPED, Plane, draw_frame, sample_rows
from sslcore.training.observer import MOST_IN_SNAPSHOT, SNAPSHOTS
from sslcore.training.saved.loading import load_network
from sslcore.workspace.frames import Frame
from sslcore.workspace.run import Run, snapshot_name


class Snapshot(NamedTuple):
    rows: np.ndarray
    labels: np.ndarray
    pseudo_labels: np.ndarray
    seen: Inference

    def at(self, rows: np.ndarray) -> "Snapshot":
        kept = np.flatnonzero(np.isin(self.rows, rows))
        return Snapshot(self.rows[kept], self.labels[kept], self.pseudo_labels[kept], self.seen.subset(kept))


class Replay:
    def __init__(self, run: Run, data: Dataset | None) -> None:
        """`data` is only read if it is two-dimensional, and so its own map."""
        run.require_model()
        self.run, self.steps, self._pool = run, [measured.step for measured in run.history], run.pool()
        self.points = None
        if data and data.shape == (2,) and data.array is not None and not run.source_domain:
            self.points = data.array[self._pool.paths.astype(int)]

    @cached_property
    def _outcome(self) -> dict[str, np.ndarray]:
        return self.run.arrays("outcome")

    def snapshot(self, step: int) -> Snapshot | None:
        """The last step has one of the whole pool. Others have none if the run was watched, and drew frames."""
        if step != self.steps[-1] and not (self.run.folder / f"{snapshot_name(step)}.npz").exists():
            return None
        kept = self._outcome if step == self.steps[-1] else self.run.arrays(snapshot_name(step))
        rows = kept.get("rows", np.arange(len(kept["labels"])))
        embeddings = kept["embeddings"] if "embeddings" in kept else self._outcome["embeddings"][rows]
        seen = Inference(torch.from_numpy(embeddings).float(), torch.from_numpy(kept["probabilities"]))
        return Snapshot(rows, kept["labels"], kept["pseudo_labels"], seen)

    def snapshot_near(self, progress: float) -> tuple[int, Snapshot]:
        nearest_first = sorted(self.steps, key=lambda step: abs(step - progress * self.steps[-1]))
        return next((step, snapshot) for step in nearest_first if (snapshot := self.snapshot(step)))

    def draw(self, step: int, snapshot: Snapshot, projector: Projector) -> Frame:
        plane = None
        if self.points is not None:
            plane = Plane(self._network if step == self.steps[-1] else None, TensorStore.hold(self.points, CPU))
        return draw_frame(projector, step, snapshot.rows, self._context(snapshot), snapshot.pseudo_labels, plane)

    def save_missing_frames(self) -> None:
        """The last one first, since that is what a page opens on."""
        for wait in (False, True):
            is_final, projector = UMAP.is_ready(wait), Projector()
            for step in self.steps[::-1] if is_final else self.steps[-1:]:
                file, snapshot = self.run.frame_file(step), self.snapshot(step)
                if snapshot and (not file.exists() or Frame.load(file).layout.awaits_umap):
                    shown = snapshot.rows[sample_rows(snapshot.labels, MOST_MAPPED)]
                    self.draw(step, snapshot.at(shown), projector).save(file)
            if is_final:
                return

    @cached_property
    def _network(self) -> Network:
        return load_network(self.run)

    def _context(self, snapshot: Snapshot) -> QueryContext:
        model, copies = Model(snapshot.seen.probabilities, self._network.head), self._pool.copies[snapshot.rows]
        pool_size = len(self._pool.labels)
        return QueryContext(snapshot.seen.embeddings, snapshot.labels, self.run.classes, copies, model, pool_size)

    def film(self) -> Iterator[Frame]:
        """Every moment, on a sample small enough to travel in a web page."""
        projector, rows = Projector(), sample_rows(self._pool.labels, MOST_IN_SNAPSHOT)
        for step in self.steps:
            if (file := self.run.frame_file(step)).exists() and not (frame := Frame.load(file)).layout.awaits_umap:
                yield frame.at(rows)
            elif snapshot := self.snapshot(step):
                yield self.draw(step, snapshot.at(rows), projector)
            elif file.exists():
                yield frame.at(rows)


class MapDrawing(Task):
    noun = "map"

    def __init__(self, run: Run, data: Dataset) -> None:
        super().__init__()
        self.key, self._run, self._data = self.key_of(run), run, data

    @staticmethod
    def key_of(run: Run) -> str:
        return f"maps of {run.id}"

    def work(self) -> None:
        Replay(self._run, self._data).save_missing_frames()


def side_by_side(replays: list[Replay]) -> list[list[Frame]]:
    """For each of a few moments, a frame of each run: the same images, laid out to match the first run's."""
    moments = [
        [replay.snapshot_near((turn / SNAPSHOTS) ** 2) for replay in replays] for turn in range(1, SNAPSHOTS + 1)
    ]
    rows = sample_rows(replays[0].run.pool().labels, MOST_IN_SNAPSHOT)
    for _, snapshot in (pair for moment in moments for pair in moment):
        rows = np.intersect1d(rows, snapshot.rows)

    leader = Projector()
    frames: list[list[Frame]] = []
    for moment in reversed(moments):  # the end matters most, so it is laid out freely and the rest follow it
        frames.append([])
        for replay, (step, snapshot) in zip(replays, moment, strict=True):
            shown = snapshot.at(rows)
            if replay.points is None:
                layout = (copy.copy(leader) if frames[-1] else leader).project(rows, shown.seen.embeddings)
            else:
                layout = Layout(replay.points[rows], np.empty((len(rows), 0), int), "exact")
            confidence, predictions = (each.numpy() for each in shown.seen.probabilities.max(1))
            frames[-1].append(
                Frame(step, rows, shown.labels, predictions, confidence, shown.pseudo_labels, layout, None, {})
            )
    return frames[::-1]
