"""sslcore's side of each row."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.sides.serving import BACKBONE, LABELLED, PICKS, UNLABELLED, Work, serve
from sslcore.augment.views import ImageViews
from sslcore.config import TrainConfig, resolve
from sslcore.data.arrays import from_arrays
from sslcore.data.folders import read_folder
from sslcore.embeddings.store import FeatureStore
from sslcore.embeddings.timm_backbone import TimmBackbone
from sslcore.models.heads import Head
from sslcore.models.tensor_store import TensorStore
from sslcore.neighbors.layout import Projector
from sslcore.neighbors.umap_process import UMAP
from sslcore.randomness import CPU, Random
from sslcore.strategies.context import Model, QueryContext
from sslcore.strategies.picking import pick
from sslcore.training.trainer import build_method

Arrays = dict[str, np.ndarray]


def train_step(given: Arrays, device: str = "cpu", steps: str = "1") -> Work:
    params = {"batch_size": LABELLED, "unlabelled_batch": UNLABELLED}
    settings = TrainConfig("fixmatch", mode="scratch", network="wrn-28-2", flip=True, device=device, params=params)
    config = resolve(settings, from_arrays({"images": given["images"]}))
    pool = TensorStore.hold(given["images"], torch.device(device))
    method = build_method(config, pool, given["labels"], 10)

    def work() -> np.ndarray:
        for _ in range(int(steps)):
            method.step()
        return method.losses["labelled"].cpu().numpy()

    return work


def augment(given: Arrays) -> Work:
    pool, views = TensorStore.hold(given["images"], CPU), ImageViews(Random(0), flip=True, strength=1.0)
    batches = np.arange(len(pool)).reshape(-1, UNLABELLED)
    return lambda: [views.strong(pool.take(rows)) for rows in batches][-1].numpy()


def features(given: Arrays) -> Work:
    def work() -> np.ndarray:
        with tempfile.TemporaryDirectory() as cache:
            return FeatureStore(
                read_folder(Path(str(given["folder"])), Path(cache)),
                TimmBackbone((3, 224, 224), BACKBONE),
                CPU,
                Path(cache),
            ).fill()

    return work


def map_frame(given: Arrays) -> Work:
    """From one moment of a run to the next, and back, as the live view does."""
    projector, rows = Projector(), np.arange(len(given["points"]))
    moments = itertools.cycle([torch.from_numpy(given[name]) for name in ("earlier", "points")])
    UMAP.is_ready(wait=True)
    projector.project(rows, next(moments))
    return lambda: projector.project(rows, next(moments)).points


def graph(given: Arrays) -> Work:
    config = resolve(TrainConfig("label-spreading", device="cpu"), from_arrays({"x": given["points"][:100]}))

    def work() -> np.ndarray:
        method = build_method(config, TensorStore.hold(given["points"], CPU), given["labels"], 10)
        method.advance_to(1)
        return method.guesses.numpy()

    return work


def picks(given: Arrays, strategy: str) -> Work:
    points, labels, head = torch.from_numpy(given["points"]), given["labels"], Head(given["points"].shape[1], 10)
    head.fit(points[labels >= 0], torch.from_numpy(labels[labels >= 0]), 1.0)

    @torch.no_grad()
    def work() -> np.ndarray:
        model = Model(head(points).softmax(1), head, None) if strategy == "badge" else None
        context = QueryContext(points, labels, list("0123456789"), np.arange(len(points)), model)
        return np.array([each.row for each in pick(context, strategy, PICKS)])

    return work


WORKS = {work.__name__: work for work in (train_step, augment, features, map_frame, graph, picks)}

if __name__ == "__main__":
    serve(WORKS)
