"""Small encoders pretrained on the pool itself, saved so that they can serve as backbones."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from sslcore.embeddings.small_networks import ENCODERS, Shape
from sslcore.files import staged, undamaged
from sslcore.models.network import Network, Standardise


class OwnEncoder(nn.Module):
    def __init__(self, name: str, shape: Shape) -> None:
        super().__init__()
        self.stem = Standardise(torch.zeros(shape[0], 1, 1), torch.ones(()))
        self.encoder, self.width = ENCODERS[name](shape)

    def forward(self, images: Tensor) -> Tensor:
        return self.encoder(self.stem(images))

    def read(self, file: str) -> None:
        with undamaged(Path(file), "Delete it to pretrain again."):
            self.load_state_dict(load_file(file))


def save_encoder(network: Network, file: Path) -> None:
    state = {name: each.contiguous().cpu() for name, each in network.state_dict().items()}
    with staged(file) as partial:
        save_file({name: each for name, each in state.items() if not name.startswith("head.")}, partial)
