"""Pretrained timm backbones, and their features cached by image content."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sslcore.data.cache import Cache, digest
from sslcore.data.dataset import Dataset
from sslcore.data.images import fit
from sslcore.errors import UserError
from sslcore.networks.classifier import Standardise
from sslcore.networks.devices import CORES, cpu_threads, fast_precision
from sslcore.networks.encoders import OwnEncoder
from sslcore.progress import Progress, silent
from sslcore.randomness import seeded_weights

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"


@dataclass(frozen=True)
class Backbone:
    name: str = DEFAULT_BACKBONE
    resolution: int = 224
    weights: str | None = None  # a local file, in place of the download
    pretext: str | None = None  # if set, `name` is a small network that this task pretrained on the pool
    channels: int = 3

    def load(self, pretrained: bool = True) -> "Pretrained | OwnEncoder":
        if self.pretext:
            with seeded_weights(0):
                encoder = OwnEncoder(self.name, (self.channels, self.resolution, self.resolution))
            if pretrained:
                encoder.read(str(self.weights))
            return encoder
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import timm

        if not timm.is_model(self.name) and ":" not in self.name:
            raise UserError(f"timm has no model named {self.name!r}.")
        options: dict[str, Any] = {"pretrained_cfg_overlay": {"file": self.weights}} if self.weights else {}
        try:
            if getattr(timm.get_pretrained_cfg(self.name), "fixed_input_size", False):
                options["img_size"] = self.resolution
            with seeded_weights(0):
                return Pretrained(timm.create_model(self.name, pretrained, num_classes=0, **options))
        except Exception as error:  # the hub, safetensors and torch each have their own kinds
            cause = str(error).strip().partition("\n")[0][:200]
            if self.weights:
                raise UserError(f"Could not load {self.weights} into {self.name}: {cause}") from error
            raise UserError(
                f"Could not download the backbone {self.name}. Check the network, give a local weights "
                f"file, or train from scratch, which needs neither. ({cause})"
            ) from error

    @property
    def key(self) -> str:
        return digest(self.name, self.resolution, self.weights and Path(self.weights).read_bytes())


class Pretrained(nn.Module):
    """RGB images in [0, 1] to one feature vector each."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        mean, scale = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
        self.standardise = Standardise(mean, scale)
        self.model = model
        self.width: int = model.head_hidden_size

    def forward(self, images: Tensor) -> Tensor:
        return self.model(self.standardise(images))

    def train(self, mode: bool = True) -> "Pretrained":
        # Small batches would ruin pretrained batch statistics, and dropout would draw from a shared generator.
        return super().train(False)

    def freeze_all_but(self, blocks: int) -> None:
        from timm.models import group_parameters

        groups = group_parameters(self.model, self.model.group_matcher(coarse=False), return_values=True)
        with_weights = [group for group in sorted(groups) if any(each.ndim > 1 for each in groups[group])]
        for group in with_weights[:-blocks]:
            for parameter in groups[group]:
                parameter.requires_grad_(False)


def backbone_features(
    data: Dataset, backbone: Backbone, device: torch.device, cache: Path, progress: Progress = silent
) -> np.ndarray:
    """One row per image. Only images never seen before are computed, and each batch is kept at once."""
    store = Cache(cache / "features" / f"{backbone.key}.sqlite")
    known = store.get(data.digests)
    missing = list({key: row for row, key in enumerate(data.digests) if key not in known}.values())
    if missing:
        progress("Loading the backbone", 0, len(missing))
        model = backbone.load().to(device).eval()
        size = (16 if device.type == "cpu" else 128) * max(1, 224 // backbone.resolution) ** 2
        batches = [missing[start : start + size] for start in range(0, len(missing), size)]

        def read(row: int) -> np.ndarray:
            return fit(data.picture(row, backbone.resolution), backbone.resolution, backbone.channels)

        with (
            ThreadPoolExecutor(CORES) as threads,
            cpu_threads(CORES),
            torch.inference_mode(),
            fast_precision(device),
        ):
            upcoming = threads.map(read, batches[0])
            for number, rows in enumerate(batches):
                progress("Computing features", number * size, len(missing))
                pixels = torch.from_numpy(np.stack(list(upcoming)))
                if number + 1 < len(batches):  # decoded while the device works on this batch
                    upcoming = threads.map(read, batches[number + 1])
                features = model(pixels.to(device).permute(0, 3, 1, 2) / 255).float().cpu().numpy()
                fresh = {data.digests[row]: each.tobytes() for row, each in zip(rows, features, strict=True)}
                store.put(fresh)
                known |= fresh
    return np.frombuffer(bytearray().join(known[key] for key in data.digests), np.float32).reshape(len(data), -1)
