"""`SemiSupervisedClassifier` at its defaults against scikit-learn's semi-supervised estimators, on the same rows."""

import time
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier

import sslcore
from benchmarks.common import DATA, publish
from sslcore.data.splits import apply_budget

SIZE, PER_CLASS, SEEDS = 1500, 4, 5
RESNET = "resnet50.a1_in1k"
DEFAULTS = (LabelSpreading(), LabelPropagation(), SelfTrainingClassifier(LogisticRegression()))


def feature_sets() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """No default was tuned on any of these features."""
    for title, file, backbone in (
        ("Fashion-MNIST, DINOv2", "fashion_mnist", None),
        ("CIFAR-10, ResNet-50", "cifar10", RESNET),
    ):
        with np.load(DATA / f"{file}.npz") as arrays:
            yield (
                title,
                sslcore.embed(arrays["train_images"][-SIZE:], backbone=backbone),
                arrays["train_labels"][-SIZE:],
            )
    flowers = sslcore.open_data(DATA / "flowers")
    yield "flowers, ResNet-50", sslcore.embed(flowers, backbone=RESNET), flowers.data.labels
    yield "scikit-learn's digits, pixels", *load_digits(return_X_y=True)


def grid(X: np.ndarray) -> Iterator[tuple[object, np.ndarray]]:
    """scikit-learn's estimators, on the features as they are and as sslcore scales them."""
    for features in (X, normalize(X - X.mean(0))):
        gammas = np.array([3, 10, 30, 100]) / (2 * features.var(0).sum())
        kernels = [*({"kernel": "knn", "n_neighbors": k} for k in (5, 10, 20)), *({"gamma": each} for each in gammas)]
        for kernel in kernels:
            yield LabelPropagation(**kernel), features
            for alpha in (0.2, 0.8, 0.95):
                yield LabelSpreading(alpha=alpha, max_iter=100, **kernel), features
        for inverse_penalty, threshold in product((0.1, 1, 100), (0.5, 0.75, 0.9)):
            yield SelfTrainingClassifier(LogisticRegression(C=inverse_penalty), threshold), features


def measure(estimator: object, X: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The error on the unlabelled rows in percent, and the seconds of one fit, as means over the draws of labels."""
    errors, started = [], time.perf_counter()
    for seed in range(SEEDS):
        y = apply_budget(truth, PER_CLASS * len(np.unique(truth)), seed)
        model = clone(estimator).fit(X, y)
        guesses = model.predict(X) if isinstance(model, SelfTrainingClassifier) else model.transduction_
        errors.append(100 * np.mean((guesses != truth)[y < 0]))
    return float(np.mean(errors)), (time.perf_counter() - started) / SEEDS


def main() -> None:
    warnings.simplefilter("ignore")  # scikit-learn's defaults often fail to converge
    rows: list[tuple[object, ...]] = [
        (
            "Features",
            "sslcore",
            "Labels only",
            "scikit-learn, defaults",
            "scikit-learn, tuned",
            "Seconds: sslcore, tuned",
        )
    ]
    for title, X, labels in feature_sets():
        X, truth = X.astype(np.float64), labels.ravel().astype(int)
        baseline, ours = (
            measure(sslcore.SemiSupervisedClassifier(name, 0), X, truth) for name in ("supervised", "auto")
        )
        plain = min((*measure(each, X, truth), type(each).__name__) for each in DEFAULTS)
        tuned = min((*measure(each, features, truth), type(each).__name__) for each, features in grid(X))
        peers = (f"{error:.1f} (`{name}`)" for error, _, name in (plain, tuned))
        rows.append((title, f"{ours[0]:.1f}", f"{baseline[0]:.1f}", *peers, f"{ours[1]:.2f}, {tuned[1]:.2f}"))
        print(rows[-1], flush=True)
    publish("estimator", rows)


if __name__ == "__main__":
    main()
