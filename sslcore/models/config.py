"""A model's build, in enough detail to feed it, make it afresh and load it again."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from sslcore.data.dataset import Dataset
from sslcore.data.pixels import PixelScale
from sslcore.embeddings.small_networks import ENCODERS
from sslcore.embeddings.store import FeatureStore
from sslcore.embeddings.timm_backbone import Backbone, Pretrained
from sslcore.errors import UserError
from sslcore.models.heads import Head, KernelHead
from sslcore.models.network import Network, Sphere, Standardise
from sslcore.models.tensor_store import TensorStore, pixels
from sslcore.neighbors.clusters import FEW_DIMENSIONS
from sslcore.progress import Progress, silent

BLOCKS_TUNED_ON_CPU = 2


@dataclass(frozen=True)
class ModelConfig:
    network: str  # one of ENCODERS; "linear" or "kernel" for a head alone; "backbone" to fine-tune
    shape: tuple[int, ...]  # of one input to the whole model: (channels, side, side) or (dimensions,)
    backbone: Backbone | None = None
    scale: PixelScale | None = None  # of the deep images that it learnt from, and so of all that it is shown

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        backbone, scale = fields["backbone"], fields.get("scale")
        return cls(
            fields["network"], tuple(fields["shape"]), backbone and Backbone(**backbone), scale and PixelScale(*scale)
        )

    @property
    def frozen_backbone(self) -> Backbone | None:
        return None if self.network == "backbone" else self.backbone

    @property
    def is_fixed(self) -> bool:
        """Whether only a head is trained, so that the embeddings never change."""
        return self.network in ("linear", "kernel")

    @property
    def pretrained_name(self) -> str | None:
        """The name of a backbone that was pretrained elsewhere, which any figure has to own up to."""
        return self.backbone.name if self.backbone and not self.backbone.pretext else None

    def features(self, data: Dataset, device: torch.device, cache: Path) -> FeatureStore | None:
        """If the inputs are a backbone's features: those, as far as they are cached."""
        return (
            FeatureStore(data.rescaled(self.scale), self.frozen_backbone, device, cache)
            if self.frozen_backbone
            else None
        )

    def inputs(self, data: Dataset, device: torch.device, cache: Path, progress: Progress = silent) -> TensorStore:
        """All of `data` as the trained network takes it."""
        if data.is_vectors or len(self.shape) == 1:
            if data.shape != self.shape:
                wanted = f"vectors of {self.shape[0]} numbers" if len(self.shape) == 1 else "images"
                raise UserError(f"This model takes {wanted}, but these inputs are shaped {data.shape}.")
            assert data.array is not None
            return TensorStore.hold(data.array, device)
        if features := self.features(data, device, cache):
            return TensorStore.hold(features.fill(progress), device)
        return TensorStore.hold(
            pixels(data.rescaled(self.scale), self.shape[1], self.shape[0], cache, progress), device
        )

    def build(self, classes: int, sample: Tensor, pretrained: bool = True) -> Network:
        """A new network, its fixed statistics taken from a sample of the pool."""
        stem: nn.Module
        encoder: nn.Module
        if self.network == "backbone":
            assert self.backbone
            encoder = self.backbone.load(pretrained)
            if sample.device.type == "cpu" and isinstance(encoder, Pretrained):
                encoder.freeze_all_but(BLOCKS_TUNED_ON_CPU)
            stem, width = nn.Identity(), encoder.width
        elif self.network in ENCODERS:
            stem, (encoder, width) = _standardiser(sample), ENCODERS[self.network](tuple(sample.shape[1:]))
        else:
            encoder, width = nn.Identity(), sample[0].numel()
            stem = Sphere(sample.mean(0)) if width > FEW_DIMENSIONS else _standardiser(sample)
        head = KernelHead(stem(sample), classes) if self.network == "kernel" else Head(width, classes)
        network = Network(stem, encoder, head, width).to(sample.device)
        return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _standardiser(sample: Tensor) -> Standardise:
    """One scale for all dimensions, which keeps distances in proportion."""
    mean = sample.mean((0, 2, 3), keepdim=True)[0] if sample.ndim == 4 else sample.mean(0)
    scale = (sample - mean).square().mean().sqrt()
    return Standardise(mean, scale.clamp_min(1e-6 if sample.ndim == 4 else 1e-12))  # vectors come in any unit
