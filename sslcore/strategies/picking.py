"""`pick` holds every strategy to one contract, and gives each pick its reason."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from sslcore.data.dataset import UNLABELLED
from sslcore.neighbors.search import nearest
from sslcore.randomness import Random
from sslcore.strategies import strategy_for
from sslcore.strategies.context import QueryContext
from sslcore.wording import counted

WITHOUT_MODEL = "maxherding"
TORN_ABOVE = 0.1  # the runner-up's probability


@dataclass(frozen=True)
class Pick:
    row: int  # in the pool
    score: float
    reason: str
    nearest_labelled: list[int]

    @property
    def why(self) -> str:
        return self.reason.partition(". ")[0]


@torch.no_grad()
def pick(
    context: QueryContext,
    name: str,
    count: int,
    seed: int = 0,
    rejected: np.ndarray | None = None,
    earlier_whys: Mapping[int, str] | None = None,
) -> list[Pick]:
    """The pending picks, then exactly min(count, open images) new ones. Mask `rejected` closes more images.

    `earlier_whys` says why pending rows were picked, which another strategy may have done.
    """
    strategy = strategy_for(name)
    if strategy.needs_model and context.model is None:
        strategy = strategy_for(WITHOUT_MODEL)
    is_open = context.labels == UNLABELLED
    is_open[context.pending] = False
    if rejected is not None:
        is_open &= ~rejected
    open_rows = np.flatnonzero(is_open)
    count = min(count, len(open_rows))
    if count == 0 and not context.pending:
        return []

    # A copy adds nothing to its original, so copies wait until nothing else is left.
    unseen = open_rows[~np.isin(context.copies[open_rows], context.copies[~is_open])]
    candidates = np.sort(unseen[np.unique(context.copies[unseen], return_index=True)[1]])
    rows, scores = np.empty(0, int), np.empty(0)
    if count and len(candidates):
        rows, scores = strategy.checked_choice(context, candidates, min(count, len(candidates)), Random(seed))
    spare = np.setdiff1d(open_rows, rows)[: count - len(rows)]
    earlier = len(context.pending)
    pending_whys = [(earlier_whys or {}).get(row, strategy.why) for row in context.pending]
    whys = pending_whys + [strategy.why] * len(rows) + ["Only copies of other images are left"] * len(spare)
    rows = np.concatenate([context.pending, rows, spare]).astype(int)
    return _explain(context, rows, np.pad(scores, (earlier, len(spare))), whys)


def _explain(context: QueryContext, rows: np.ndarray, scores: np.ndarray, whys: list[str]) -> list[Pick]:
    space, labelled, names = context.unit_scale, context.labelled, context.classes
    anchors = np.concatenate([rows, labelled])
    closest_anchor = nearest(space[anchors], space, 1)[1][context.labels == UNLABELLED, 0]
    stands_for = np.bincount(closest_anchor, minlength=len(anchors))
    stands_for = np.rint(stands_for * (context.sampled_from or len(space)) / len(space)).astype(int).clip(1)
    closest = labelled[nearest(space[labelled], space[rows], 3)[1]] if len(labelled) else np.empty((len(rows), 0))

    picks = []
    for position, row in enumerate(rows.tolist()):
        sentences = [whys[position]]
        if context.model is not None:
            (best, second), (first, other) = (each.tolist() for each in context.model.probabilities[row].topk(2))
            sentences.append(
                f"Torn between {names[first]} ({best:.0%}) and {names[other]} ({second:.0%})"
                if second > TORN_ABOVE
                else f"Probably {names[first]} ({'over 99%' if best > 0.995 else f'{best:.0%}'})"
            )
        if len(labelled):
            sentences.append(f"Nearest label: {names[context.labels[closest[position, 0]]]}")
        sentences.append(f"Stands for {counted(stands_for[position], 'unlabelled image')}")
        picks.append(Pick(row, float(scores[position]), ". ".join(sentences) + ".", closest[position].tolist()))
    return picks
