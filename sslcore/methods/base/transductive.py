"""Methods that solve for the pool's labels on fixed features, then fit a head to label new images."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from sslcore.methods.base.method import Checkpoint, Method, Task
from sslcore.models.network import Network
from sslcore.params import FROZEN, SCRATCH

HEAD_PENALTY = 1e-3  # per pool image: enough that the head smooths over stray guesses
MOST_FOR_HEAD, MOST_FOR_PASSING_HEAD = 50_000, 1500  # guesses that the last head, and one only looked at, learn from


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """Y: the given labels, with rows of zeros for the rest."""
    return (labels[:, None] == np.arange(classes)).astype(np.float32)


class TransductiveMethod(Method):
    gradient_trained = False
    modes: ClassVar[tuple[str, ...]] = (SCRATCH, FROZEN)
    needs = "it works on fixed features and trains no backbone"
    _head_is_stale: bool
    _iterations: Iterator[np.ndarray]

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        self.steps = getattr(params, "iterations", 1)
        self._start()

    @cached_property
    def features(self) -> Tensor:
        return self.embed(np.arange(len(self.task.pool)))

    def solve(self) -> Iterator[np.ndarray]:
        """Yield the scores (pool, classes) after each iteration. A row of zeros means no guess."""
        raise NotImplementedError("A transductive method has to define solve(self).")

    def fit_head(self) -> None:
        """Teach the head the solved labels. Given labels outrank them."""
        guesses = torch.where(self.labels >= 0, self.labels, self.guesses)
        most = MOST_FOR_HEAD if self.done >= self.steps else MOST_FOR_PASSING_HEAD
        sampled = np.random.default_rng(0).random(len(guesses)) * len(guesses) < most
        reached = (self.kept & self.random.send(sampled)) | (self.labels >= 0)
        self.network.head.fit(self.features[reached], guesses[reached], HEAD_PENALTY * int(reached.sum()))

    def step(self) -> None:
        self._accept(next(self._iterations, None))
        self._head_is_stale = True
        self.done += 1
        if self.done == self.steps:  # it refers back to this object, whose features would outstay their use
            self._iterations = iter(())

    def predictor(self) -> Network:
        if self._head_is_stale:
            self.fit_head()
            self._head_is_stale = False
        if self.done >= self.steps:  # as large as the pool, and computed again should new labels need them
            vars(self).pop("features", None)
        return self.network

    def relabel(self, labels: np.ndarray) -> None:
        super().relabel(labels)
        self._start()
        for scores in islice(self._iterations, self.done):
            self._accept(scores)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint({"labels": self.labels.cpu()}, {"done": self.done})

    def restore(self, checkpoint: Checkpoint) -> None:
        """Solving is quick and repeats exactly, so it is simply done again."""
        self.done = checkpoint.details["done"]
        self.relabel(checkpoint.tensors["labels"].numpy())

    @torch.no_grad()
    def embed(self, rows: np.ndarray) -> Tensor:
        inputs = self.task.pool.subset(rows)
        embeddings = torch.empty(len(rows), self.network.width, device=inputs.device)
        for part, batch in zip(embeddings.split(inputs.batch_size), inputs.batches(), strict=False):
            part.copy_(self.network.embed(batch))
        return embeddings

    def one_hot(self) -> np.ndarray:
        return one_hot(self.known, self.task.classes)

    def _start(self) -> None:
        self._iterations = self.solve()
        self._head_is_stale = True

    def _accept(self, scores: np.ndarray | None) -> None:
        if scores is None:  # it has converged
            return
        self.scores = scores
        has_labels = np.isin(np.arange(self.task.classes), self.known)
        guesses = np.where(has_labels, scores, -np.inf).argmax(1)
        send = self.random.send
        self.record(send(np.arange(len(scores))), send(guesses), send(np.abs(scores).max(1) > 0))
