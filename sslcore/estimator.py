"""Arrays in, arrays out, as scikit-learn does it. Nothing here touches the workspace."""

import copy
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas
import torch
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from sslcore.annotation.model import AnnotationModel
from sslcore.api.plugins import settings_from
from sslcore.config import TrainConfig, default_mode, resolve
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.data.in_memory import images_in_memory, labels_of
from sslcore.data.rows import NO_LABEL, as_array
from sslcore.devices import choose_device
from sslcore.errors import UserError
from sslcore.files import scratch_folder
from sslcore.keywords import describe_parameters, public, public_call
from sslcore.methods import METHODS
from sslcore.progress import Progress, bars
from sslcore.registry import Choice
from sslcore.strategies import STRATEGIES, picking, strategy_for
from sslcore.training.inference import infer
from sslcore.training.learner import Learner

RandomState = int | np.random.RandomState | None
ABOUT_RANDOM_STATE = "A seed, or a NumPy RandomState to draw one from. With None, each call draws anew."


class InvalidInput(UserError, ValueError):
    """scikit-learn's tools expect a ValueError."""


class SemiSupervisedClassifier(ClassifierMixin, BaseEstimator):
    """Any method of sslcore as a scikit-learn classifier, on vectors or on images.

    After `fit`, `classes_` holds the classes, `transduction_` a label for every row that it was given, and
    `label_distributions_` their probabilities. The labels-only baseline is `method="supervised"`.

    >>> from sklearn.datasets import make_moons
    >>> X, truth = make_moons(300, noise=0.05, random_state=0)
    >>> y = truth.copy()
    >>> y[6:] = -1
    >>> model = sslcore.SemiSupervisedClassifier(random_state=0).fit(X, y)
    >>> bool((model.transduction_ == truth).all())
    True
    """

    def __init__(
        self,
        method: Choice = "auto",
        random_state: RandomState = None,
        *,
        params: Mapping[str, object] | None = None,
        mode: str | None = None,
        steps: int | None = None,
        network: str | None = None,
        backbone: str | None = None,
        weights: str | Path | None = None,
        resolution: int | None = None,
        device: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.method, self.random_state, self.params = method, random_state, params
        self.mode, self.steps, self.network = mode, steps, network
        self.backbone, self.weights, self.resolution = backbone, weights, resolution
        self.device, self.progress = device, progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` holds vectors or images. In `y`, -1, None or NaN is no label. A data set may bring its own labels."""
        with _scratch() as scratch:
            settings = settings_from(self.get_params(deep=False) | {"seed": _seed(self.random_state)})
            progress = self.progress or bars
            data, y = self._read(X, scratch, reset=True), _labels(X, y)
            if y is None:
                raise InvalidInput("fit requires y to be passed, but the target y is None.")
            self._has_signed_labels = y.dtype.kind in "if" and set(np.unique(y).tolist()) == {-1, 1}
            if self._has_signed_labels:
                warnings.warn(
                    "y holds only -1 and 1, so they are read as two classes, and no row as unlabelled.", stacklevel=2
                )
            self.classes_, data = _with_labels(data, y, self._is_labelled(y))
            if len(self.classes_) < 2:
                raise InvalidInput(
                    f"Training needs labels in two classes or more, and y has {len(self.classes_)} class."
                )
            self.config_ = config = resolve(_in_a_possible_mode(settings, data), data)
            inputs = config.model.inputs(data, torch.device(config.device), scratch, progress)
            fitted = Learner.on(data, config, inputs).fit(data.labels, with_baseline=False, progress=progress)
            self.label_distributions_ = infer(fitted.network, inputs, progress).probabilities.numpy()
        self.network_ = fitted.network.cpu()
        guesses = self.label_distributions_.argmax(1)
        self.transduction_ = self.classes_[np.where(data.labels == UNLABELLED, guesses, data.labels)]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        check_is_fitted(self, "network_")
        with _scratch() as scratch:
            device, progress = choose_device(self.device), self.progress or bars
            inputs = self.config_.model.inputs(self._read(X, scratch, reset=False), device, scratch, progress)
            return infer(copy.deepcopy(self.network_).to(device), inputs, progress).probabilities.numpy()

    def predict(self, X: Any) -> np.ndarray:
        guesses = self.predict_proba(X).argmax(1)
        return self.classes_[guesses]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        guesses, y = self.predict(X), column_or_1d(as_array(y))
        known = self._is_labelled(y)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(accuracy_score(_plain(y[known]), _plain(guesses[known]), sample_weight=weights))

    def _is_labelled(self, y: np.ndarray) -> np.ndarray:
        return np.ones(len(y), bool) if self._has_signed_labels else _has_label(y)

    def _read(self, X: Any, scratch: Path, reset: bool) -> Dataset:
        return images_in_memory(validate_data(self, _untensored(X), reset=reset) if _is_table(X) else X, scratch)


describe_parameters(SemiSupervisedClassifier, random_state=ABOUT_RANDOM_STATE)


@public(
    X="Vectors or images, in any form that `SemiSupervisedClassifier` takes.",
    y="A label for each row, with -1, None or NaN for none. None is no labels, or those that X brings.",
    n="How many rows to pick.",
    random_state=ABOUT_RANDOM_STATE,
    method="The method of the model that the strategy consults. Default: a quick one.",
)
def query(
    X: Any,
    y: Any,
    n: int,
    strategy: Choice = "auto",
    random_state: RandomState = None,
    *,
    method: Choice | None = None,
    params: Mapping[str, object] | None = None,
    mode: str | None = None,
    backbone: str | None = None,
    weights: str | Path | None = None,
    resolution: int | None = None,
    device: str | None = None,
    progress: Progress = bars,
) -> np.ndarray:
    """The numbers of the `n` unlabelled rows that are most worth labelling, or of all if there are fewer.

    >>> from sklearn.datasets import make_blobs
    >>> X, truth = make_blobs(300, n_features=20, centers=3, random_state=0)
    >>> rows = sslcore.query(X, None, 3, random_state=0)
    >>> sorted(truth[rows].tolist())
    [0, 1, 2]
    """
    keywords = locals() | {"seed": _seed(random_state)}
    with _scratch() as scratch:
        settings, (strategy,) = settings_from(keywords), STRATEGIES.load(strategy)
        strategy_for(strategy)  # refuses a wrong name before any slow work
        if not isinstance(n, Integral) or n < 0:
            raise InvalidInput(f"n is the number of rows to pick, 0 or more, not {n!r}.")
        data = images_in_memory(check_array(_untensored(X)) if _is_table(X) else X, scratch)
        if (y := _labels(X, y)) is not None:
            _, data = _with_labels(data, y, _has_label(y))
        context = AnnotationModel(data, settings, scratch, progress).fit(data).context
        return np.array([each.row for each in picking.pick(context, strategy, n, settings.seed)], int)


@contextmanager
def _scratch() -> Iterator[Path]:
    """A folder for one call's caches, with mistakes raised as both sslcore and scikit-learn would."""
    try:
        with public_call(), scratch_folder() as folder:
            yield folder
    except UserError as error:
        raise InvalidInput(str(error)) from error.__cause__


def _in_a_possible_mode(settings: TrainConfig, data: Dataset) -> TrainConfig:
    modes = METHODS[settings.method].modes
    return settings if settings.mode or default_mode(data) in modes else replace(settings, mode=modes[0])


def _seed(random_state: RandomState) -> int:
    return int(
        random_state if isinstance(random_state, Integral) else check_random_state(random_state).randint(2**31 - 1)
    )


def _is_table(X: Any) -> bool:
    """Whether it is rows of numbers, or something that scikit-learn should refuse as such."""
    if hasattr(X, "columns"):
        return not {"path", "label"} & set(X.columns)
    if getattr(X, "ndim", 0) > 1:
        return X.ndim == 2
    if not (hasattr(X, "__len__") and hasattr(X, "__getitem__") and len(X)):
        return True
    if not isinstance(X, list | tuple) and not hasattr(X, "ndim"):  # a data set
        return False
    first = next(iter(X))
    return not (isinstance(first, str | os.PathLike | Image.Image) or getattr(first, "ndim", 0) > 1)


def _untensored(X: Any) -> Any:
    return as_array(X) if torch.is_tensor(X) else X


def _labels(X: Any, y: Any) -> np.ndarray | None:
    if y is None:
        return None if _is_table(X) else labels_of(X)
    is_mixed = isinstance(y, list | tuple) and len(set(map(type, y))) > 1  # NumPy would turn it all into text
    return column_or_1d(np.array(y, object) if is_mixed else as_array(y), warn=True)


def _has_label(y: np.ndarray) -> np.ndarray:
    is_code = np.array([str(each) in (*NO_LABEL, "-1.0") for each in y.tolist()], bool)
    return ~(is_code | pandas.isna(y))


def _plain(labels: np.ndarray) -> np.ndarray:
    """Numbers that shared an array with None are numbers again."""
    return np.array(labels.tolist()) if labels.dtype == object else labels


def _with_labels(data: Dataset, y: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, Dataset]:
    if len(y) != len(data):
        raise InvalidInput(f"X has {len(data):,} rows, and y has {len(y):,}. Use -1 for a row with no label.")
    given, labels = _plain(y[known]), np.full(len(y), UNLABELLED)
    if len(given):
        check_classification_targets(given)
    classes, labels[known] = np.unique(given, return_inverse=True)
    return classes, replace(data, classes=list(map(str, classes)), labels=labels)
