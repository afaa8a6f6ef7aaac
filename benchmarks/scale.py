"""Large pools, end to end, each in a process of its own: reading, `auto`, picks and the map."""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import sslcore
from benchmarks.common import DATA, publish
from benchmarks.sides.serving import peak_memory
from sslcore.neighbors.layout import Projector
from sslcore.neighbors.search import nearest
from sslcore.neighbors.umap_process import UMAP
from sslcore.training.maps import MOST_MAPPED, sample_rows
from sslcore.training.saved.replay import Replay

WIDTH, LATENT, MODES, TESTED = 384, 24, 200, 5000


def embeddings(folder: Path, count: int, classes: int) -> Path:
    """Overlapping clusters in a few dimensions, turned into many, with noise in all."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(classes, LATENT))[np.arange(MODES) % classes] + 0.6 * random.normal(
        size=(MODES, LATENT)
    )
    turn, modes = random.normal(size=(LATENT, WIDTH)).astype(np.float32), random.integers(MODES, size=count + TESTED)
    points = (centres[modes] + 0.8 * random.normal(size=(len(modes), LATENT))).astype(np.float32) @ turn
    for part in np.array_split(points, 20):
        part += random.standard_normal(part.shape, np.float32)
    labels = modes % classes
    np.savez(
        folder / "data.npz",
        x_train=points[:count],
        y_train=labels[:count],
        x_test=points[count:],
        y_test=labels[count:],
    )
    return folder / "data.npz"


def images(folder: Path, count: int, classes: int) -> Path:
    """MNIST and Fashion-MNIST as one set of files."""
    for name in ("mnist", "fashion_mnist"):
        with np.load(DATA / f"{name}.npz") as arrays:
            for part, size in (("train", count // 2), ("test", 1000)):
                for row, (image, label) in enumerate(
                    zip(arrays[f"{part}_images"][:size], arrays[f"{part}_labels"], strict=False)
                ):
                    (place := folder / "data" / part / f"{name}-{label}").mkdir(parents=True, exist_ok=True)
                    Image.fromarray(image.reshape(28, 28)).save(place / f"{row}.png")
    return folder / "data"


def measure(source: Path, classes: int) -> tuple[str, ...]:
    UMAP.is_ready(wait=True)
    moments = [time.perf_counter()]
    project = sslcore.open_data(source, workspace=source.parent / "home")
    moments.append(time.perf_counter())
    run = sslcore.train(project, budget=4 * classes)
    moments.append(time.perf_counter())
    sslcore.pick(project, 100, run=run)
    moments.append(time.perf_counter())
    replay = Replay(run, None)
    whole = replay.snapshot(replay.steps[-1])
    replay.draw(0, whole.at(sample_rows(whole.labels, MOST_MAPPED)), Projector())
    moments.append(time.perf_counter())
    peak = peak_memory()

    points = whole.seen.embeddings
    asked = points[torch.randperm(len(points))[:20_000]]
    found, exact = nearest(points, asked, 11)[1], nearest(points, asked[:1000], 11, exact=True)[1]
    recall = np.mean([np.isin(wanted, got).mean() for wanted, got in zip(exact, found, strict=False)])
    stages = (f"{seconds:.0f}" for seconds in (*np.diff(moments), moments[-1] - moments[0]))
    return (
        *stages,
        f"{peak / 2**30:.1f}",
        f"{recall:.3f}",
        f"{100 * run.accuracy:.1f} / {100 * run.baseline_accuracy:.1f}",
    )


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main() -> None:
    cases = [
        (images, 10_000, 20),
        (images, 100_000, 20),
        (embeddings, 100_000, 100),
        (embeddings, 100_000, 10),
        (embeddings, 1_000_000, 10),
    ]
    rows = [("Pool", "Classes", "Reading", "`auto`", "100 picks", "Map", "In all", "Peak GB", "Recall", "Accuracy")]
    for make, count, classes in [cases[int(number)] for number in sys.argv[1:]] or cases:
        with tempfile.TemporaryDirectory() as folder:
            source = apart(make, Path(folder), count, classes)
            rows.append((f"{count:,} {make.__name__}", str(classes), *apart(measure, source, classes)))
            print(*rows[-1], sep=" | ", flush=True)
    publish("none" if sys.argv[1:] else "scale", rows)


if __name__ == "__main__":
    main()
