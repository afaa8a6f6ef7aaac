"""The interface of everything that turns one input into one vector."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from torch import Tensor, nn

from sslcore.data.cache import digest
from sslcore.embeddings.normalisation import Sphere, Standardise
from sslcore.embeddings.small_networks import ENCODERS, Shape
from sslcore.neighbors.clusters import FEW_DIMENSIONS


class Layers(NamedTuple):
    stem: nn.Module  # fixed normalisation
    encoder: nn.Module
    width: int


@dataclass(frozen=True)
class Embedder:
    shape: Shape  # of one input
    name: str = ""
    weights: str | None = None  # a local file

    def layers(self, sample: Tensor, with_weights: bool = True) -> Layers:
        """New layers, with any fixed statistics taken from a sample of the pool."""
        raise NotImplementedError

    @property
    def pretrained_name(self) -> str | None:
        """Set if it was pretrained elsewhere, which every figure has to say."""
        return None

    @property
    def key(self) -> str:
        return digest(self.name, self.shape[-1], self.weights and Path(self.weights).read_bytes())


class RawInputs(Embedder):
    """The vectors or pixels themselves."""

    def layers(self, sample: Tensor, with_weights: bool = True) -> Layers:
        width = sample[0].numel()
        stem = Sphere(sample.mean(0)) if width > FEW_DIMENSIONS else Standardise.fitted(sample)
        return Layers(stem, nn.Identity(), width)


class NewNetwork(Embedder):
    """One of the small networks, from random weights."""

    def layers(self, sample: Tensor, with_weights: bool = True) -> Layers:
        return Layers(Standardise.fitted(sample), *ENCODERS[self.name](self.shape))


class PretrainedEmbedder(Embedder):
    """A network with weights from before the run. While it is frozen, its features are computed once and stored."""

    def load(self) -> nn.Module:
        """From images in [0, 1] to features."""
        raise NotImplementedError

    def load_frozen(self) -> nn.Module:
        """The same features, by any short cut that training could not take."""
        return self.load().eval()
