"""Data made from the built-in digits: bags, a cluttered canvas and a second domain."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.common import load

BAG, WANTED = 10, 9
CANVAS, SCRAPS, SCRAP = 56, 6, 7


def digits() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    data = load("digits")
    return {
        part: (data.array[rows, ..., 0], data.labels[rows])
        for part, rows in (("train", data.pool), ("test", data.test))
    }


def bags(folder: Path) -> tuple[Path, Path, np.ndarray]:
    """Consecutive tens, labelled only by whether they hold a 9. Also gives each image's digit."""
    parts = digits()
    truth = np.concatenate([labels for _, labels in parts.values()])
    holds = (truth.reshape(-1, BAG) == WANTED).any(1).repeat(BAG)
    names = np.where(holds, "contains a 9", "no 9")
    train = len(parts["train"][1])
    np.savez(
        folder / "bags.npz",
        x_train=parts["train"][0],
        y_train=names[:train],
        x_test=parts["test"][0],
        y_test=names[train:],
    )
    (folder / "bags.csv").write_text(
        "path,label,group\n" + "".join(f"{n},{name},{n // BAG}\n" for n, name in enumerate(names))
    )
    return folder / "bags.npz", folder / "bags.csv", truth


def cluttered(folder: Path) -> tuple[Path, Path, np.ndarray]:
    """Each digit somewhere among scraps of others; the test images alone; and the boxes round their ink."""
    random, arrays = np.random.default_rng(0), {}
    for part, (images, labels) in digits().items():
        canvases, boxes = np.zeros((len(images), CANVAS, CANVAS), np.uint8), []
        for canvas, image in zip(canvases, images, strict=True):
            for other in images[random.integers(len(images), size=SCRAPS)]:
                _stamp(canvas, other[random.integers(6, 15) :, random.integers(6, 15) :][:SCRAP, :SCRAP], random)
            top, left = _stamp(canvas, image, random)
            rows, columns = np.nonzero(image)
            boxes.append([left + columns.min(), top + rows.min(), left + columns.max() + 1, top + rows.max() + 1])
        arrays |= {f"x_{part}": canvases, f"y_{part}": labels}
    np.savez(folder / "cluttered.npz", **arrays)
    np.savez(folder / "cluttered-test.npz", images=arrays["x_test"])
    return folder / "cluttered.npz", folder / "cluttered-test.npz", np.array(boxes)


def two_domains(folder: Path) -> tuple[Path, Path]:
    """Half the training digits as they are; the rest and the test digits blended into coloured noise, like MNIST-M."""
    random, parts = np.random.default_rng(0), digits()
    (images, labels), (test_images, test_labels) = parts["train"], parts["test"]

    def tinted(plain: np.ndarray) -> np.ndarray:
        texture = ndimage.gaussian_filter(random.normal(size=(*plain.shape, 3)), (0, 1.5, 1.5, 0))
        ground = (random.uniform(0.1, 0.9, (len(plain), 1, 1, 3)) + 0.12 * texture / texture.std()).clip(0, 1)
        return np.abs(255 * ground - plain[..., None]).astype(np.uint8)

    np.savez(folder / "plain.npz", x_train=images[::2], y_train=labels[::2], x_test=test_images, y_test=test_labels)
    target = {"x_train": tinted(images[1::2]), "y_train": labels[1::2], "x_test": tinted(test_images)}
    np.savez(folder / "tinted.npz", **target, y_test=test_labels)
    return folder / "plain.npz", folder / "tinted.npz"


def _stamp(canvas: np.ndarray, image: np.ndarray, random: np.random.Generator) -> tuple[int, int]:
    top, left = random.integers(CANVAS - len(image) + 1, size=2)
    place = canvas[top : top + len(image), left : left + len(image)]
    np.maximum(place, image, out=place)
    return top, left
