"""Loss terms, targets and ramps. They take tensors and know nothing of the trainer."""

import math

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from sslcore.randomness import Random


def masked_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Divided by the whole batch, not the rows kept, so the term grows as the model gains confidence."""
    return (F.cross_entropy(logits, targets, reduction="none") * weights).mean()


def squared_gaps(probabilities: Tensor, targets: Tensor) -> Tensor:
    """Per image, summed over classes. The papers take the mean, so their weights are `classes` times ours."""
    return (probabilities - targets).square().sum(1)


def entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()


def divergence(targets: Tensor, logits: Tensor) -> Tensor:
    """KL(targets || softmax(logits)), the mean over images."""
    return F.kl_div(logits.log_softmax(1), targets, reduction="batchmean")


def normalise(values: Tensor) -> Tensor:
    return values / values.sum(-1, keepdim=True).clamp_min(1e-12)


def sharpen(probabilities: Tensor, temperature: float) -> Tensor:
    return (probabilities.clamp_min(1e-30).log() / temperature).softmax(-1)


def align(probabilities: Tensor, running_mean: Tensor, prior: Tensor | float) -> Tensor:
    """Distribution alignment: damp the classes that are predicted more often than the prior says."""
    return normalise(probabilities * (prior + 1e-6) / (running_mean + 1e-6))


def mix_up(inputs: Tensor, targets: Tensor, alpha: float, random: Random) -> tuple[Tensor, Tensor]:
    """Blend each row with a random partner, staying closer to itself."""
    drawn = random.host.beta(alpha, alpha, len(inputs))
    away, partners = random.send(np.minimum(drawn, 1 - drawn)), random.send(random.host.permutation(len(inputs)))
    return inputs.lerp(inputs[partners], per_row(away, inputs)), targets.lerp(targets[partners], away[:, None])


def per_row(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.ndim - 1))


def linear_ramp(progress: float, length: float) -> float:
    return min(progress / length, 1) if length else 1


def sigmoid_ramp(progress: float, length: float) -> float:
    return math.exp(-5 * (1 - linear_ramp(progress, length)) ** 2)
