"""Strategies that score each image by how unsure the model is, and take the top."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sslcore.randomness import Random
from sslcore.strategies.context import Choose, Chosen, QueryContext, subsample

Score = Callable[[QueryContext, np.ndarray, Random], Tensor]

DROPOUT, DROPOUT_PASSES = 0.3, 25
AUGMENTATIONS = 5
MOST_AUGMENTED = 2000


def entropy_of(probabilities: Tensor) -> Tensor:
    return torch.special.entr(probabilities).sum(-1)


def margin_of(probabilities: Tensor) -> Tensor:
    best, second = probabilities.topk(2).values.T
    return 1 - (best - second)


def disagreement_of(passes: Tensor) -> Tensor:
    """BALD, from probabilities shaped (passes, images, classes)."""
    return (entropy_of(passes.mean(0)) - entropy_of(passes).mean(0)).clamp_min(0)


def least_confidence(context: QueryContext, rows: np.ndarray, random: Random) -> Tensor:
    return 1 - context.fitted.probabilities[rows].amax(1)


def margin(context: QueryContext, rows: np.ndarray, random: Random) -> Tensor:
    return margin_of(context.fitted.probabilities[rows])


def entropy(context: QueryContext, rows: np.ndarray, random: Random) -> Tensor:
    return entropy_of(context.fitted.probabilities[rows])


def gradient_length(context: QueryContext, rows: np.ndarray, random: Random) -> Tensor:
    """Expected length of the last layer's gradient (Settles et al. 2008), in closed form."""
    p, hidden = context.fitted.probabilities[rows], context.fitted.head.expand(context.embeddings[rows])
    error_lengths = (1 - 2 * p + p.square().sum(1, keepdim=True)).clamp_min(0).sqrt()
    return (hidden.square().sum(1) + 1).sqrt() * (p * error_lengths).sum(1)


def bald(context: QueryContext, rows: np.ndarray, random: Random) -> Tensor:
    """Dropout acts on the last layer's input. One mask serves all images, as one draw of the weights would."""
    head = context.fitted.head
    hidden = head.expand(context.embeddings[rows])
    masks = (random.uniform(DROPOUT_PASSES, hidden.shape[1]) > DROPOUT) / (1 - DROPOUT)
    return disagreement_of(torch.stack([head.linear(hidden * mask).softmax(1) for mask in masks]))


def inconsistency(context: QueryContext, rows: np.ndarray, random: Random) -> Tensor:
    """Variance of the prediction over augmentations (Gao et al. 2020)."""
    views = [context.fitted.perturbed(rows, random) for _ in range(AUGMENTATIONS)]
    return torch.stack([context.fitted.probabilities[rows], *views]).var(0, correction=0).sum(1)


def chance(context: QueryContext, rows: np.ndarray, random: Random) -> Tensor:
    return random.uniform(len(rows))


def highest(score: Score, most_scored: int | None = None) -> Choose:
    def choose(context: QueryContext, candidates: np.ndarray, count: int, random: Random) -> Chosen:
        if most_scored:
            candidates = subsample(candidates, max(most_scored, count), random)
        top = score(context, candidates, random).topk(count)
        return candidates[top.indices.numpy()], top.values.numpy()

    return choose
