"""Conversion to ONNX, as a program: a run's folder and the file as arguments, the description on standard input.

PyTorch's exporter changes settings of the whole process while it works, which breaks training in any other thread.
"""

import json
import logging
import sys
import warnings
from pathlib import Path
from typing import Any

import torch

from sslcore.errors import plain_words
from sslcore.training.saved.loading import StandaloneModel
from sslcore.workspace.run import Run


def write_onnx(run: Run, description: dict[str, Any], file: Path) -> None:
    program = torch.onnx.export(
        StandaloneModel(run).eval(),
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


if __name__ == "__main__":
    logging.disable()  # the last line of standard error is shown as the reason for a failure
    warnings.simplefilter("ignore")
    try:
        write_onnx(Run.load(Path(sys.argv[1])), json.load(sys.stdin), Path(sys.argv[2]))
    except Exception as error:
        sys.exit(plain_words(error))
