"""What every strategy offers."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from sslcore.params import BaseParams as BaseParams
from sslcore.params import param as param
from sslcore.randomness import Random
from sslcore.registry import Registered
from sslcore.strategies.context import QueryContext

Chosen = tuple[np.ndarray, np.ndarray]  # pool rows in the order picked, and the score of each


class Strategy(Registered):
    """A subclass writes `score`, or `choose` if one pick bears on the next."""

    description: ClassVar[str]
    why: ClassVar[str]  # opens the reason given for each pick
    needs_model: ClassVar[bool] = True  # if so, `maxherding` picks in its place until two classes have a label

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.plugin_origin:  # the words of its base would describe another strategy
            cls.description = vars(cls).get("description") or " ".join((cls.__doc__ or "Your own strategy").split())
            cls.why = vars(cls).get("why") or f"Chosen by {cls.name}"

    def __init__(self, params: Any) -> None:
        self.params = params

    def score(self, context: QueryContext, candidates: np.ndarray, random: Random) -> Tensor | np.ndarray:
        """A number for each of the candidate rows. The highest are picked."""
        raise NotImplementedError("A strategy has to define score or choose.")

    def choose(self, context: QueryContext, candidates: np.ndarray, count: int, random: Random) -> Chosen:
        """Exactly `count` of the candidate rows. There are always so many."""
        scores = self.score(context, candidates, random)
        if np.shape(scores) != candidates.shape:
            raise ValueError(f"score has to return one number for each candidate, not the shape {np.shape(scores)}.")
        top = torch.as_tensor(scores).topk(count)
        return candidates[top.indices.numpy()], top.values.numpy()

    def checked_choice(self, context: QueryContext, candidates: np.ndarray, count: int, random: Random) -> Chosen:
        rows, scores = map(np.asarray, self.choose(context, candidates, count, random))
        if rows.shape != (count,) or len(np.intersect1d(rows, candidates)) != count:
            raise ValueError(f"choose has to give {count} different rows from among the candidates.")
        if scores.shape != (count,) or np.isnan(scores).any():
            raise ValueError("Each pick needs a score that is a number, and not NaN.")
        return rows, scores
