"""Means over seeds, intervals and differences paired by seed."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from sslcore.experiments.records import CEILING, Result


class Estimate(NamedTuple):
    mean: float
    half_width: float  # of the 95% interval, by Student's t; infinite for one seed
    seeds: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate | None":
        if len(values) < 2:
            return cls(values[0], math.inf, 1) if values else None
        error = np.std(values, ddof=1) / math.sqrt(len(values))
        return cls(float(np.mean(values)), float(stdtrit(len(values) - 1, 0.975) * error), len(values))

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves zero out."""
        return abs(self.mean) > self.half_width + 1e-9


class Scores:
    """One figure of some results, such as "accuracy" or "seconds", by name, budget and seed."""

    def __init__(self, results: Iterable[Result], figure: str = "accuracy") -> None:
        scored = [each for each in results if getattr(each, figure) is not None]
        self.ceiling: float | None = next((getattr(each, figure) for each in scored if each.name == CEILING), None)
        self._values = {(r.name, r.budget, r.seed): getattr(r, figure) for r in scored if r.name != CEILING}
        self.names = list(dict.fromkeys(name for name, _, _ in self._values))
        self.budgets = sorted({budget for _, budget, _ in self._values})
        self.seeds = sorted({seed for _, _, seed in self._values})

    def at(self, name: str, budget: int) -> Estimate | None:
        return Estimate.of([self._values[key] for seed in self.seeds if (key := (name, budget, seed)) in self._values])

    def curve(self, name: str) -> dict[int, Estimate]:
        return {budget: found for budget in self.budgets if (found := self.at(name, budget))}

    def difference(self, name: str, other: str, budget: int | None = None) -> Estimate | None:
        """Paired by seed. Without a budget, each seed counts once, with its mean over the budgets."""
        by_seed = (
            [
                self._values[name, each, seed] - self._values[other, each, seed]
                for each in (self.budgets if budget is None else [budget])
                if (name, each, seed) in self._values and (other, each, seed) in self._values
            ]
            for seed in self.seeds
        )
        return Estimate.of([float(np.mean(gaps)) for gaps in by_seed if gaps])

    def ranking(self, reference: str) -> list[str]:
        """The other names, by how far they lie above the reference."""
        gains = {name: gain.mean for name in self.names if (gain := self.difference(name, reference))}
        return sorted(gains.keys() - {reference}, key=lambda name: (-gains[name], name))

    def labels_to_reach(self, name: str, target: float) -> float | None:
        """Where the mean curve first gets there, read off a line in the logarithm of the budget."""
        before: tuple[int, float] | None = None
        for budget, estimate in self.curve(name).items():
            if estimate.mean >= target - 1e-9:
                if before is None:
                    return budget
                return before[0] * (budget / before[0]) ** ((target - before[1]) / (estimate.mean - before[1]))
            before = budget, estimate.mean
        return None

    def best(self, budget: int, seed: int) -> str | None:
        values = {name: self._values[key] for name in self.names if (key := (name, budget, seed)) in self._values}
        return max(values, key=values.__getitem__) if len(values) == len(self.names) else None
