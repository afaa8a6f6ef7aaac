"""What a model is: an embedder, a head, and whether the embedder is trained too."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self

import torch
from torch import Tensor

from sslcore.data.dataset import Dataset
from sslcore.data.pixels import PixelScale
from sslcore.embeddings.embedder import Embedder, NewNetwork, PretrainedEmbedder, RawInputs
from sslcore.embeddings.pretext_encoder import PretextEncoder
from sslcore.embeddings.store import FeatureStore
from sslcore.embeddings.timm_backbone import TimmBackbone
from sslcore.errors import UserError
from sslcore.files import known_fields
from sslcore.models.heads import Head, KernelHead
from sslcore.models.network import Network
from sslcore.models.tensor_store import TensorStore, pixels
from sslcore.progress import Progress, silent

EMBEDDERS = {"raw": RawInputs, "new": NewNetwork, "timm": TimmBackbone, "pretext": PretextEncoder}  # as stored


@dataclass(frozen=True)
class ModelConfig:
    embedder: Embedder
    head: Literal["linear", "kernel"] = "linear"
    trains_embedder: bool = False
    scale: PixelScale | None = None  # of the deep images that it learnt from, and so of all that it is shown

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"kind": next(name for name, kind in EMBEDDERS.items() if type(self.embedder) is kind)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        kind, given, scale = EMBEDDERS[stored["kind"]], stored["embedder"], stored["scale"]
        embedder = kind(**known_fields(kind, given, shape=tuple(given["shape"])))
        return cls(**known_fields(cls, stored, embedder=embedder, scale=scale and PixelScale(*scale)))

    @property
    def takes_images(self) -> bool:
        return len(self.embedder.shape) == 3

    @property
    def frozen_backbone(self) -> PretrainedEmbedder | None:
        """If there is one, it stays outside the network, whose inputs are its stored features."""
        return self.embedder if isinstance(self.embedder, PretrainedEmbedder) and not self.trains_embedder else None

    @property
    def trained_part(self) -> str:
        """In a word: the kind of head, the name of a small network, or "backbone"."""
        if not self.trains_embedder:
            return self.head
        return self.embedder.name if isinstance(self.embedder, NewNetwork) else "backbone"

    def features(self, data: Dataset, device: torch.device, cache: Path) -> FeatureStore | None:
        """If the inputs are a backbone's features: those, as far as they are cached."""
        backbone = self.frozen_backbone
        return FeatureStore(data.rescaled(self.scale), backbone, device, cache) if backbone else None

    def inputs(self, data: Dataset, device: torch.device, cache: Path, progress: Progress = silent) -> TensorStore:
        """All of `data` as the trained network takes it."""
        shape = self.embedder.shape
        if data.is_vectors or not self.takes_images:
            if data.shape != shape:
                wanted = "images" if self.takes_images else f"vectors of {shape[0]} numbers"
                raise UserError(f"This model takes {wanted}, but these inputs are shaped {data.shape}.")
            assert data.array is not None
            return TensorStore.hold(data.array, device)
        if features := self.features(data, device, cache):
            return TensorStore.hold(features.fill(progress), device)
        return TensorStore.hold(pixels(data.rescaled(self.scale), shape[1], shape[0], cache, progress), device)

    def build(self, classes: int, sample: Tensor, with_weights: bool = True) -> Network:
        """A new network, its fixed statistics taken from a sample of its inputs."""
        embedder = self.embedder if self.trains_embedder else RawInputs(tuple(sample.shape[1:]))
        stem, encoder, width = embedder.layers(sample, with_weights)
        head = KernelHead(stem(sample), classes) if self.head == "kernel" else Head(width, classes)
        network = Network(stem, encoder, head, width).to(sample.device)
        return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
