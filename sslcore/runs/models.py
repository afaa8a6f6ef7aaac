"""Using a saved run's model: loading it, predicting with it and exporting it."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from sslcore.data.dataset import Dataset
from sslcore.files import require_unused, staged, undamaged
from sslcore.networks.classifier import Network
from sslcore.networks.devices import choose_device
from sslcore.networks.inputs import Inputs
from sslcore.progress import Progress, silent
from sslcore.randomness import seeded_weights
from sslcore.workspace.run import Run


def load_network(run: Run) -> Network:
    """On the CPU, wherever it was trained."""
    run.require_model()
    with undamaged(run.model_file):
        state, architecture = load_file(run.model_file), run.recipe.architecture
    shape = state["head.linear.weight"].shape[1:] if architecture.frozen_backbone else architecture.shape
    with seeded_weights(0):
        network = architecture.build(len(run.classes), torch.zeros(2, *shape), pretrained=False)
    network.load_state_dict(state)
    return network.eval()


def load_for(run: Run, data: Dataset, cache: Path, progress: Progress = silent) -> tuple[Network, Inputs]:
    """The run's network on the best device here, and `data` as it takes it."""
    network, device = load_network(run), choose_device()
    return network.to(device), run.recipe.architecture.inputs(data, device, cache, progress)


class Standalone(nn.Module):
    """From images in [0, 1], or raw vectors, to probabilities, with any frozen backbone included."""

    def __init__(self, run: Run, as_logits: bool = False) -> None:
        super().__init__()
        self.finish = nn.Identity() if as_logits else nn.Softmax(1)
        backbone = run.recipe.architecture.frozen_backbone
        self.backbone = backbone.load() if backbone else nn.Identity()
        self.network = load_network(run)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.finish(self.network(self.backbone(inputs)))


def export_model(run: Run, out: Path) -> None:
    """`out` is an .onnx or .safetensors file, or else a folder for both. Each carries its description."""
    require_unused(out)
    model, description = Standalone(run).eval(), describe(run)
    writers = {".onnx": _write_onnx, ".safetensors": _write_safetensors}
    with staged(out) as partial:
        if out.suffix in writers:
            writers[out.suffix](model, description, partial)
            return
        partial.mkdir()
        (partial / "model.json").write_text(json.dumps(description, indent=2))
        for suffix, write in writers.items():
            write(model, description, partial / f"model{suffix}")


def describe(run: Run) -> dict[str, Any]:
    architecture = run.recipe.architecture
    steps = ["Pass the vectors as float32, unscaled."]
    if len(architecture.shape) == 3:
        channels, side, _ = architecture.shape
        steps = [
            "Turn the image upright by its EXIF orientation, put any transparency on white, and convert to RGB.",
            f"Crop and resize with PIL.ImageOps.fit(image, ({side}, {side}), BICUBIC).",
            *(["Convert to mode L."] if channels == 1 else []),
            "Divide by 255 and arrange as float32 (batch, channels, height, width). The model normalises.",
        ]
    return {
        "classes": run.classes,
        "input_shape": architecture.shape,
        "preprocessing": steps,
        "output": "probabilities, in the order of classes",
        "network": architecture.network,
        **{key: run.summary()[key] for key in ("pretrained_backbone", "method", "budget", "accuracy")},
    }


def _write_safetensors(model: Standalone, description: dict[str, Any], file: Path) -> None:
    tensors = {name: tensor.contiguous() for name, tensor in model.state_dict().items()}
    file.write_bytes(save(tensors, {"sslcore": json.dumps(description)}))  # save_file would make it private


def _write_onnx(model: Standalone, description: dict[str, Any], file: Path) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model,
            (torch.zeros(2, *description["input_shape"]),),
            input_names=["inputs"],
            output_names=["probabilities"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props["sslcore"] = json.dumps(description)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this computer
    program.save(file, external_data=False)
