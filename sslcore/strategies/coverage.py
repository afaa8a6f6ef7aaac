"""Strategies that pick typical images, so that few labels speak for much of the pool."""

from collections import deque
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sslcore.neighbors.clusters import FEW_DIMENSIONS, k_means, whitener
from sslcore.neighbors.search import nearest, neighbours_of
from sslcore.randomness import Random
from sslcore.strategies.base import Chosen, Strategy
from sslcore.strategies.context import QueryContext, subsample
from sslcore.strategies.uncertainty import margin_of

SAMPLE = 3000  # coverage is estimated on this many images, from this many candidates
LEAST_DOUBT = 0.2  # a network is also sure of regions that it has wrong
WIDEST = 0.8  # of the kernel, once there is a model
REFINED = 10
PURITY = 0.95
MOST_CLUSTERS, SMALL_CLUSTER, TYPICALITY_NEIGHBOURS = 500, 5, 20

Kernel = Callable[[Tensor], Tensor]  # of squared distances


def cover(
    context: QueryContext,
    candidates: np.ndarray,
    count: int,
    random: Random,
    kernel: Kernel,
    importance: Tensor | None = None,
    view: Callable[[Tensor], Tensor] = lambda points: points,
    refined: int = 0,
) -> Chosen:
    """Greedily maximise the mean over the pool of importance * kernel(distance to the nearest label)."""
    space = context.unit_scale
    covered = subsample(np.arange(len(space)), SAMPLE, random)
    candidates = subsample(candidates, max(SAMPLE, count), random)
    weights = (torch.ones(len(covered)) if importance is None else importance[covered]) / len(covered)
    points = view(space[covered])
    likeness = kernel(torch.cdist(points, view(space[candidates])).square_())
    level = torch.zeros(len(covered))
    if len(context.taken):
        level = kernel(torch.from_numpy(nearest(view(space[context.taken]), points, 1)[0][:, 0]) ** 2)

    gains = (weights @ (likeness - level[:, None]).clamp_min_(0)).double()
    picks, scores, first = [], [], _refine(likeness, level, min(refined, count))
    for turn in range(count):
        pick = first[turn] if turn < len(first) else int(gains.argmax())
        picks.append(pick)
        scores.append(max(float(gains[pick]), 0))
        # Only the images that this pick covers better change any gain.
        better = (likeness[:, pick] > level).nonzero()[:, 0]
        before, after = level[better, None], likeness[better, pick, None]
        gains -= weights[better] @ likeness[better].clamp_(before, after).sub_(before)
        gains[pick] = -torch.inf
        level[better] = after[:, 0]
    return candidates[picks], np.array(scores)


def _refine(likeness: Tensor, level: Tensor, count: int) -> list[int]:
    """Greedy picks, each then made again given the others: the very first tends to fall between two classes."""
    picks: deque[int] = deque()
    for _ in range(3 * count):
        if len(picks) == count:
            picks.popleft()
        reached = torch.column_stack([level, likeness[:, list(picks)]]).amax(1, keepdim=True)
        totals = torch.cat([torch.maximum(part, reached).sum(0) for part in likeness.split(256, 1)])
        totals[list(picks)] = -torch.inf
        picks.append(int(totals.argmax()))
    return list(picks)


def gaussian(width: float) -> Kernel:
    return lambda squared: (squared / -(width**2)).exp_()


class MaxHerding(Strategy):
    """Bae et al. 2024."""

    name = "maxherding"
    description = "Best smooth cover of the pool"
    why = "Typical of an uncovered region"
    needs_model = False

    def choose(self, context: QueryContext, candidates: np.ndarray, count: int, random: Random) -> Chosen:
        return cover(context, candidates, count, random, gaussian(1))


class ProbCover(Strategy):
    """Yehuda et al. 2022. A faint smooth kernel breaks ties, and takes over once everything is covered."""

    name = "probcover"
    description = "Covers most uncovered neighbours"
    why = "Has many uncovered neighbours"
    needs_model = False

    def choose(self, context: QueryContext, candidates: np.ndarray, count: int, random: Random) -> Chosen:
        radius = pure_radius(context, random)
        return cover(context, candidates, count, random, lambda d: (d < radius**2) + 1e-4 * gaussian(1)(d))


def pure_radius(context: QueryContext, random: Random) -> float:
    """The largest radius at which 95% of balls hold a single k-means cluster."""
    points = context.unit_scale[subsample(np.arange(len(context.labels)), SAMPLE, random)]
    clusters = torch.from_numpy(k_means(points, len(context.classes) if context.model else 10, random.seed()))
    to_foreign = torch.cdist(points, points).masked_fill_(clusters[:, None] == clusters, 2).amin(1)
    return float(to_foreign.quantile(1 - PURITY))


class Auto(Strategy):
    """Herding that narrows, and leans on the model's doubts, as labels grow (after Bae et al. 2025)."""

    name = "auto"
    description = "Typical images first, then ones the model doubts"
    why = "Typical of a region that needs a label"
    needs_model = False

    def choose(self, context: QueryContext, candidates: np.ndarray, count: int, random: Random) -> Chosen:
        space = context.unit_scale
        if context.model is None and min(space.shape) > FEW_DIMENSIONS:
            return cover(context, candidates, count, random, gaussian(1), view=whitener(space, 0.25), refined=REFINED)
        if context.model is None:
            return cover(context, candidates, count, random, gaussian(1))
        per_class = len(context.labelled) / len(context.classes)
        doubt = (margin_of(context.model.probabilities) + LEAST_DOUBT) ** min(per_class / 2, 2)
        return cover(context, candidates, count, random, gaussian(min(WIDEST, (2 / per_class) ** 0.25)), doubt)


class TypiClust(Strategy):
    """Hacohen et al. 2022: the densest image of each large cluster that has the fewest labels."""

    name = "typiclust"
    description = "Densest image of each cluster"
    why = "The heart of a neglected cluster"
    needs_model = False

    def choose(self, context: QueryContext, candidates: np.ndarray, count: int, random: Random) -> Chosen:
        space = context.unit_scale
        clusters = k_means(space, min(len(context.taken) + count, MOST_CLUSTERS), random.seed())
        sizes = np.bincount(clusters)
        labels_in = np.bincount(clusters[context.taken], minlength=len(sizes))
        waiting = np.bincount(clusters[candidates], minlength=len(sizes))
        is_open = np.isin(np.arange(len(space)), candidates)
        typicality = np.full(len(space), np.nan)
        picks = []
        for _ in range(count):
            cluster = np.lexsort((-sizes, labels_in, sizes <= SMALL_CLUSTER, waiting == 0))[0]
            members = np.flatnonzero(clusters == cluster)
            if np.isnan(typicality[members[0]]):
                distances = neighbours_of(space[members], min(TYPICALITY_NEIGHBOURS, len(members) // 2))[0]
                typicality[members] = 1 / (distances.mean(1) + 1e-5) if distances.size else 0
            options = members[is_open[members]]
            picks.append(options[typicality[options].argmax()])
            is_open[picks[-1]] = False
            labels_in[cluster] += 1
            waiting[cluster] -= 1
        return np.array(picks), typicality[picks]
