"""Small data sets that any sound method learns in a moment."""

import numpy as np

Arrays = dict[str, np.ndarray]


def blobs(per_class: int = 60, classes: int = 3, dimensions: int = 24, spread: float = 0.35, seed: int = 0) -> Arrays:
    """Arrays of well separated vectors, with a test part."""
    random = np.random.default_rng(seed)
    centres = np.linalg.qr(random.normal(size=(dimensions, classes)))[0].T * 3
    labels = np.arange(2 * per_class * classes) % classes
    points = (centres[labels] + random.normal(0, spread, (len(labels), dimensions))).astype(np.float32)
    half = len(labels) // 2
    return {"x_train": points[:half], "y_train": labels[:half], "x_test": points[half:], "y_test": labels[half:]}


def tinted(count: int, label: int, side: int = 12, seed: int = 0) -> np.ndarray:
    """Noisy images in which the brightest colour channel is the class."""
    pixels = np.random.default_rng([seed, label]).integers(0, 90, (count, side, side, 3), dtype=np.uint8)
    pixels[..., label] += 150
    return pixels


def tinted_arrays(per_class: int = 30) -> Arrays:
    def part(seed: int) -> np.ndarray:
        return np.concatenate([tinted(per_class, label, seed=seed) for label in range(3)])

    labels = np.repeat(np.arange(3), per_class)
    return {"x_train": part(0), "y_train": labels, "x_test": part(1), "y_test": labels}
