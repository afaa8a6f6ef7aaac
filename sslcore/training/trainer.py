"""One loop for every method and device, with the labels-only baseline kept in step."""

import json
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file

from sslcore.config import ResolvedConfig
from sslcore.devices import CORES, CORES_FOR_SMALL_WORK, cpu_threads
from sslcore.embeddings.embedder import NewNetwork
from sslcore.embeddings.small_networks import Dropout
from sslcore.errors import UserError
from sslcore.files import staged, undamaged
from sslcore.imports import OPTIMISERS, slow_import
from sslcore.methods import BASELINE
from sslcore.methods.base.method import Checkpoint, Method, Task
from sslcore.methods.supervised import Probe
from sslcore.models.network import Network
from sslcore.models.tensor_store import TensorStore
from sslcore.progress import Progress, silent
from sslcore.randomness import Random, seeded_weights
from sslcore.training.inference import can_learn, infer, pool_sample, views_for
from sslcore.wording import quoted

MOST_FOR_FIRST_HEAD = 512
STEPS_THAT_REPAY_COMPILING = 20_000
SLICE_SECONDS = 0.15  # between looks at the controls


class Trainer:
    """It is handed the pool and the revealed labels, so it cannot read anything else."""

    def __init__(
        self,
        config: ResolvedConfig,
        pool: TensorStore,
        labels: np.ndarray,
        classes: int,
        with_baseline: bool = True,
        **groups: np.ndarray | None,
    ) -> None:
        """`groups` are those of `build_method`."""
        if config.method_class.needs_labels:
            require_labels(labels)
        slow_import(OPTIMISERS)  # now, since it is not training time
        self.method = self.baseline = build_method(config, pool, labels, classes, **groups)
        if with_baseline and config.method != BASELINE:
            self.baseline = build_method(config.baseline(), pool, labels, classes)
        self.config = config
        self.seconds = 0.0  # spent in the method's own steps
        self._device = pool.device
        self._threads = threads_for(config)

    @property
    def is_finished(self) -> bool:
        return self.method.done >= self.method.steps

    def train(self, seconds: float = float("inf"), until: int | None = None) -> None:
        """Take at least one step, and go on for about `seconds`, up to step `until` or to the end."""
        method, started = self.method, time.perf_counter()
        last = min(until or method.steps, method.steps)
        with cpu_threads(self._threads):
            while True:
                method.step()
                if method.done >= last or time.perf_counter() - started > seconds:
                    break
        if self.is_finished:
            method.predictor()  # fitting a transductive method's head is part of its training
        if self._device.type != "cpu":
            torch.accelerator.synchronize(self._device)
        self.seconds += time.perf_counter() - started
        if broken := [name for name, loss in method.losses.items() if not loss.isfinite()]:
            advice = "Lower the learning rate or the weights."
            if method.plugin_origin:
                advice = f"See {method.plugin_origin}: the mean of an empty selection is NaN. Or else {advice.lower()}"
            raise UserError(f"The loss became NaN by step {method.done}, in {quoted(broken)}. {advice}")
        with cpu_threads(self._threads):
            self.baseline.advance_to(method.progress)

    def finish(self, progress: Progress = silent, activity: str = "Training") -> None:
        while not self.is_finished:
            progress(activity, self.method.done, self.method.steps)
            self.train(SLICE_SECONDS)

    def save(self, file: Path) -> None:
        checkpoints = {"method": self.method.checkpoint(), "baseline": self.baseline.checkpoint()}
        tensors = {
            f"{role}/{name}": each for role, saved in checkpoints.items() for name, each in saved.tensors.items()
        }
        details = {role: json.dumps(saved.details) for role, saved in checkpoints.items()}
        with staged(file) as partial:
            save_file(
                {name: each.clone() for name, each in tensors.items()},
                partial,
                details | {"seconds": str(self.seconds)},
            )

    def load(self, file: Path) -> None:
        with undamaged(file, "Delete it to start this run over."), safe_open(file, "pt") as saved:
            names, details = saved.keys(), saved.metadata()
            for role, method in (("method", self.method), ("baseline", self.baseline)):
                own = (name for name in names if name.startswith(f"{role}/"))
                tensors = {name.partition("/")[2]: saved.get_tensor(name) for name in own}
                method.restore(Checkpoint(tensors, json.loads(details[role])))
        self.seconds = float(details["seconds"])

    def relabel(self, labels: np.ndarray) -> None:
        for method in {self.method, self.baseline}:
            method.relabel(labels)


def threads_for(config: ResolvedConfig) -> int:
    is_small = config.method_class.gradient_trained and config.model.trained_part in ("cnn", "mlp", "linear")
    return CORES_FOR_SMALL_WORK if is_small else CORES


def require_labels(labels: np.ndarray) -> None:
    if not can_learn(labels):
        raise UserError("Training needs labels in at least two classes. Raise the budget or label more images.")


def build_method(
    config: ResolvedConfig,
    pool: TensorStore,
    labels: np.ndarray,
    classes: int,
    bags: np.ndarray | None = None,
    from_source: np.ndarray | None = None,
) -> Method:
    method_class = config.method_class
    random, sample = Random(config.seed, pool.device), pool_sample(pool)

    def new_network(number: int) -> Network:
        # Seeded apart from `random`, so that method and baseline start from the same weights.
        with seeded_weights(hash((config.seed, number))):
            network = config.model.build(classes, sample)
        if pool.device.type == "cuda" and config.steps >= STEPS_THAT_REPAY_COMPILING and find_spec("triton"):
            network.encoder.compile()
        for layer in network.modules():
            if isinstance(layer, Dropout):
                layer.random = random
        # A random head would waste a short run, and its gradients would damage pretrained weights.
        has_features = not isinstance(config.model.embedder, NewNetwork)
        if has_features and method_class.gradient_trained and pool.device.type != "meta":
            fit_probe(network, pool, labels, config.seed)
        return network

    bags = np.arange(len(pool)) if bags is None else bags
    from_source = np.zeros(len(pool), bool) if from_source is None else from_source
    views = views_for(config, sample, random)
    task = Task(pool, labels, classes, config.steps, random, views, new_network, bags, from_source)
    with seeded_weights(config.seed):  # for any layers of the method's own
        return method_class(task, method_class.Params.resolve(config.mode, config.params)).to(pool.device)


def fit_probe(network: Network, pool: TensorStore, labels: np.ndarray, seed: int) -> None:
    """Make the head a logistic regression of the labels on the present embeddings."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(labels >= 0))[:MOST_FOR_FIRST_HEAD]
    embeddings = infer(network, pool.subset(rows)).embeddings.to(pool.device)
    penalty = Probe.Params.resolve().penalty * float(embeddings.var(0).sum())
    network.head.fit(embeddings, torch.from_numpy(labels[rows]).to(pool.device), penalty)
