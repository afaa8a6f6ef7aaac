"""Small encoders pretrained on the pool itself, saved so that they can serve as backbones."""

from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from sslcore.embeddings.embedder import Layers, PretrainedEmbedder
from sslcore.embeddings.normalisation import Standardise
from sslcore.embeddings.small_networks import ENCODERS
from sslcore.files import staged, undamaged
from sslcore.randomness import seeded_weights


@dataclass(frozen=True)
class PretextEncoder(PretrainedEmbedder):
    task: str = ""

    def layers(self, sample: Tensor, with_weights: bool = True) -> Layers:
        with seeded_weights(0):
            encoder, width = ENCODERS[self.name](self.shape)
        stem = Standardise(torch.zeros(self.shape[0], 1, 1), torch.ones(()))
        whole = nn.Sequential(OrderedDict(stem=stem, encoder=encoder))
        if with_weights:
            with undamaged(file := Path(str(self.weights)), "Delete it to pretrain again."):
                whole.load_state_dict(load_file(file))
        return Layers(nn.Identity(), whole, width)

    def load(self) -> nn.Module:
        return self.layers(torch.empty(0)).encoder


def save_encoder(network: nn.Module, file: Path) -> None:
    state = {name: each.contiguous().cpu() for name, each in network.state_dict().items()}
    with staged(file) as partial:
        save_file({name: each for name, each in state.items() if not name.startswith("head.")}, partial)
