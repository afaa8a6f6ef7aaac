"""Using a saved run's model: loading it and predicting with it."""

import os
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from sslcore.data import sources
from sslcore.data.dataset import Dataset
from sslcore.data.in_memory import DataLike, read_in_memory
from sslcore.data.options import INFERRED, LITERAL
from sslcore.devices import choose_device
from sslcore.files import undamaged
from sslcore.models.network import Network
from sslcore.models.tensor_store import TensorStore
from sslcore.progress import Progress, silent
from sslcore.randomness import seeded_weights
from sslcore.workspace.run import Run


def load_network(run: Run) -> Network:
    """On the CPU, wherever it was trained."""
    run.require_model()
    with undamaged(run.model_file):
        state, model = load_file(run.model_file), run.config.model
    shape = state["head.linear.weight"].shape[1:] if model.frozen_backbone else model.embedder.shape
    with seeded_weights(0):
        network = model.build(len(run.classes), torch.zeros(2, *shape), with_weights=False)
    network.load_state_dict(state)
    return network.eval()


def read_for(run: Run, images: DataLike, progress: Progress = silent) -> Dataset:
    """Other images, read as the run's own were."""
    scale = run.config.model.scale
    options = LITERAL if scale is None else INFERRED
    if not isinstance(images, str | os.PathLike):
        return read_in_memory(images, run.workspace.cache, progress, options).rescaled(scale)
    return sources.read(sources.locate(os.fspath(images)), run.workspace.cache, progress, options=options).rescaled(
        scale
    )


def load_for(run: Run, data: Dataset, cache: Path, progress: Progress = silent) -> tuple[Network, TensorStore]:
    """The run's network on the best device here, and `data` as it takes it."""
    network, device = load_network(run), choose_device()
    return network.to(device), run.config.model.inputs(data, device, cache, progress)


class StandaloneModel(nn.Module):
    """From images in [0, 1], or raw vectors, to probabilities, with any frozen backbone included."""

    def __init__(self, run: Run, as_logits: bool = False) -> None:
        super().__init__()
        self.finish = nn.Identity() if as_logits else nn.Softmax(1)
        backbone = run.config.model.frozen_backbone
        self.backbone = backbone.load() if backbone else nn.Identity()
        self.network = load_network(run)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.finish(self.network(self.backbone(inputs)))
