"""Frames of a saved run, drawn from what it kept. Nothing is trained again."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from sslcore.active.situation import Situation
from sslcore.data.dataset import Dataset
from sslcore.geometry.layout import Layout, Projector
from sslcore.geometry.umap_process import UMAP
from sslcore.networks.classifier import Network
from sslcore.networks.inputs import Inputs
from sslcore.randomness import CPU
from sslcore.runs.maps import MOST_MAPPED, Plane, draw_frame, sample_rows
from sslcore.runs.models import load_network
from sslcore.runs.observer import GLIMPSES, MOST_GLIMPSED
from sslcore.training.inference import Inference, situation_of
from sslcore.workspace.frames import Frame
from sslcore.workspace.run import Run, glimpse_name


class Glimpse(NamedTuple):
    rows: np.ndarray
    labels: np.ndarray
    pseudo_labels: np.ndarray
    seen: Inference

    def at(self, rows: np.ndarray) -> "Glimpse":
        kept = np.flatnonzero(np.isin(self.rows, rows))
        return Glimpse(self.rows[kept], self.labels[kept], self.pseudo_labels[kept], self.seen.subset(kept))


class Replay:
    def __init__(self, run: Run, data: Dataset | None) -> None:
        """`data` is only read if it is two-dimensional, and so its own map."""
        run.require_model()
        self.run, self.steps, self._pool = run, [reading.step for reading in run.history], run.pool()
        self.points = None
        if data and data.shape == (2,) and data.array is not None and not run.source_domain:
            self.points = data.array[self._pool.paths.astype(int)]

    @cached_property
    def _outcome(self) -> dict[str, np.ndarray]:
        return self.run.arrays("outcome")

    def glimpse(self, step: int) -> Glimpse | None:
        """The last step has one of the whole pool. Others have none if the run was watched, and drew frames."""
        if step != self.steps[-1] and not (self.run.folder / f"{glimpse_name(step)}.npz").exists():
            return None
        kept = self._outcome if step == self.steps[-1] else self.run.arrays(glimpse_name(step))
        rows = kept.get("rows", np.arange(len(kept["labels"])))
        embeddings = kept["embeddings"] if "embeddings" in kept else self._outcome["embeddings"][rows]
        seen = Inference(torch.from_numpy(embeddings).float(), torch.from_numpy(kept["probabilities"]))
        return Glimpse(rows, kept["labels"], kept["pseudo_labels"], seen)

    def glimpse_near(self, progress: float) -> tuple[int, Glimpse]:
        nearest_first = sorted(self.steps, key=lambda step: abs(step - progress * self.steps[-1]))
        return next((step, glimpse) for step in nearest_first if (glimpse := self.glimpse(step)))

    def draw(self, step: int, glimpse: Glimpse, projector: Projector) -> Frame:
        plane = None
        if self.points is not None:
            plane = Plane(self._network if step == self.steps[-1] else None, Inputs.hold(self.points, CPU))
        return draw_frame(projector, step, glimpse.rows, self._situation(glimpse), glimpse.pseudo_labels, plane)

    def save_missing_frames(self) -> None:
        """The last one first, since that is what a page opens on."""
        for wait in (False, True):
            is_final, projector = UMAP.is_ready(wait), Projector()
            for step in self.steps[::-1][: None if is_final else 1]:
                file, glimpse = self.run.frame_file(step), self.glimpse(step)
                if glimpse and (not file.exists() or Frame.load(file).layout.awaits_umap):
                    shown = glimpse.rows[sample_rows(glimpse.labels, MOST_MAPPED)]
                    self.draw(step, glimpse.at(shown), projector).save(file)
            if is_final:
                return

    @cached_property
    def _network(self) -> Network:
        return load_network(self.run)

    def _situation(self, glimpse: Glimpse) -> Situation:
        run, copies = self.run, self._pool.copies[glimpse.rows]
        situation = situation_of(run.recipe, self._network, None, glimpse.seen, glimpse.labels, run.classes, copies)
        return replace(situation, sampled_from=len(self._pool.labels))

    def film(self) -> Iterator[Frame]:
        """Every moment, on a sample small enough to travel in a web page."""
        projector, rows = Projector(), sample_rows(self._pool.labels, MOST_GLIMPSED)
        for step in self.steps:
            if (file := self.run.frame_file(step)).exists() and not (frame := Frame.load(file)).layout.awaits_umap:
                yield frame.at(rows)
            elif glimpse := self.glimpse(step):
                yield self.draw(step, glimpse.at(rows), projector)
            elif file.exists():
                yield frame.at(rows)


def side_by_side(replays: list[Replay]) -> list[list[Frame]]:
    """For each of a few moments, a frame of each run: the same images, laid out to match the first run's."""
    moments = [[replay.glimpse_near((turn / GLIMPSES) ** 2) for replay in replays] for turn in range(1, GLIMPSES + 1)]
    rows = sample_rows(replays[0].run.pool().labels, MOST_GLIMPSED)
    for _, glimpse in (pair for moment in moments for pair in moment):
        rows = np.intersect1d(rows, glimpse.rows)

    leader = Projector()
    frames: list[list[Frame]] = []
    for moment in reversed(moments):  # the end matters most, so it is laid out freely and the rest follow it
        frames.append([])
        for replay, (step, glimpse) in zip(replays, moment, strict=True):
            shown = glimpse.at(rows)
            if replay.points is None:
                layout = (copy.copy(leader) if frames[-1] else leader).project(rows, shown.seen.embeddings)
            else:
                layout = Layout(replay.points[rows], np.empty((len(rows), 0), int), "exact")
            confidence, predictions = (each.numpy() for each in shown.seen.probabilities.max(1))
            frames[-1].append(
                Frame(step, rows, shown.labels, predictions, confidence, shown.pseudo_labels, layout, None, {})
            )
    return frames[::-1]
