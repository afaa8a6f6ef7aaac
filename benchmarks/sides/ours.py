"""sslcore's side of each row."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.sides.serving import BACKBONE, LABELLED, PICKS, UNLABELLED, Work, serve
from sslcore.active import pick
from sslcore.active.situation import Model, Situation
from sslcore.augment.views import ImageViews
from sslcore.data.arrays import from_arrays
from sslcore.data.folders import read_folder
from sslcore.geometry.layout import Projector
from sslcore.geometry.umap_process import UMAP
from sslcore.networks.backbones import Backbone
from sslcore.networks.features import Features
from sslcore.networks.heads import Head
from sslcore.networks.inputs import Inputs
from sslcore.randomness import CPU, Random
from sslcore.training.recipe import Settings, plan
from sslcore.training.trainer import build_method

Arrays = dict[str, np.ndarray]


def train_step(given: Arrays, device: str = "cpu", steps: str = "1") -> Work:
    params = {"batch_size": LABELLED, "unlabelled_batch": UNLABELLED}
    settings = Settings("fixmatch", mode="scratch", network="wrn-28-2", flip=True, device=device, params=params)
    recipe = plan(settings, from_arrays({"images": given["images"]}))
    pool = Inputs.hold(given["images"], torch.device(device))
    method = build_method(recipe, recipe.learner, recipe.params, pool, given["labels"], 10)

    def work() -> np.ndarray:
        for _ in range(int(steps)):
            method.step()
        return method.losses["labelled"].cpu().numpy()

    return work


def augment(given: Arrays) -> Work:
    pool, views = Inputs.hold(given["images"], CPU), ImageViews(Random(0), flip=True, strength=1.0)
    batches = np.arange(len(pool)).reshape(-1, UNLABELLED)
    return lambda: [views.strong(pool.take(rows)) for rows in batches][-1].numpy()


def features(given: Arrays) -> Work:
    def work() -> np.ndarray:
        with tempfile.TemporaryDirectory() as cache:
            return Features(
                read_folder(Path(str(given["folder"])), Path(cache)), Backbone(BACKBONE), CPU, Path(cache)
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
    recipe = plan(Settings("label-spreading", device="cpu"), from_arrays({"x": given["points"][:100]}))

    def work() -> np.ndarray:
        method = build_method(
            recipe, recipe.learner, recipe.params, Inputs.hold(given["points"], CPU), given["labels"], 10
        )
        method.advance_to(1)
        return method.guesses.numpy()

    return work


def picks(given: Arrays, strategy: str) -> Work:
    points, labels, head = torch.from_numpy(given["points"]), given["labels"], Head(given["points"].shape[1], 10)
    head.fit(points[labels >= 0], torch.from_numpy(labels[labels >= 0]), 1.0)

    @torch.no_grad()
    def work() -> np.ndarray:
        model = Model(head(points).softmax(1), head, None) if strategy == "badge" else None
        situation = Situation(points, labels, list("0123456789"), np.arange(len(points)), model)
        return np.array([each.row for each in pick(situation, strategy, PICKS)])

    return work


WORKS = {work.__name__: work for work in (train_step, augment, features, map_frame, graph, picks)}

if __name__ == "__main__":
    serve(WORKS)
