"""Learning on 2-D points, where the model's whole boundary can be watched. Nothing here is saved."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from sslcore.config import TrainConfig, resolve
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.methods.base.method import Method
from sslcore.models.tensor_store import TensorStore
from sslcore.neighbors.layout import Projector
from sslcore.randomness import CPU
from sslcore.scheduler import Task
from sslcore.training.learner import FittedModel, Learner
from sslcore.training.maps import Plane, draw_frame
from sslcore.workspace.frames import Frame

SETS = ("moons", "circles", "spirals", "blobs", "overlap")
STEPS, LOOKS = 400, 8
LOOK_SECONDS = 0.25  # at least, so that a quick method can be seen at work


class Scene(NamedTuple):
    data: str
    method: str
    near: list[tuple[float, float]]  # the points closest to these start with a label
    words: str
    shows_picks: bool = False


SCENES = {
    "Smoothness": Scene(
        "circles",
        "mean-teacher",
        [(1, 0), (-0.5, 0.87), (-0.5, -0.87), (0, 0.5), (-0.43, -0.25), (0.43, -0.25)],
        "Points that lie close together should get the same class. The model is asked to give the same answer when a "
        "point is nudged, and so each label is passed on from neighbour to neighbour.",
    ),
    "Low density": Scene(
        "moons",
        "pseudo-label",
        [(-0.9, 0.4), (0.7, 0.7), (0.3, -0.2), (1.9, 0.1)],
        "A boundary should run through empty space. With four labels alone it cuts through the moons; "
        "asking for confident answers on the unlabelled points pushes it into the gaps.",
    ),
    "Manifold": Scene(
        "spirals",
        "poisson",
        [(0.2, 0.4), (-0.2, -0.4)],
        "Distance should be measured along the data, not across it. Two labels travel the whole length of their arms "
        "over the graph of nearest neighbours.",
    ),
    "What to label next": Scene(
        "blobs",
        "supervised",
        [(-2, -2), (-2, 2), (2, -2), (2, 2)],
        "Entropy picks where all classes meet, margin anywhere along a boundary between two, and k-center as far from "
        "every label as it can. Click a pick to label it.",
        shows_picks=True,
    ),
    "When it hurts": Scene(
        "overlap",
        "poisson",
        [(-1.5, -0.5), (-1.5, 0.5), (1.5, -0.5), (1.5, 0.5), (-1.9, -0.5), (1.9, 0.5)],
        "Here the classes do not follow the clusters. The unlabelled points point to the wrong boundary, and labels "
        "alone do better.",
    ),
}


class View(NamedTuple):
    frame: Frame
    accuracy: float | None


def labels_near(data: Dataset, spots: list[tuple[float, float]]) -> set[int]:
    assert data.array is not None
    return {int(np.square(data.array[data.pool] - spot).sum(1).argmin()) for spot in spots}


def one_label_each(data: Dataset) -> set[int]:
    return set(np.unique(data.labels[data.pool], return_index=True)[1].tolist())


class PlaygroundRun(Task):
    """A method and its baseline on some points, with a picture of both at a few moments."""

    noun = "playground run"

    def __init__(self, data: Dataset, method: str, labelled: set[int]) -> None:
        super().__init__()
        assert data.array is not None
        self.request = (id(data), method, frozenset(labelled))
        self.views: tuple[View, View] | None = None  # the method's, and that of labels only
        self._labels = np.where(np.isin(np.arange(len(data.pool)), list(labelled)), data.labels[data.pool], UNLABELLED)
        config = resolve(TrainConfig(method, steps=STEPS, device="cpu"), data)
        self._learner = Learner.on(data, config, TensorStore.hold(data.array, CPU))

    def work(self) -> None:
        trainer = self._learner.start(self._labels)
        method, baseline = trainer.method, trainer.baseline
        alone: dict[int, View] = {}
        for look in range(1, LOOKS + 1):
            self.report("Training", method.done, method.steps)
            started, until = time.monotonic(), round(method.steps * (look / LOOKS) ** 2)
            if until > method.done:
                trainer.train(until=until)
                if baseline.done not in alone:  # a probe is solved once
                    alone[baseline.done] = self._view(baseline)
                self.views = self._view(method), alone[baseline.done]
                if not trainer.is_finished:
                    time.sleep(max(LOOK_SECONDS - (time.monotonic() - started), 0))

    def _view(self, method: Method) -> View:
        fitted = FittedModel(self._learner, self._labels, method.predictor())
        plane, rows = Plane(fitted.network, self._learner.tensors.pool), np.arange(len(self._labels))
        in_the_plane = replace(fitted.context, embeddings=torch.from_numpy(plane.points))  # so that "far" looks far
        frame = draw_frame(Projector(), method.done, rows, in_the_plane, self._labels, plane)
        return View(frame, fitted.score.accuracy)
