"""What a network is fed, held where batches are cheapest to take."""

import shutil
import tempfile
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from sslcore.data.dataset import Dataset
from sslcore.data.images import fit
from sslcore.data.slices import in_slices
from sslcore.errors import UserError
from sslcore.progress import Progress, silent
from sslcore.randomness import to_device

MOST_RESIDENT_BYTES = 2**30


class TensorStore:
    """uint8 images (n, side, side, channels) or float vectors; on the device, or memory-mapped when large."""

    def __init__(self, store: Tensor | np.memmap, device: torch.device, rows: np.ndarray | None = None) -> None:
        self._store = store
        self._rows = np.arange(len(store)) if rows is None else rows
        self.device = device

    @classmethod
    def hold(cls, array: np.ndarray, device: torch.device) -> Self:
        return cls(array if isinstance(array, np.memmap) else torch.from_numpy(array).to(device), device)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def batch_size(self) -> int:
        """For inference: large enough to be efficient, small enough to stay in the processor's cache."""
        values = 2**19 if self.device.type == "cpu" else 2**23
        return max(16, values // max(int(np.prod(self._store.shape[1:])), 512))  # a head may widen short vectors

    def subset(self, rows: np.ndarray) -> "TensorStore":
        return TensorStore(self._store, self.device, self._rows[rows])

    def to(self, device: torch.device) -> "TensorStore":
        return TensorStore(torch.as_tensor(self._store[self._rows]).to(device), device)

    def take(self, rows: np.ndarray) -> Tensor:
        """A float batch on the device; images come as (n, channels, side, side) in [0, 1]."""
        if isinstance(self._store, Tensor):
            batch = self._store.index_select(0, self._send(self._rows[rows]))
        else:
            batch = self._send(np.asarray(self._store[self._rows[rows]]))
        return batch.permute(0, 3, 1, 2) / 255 if batch.ndim == 4 else batch

    def batches(self) -> Iterator[Tensor]:
        for start in range(0, len(self), self.batch_size):
            yield self.take(np.arange(start, min(start + self.batch_size, len(self))))

    def sample(self, most: int) -> Tensor:
        """Evenly spaced rows, for statistics."""
        return self.take(np.linspace(0, len(self) - 1, min(most, len(self))).astype(int))

    def _send(self, array: np.ndarray) -> Tensor:
        return to_device(torch.from_numpy(array), self.device)


def pixels(data: Dataset, side: int, channels: int, cache: Path, progress: Progress = silent) -> np.ndarray:
    """Every image as a model sees it."""
    shape = (len(data), side, side, channels)
    is_large = np.prod(shape) > MOST_RESIDENT_BYTES
    if data.array is not None and data.array.shape == shape and not is_large:
        return data.array
    if is_large:
        cache.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(cache).free < (needed := np.prod(shape)):  # a mapping that finds no room kills the process
            raise UserError(f"These images need {needed / 1e9:.1f} GB of free disk space in {cache}.")
        with tempfile.TemporaryFile(dir=cache) as file:  # the mapping keeps it alive, and no longer
            array: np.ndarray = np.memmap(file, np.uint8, "w+", shape=shape)
    else:
        array = np.empty(shape, np.uint8)

    def read(row: int) -> None:
        array[row] = fit(data.picture(row, side), side, channels)

    for done in accumulate(map(len, in_slices(read, range(len(data))))):
        progress("Preparing images", done, len(data))
    return array
