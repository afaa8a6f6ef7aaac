"""Running averages of weights, and passes that leave running statistics alone."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from sslcore.embeddings.small_networks import Dropout
from sslcore.models.network import Network
from sslcore.models.tensor_store import TensorStore

STATISTICS_SAMPLE = 1024


def frozen_copy(network: Network) -> Network:
    shared = {id(layer.random): layer.random for layer in network.modules() if isinstance(layer, Dropout)}
    return copy.deepcopy(network, shared).requires_grad_(False)


def with_statistics_of(network: Network, inputs: TensorStore) -> Network:
    """A copy whose batch normalisation is estimated afresh, on a sample of these inputs."""
    adapted = frozen_copy(network)
    if len(inputs) > 1:
        sample = inputs.sample(STATISTICS_SAMPLE)
        batches = max(1, len(sample) // 256)
        update_bn([sample[first::batches] for first in range(batches)], adapted)
    return adapted


@torch.no_grad()
def follow(average: nn.Module, current: nn.Module, rate: float) -> None:
    """Move the weights of `average` towards those of `current`."""
    pairs = [(a, c) for a, c in zip(average.parameters(), current.parameters(), strict=True) if c.requires_grad]
    averaged: list[Tensor] = [a for a, _ in pairs]
    torch._foreach_lerp_(averaged, [c for _, c in pairs], rate)


@contextmanager
def untracked(network: Network) -> Iterator[None]:
    """Normalise by the batch as usual, but keep these unnatural inputs out of the running statistics."""
    norms = [layer for layer in network.modules() if getattr(layer, "track_running_stats", False)]
    for norm in norms:
        norm.track_running_stats = False  # type: ignore[assignment]
    try:
        yield
    finally:
        for norm in norms:
            norm.track_running_stats = True  # type: ignore[assignment]
