"""What every strategy offers."""

from typing import ClassVar

import numpy as np
from torch import Tensor

from sslcore.randomness import Random
from sslcore.registry import Registered
from sslcore.strategies.context import QueryContext

Chosen = tuple[np.ndarray, np.ndarray]  # pool rows in the order picked, and the score of each


class Strategy(Registered):
    """A subclass writes `score`, or `choose` if one pick bears on the next."""

    description: ClassVar[str]
    why: ClassVar[str]  # opens the reason given for each pick
    needs_model: ClassVar[bool] = True

    def score(self, context: QueryContext, candidates: np.ndarray, random: Random) -> Tensor:
        """A number for each of the candidate rows. The highest are picked."""
        raise NotImplementedError

    def choose(self, context: QueryContext, candidates: np.ndarray, count: int, random: Random) -> Chosen:
        """Exactly `count` of the candidate rows. There are always so many."""
        top = self.score(context, candidates, random).topk(count)
        return candidates[top.indices.numpy()], top.values.numpy()
