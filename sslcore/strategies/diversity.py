"""Strategies that pick far from what is labelled or already picked."""

from functools import reduce

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.randomness import Random
from sslcore.strategies.base import Chosen, Strategy
from sslcore.strategies.context import QueryContext

SHORTLIST, ANCHORS_AT_ONCE = 2048, 128


class KCenter(Strategy):
    """Greedy k-center (Sener and Savarese 2018). With no labels, distances start from the pool's centre."""

    name = "k-center"
    description = "Farthest from any label"
    why = "Unlike anything labelled"
    needs_model = False

    def choose(self, context: QueryContext, candidates: np.ndarray, count: int, random: Random) -> Chosen:
        space = context.directions if context.metric == "cosine" else context.embeddings
        centre = space.mean(0)  # float32 loses small gaps between points far from the origin
        points = space.index_select(0, torch.from_numpy(candidates)).sub_(centre)
        lengths = torch.linalg.vector_norm(points, dim=1).square()

        def gaps_to(anchors: Tensor) -> Tensor:
            blocks = (
                (part.square().sum(1)[:, None] - 2 * part @ points.T).amin(0) for part in anchors.split(ANCHORS_AT_ONCE)
            )
            return reduce(torch.minimum, blocks).add_(lengths).clamp_min_(0)

        picks: list[int] = []
        radii: list[float] = []
        if not len(context.taken):
            picks, radii = [int(lengths.argmax())], [float(lengths.max()) ** 0.5]
        gaps = gaps_to(points[picks] if picks else space[context.taken] - centre)
        while len(picks) < count:
            # Gaps only shrink, so picks among the farthest few are exact until one falls to the best of the rest.
            gaps[picks], first = -1, len(picks)
            own, rows = gaps.topk(min(SHORTLIST, len(gaps)))
            bar, listed = float(own[-1]) if len(own) < len(gaps) else 0, points[rows]
            while len(picks) < count and float(own.max()) >= bar:
                best = int(own.argmax())
                picks.append(int(rows[best]))
                radii.append(float(own[best]) ** 0.5)
                to_pick = torch.addmv(lengths[rows], listed, listed[best], alpha=-2) + lengths[picks[-1]]
                own = torch.minimum(own, to_pick.clamp_min(0))
                own[best] = -1
            if len(picks) < count:
                gaps = torch.minimum(gaps, gaps_to(points[picks[first:]]))
        return candidates[picks], np.array(radii)


class BADGE(Strategy):
    """k-means++ on last-layer gradients (Ash et al. 2020), using g_i.g_j = (r_i.r_j)(h_i.h_j)."""

    name = "badge"
    description = "Uncertain and varied gradients"
    why = "Doubtful, and unlike the other picks"

    def choose(self, context: QueryContext, candidates: np.ndarray, count: int, random: Random) -> Chosen:
        p = context.trained.probabilities[candidates]
        hidden = context.trained.head.expand(context.embeddings[candidates])
        errors = p - F.one_hot(p.argmax(1), p.shape[1])
        lengths = errors.square().sum(1) * hidden.square().sum(1)
        gaps = torch.full_like(lengths, torch.inf)
        picks, distances = [int(lengths.argmax())], [float(lengths.max()) ** 0.5]
        while len(picks) < count:
            last = picks[-1]
            products = (errors @ errors[last]) * (hidden @ hidden[last])
            gaps = torch.minimum(gaps, (lengths + lengths[last] - 2 * products).clamp_min(1e-30))
            gaps[last] = 0
            odds = gaps.double().numpy()
            picks.append(int(random.host.choice(len(odds), p=odds / odds.sum())))
            distances.append(odds[picks[-1]] ** 0.5)
        return candidates[picks], np.array(distances)
