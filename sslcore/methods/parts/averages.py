"""Running averages whose memory is a fraction of the run, so that they also suit short runs."""

import copy

import torch
from torch import Tensor, nn

from sslcore.networks.classifier import Network


def update_rate(memory: float, steps: int, done: int) -> float:
    """The weight of the newest value. Early on this is a plain mean, so the starting value leaves no bias."""
    return min(1, max(1 / (done + 1), 1 / max(memory * steps, 1)))


def frozen_copy(network: Network) -> Network:
    return copy.deepcopy(network).requires_grad_(False)


@torch.no_grad()
def follow(average: nn.Module, current: nn.Module, rate: float) -> None:
    """Move the weights of `average` towards those of `current`."""
    pairs = [(a, c) for a, c in zip(average.parameters(), current.parameters(), strict=True) if c.requires_grad]
    averaged: list[Tensor] = [a for a, _ in pairs]
    torch._foreach_lerp_(averaged, [c for _, c in pairs], rate)
