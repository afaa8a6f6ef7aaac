"""Pretraining as a phase of a run, labels for groups, a second domain, prototypes and activation maps."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.neighbors import NearestCentroid

import sslcore
from sslcore.config import TrainConfig
from sslcore.diagnostics.metrics import bag_accuracy
from sslcore.diagnostics.saliency import class_activation, mask_of
from sslcore.embeddings.small_networks import pooled_cnn
from sslcore.errors import UserError
from sslcore.methods.dann import reversed_gradient
from sslcore.methods.mil import attend
from sslcore.testing.toy_data import blobs, tinted_arrays
from sslcore.training.inference import infer
from sslcore.training.job import Job
from tests.support import make_trainer, same_tensors, write_images
from tests.test_runs import weights

PRETRAINED = {"pretrain": "simclr", "pretrain_steps": 8, "budget": 6, "steps": 5}


def activities(action, *arguments, **options):
    seen = set()
    return action(*arguments, progress=lambda activity, *_: seen.add(activity), **options), seen


def test_an_encoder_is_trained_once_serves_every_use_and_stays_with_its_run(photos, home, tmp_path):
    frozen, first = activities(sslcore.train, photos, method="poisson", **PRETRAINED)
    tuned, second = activities(sslcore.train, photos, method="fixmatch", mode="scratch", **PRETRAINED)
    picks, third = activities(sslcore.pick, photos, 3, budget=0, pretrain="simclr", pretrain_steps=8)
    assert ["Pretraining" in each for each in (first, second, third)] == [True, False, False]
    assert len({each.path.split("/")[0] for each in picks}) == 3 and frozen.accuracy > 0.9
    assert frozen.summary()["pretrained_backbone"] is None and frozen.history[0].step < 0
    assert 0.5 < frozen.history[0].watched["Neighbours of the same class"] <= 1

    shutil.rmtree(home / "cache")
    moved = home.rename(tmp_path / "moved")
    for run in (frozen, tuned):
        assert sslcore.predict(run.id, photos / "red/red0.png", workspace=moved)[0].label == "red"


def test_pretraining_is_the_same_watched_or_stopped_halfway(photos, home):
    project, settings = sslcore.open_data(photos), TrainConfig("supervised", **PRETRAINED)
    watched = Job.new(project, settings).execute(live=True)
    shutil.rmtree(home / "cache/encoders")
    job = Job.new(project, settings)
    job.execute(progress=lambda activity, done, _: activity == "Pretraining" and job.stop())
    assert job.run.status == "stopped" and not job.run.encoder_file.exists()
    assert same_tensors(weights(watched), weights(sslcore.resume(job.run.id)))
    assert watched.frame_file(watched.history[0].step).exists()


def test_mil_finds_the_images_that_carry_several_labels_of_a_group(tmp_path):
    random = np.random.default_rng(0)
    kinds = random.choice(4, (500, 6), p=[0.08, 0.08, 0.08, 0.76])
    kinds = kinds[(kinds < 3).any(1)]
    np.savez(tmp_path / "bags.npz", embeddings=3 * np.eye(24)[kinds.ravel()] + random.normal(0, 0.3, (kinds.size, 24)))
    names = ["; ".join("abc"[kind] for kind in sorted(set(bag) - {3})) for bag in kinds.tolist()]
    rows = [f"{row},{names[row // 6] * (row % 6 == 0)},g{row // 6}" for row in range(kinds.size)]
    (tmp_path / "bags.csv").write_text("\n".join(["path,label,group", *rows]))
    run = sslcore.train(sslcore.open_data(tmp_path / "bags.npz", label_file=tmp_path / "bags.csv"), method="mil")
    outcome = run.outcome()
    assert run.history[-1].test_size + len(outcome.paths) == kinds.size
    own = kinds.ravel()[outcome.paths.astype(int)]
    assert sorted(run.classes) == list("abc") and run.accuracy > 0.95
    assert (np.array(run.classes)[outcome.predictions][own < 3] == np.array(list("abc"))[own[own < 3]]).mean() > 0.95


def test_attention_ignores_order_and_its_weights_sum_to_one():
    logits, scores, order = torch.randn(7, 3), torch.randn(7, 3), torch.randperm(7)
    assert torch.allclose(attend(logits, scores), attend(logits[order], scores[order]), atol=1e-6)
    assert torch.allclose(attend(torch.ones(7, 3), scores), torch.ones(3))
    assert bag_accuracy([np.array([3, 1, 2]), np.array([0, 1, 2])], [np.array([0, 0, 1]), np.array([2])]) == 0.75


def test_unrefined_prototypes_are_the_nearest_class_mean():
    for budget in (3, 12):
        trainer, test, _ = make_trainer(blobs(spread=1.5), "prototypes", budget, params={"iterations": 1})
        trainer.train()
        method, seen = trainer.method, infer(trainer.method.predictor(), test)
        given, labels = (np.repeat(each[method.labelled], 2, 0) for each in (method.features.numpy(), method.known))
        given[::2] += 1e-6  # scikit-learn wants some spread in each class
        assert (seen.predictions == NearestCentroid().fit(given, labels).predict(seen.embeddings)).all()


def test_gradient_reversal_is_the_identity_forwards_and_negates_backwards():
    values = torch.randn(5, requires_grad=True)
    (result := reversed_gradient(values, 0.4)).sum().backward()
    assert result.equal(values) and torch.allclose(values.grad, torch.full((5,), -0.4))


@pytest.mark.parametrize("method, budget", [("adabn", 0), ("dann", 0), ("fine-tuning", 6), ("auto", 0)])
def test_a_source_teaches_a_target_that_is_shifted(tmp_path, method, budget):
    source = tinted_arrays()
    shifted = {name: (each // 4 + (0, 0, 150)).astype(np.uint8) for name, each in source.items() if name[0] == "x"}
    np.savez(tmp_path / "source.npz", **source)
    np.savez(tmp_path / "target.npz", **source | shifted)
    options = {"method": method, "budget": budget, "mode": "scratch", "steps": 60, "strength": 0}
    run = sslcore.train(tmp_path / "target.npz", source=str(tmp_path / "source.npz"), **options)
    assert (run.budget, run.pool().from_source.sum(), run.history[-1].test_size) == (budget, 90, 90)
    assert run.accuracy > 0.9 and (budget or run.baseline_accuracy < 0.7)


def test_a_source_gives_neither_test_images_nor_foreign_classes(photos, vectors):
    run = sslcore.train(photos, method="poisson", mode="scratch", budget=0, source=str(photos))
    data = sslcore.open_data(photos).data
    assert not set(run.pool().digests) & {data.digests[row] for row in data.test}
    with pytest.raises(UserError, match="cannot take both"):
        sslcore.train(photos, source=str(vectors))


def test_an_activation_map_and_the_bias_add_up_to_the_logit():
    head = torch.nn.Linear(128, 4)
    logits, maps = class_activation(
        torch.nn.Sequential(pooled_cnn((3, 20, 20))[0], head).eval(), torch.rand(3, 3, 20, 20)
    )
    assert torch.allclose(maps.sum((1, 2)) + head.bias[logits.argmax(1)], logits.amax(1), atol=1e-5)
    assert mask_of(np.array([[1, 0, 0.6, 0.6], [0, 0, 0.6, 0.1]])).tolist() == [[0, 0, 1, 1], [0, 0, 1, 0]]


def test_boxes_are_learnt_from_image_labels_and_given_in_the_images_own_pixels(tmp_path, tiny_backbone):
    random, boxes = np.random.default_rng(0), {}
    for label, name in enumerate(["red", "green"]):
        images = random.integers(0, 40, (30, 64, 96, 3), dtype=np.uint8)
        for number, (top, left) in enumerate(random.integers((0, 16), (40, 56), (30, 2))):
            images[number, top : top + 24, left : left + 24, label] = 255
            boxes[f"{name}/{number}.png"] = (left + 12, top + 12)
        write_images(tmp_path / "spots" / name, images)
    run = sslcore.train(
        tmp_path / "spots", method="supervised", mode="scratch", network="cnn-pooled", steps=40, strength=0
    )
    found = sslcore.explain(run, tmp_path / "spots", tmp_path / "out")
    hits = [f.left < boxes[f.path][0] < f.right and f.top < boxes[f.path][1] < f.bottom for f in found]
    assert np.mean(hits) > 0.9 and np.median([f.right - f.left for f in found]) < 60
    assert Image.open(tmp_path / f"out/masks/{found[0].path}.png").getbbox() == found[0][3:]
    on_a_vit = sslcore.train(tmp_path / "spots", method="supervised", **tiny_backbone)
    assert len(sslcore.explain(on_a_vit, tmp_path / "spots/red", tmp_path / "vit")) == 30
