"""Strategies that score each image by how unsure the model is, and take the top."""

import numpy as np
import torch
from torch import Tensor

from sslcore.randomness import Random
from sslcore.strategies.base import Chosen, Strategy
from sslcore.strategies.context import QueryContext, subsample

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


class LeastConfidence(Strategy):
    name = "least-confidence"
    description = "Lowest top probability"
    why = "Among the weakest guesses"

    def score(self, context: QueryContext, candidates: np.ndarray, random: Random) -> Tensor:
        return 1 - context.trained.probabilities[candidates].amax(1)


class Margin(Strategy):
    name = "margin"
    description = "Smallest gap between the top two classes"
    why = "Among the closest calls"

    def score(self, context: QueryContext, candidates: np.ndarray, random: Random) -> Tensor:
        return margin_of(context.trained.probabilities[candidates])


class Entropy(Strategy):
    name = "entropy"
    description = "Most spread-out prediction"
    why = "Among the least certain guesses"

    def score(self, context: QueryContext, candidates: np.ndarray, random: Random) -> Tensor:
        return entropy_of(context.trained.probabilities[candidates])


class ExpectedGradientLength(Strategy):
    """Expected length of the last layer's gradient (Settles et al. 2008), in closed form."""

    name = "egl"
    description = "Largest expected gradient"
    why = "Its label would move the model"

    def score(self, context: QueryContext, candidates: np.ndarray, random: Random) -> Tensor:
        p = context.trained.probabilities[candidates]
        hidden = context.trained.head.expand(context.embeddings[candidates])
        error_lengths = (1 - 2 * p + p.square().sum(1, keepdim=True)).clamp_min(0).sqrt()
        return (hidden.square().sum(1) + 1).sqrt() * (p * error_lengths).sum(1)


class BALD(Strategy):
    """Dropout acts on the last layer's input. One mask serves all images, as one draw of the weights would."""

    name = "bald"
    description = "Dropout versions of the model disagree"
    why = "Variants of the model disagree"

    def score(self, context: QueryContext, candidates: np.ndarray, random: Random) -> Tensor:
        head = context.trained.head
        hidden = head.expand(context.embeddings[candidates])
        masks = (random.uniform(DROPOUT_PASSES, hidden.shape[1]) > DROPOUT) / (1 - DROPOUT)
        return disagreement_of(torch.stack([head.linear(hidden * mask).softmax(1) for mask in masks]))


class Consistency(Strategy):
    """Variance of the prediction over augmentations (Gao et al. 2020)."""

    name = "consistency"
    description = "Prediction varies most under augmentation"
    why = "The guess changes when it is perturbed"

    def score(self, context: QueryContext, candidates: np.ndarray, random: Random) -> Tensor:
        assert context.trained.perturbed
        views = [context.trained.perturbed(candidates, random) for _ in range(AUGMENTATIONS)]
        return torch.stack([context.trained.probabilities[candidates], *views]).var(0, correction=0).sum(1)

    def choose(self, context: QueryContext, candidates: np.ndarray, count: int, random: Random) -> Chosen:
        return super().choose(context, subsample(candidates, max(MOST_AUGMENTED, count), random), count, random)


class RandomPicks(Strategy):
    name = "random"
    description = "Any unlabelled image"
    why = "Drawn at random"
    needs_model = False

    def score(self, context: QueryContext, candidates: np.ndarray, random: Random) -> Tensor:
        return random.uniform(len(candidates))
