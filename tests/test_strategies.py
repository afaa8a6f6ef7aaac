"""One contract for every strategy, then each score against a slow, direct calculation."""

import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import sslcore
from sslcore.models.heads import Head
from sslcore.randomness import Random
from sslcore.strategies import STRATEGIES, coverage, uncertainty
from sslcore.strategies.context import Model, QueryContext
from sslcore.strategies.picking import pick
from tests.support import blobs

every_strategy = pytest.mark.parametrize("name", STRATEGIES)


def context_for(points, labels, copies=None, classes=3):
    points, labels, model = torch.as_tensor(points).float(), np.asarray(labels), None
    if len(set(labels[labels >= 0])) >= 2:
        head = Head(points.shape[1], classes).requires_grad_(False)
        head.fit(points[labels >= 0], torch.from_numpy(labels[labels >= 0]), 1.0)

        def perturbed(rows, random):
            return head(points[rows] + random.normal(len(rows), points.shape[1])).softmax(1)

        model = Model(head(points).softmax(1), head, perturbed)
    return QueryContext(
        points, labels, list("abcdefgh"[:classes]), np.arange(len(points)) if copies is None else copies, model
    )


def toy(labelled=6, size=60):
    arrays = blobs(per_class=size // 3, spread=1.0)
    return context_for(arrays["x_train"], np.where(np.arange(size) < labelled, arrays["y_train"], -1))


def rows_of(context, name, count, **options):
    return [each.row for each in pick(context, name, count, **options)]


@every_strategy
@pytest.mark.parametrize("labelled", [0, 1, 6, 59, 60])
@pytest.mark.parametrize("count", [0, 1, 7, 500])
def test_exactly_enough_distinct_unlabelled_images(name, labelled, count):
    picks = pick(toy(labelled), name, count)
    assert len({each.row for each in picks}) == len(picks) == min(count, 60 - labelled)
    assert all(each.row >= labelled and math.isfinite(each.score) and "Stands for" in each.reason for each in picks)


@every_strategy
def test_a_seed_repeats(name):
    assert rows_of(toy(), name, 8, seed=4) == rows_of(toy(), name, 8, seed=4)


@every_strategy
def test_copies_wait_until_nothing_else_is_left(name):
    base = toy(size=30)
    labels = np.concatenate([base.labels, np.full(60, -1)])
    tripled = context_for(base.embeddings.repeat(3, 1), labels, np.arange(90) % 30)
    rows = rows_of(tripled, name, 40)
    assert sorted(row % 30 for row in rows[:24]) == list(range(6, 30)) and len(set(rows)) == 40


@every_strategy
def test_identical_images_are_survived(name):
    assert len(set(rows_of(context_for(np.ones((20, 5)), [0, 1] + [-1] * 18), name, 5))) == 5


@every_strategy
def test_no_test_image_and_no_hidden_label_reaches_a_pick(name, vectors):
    run = sslcore.train(vectors, method="poisson", budget=6)
    before = sslcore.pick(vectors, 400, name, run=run)
    assert {int(each.path) for each in before} == set(np.flatnonzero(run.pool().labels < 0))

    arrays = blobs()
    hidden = run.pool().labels < 0
    arrays["y_train"][hidden] = np.random.default_rng(0).permutation(arrays["y_train"][hidden])
    np.savez(vectors, **arrays)
    assert sslcore.pick(vectors, 400, name, run=run) == before


def test_pending_picks_keep_their_place_and_are_not_repeated():
    whole = rows_of(toy(), "maxherding", 6)
    assert rows_of(replace(toy(), pending=whole[:2]), "maxherding", 4) == whole


def test_uncertainty_scores_differ_as_their_definitions_say():
    base = toy(size=9, labelled=7)
    probabilities = torch.zeros(9, 3)
    probabilities[7:] = torch.tensor([[0.5, 0.5, 0], [0.4, 0.3, 0.3]])
    context = replace(base, model=base.model._replace(probabilities=probabilities))
    top = {name: pick(context, name, 1)[0] for name in ("margin", "least-confidence", "entropy")}
    assert [each.row for each in top.values()] == [7, 8, 8]
    assert [each.score for each in top.values()] == pytest.approx([1, 0.6, -0.4 * math.log(0.4) - 0.6 * math.log(0.3)])
    assert "Torn between a (50%) and b (50%)" in top["margin"].reason


def test_k_center_updates_distances_after_each_pick():
    picks = pick(context_for([[0], [5], [10], [10.1]], [0, -1, -1, -1]), "k-center", 2)
    assert [(each.row, round(each.score, 3)) for each in picks] == [(3, 10.1), (1, 5)]


def test_k_center_by_cosine_ignores_length():
    context = context_for([[1, 0], [100, 1], [0, 1]], [0, -1, -1])
    assert [rows_of(replace(context, metric=metric), "k-center", 1) for metric in ("euclidean", "cosine")] == [[1], [2]]


def last_layer_gradient(context, row, label):
    weight, bias = (each.clone().requires_grad_() for each in context.model.head.parameters())
    loss = F.cross_entropy(F.linear(context.embeddings[row], weight, bias), torch.tensor(label))
    return torch.autograd.grad(loss, (weight, bias))


def test_expected_gradient_length_matches_autograd():
    context = toy()
    for each in pick(context, "egl", 5):
        lengths = [torch.cat([g.flatten() for g in last_layer_gradient(context, each.row, y)]).norm() for y in range(3)]
        assert each.score == pytest.approx(
            float(context.model.probabilities[each.row] @ torch.stack(lengths)), rel=1e-4
        )


def test_badge_distances_match_explicit_gradients():
    context = toy()
    guesses = context.model.probabilities.argmax(1).tolist()
    gradients = torch.stack([last_layer_gradient(context, row, guesses[row])[0].flatten() for row in range(60)])
    picks = pick(context, "badge", 6)
    assert picks[0].row == 6 + gradients[6:].norm(dim=1).argmax()
    for turn, each in enumerate(picks[1:], 1):
        nearest = min((gradients[each.row] - gradients[other.row]).norm() for other in picks[:turn])
        assert each.score == pytest.approx(float(nearest), rel=1e-3)


def test_bald_and_consistency_limits():
    assert uncertainty.disagreement_of(torch.eye(2)[:, None]).item() == pytest.approx(math.log(2))
    assert uncertainty.disagreement_of(torch.full((5, 1, 4), 0.25)).item() == pytest.approx(0, abs=1e-6)
    base = toy()
    steady = replace(base, model=base.model._replace(perturbed=lambda rows, random: base.model.probabilities[rows]))
    assert (
        pick(steady, "consistency", 1)[0].score == pytest.approx(0, abs=1e-9)
        and pick(base, "consistency", 1)[0].score > 0.01
    )


@pytest.mark.parametrize("name", ["maxherding", "probcover"])
def test_each_covering_pick_has_the_best_gain_by_brute_force(name):
    context = toy()
    squared = torch.cdist(context.unit_scale.double(), context.unit_scale.double()).square().numpy()
    kernel = np.exp(-squared)
    if name == "probcover":
        kernel = (squared < coverage.pure_radius(context, Random(0)) ** 2) + 1e-4 * kernel
    taken = list(range(6))
    for each in pick(context, name, 12):
        gains = [kernel[:, [*taken, row]].max(1).mean() - kernel[:, taken].max(1).mean() for row in range(60)]
        assert gains[each.row] == pytest.approx(max(gains), abs=1e-6) == each.score
        taken.append(each.row)


@pytest.mark.parametrize("name", ["auto", "typiclust", "maxherding", "k-center"])
def test_separated_blobs_get_one_pick_each_from_zero_labels(name):
    arrays = blobs(classes=6, spread=0.1)
    rows = rows_of(context_for(arrays["x_train"], np.full(360, -1)), name, 6)
    assert sorted(arrays["y_train"][rows]) == list(range(6))


def test_typiclust_picks_the_densest_image():
    points = np.random.default_rng(0).normal(size=(80, 2))
    gaps = np.sort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)[:, 1:21]
    assert rows_of(context_for(points, np.full(80, -1)), "typiclust", 1) == [gaps.mean(1).argmin()]


def test_files_that_are_copies_are_picked_once(loose):
    for file in list(loose.iterdir()):
        shutil.copy(file, file.with_stem(f"{file.stem} copy"))
    assert len({each.path.replace(" copy", "") for each in sslcore.pick(loose, 90, "random", mode="scratch")}) == 90


@pytest.mark.parametrize("seed", range(3))
def test_k_centers_shortlist_changes_no_pick(monkeypatch, seed):
    points = torch.from_numpy(np.random.default_rng(seed).normal(size=(300, 5))).float()
    context = QueryContext(points, np.where(np.arange(300) < seed, 0, -1), ["a"], np.arange(300))
    whole = [each.row for each in pick(context, "k-center", 80)]
    monkeypatch.setattr("sslcore.strategies.diversity.SHORTLIST", 7)
    assert [each.row for each in pick(context, "k-center", 80)] == whole
