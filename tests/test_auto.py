"""`auto`, and Annotate's quick model, on labels that are picked or uneven."""

import json

import numpy as np
import pytest
from sklearn.datasets import load_digits

import sslcore
from sslcore.annotation.model import AnnotationModel
from sslcore.config import TrainConfig
from sslcore.data.arrays import from_arrays
from sslcore.data.builtin import BUILT_IN
from sslcore.data.splits import apply_budget
from sslcore.methods import label_propagation
from sslcore.strategies.picking import pick
from sslcore.training.job import Job
from tests.support import make_trainer


def assessed(arrays, labels):
    data = from_arrays(arrays)
    return AnnotationModel(data, TrainConfig(device="cpu"), None).fit(data, labels)


def first_labels(truth, counts):
    labels = np.full(len(truth), -1)
    for label, count in enumerate(counts):
        labels[np.flatnonzero(truth == label)[:count]] = label
    return labels


@pytest.mark.parametrize("strategy", ["margin", "entropy", "k-center"])
def test_correct_picked_labels_keep_round_clusters_apart(strategy):
    arrays = BUILT_IN["blobs"].load(None)
    labels = apply_budget(arrays["y_train"], 4, 0)
    for count in (4, 12, 20, 0):
        fitted = assessed(arrays, labels)
        assert fitted.score.accuracy > 0.95
        rows = [each.row for each in pick(fitted.context, strategy, count)]
        labels[rows] = arrays["y_train"][rows]


def test_uneven_labels_on_points():
    arrays = BUILT_IN["blobs"].load(None)
    assert assessed(arrays, first_labels(arrays["y_train"], (12, 6, 1, 1))).score.accuracy > 0.97


def test_it_follows_the_labels_where_clusters_are_not_classes():
    arrays = BUILT_IN["overlap"].load(None)
    score = assessed(arrays, apply_budget(arrays["y_train"], 50, 0)).score
    assert score.accuracy > score.baseline_accuracy - 0.02


@pytest.mark.parametrize("name", ["moons", "circles", "spirals"])
def test_one_label_per_class_still_travels_along_the_data(name):
    arrays = BUILT_IN[name].load(None)
    assert assessed(arrays, apply_budget(arrays["y_train"], 2, 0)).score.accuracy > 0.99


@pytest.mark.parametrize("shape", [(-1, 8, 8), (-1, 64)], ids=["pixels", "features"])
def test_classes_with_many_labels_do_not_flood_those_with_one(shape):
    digits, truth = load_digits(return_X_y=True)
    digits = (digits * 15).astype(np.uint8).reshape(shape)
    arrays = {"x_train": digits[::2], "y_train": truth[::2], "x_test": digits[1::2], "y_test": truth[1::2]}
    score = assessed(arrays, first_labels(truth[::2], [12, 1] * 5)).score
    assert score.accuracy > max(0.81, score.baseline_accuracy)


def test_harmonic_scores_are_the_chances_that_a_random_walk_ends_at_each_class():
    method = make_trainer(BUILT_IN["overlap"].load(None), "blended-propagation")[0].method
    graph, given, leak = method.graph(), method.one_hot(), 0.01
    moves = (method.known < 0)[:, None] * graph.toarray() / graph.sum(1)[:, None] / (1 + leak)
    *_, scores = label_propagation.harmonic(graph, given, leak)
    assert np.allclose(scores, np.linalg.solve(np.eye(len(moves)) - moves, given), atol=1e-5)


def test_a_run_of_auto_saved_with_the_parameters_of_poisson_resumes():
    job = Job.new(sslcore.open_data("moons"), TrainConfig(budget=4))
    stopped = job.execute(progress=lambda activity, done, total: activity == "Training" and job.stop())
    fields = json.loads((stopped.folder / "run.json").read_text())
    fields["config"]["params"] = {"neighbours": 10, "iterations": 200, "leak": 0.0001}
    (stopped.folder / "run.json").write_text(json.dumps(fields))
    assert stopped.status == "stopped" and sslcore.resume(stopped.id).accuracy == 1
