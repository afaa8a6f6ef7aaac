"""What every method has to do. Each check takes a registered name, and raises a UserError that says what is wrong."""

import json

import numpy as np
import torch
from safetensors.torch import load, save

from sslcore.config import TrainConfig, resolve
from sslcore.data.arrays import from_arrays
from sslcore.data.dataset import UNLABELLED
from sslcore.data.splits import apply_budget
from sslcore.errors import UserError
from sslcore.methods import METHODS
from sslcore.methods.base import GradientMethod
from sslcore.methods.base.method import UNSEEN, Checkpoint, Method
from sslcore.models.tensor_store import TensorStore
from sslcore.params import FROZEN, SCRATCH
from sslcore.parsing import parse_entry
from sslcore.randomness import CPU, seeded_weights
from sslcore.testing.toy_data import Arrays, blobs, tinted_arrays
from sslcore.training.learner import Learner

IMAGES, VECTORS = tinted_arrays(), blobs()


def learns_toy_sets(name: str) -> None:
    for kind, arrays in (("images", IMAGES), ("vectors", VECTORS)):
        fitted = _learner(name, arrays, steps=60).fit(_labels(arrays), with_baseline=False)
        if (accuracy := fitted.score.accuracy or 0) <= 0.95:
            raise UserError(f"It gets {accuracy:.0%} right on three plainly separate classes of {kind}.")


def repeats_under_a_seed(name: str) -> None:
    with seeded_weights(1):
        first = _finished(_started(name))
    with seeded_weights(2):
        second = _finished(_started(name))
    if not _same_weights(first, second):
        raise UserError("The same seed gives another model. Draw from self.random, not from torch or NumPy.")


def resumes_exactly(name: str) -> None:
    unbroken, resumed = _started(name, steps=24), _started(name, steps=24)
    unbroken.advance_to(0.3)
    unbroken.relabel(_labels(IMAGES, 15))
    unbroken.advance_to(0.55)
    tensors, details = unbroken.checkpoint()
    resumed.restore(Checkpoint(load(save(tensors)), json.loads(json.dumps(details))))
    if not _same_weights(_finished(unbroken), _finished(resumed)):
        raise UserError("A run that is stopped and resumed ends differently. Keep state with self.register_buffer.")


def survives_odd_labels(name: str) -> None:
    without_a_class = np.where(IMAGES["y_train"] == 1, UNLABELLED, _labels(IMAGES))
    for case, labels in (("a class has no label", without_a_class), ("every image has a label", IMAGES["y_train"])):
        method = _finished(_started(name, labels))
        if not all(each.isfinite().all() for each in method.predictor().state_dict().values()):
            raise UserError(f"Its weights become NaN when {case}. The mean of an empty selection is a common cause.")


def trains_on_what_it_says(name: str) -> None:
    method = _started(name)
    method.advance_to(0.7)
    if method.makes_pseudo_labels and (method.guesses == UNSEEN).all():
        raise UserError("It records no pseudo-labels. Call self.record, or set makes_pseudo_labels = False.")
    if isinstance(method, GradientMethod):
        for term, value in method.loss(method.draw_batch()).items():
            if value and not value.requires_grad:
                raise UserError(f"The term {term!r} has no gradient, so it trains nothing. Was it detached?")


def has_valid_defaults(name: str) -> None:
    method = METHODS[parse_entry(name)[0]]
    for mode in method.modes:
        for parameter, declared in method.variant(mode, False).Params.declared().items():
            declared.parse(f"The default of {parameter}", declared.defaults[mode])


CHECKS = (
    has_valid_defaults,
    learns_toy_sets,
    repeats_under_a_seed,
    resumes_exactly,
    trains_on_what_it_says,
    survives_odd_labels,
)


def _learner(entry: str, arrays: Arrays, steps: int) -> Learner:
    (name, params), modes = parse_entry(entry), METHODS[parse_entry(entry)[0]].modes
    is_frozen = FROZEN in modes and (arrays is VECTORS or SCRATCH not in modes)
    if is_frozen and arrays is IMAGES:  # their pixels serve as features, which spares a backbone
        arrays = {
            key: each.reshape(len(each), -1) / 255 if key.startswith("x") else each for key, each in arrays.items()
        }
    data = from_arrays(arrays)
    config = resolve(
        TrainConfig(name, mode=FROZEN if is_frozen else SCRATCH, steps=steps, params=params, device="cpu"), data
    )
    assert data.array is not None
    return Learner.on(data, config, TensorStore.hold(data.array, CPU))


def _labels(arrays: Arrays, count: int = 9) -> np.ndarray:
    return apply_budget(arrays["y_train"], count, 0)


def _started(name: str, labels: np.ndarray | None = None, steps: int = 12) -> Method:
    return (
        _learner(name, IMAGES, steps).start(_labels(IMAGES) if labels is None else labels, with_baseline=False).method
    )


def _finished(method: Method) -> Method:
    method.advance_to(1)
    return method


def _same_weights(*methods: Method) -> bool:
    first, second = (each.predictor().state_dict() for each in methods)
    return all(torch.allclose(first[name], second[name], 0, 0, equal_nan=True) for name in first)
