"""Writing a model as files that work without sslcore."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from safetensors.torch import save

from sslcore.data.cache import file_stamp
from sslcore.data.pixels import PixelScale
from sslcore.diagnostics.metrics import wilson_interval
from sslcore.errors import UserError
from sslcore.files import require_unused, staged
from sslcore.training.saved.loading import StandaloneModel
from sslcore.wording import weakest
from sslcore.workspace.run import Run


def export_model(run: Run, out: Path) -> None:
    """`out` is an .onnx or .safetensors file, or else a folder for both. Each carries its description."""
    require_unused(out)
    run.require_model()
    description, writers = describe(run), {".onnx": _write_onnx, ".safetensors": _write_safetensors}
    stamp = file_stamp(run.model_file)
    with staged(out) as partial:
        if out.suffix in writers:
            writers[out.suffix](run, description, partial)
        else:
            partial.mkdir()
            (partial / "model.json").write_text(json.dumps(description, indent=2))
            for suffix, write in writers.items():
                write(run, description, partial / f"model{suffix}")
        if file_stamp(run.model_file) != stamp:
            raise UserError(f"Run {run.id} trained on while it was being exported. Export it again.")


def describe(run: Run) -> dict[str, Any]:
    model = run.config.model
    scale, steps = model.scale, ["Pass the vectors as float32, unscaled."]
    if model.takes_images:
        channels, side, _ = model.embedder.shape
        steps = [
            *(_deep_steps(scale) if scale and scale.is_set else []),
            "Turn the image upright by its EXIF orientation, put any transparency on white, and convert to RGB.",
            f"Crop and resize with PIL.ImageOps.fit(image, ({side}, {side}), BICUBIC).",
            *(["Convert to mode L."] if channels == 1 else []),
            "Divide by 255 and arrange as float32 (batch, channels, height, width). The model normalises.",
        ]
    return {
        "classes": run.classes,
        "input_shape": model.embedder.shape,
        "preprocessing": steps,
        "pixel_scale": scale._asdict() if scale and scale.is_set else None,
        "output": "probabilities, in the order of classes",
        "network": model.trained_part,
        **{key: run.summary()[key] for key in ("pretrained_backbone", "method", "budget")},
        **_scores(run),
    }


def _deep_steps(scale: PixelScale) -> list[str]:
    return [
        "Bands, or grey pages, that are not RGB: two are red and green, and more are averaged in thirds "
        "(numpy.array_split) to red, green and blue.",
        f"Pixels of more than 8 bits: map {scale.low!r} to 0 and {scale.high!r} to 255, clip, and round. "
        "No-data values become 0.",
    ]


def _scores(run: Run) -> dict[str, Any]:
    last = run.history[-1]
    scores: dict[str, Any] = {"accuracy": last.accuracy, "accuracy_interval": None, "test_size": last.test_size}
    if last.accuracy is None:
        return scores
    scores["accuracy_interval"] = wilson_interval(last.accuracy, last.test_groups or last.test_size)
    if last.test_groups:
        scores["test_groups"] = last.test_groups
    if run.has_uneven_classes:
        scores["balanced_accuracy"], scores["class_accuracy"] = last.balanced_accuracy, last.class_accuracy
        scores["weakest_class"] = (lowest := weakest(run.classes, last.class_accuracy)) and lowest[1]
    return scores


def _write_safetensors(run: Run, description: dict[str, Any], file: Path) -> None:
    tensors = {name: tensor.contiguous() for name, tensor in StandaloneModel(run).state_dict().items()}
    file.write_bytes(save(tensors, {"sslcore": json.dumps(description)}))  # save_file would make it private


def _write_onnx(run: Run, description: dict[str, Any], file: Path) -> None:
    command = [sys.executable, "-P", "-m", "sslcore.training.saved.onnx_process", str(run.folder), str(file)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}  # so that it is this sslcore
    child = subprocess.run(command, input=json.dumps(description).encode(), capture_output=True, env=environment)
    if child.returncode:
        last_lines = child.stderr.decode(errors="replace").strip().splitlines()[-1:]
        is_explained = child.returncode == 1 and last_lines
        raise UserError(
            last_lines[0] if is_explained else "The conversion to ONNX was cut off. Memory may have run out."
        )
