"""Small data and trainers for tests."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import sslcore
from sslcore.config import TrainConfig, resolve
from sslcore.data.arrays import from_arrays
from sslcore.data.splits import apply_budget
from sslcore.training.trainer import Trainer

REAL_DATA = Path(os.environ.get("SSLCORE_DATA", "~/.cache/sslcore-data")).expanduser()


def require(is_present, what):
    if not is_present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def blobs(per_class=60, classes=3, dimensions=24, spread=0.35, seed=0):
    """Arrays of well separated vectors, with a test part."""
    random = np.random.default_rng(seed)
    centres = np.linalg.qr(random.normal(size=(dimensions, classes)))[0].T * 3
    labels = np.arange(2 * per_class * classes) % classes
    points = (centres[labels] + random.normal(0, spread, (len(labels), dimensions))).astype(np.float32)
    half = len(labels) // 2
    return {"x_train": points[:half], "y_train": labels[:half], "x_test": points[half:], "y_test": labels[half:]}


def tinted(count, label, side=12, seed=0):
    """Noisy images in which the brightest colour channel is the class."""
    pixels = np.random.default_rng([seed, label]).integers(0, 90, (count, side, side, 3), dtype=np.uint8)
    pixels[..., label] += 150
    return pixels


def tinted_arrays(per_class=30):
    def part(seed):
        return np.concatenate([tinted(per_class, label, seed=seed) for label in range(3)])

    labels = np.repeat(np.arange(3), per_class)
    return {"x_train": part(0), "y_train": labels, "x_test": part(1), "y_test": labels}


def write_images(folder, pixels, prefix=""):
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(folder / f"{prefix}{number}.png")


def write_handwriting(folder, per_class=80):
    """Loose grey images, which need no backbone. A file's name begins with its class."""
    with np.load(Path(sslcore.__file__).parent / "data/digits.npz") as arrays:
        digits = from_arrays(dict(arrays))
    for digit in (0, 1, 7):
        write_images(folder, digits.array[digits.labels == digit][:per_class, ..., 0], f"{digit}-")
    return folder


def stored_labels(source):
    data = sslcore.open_data(source).data
    return {path: name for path, name in zip(data.paths, data.label_names(), strict=True) if name}


def make_trainer(arrays, method, budget=9, device="cpu", labels=None, **settings):
    data = from_arrays(arrays)
    config = resolve(TrainConfig(method, **settings), data)
    inputs = config.model.inputs(data, torch.device(device), None)
    labels = apply_budget(data.labels[data.pool], budget, 0) if labels is None else labels
    trainer = Trainer(config, inputs.subset(data.pool), labels, len(data.classes))
    return trainer, inputs.subset(data.test), data.labels[data.test]


def same_tensors(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def write_wrapped_tiffs(folder):
    """16-bit images on either side of 4,096, in class folders inside split folders."""
    random = np.random.default_rng(0)
    for part, count in (("training_set", 4), ("test_set", 2)):
        for name, peak in (("dim", 4000), ("bright", 4400)):
            (place := folder / part / name).mkdir(parents=True)
            for number in range(count):
                Image.fromarray(random.integers(0, peak, (8, 8)).astype(np.uint16)).save(place / f"{number}.tif")
    return folder


def write_glinting_floats(file):
    """Images from 0 to 1, but for one value."""
    images = np.random.default_rng(0).random((12, 8, 8)).astype(np.float32)
    images[0, 0, 0] = 1.003
    np.savez(file, x=images[:8], x_valid=images[8:], y_valid=np.arange(4) % 2)
    return file


def write_nested(folder):
    for label, name in enumerate(["birds/wren", "birds/robin", "mammals/fox"]):
        write_images(folder / name, tinted(3, label))
    return folder
