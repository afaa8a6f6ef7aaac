"""What every strategy has to do. Each check takes a registered name, and raises a UserError that says what is wrong."""

import math
from itertools import product

import numpy as np
import torch
from torch import Tensor

from sslcore.data.dataset import UNLABELLED
from sslcore.errors import UserError
from sslcore.models.heads import Head
from sslcore.randomness import Random, seeded_weights
from sslcore.strategies.context import Model, QueryContext
from sslcore.strategies.picking import pick
from sslcore.testing.toy_data import blobs
from sslcore.training.inference import can_learn


def context_for(points: np.ndarray | Tensor, labels: np.ndarray, copies: np.ndarray | None = None) -> QueryContext:
    """Three classes, with a logistic regression of the labels as the model."""
    embeddings, labels, model = torch.as_tensor(points).float(), np.asarray(labels), None
    if can_learn(labels):
        head = Head(embeddings.shape[1], 3).requires_grad_(False)
        known = np.flatnonzero(labels != UNLABELLED)
        head.fit(embeddings[known], torch.from_numpy(labels[known]), 1.0)

        def perturbed(rows: np.ndarray, random: Random) -> Tensor:
            return head(embeddings[rows] + random.normal(len(rows), embeddings.shape[1])).softmax(1)

        model = Model(head(embeddings).softmax(1), head, perturbed)
    return QueryContext(
        embeddings, labels, ["a", "b", "c"], np.arange(len(labels)) if copies is None else copies, model
    )


def toy_context(labelled: int = 6, size: int = 60) -> QueryContext:
    arrays = blobs(per_class=size // 3, spread=1.0)
    return context_for(arrays["x_train"], np.where(np.arange(size) < labelled, arrays["y_train"], UNLABELLED))


def picks_enough_unlabelled_images(name: str) -> None:
    for labelled, count in product((0, 1, 6, 59, 60), (0, 1, 7, 500)):
        picks = pick(toy_context(labelled), name, count)
        is_sound = all(each.row >= labelled and math.isfinite(each.score) for each in picks)
        if not (is_sound and len({each.row for each in picks}) == len(picks) == min(count, 60 - labelled)):
            raise UserError(
                f"With {labelled} of 60 images labelled, it does not give {count} picks with finite scores."
            )


def repeats_under_a_seed(name: str) -> None:
    found = []
    for global_seed in (1, 2):
        with seeded_weights(global_seed):
            found.append(pick(toy_context(), name, 8, seed=4))
    if found[0] != found[1]:
        raise UserError("The same seed gives other picks. Draw from the `random` argument, not from torch or NumPy.")


def leaves_the_context_unchanged(name: str) -> None:
    used, fresh = toy_context(), toy_context()
    pick(used, name, 8)
    if not all(
        np.array_equal(getattr(used, each), getattr(fresh, each)) for each in ("embeddings", "labels", "probabilities")
    ):
        raise UserError("It changes its context, which the map and other strategies go on to use. Work on a copy.")


def survives_identical_images(name: str) -> None:
    pick(context_for(np.ones((20, 5)), np.array([0, 1] + [UNLABELLED] * 18)), name, 5)


CHECKS = (picks_enough_unlabelled_images, repeats_under_a_seed, leaves_the_context_unchanged, survives_identical_images)
