"""Strategies that pick far from what is labelled or already picked."""

import numpy as np
import torch
import torch.nn.functional as F

from sslcore.active.situation import Chosen, Situation
from sslcore.geometry.neighbours import nearest
from sslcore.randomness import Random


def k_center(situation: Situation, candidates: np.ndarray, count: int, random: Random) -> Chosen:
    """Greedy k-center (Sener and Savarese 2018). With no labels, distances start from the pool's centre."""
    space = situation.directions if situation.metric == "cosine" else situation.embeddings
    space = space - space.mean(0)  # float32 loses small gaps between points far from the origin
    points, has_labels = space[candidates], len(situation.taken) > 0
    lengths = points.square().sum(1)
    gaps = lengths
    if has_labels:
        gaps = torch.from_numpy(nearest(space[situation.taken], points, 1)[0][:, 0]).square()
    picks: list[int] = []
    radii = []
    for _ in range(count):
        pick = int(gaps.argmax())
        radii.append(float(gaps[pick]) ** 0.5)
        to_pick = (torch.addmv(lengths, points, points[pick], alpha=-2) + lengths[pick]).clamp_min(0)
        gaps = torch.minimum(gaps, to_pick) if has_labels or picks else to_pick
        gaps[pick] = -1
        picks.append(pick)
    return candidates[picks], np.array(radii)


def badge(situation: Situation, candidates: np.ndarray, count: int, random: Random) -> Chosen:
    """k-means++ on last-layer gradients (Ash et al. 2020), using g_i.g_j = (r_i.r_j)(h_i.h_j)."""
    p = situation.fitted.probabilities[candidates]
    hidden = situation.fitted.head.expand(situation.embeddings[candidates])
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
