"""A backbone's features of a data set, cached by image content and computed only once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from sslcore.data.cache import Cache
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.data.images import fit
from sslcore.devices import CORES, choose_device, cpu_threads, fast_precision, has_bfloat16
from sslcore.embeddings.embedder import PretrainedEmbedder
from sslcore.progress import Progress, silent
from sslcore.ray_backend import RayCluster

FEW_LABELS = 500  # so few are computed ahead of the other images
BATCH, RAY_BATCH = 8, 256  # images of 224 px: on a CPU, and in a task


class FeatureStore:
    """`array` has a row per image, which holds zeros until that image is `ready`."""

    def __init__(self, data: Dataset, embedder: PretrainedEmbedder, device: torch.device, cache: Path) -> None:
        self._data, self._embedder, self._device = data, embedder, device
        self._store = Cache(cache / "features" / f"{embedder.key}.sqlite")
        self._model: nn.Module | None = None
        self._rows: dict[str, list[int]] = {}
        for row, key in enumerate(data.pixel_keys):
            self._rows.setdefault(key, []).append(row)
        self.array, self.ready = np.zeros((len(data), 0), np.float32), np.zeros(len(data), bool)
        self._take(self._store.get(list(self._rows)))

    def fill(
        self,
        progress: Progress = silent,
        enough: Callable[[], bool] = lambda: False,
        labels: np.ndarray | None = None,
        ray: str | None = None,
    ) -> np.ndarray:
        """Compute what is missing, in random order so that any part is a fair sample. Each batch is kept at once."""
        missing = np.random.default_rng(0).permutation([rows[0] for rows in self._rows.values()])
        missing = missing[~self.ready[missing]]
        if not len(missing):
            return self.array
        if labels is not None and (labels != UNLABELLED).sum() <= FEW_LABELS:
            missing = missing[np.argsort(labels[missing] == UNLABELLED, kind="stable")]
        if self._model is None:
            progress("Loading the backbone", 0, 1)
            self._model = self._embedder.load_frozen()
        pixels_at_once = BATCH * (1 if self._device.type == "cpu" else 16) * 224**2
        size = RAY_BATCH if ray else max(int(pixels_at_once / self._embedder.shape[-1] ** 2), 4)
        batches = self._decoded([missing[start : start + size] for start in range(0, len(missing), size)])
        with cpu_threads(CORES):
            for rows, features in self._on_ray(ray, batches) if ray else self._here(batches):
                fresh = {self._data.pixel_keys[row]: each.tobytes() for row, each in zip(rows, features, strict=True)}
                self._store.put(fresh)
                self._take(fresh)
                progress("Computing features", int(self.ready.sum()), len(self.ready))
                if enough():
                    break
        return self.array

    def _take(self, found: dict[str, bytes]) -> None:
        for key, content in found.items():
            vector = np.frombuffer(content, np.float32)
            if not self.array.size:
                self.array = np.zeros((len(self.ready), len(vector)), np.float32)
            self.array[self._rows[key]], self.ready[self._rows[key]] = vector, True

    def _decoded(self, batches: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        channels, side, _ = self._embedder.shape

        def read(row: int) -> np.ndarray:
            return fit(self._data.picture(row, side), side, channels)

        with ThreadPoolExecutor(CORES) as threads:
            upcoming = threads.map(read, batches[0])
            for number, rows in enumerate(batches, 1):
                pixels = np.stack(list(upcoming))
                if number < len(batches):  # decoded while the device works on this batch
                    upcoming = threads.map(read, batches[number])
                yield rows, pixels

    def _here(self, batches: Iterable[tuple[np.ndarray, np.ndarray]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        assert self._model is not None
        return ((rows, embed(self._model, pixels, self._device)) for rows, pixels in batches)

    def _on_ray(
        self, address: str, batches: Iterable[tuple[np.ndarray, np.ndarray]]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The pixels and the model travel, so the workers need neither the files nor a download."""
        cluster = RayCluster(address)
        model = cluster.share(self._model)
        flying: deque[tuple[np.ndarray, Any]] = deque()
        for rows, pixels in batches:
            flying.append((rows, cluster.submit(embed, model, pixels)))
            if len(flying) > 2 * cluster.slots:
                yield flying[0][0], cluster.result(flying.popleft()[1])
        yield from ((rows, cluster.result(task)) for rows, task in flying)


def embed(model: nn.Module, pixels: np.ndarray, device: torch.device | None = None) -> np.ndarray:
    device = device or choose_device()
    model.to(device)
    if has_bfloat16(device):  # or autocast would convert every weight again for each batch
        for layer in (each for each in model.modules() if isinstance(each, nn.Linear)):
            layer.bfloat16()
    with torch.inference_mode(), fast_precision(device):
        parts = torch.tensor(pixels).split(32 if device.type == "cpu" and pixels.shape[1] > 64 else len(pixels))
        return torch.cat([model(part.to(device).permute(0, 3, 1, 2) / 255) for part in parts]).float().cpu().numpy()
