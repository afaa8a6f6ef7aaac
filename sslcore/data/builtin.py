"""Data sets that open by name: bundled, generated, or downloaded through torchvision."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sslcore.errors import UserError
from sslcore.imports import slow_import

Arrays = dict[str, np.ndarray]
TRAIN_POINTS, TEST_POINTS = 1000, 500


class BuiltIn(NamedTuple):
    description: str
    load: Callable[[Path], Arrays]  # given a folder for downloads
    needs_network: bool = False


def _digits(downloads: Path) -> Arrays:
    with np.load(Path(__file__).with_name("digits.npz")) as arrays:
        return dict(arrays)


def _points(generator: str, downloads: Path, **options: Any) -> Arrays:
    datasets = slow_import("sklearn.datasets")
    points, labels = getattr(datasets, generator)(TRAIN_POINTS + TEST_POINTS, random_state=0, **options)
    return _with_test_part(points, labels)


def _spirals(downloads: Path) -> Arrays:
    random = np.random.default_rng(0)
    labels = np.arange(TRAIN_POINTS + TEST_POINTS) % 2
    radius = np.sqrt(random.uniform(0.02, 1, len(labels)))
    angle = 2.5 * np.pi * radius + np.pi * labels
    points = radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], 1)
    return _with_test_part(points + random.normal(0, 0.03, points.shape), labels)


def _overlap(downloads: Path) -> Arrays:
    """The gap between the clusters runs across the classes, so the unlabelled points mislead."""
    random, count = np.random.default_rng(0), TRAIN_POINTS + TEST_POINTS
    labels, is_stray = np.arange(count) % 2, random.random(count) < 0.25
    centres = np.stack([np.where(labels ^ is_stray, 1.0, -1.0), labels - 0.5], 1) * (1.5, 0.7)
    return _with_test_part(centres + random.normal(0, (0.4, 0.25), (count, 2)), labels)


def _with_test_part(points: np.ndarray, labels: np.ndarray) -> Arrays:
    return {
        "x_train": points[:TRAIN_POINTS], "y_train": labels[:TRAIN_POINTS],
        "x_test": points[TRAIN_POINTS:], "y_test": labels[TRAIN_POINTS:],
    }  # fmt: skip


def _torchvision(name: str, parts: dict[str, dict[str, Any]], downloads: Path) -> Arrays:
    datasets = slow_import("torchvision.datasets")
    arrays: Arrays = {}
    for part, options in parts.items():
        try:
            source = getattr(datasets, name)(str(downloads), download=True, **options)
        except (OSError, RuntimeError) as error:
            raise UserError(
                f"Could not download {name}. Check the network, or choose digits or your own folder, which need none."
            ) from error
        images, labels = zip(*((np.asarray(image), label) for image, label in source), strict=True)
        arrays[f"{part}_images"], arrays[f"{part}_labels"] = np.stack(images), np.array(labels)
    if hasattr(source, "classes"):
        arrays["classes"] = np.array(source.classes)
    return arrays


def _download(name: str, description: str, parts: dict[str, dict[str, Any]]) -> BuiltIn:
    return BuiltIn(description, partial(_torchvision, name, parts), needs_network=True)


BY_FLAG = {"train": {"train": True}, "test": {"train": False}}
BY_NAME = {"train": {"split": "train"}, "test": {"split": "test"}}
CORNERS = [(-2, -2), (-2, 2), (2, -2), (2, 2)]

BUILT_IN = {
    "digits": BuiltIn("12,000 handwritten digits from MNIST", _digits),
    "moons": BuiltIn("Two interleaved half circles", partial(_points, "make_moons", noise=0.08)),
    "circles": BuiltIn("One ring inside another", partial(_points, "make_circles", noise=0.06, factor=0.5)),
    "spirals": BuiltIn("Two spiral arms", _spirals),
    "blobs": BuiltIn("Four round clusters", partial(_points, "make_blobs", centers=CORNERS, cluster_std=0.7)),
    "overlap": BuiltIn("Two clusters that each hold both classes", _overlap),
    "mnist": _download("MNIST", "70,000 handwritten digits", BY_FLAG),
    "fashion-mnist": _download("FashionMNIST", "70,000 small pictures of clothes", BY_FLAG),
    "cifar10": _download("CIFAR10", "60,000 small photos in 10 classes", BY_FLAG),
    "cifar100": _download("CIFAR100", "60,000 small photos in 100 classes", BY_FLAG),
    "svhn": _download("SVHN", "99,000 house numbers", BY_NAME),
    "stl10": _download("STL10", "113,000 photos, most unlabelled", BY_NAME | {"train": {"split": "train+unlabeled"}}),
    "eurosat": _download("EuroSAT", "27,000 satellite tiles", {"train": {}}),
}


def built_in_name(source: str) -> str | None:
    """The built-in set that `source` names, however it is spelled: "CIFAR-10" is `cifar10`."""

    def plain(name: str) -> str:
        return name.lower().replace("-", "").replace("_", "")

    return next((name for name in BUILT_IN if plain(name) == plain(source)), None)
