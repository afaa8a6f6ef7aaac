"""Loss terms and ramps. They take tensors and know nothing of the trainer."""

import math

import torch.nn.functional as F
from torch import Tensor


def masked_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Divided by the whole batch, not the rows kept, so the term grows as the model gains confidence."""
    return (F.cross_entropy(logits, targets, reduction="none") * weights).mean()


def linear_ramp(progress: float, length: float) -> float:
    return min(progress / length, 1) if length else 1


def sigmoid_ramp(progress: float, length: float) -> float:
    return math.exp(-5 * (1 - linear_ramp(progress, length)) ** 2)
