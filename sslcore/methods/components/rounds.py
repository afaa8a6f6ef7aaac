"""Training in rounds, between which the whole pool is labelled afresh."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sslcore.methods.base import GradientMethod


class RoundsMethod(GradientMethod):
    """The first round uses labels only. Later ones also draw from the images that `adopt` kept."""

    def adopt(self, probabilities: Tensor) -> None:
        """Record guesses for the whole pool, given the last round's predictions."""
        raise NotImplementedError

    @property
    def round_length(self) -> int:
        return -(-self.steps // self.params.rounds)

    @property
    def round(self) -> int:
        return self.done // self.round_length

    def step(self) -> None:
        if self.round and self.done % self.round_length == 0:
            pool = self.task.pool
            with self.network.evaluating():
                probabilities = torch.cat([self.network(batch).softmax(1) for batch in pool.batches()])
            self.adopt(probabilities)
            vars(self).pop("adopted", None)
        super().step()

    @cached_property
    def adopted(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and odds that give every class the same turn. Read from the device once a round."""
        rows = np.flatnonzero(self.kept.cpu().numpy())
        guesses = self.guesses.cpu().numpy()[rows]
        return rows, 1 / np.bincount(guesses)[guesses] / len(set(guesses))

    def draw_unlabelled(self) -> np.ndarray:
        if not self.round or not len(self.adopted[0]):
            return np.empty(0, int)
        return self.random.host.choice(self.adopted[0], self.params.unlabelled_batch, p=self.adopted[1])
