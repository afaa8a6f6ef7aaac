"""Learning on 2-D points, where the model's whole boundary can be watched. Nothing here is saved."""

import threading
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from sslcore.config import TrainConfig, resolve
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.diagnostics.metrics import accuracy
from sslcore.errors import plain_words
from sslcore.methods import NAMES, find_method
from sslcore.methods.base.method import Method
from sslcore.models.tensor_store import TensorStore
from sslcore.neighbors.layout import Projector
from sslcore.randomness import CPU
from sslcore.training.inference import context_of, infer
from sslcore.training.maps import Plane, draw_frame
from sslcore.training.tensors import TrainTestData
from sslcore.training.trainer import Trainer
from sslcore.workspace.frames import Frame

SETS = ("moons", "circles", "spirals", "blobs", "overlap")
METHODS = [name for name in NAMES if not find_method(name).learns_from_bags]
STEPS, LOOKS = 400, 8
LOOK_SECONDS = 0.25  # at least, so that a quick solver can be seen at work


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


class PlaygroundRun:
    """Trains a method and its baseline in a thread of its own, from the moment that it is made."""

    def __init__(self, data: Dataset, method: str, labelled: set[int]) -> None:
        assert data.array is not None
        self.request = (id(data), method, frozenset(labelled))
        self.views: tuple[View, View] | None = None  # the method's, and that of labels only
        self.error: str | None = None
        self.progress, self.is_abandoned = 0.0, False
        self._data, self._tensors = data, TrainTestData.split(data, TensorStore.hold(data.array, CPU))
        self._labels = np.where(np.isin(np.arange(len(data.pool)), list(labelled)), data.labels[data.pool], UNLABELLED)
        self._config = resolve(TrainConfig(method, steps=STEPS, device="cpu"), data)
        self.thread = threading.Thread(target=self._train, name="playground", daemon=True)
        self.thread.start()

    def _train(self) -> None:
        try:
            trainer = Trainer(self._config, self._tensors.pool, self._labels, len(self._data.classes))
            alone: dict[int, View] = {}
            for look in range(1, LOOKS + 1):
                started, until = time.monotonic(), round(trainer.method.steps * (look / LOOKS) ** 2)
                if self.is_abandoned:
                    return
                if until > trainer.method.done:
                    trainer.train(until=until)
                    if trainer.baseline.done not in alone:  # a probe is solved once
                        alone[trainer.baseline.done] = self._view(trainer.baseline)
                    self.views = self._view(trainer.method), alone[trainer.baseline.done]
                    self.progress = trainer.method.progress
                    time.sleep(max(LOOK_SECONDS - (time.monotonic() - started), 0) * (not trainer.is_finished))
        except Exception as error:
            self.error = plain_words(error)

    def _view(self, learner: Method) -> View:
        data, tensors, network = self._data, self._tensors, learner.predictor()
        pool, rows = tensors.pool, np.arange(len(tensors.pool))
        context = context_of(self._config, network, pool, infer(network, pool), self._labels, data.classes, rows)
        plane = Plane(network, pool)
        in_the_plane = replace(context, embeddings=torch.from_numpy(plane.points))  # so that "far" looks far
        frame = draw_frame(Projector(), learner.done, rows, in_the_plane, self._labels, plane)
        return View(frame, accuracy(infer(network, tensors.test).predictions, tensors.test_truth))
