"""One contract for every method in the registry."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load, load_file, save

import sslcore
from sslcore.config import TrainConfig, resolve
from sslcore.data import realism
from sslcore.data.arrays import from_arrays
from sslcore.data.builtin import BUILT_IN
from sslcore.data.splits import apply_budget
from sslcore.methods import METHODS
from sslcore.methods.base.method import Checkpoint
from sslcore.models.tensor_store import TensorStore
from sslcore.training.inference import infer
from sslcore.training.trainer import build_method
from tests.support import blobs, make_trainer, same_tensors, tinted_arrays

IMAGES, VECTORS, NOISY_VECTORS = tinted_arrays(), blobs(), blobs(150, dimensions=64, spread=0.7)
GRADIENT_TRAINED = [name for name in METHODS if METHODS[name].variant("scratch", False).gradient_trained]
NO_UNLABELLED_TERM = ("supervised", "adabn", "fine-tuning", "mil")
every_method = pytest.mark.parametrize("name", METHODS)


def trained(name, arrays=IMAGES, steps=12, **options):
    trainer, _, _ = make_trainer(arrays, name, mode="scratch", steps=steps, **options)
    trainer.train()
    return trainer.method


def weights(method):
    return method.predictor().state_dict()


def accuracy_of(name, arrays, **options):
    trainer, test, truth = make_trainer(arrays, name, **options)
    trainer.train()
    return (infer(trainer.method.predictor(), test).predictions == truth).mean()


@every_method
@pytest.mark.parametrize(
    "arrays, mode",
    [pytest.param(IMAGES, "scratch", marks=pytest.mark.numerical), (VECTORS, "frozen")],
    ids=["images", "features"],
)
def test_it_learns_a_toy_set(name, arrays, mode):
    mode = mode if mode in METHODS[name].modes else "scratch"
    assert accuracy_of(name, arrays, mode=mode, steps=60) > 0.95


@every_method
def test_a_seed_repeats(name):
    first = trained(name)
    torch.manual_seed(1)
    assert same_tensors(weights(first), weights(trained(name)))
    assert not first.gradient_trained or not same_tensors(weights(first), weights(trained(name, seed=1)))


@every_method
def test_hidden_and_test_labels_change_no_weight(name, tmp_path, monkeypatch):
    """Through `sslcore.train`, whose run holds the hidden labels so that it can score the pseudo-labels."""
    shown = apply_budget(IMAGES["y_train"], 9, 0)
    hidden = np.where(shown < 0, (IMAGES["y_train"] + 1) % 3, shown)
    # A budget draws by class, so other hidden labels would make it draw other rows.
    monkeypatch.setattr(realism, "apply_budget", lambda labels, budget, seed: np.where(shown < 0, -1, labels))
    runs = []
    for title, arrays in (("true", IMAGES), ("false", IMAGES | {"y_train": hidden, "y_test": hidden})):
        np.savez(tmp_path / title, **arrays)
        runs.append(sslcore.train(tmp_path / f"{title}.npz", method=name, budget=9, mode="scratch", steps=6))
    assert np.array_equal(runs[0].pool().truth != runs[1].pool().truth, shown < 0)
    assert same_tensors(*(load_file(run.model_file) for run in runs))


@pytest.mark.parametrize("name", [name for name in METHODS if name not in (*NO_UNLABELLED_TERM, "dann")])
def test_it_gains_from_unlabelled_data(name):
    """Two labels per class hardly tell the clusters' centres from the noise. The pool does. DANN needs a source."""
    mode = "frozen" if "frozen" in METHODS[name].modes else "scratch"
    # The kernel head is itself fitted to the pool's clusters, so it takes a curve to tell it from its baseline.
    arrays = BUILT_IN["spirals"].load(None) if name == "blended-propagation" else NOISY_VECTORS
    trainer, test, truth = make_trainer(arrays, name, budget=6, mode=mode, steps=300 if mode == "frozen" else 150)
    trainer.train()
    ours, baseline = (
        (infer(each.predictor(), test).predictions == truth).mean() for each in (trainer.method, trainer.baseline)
    )
    assert ours > baseline + 0.02


@pytest.mark.numerical
@every_method
def test_it_resumes_exactly_also_after_new_labels(name):
    unbroken, resumed = (make_trainer(IMAGES, name, mode="scratch", steps=24)[0].method for _ in range(2))
    unbroken.advance_to(0.3)
    unbroken.relabel(apply_budget(IMAGES["y_train"], 15, 0))
    unbroken.advance_to(0.55)
    tensors, details = unbroken.checkpoint()
    resumed.restore(Checkpoint(load(save(tensors)), json.loads(json.dumps(details))))
    for method in (unbroken, resumed):
        method.advance_to(1)
    assert same_tensors(weights(unbroken), weights(resumed))


@every_method
def test_it_survives_a_class_with_no_labels_and_a_pool_with_none_hidden(name):
    labels = np.where(IMAGES["y_train"] == 1, -1, apply_budget(IMAGES["y_train"], 9, 0))
    for method in (trained(name, labels=labels), trained(name, budget=None)):
        assert all(each.isfinite().all() for each in weights(method).values())
        assert all(torch.is_tensor(each) or isinstance(each, dict) for each in method.watch().values())


@pytest.mark.parametrize("name", [name for name in METHODS if not METHODS[name].gradient_trained])
def test_a_cluster_that_no_label_reaches_does_not_upset_the_others(name):
    mode = "frozen" if "frozen" in METHODS[name].modes else "scratch"
    assert accuracy_of(name, VECTORS, budget=2, mode=mode) == pytest.approx(2 / 3, abs=0.02)


@pytest.mark.parametrize("name", [name for name in METHODS if "threshold" in METHODS[name].Params.declared()])
def test_an_empty_mask_gives_no_loss(name):
    method = trained(name, params={"threshold": 1.01})
    if name == "flexmatch":  # its thresholds are lowered to zero until something passes the fixed one
        assert not method.thresholds().any()
    else:
        assert method.losses["unlabelled"] == 0 and not method.kept.any()


@pytest.mark.parametrize("name", [name for name in GRADIENT_TRAINED if name not in NO_UNLABELLED_TERM])
def test_the_unlabelled_term_alone_has_a_gradient(name):
    opened = {"threshold": 0} if "threshold" in METHODS[name].variant("scratch", False).Params.declared() else {}
    method = make_trainer(IMAGES, name, mode="scratch", steps=12, params=opened)[0].method
    method.advance_to(0.7)
    first_layer = next(method.network.encoder.parameters())
    assert torch.autograd.grad(method.loss(method.draw_batch())["unlabelled"], first_layer)[0].abs().sum() > 0


@every_method
def test_a_step_never_reads_from_the_device(name):
    """The meta device holds no values, so a host sync or a stray CPU tensor fails on it."""
    config = resolve(TrainConfig(name, mode="scratch"), from_arrays(IMAGES))
    if not config.method_class.gradient_trained:
        assert not hasattr(config.method_class, "loss")
        return
    pool = TensorStore.hold(IMAGES["x_train"], torch.device("meta"))
    method = build_method(config, pool, apply_budget(IMAGES["y_train"], 9, 0), 3)
    method.step()
    assert method.done == 1 and all(loss.is_meta for loss in method.losses.values())


@every_method
def test_its_card_is_complete_and_its_defaults_are_valid(name):
    method = METHODS[name]
    assert all(method.card) and method.card.idea.count(". ") == 1
    for mode in method.modes:
        declared = method.variant(mode, False).Params.declared()
        assert all(each.parse(key, each.defaults[mode]) == each.defaults[mode] for key, each in declared.items())


@pytest.mark.gpu
@pytest.mark.skipif(not torch.accelerator.is_available(), reason="needs a GPU")
@every_method
def test_it_learns_on_the_gpu_and_agrees_with_the_cpu(name):
    devices = ("cpu", str(torch.accelerator.current_accelerator()))
    on_cpu, on_gpu = (accuracy_of(name, IMAGES, mode="scratch", steps=60, device=device) for device in devices)
    assert on_gpu > 0.95 and on_gpu == pytest.approx(on_cpu, abs=0.04)
