"""What every method is given, and what it offers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sslcore.augment.views import Views
from sslcore.data.dataset import UNLABELLED
from sslcore.embeddings.small_networks import ENCODERS
from sslcore.models.network import Network
from sslcore.models.tensor_store import TensorStore
from sslcore.params import MODES
from sslcore.randomness import Random
from sslcore.registry import Registered

IMAGES_SHOWN = 24
UNSEEN = -2  # in `guesses`: the method has not looked at this image yet

Watched = dict[str, Tensor | dict[str, Tensor]]
"""By title: a number (drawn over time), a value per class, named values, or a batch of images."""


class Checkpoint(NamedTuple):
    tensors: dict[str, Tensor]
    details: dict[str, Any]


class Card(NamedTuple):
    title: str
    idea: str
    assumption: str
    loss: str  # LaTeX
    paper: str
    choose_when: str


@dataclass(frozen=True)
class Task:
    """All that a method may know. It holds no hidden label and no test image."""

    pool: TensorStore
    labels: np.ndarray  # per pool image; UNLABELLED unless revealed
    classes: int
    steps: int
    random: Random
    views: Views
    new_network: Callable[[int], Network]  # the same number gives the same weights
    bags: np.ndarray  # per pool image; equal within a group
    from_source: np.ndarray  # per pool image: whether it is of a second, labelled domain


class Method(nn.Module, Registered):
    card: ClassVar[Card]
    gradient_trained: ClassVar[bool]
    makes_pseudo_labels: ClassVar[bool] = True
    needs_labels: ClassVar[bool] = True
    learns_from_bags: ClassVar[bool] = False  # then labels belong to groups, and groups are what is scored
    modes: ClassVar[tuple[str, ...]] = MODES
    needs: ClassVar[str] = ""  # why the other modes are out
    networks: ClassVar[tuple[str, ...]] = tuple(ENCODERS)

    steps: int
    labels: Tensor
    guesses: Tensor
    kept: Tensor
    flips: Tensor

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__()
        self.task = task
        self.params = params
        self.random = task.random
        self.network = task.new_network(0)
        self.done = 0
        self.shown: Watched = {}  # noted in passing, for `watch`
        self.losses: dict[str, Tensor] = {}  # running means, left on the device
        size, device = len(task.pool), task.pool.device
        self.register_buffer("guesses", torch.full((size,), UNSEEN, device=device))
        self.register_buffer("kept", torch.zeros(size, dtype=torch.bool, device=device))
        self.register_buffer("flips", torch.zeros(size, dtype=torch.long, device=device))
        self._set_labels(task.labels)

    @classmethod
    def variant(cls, mode: str, on_vectors: bool) -> type["Method"]:
        """The class that does this method's work in a mode, on images or on vectors."""
        return cls

    def step(self) -> None:
        """Do one of `steps` units of work, and count it in `done`."""
        raise NotImplementedError

    def predictor(self) -> Network:
        """The network that is scored, drawn and exported."""
        return self.network

    def bag_scores(self, embeddings: Tensor, probabilities: Tensor) -> Tensor:
        """A score per class for one group of images."""
        return probabilities.mean(0)

    def watch(self) -> Watched:
        """What is particular to this method, for the live view."""
        return self.shown

    def show_images(self, title: str, inputs: Tensor) -> None:
        if inputs.ndim == 4:
            self.shown[title] = inputs[:IMAGES_SHOWN].detach().clamp(0, 1)

    def relabel(self, labels: np.ndarray) -> None:
        """Carry on with more labels."""
        self._set_labels(labels)

    def checkpoint(self) -> Checkpoint:
        """All that a new instance needs to carry on exactly, as tensors and JSON."""
        raise NotImplementedError

    def restore(self, checkpoint: Checkpoint) -> None:
        raise NotImplementedError

    @property
    def progress(self) -> float:
        return self.done / self.steps

    def advance_to(self, progress: float) -> None:
        while self.done < math.ceil(round(progress * self.steps, 6)):
            self.step()

    @torch.no_grad()
    def record(self, index: Tensor, guesses: Tensor, kept: Tensor | None = None) -> None:
        """Note what was guessed for these pool images, and which guesses are trained on."""
        if self.progress >= 0.5:  # early on, everything flips
            before = self.guesses[index]
            self.flips.index_add_(0, index, ((before != guesses) & (before != UNSEEN)).long())
        self.guesses[index] = guesses
        self.kept[index] = torch.ones_like(guesses, dtype=torch.bool) if kept is None else kept

    def _set_labels(self, labels: np.ndarray) -> None:
        self.known = labels.copy()
        self.labelled = np.flatnonzero(labels != UNLABELLED)
        self.labels = self.random.send(self.known)
