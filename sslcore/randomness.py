"""Seeded draws that no other thread can disturb."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

CPU = torch.device("cpu")
_global_generator = threading.RLock()


def to_device(values: Tensor, device: torch.device) -> Tensor:
    """CUDA stages the copy and need not be waited for. Other devices could read memory that is already freed."""
    return values.to(device, non_blocking=device.type == "cuda")


class Random:
    """Draws on the host and sends the result on, so every device sees the same numbers and never syncs."""

    def __init__(self, seed: int, device: torch.device = CPU) -> None:
        self.origin = seed
        self.device = device
        self.host = np.random.default_rng(seed)

    def send(self, values: np.ndarray) -> Tensor:
        values = values.astype(np.float32, copy=False) if values.dtype.kind == "f" else values
        return to_device(torch.from_numpy(values), self.device)

    def uniform(self, *shape: int) -> Tensor:
        return self.send(self.host.random(shape, dtype=np.float32))

    def normal(self, *shape: int) -> Tensor:
        # For whole batches of noise, torch's vectorised sampler is several times faster than NumPy's.
        generator = torch.Generator().manual_seed(self.seed())
        return to_device(torch.randn(shape, generator=generator), self.device)

    def seed(self) -> int:
        return int(self.host.integers(2**31))


@contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Layers initialise themselves from torch's global generator, so threads take turns with it."""
    with _global_generator, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
