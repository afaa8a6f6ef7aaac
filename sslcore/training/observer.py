"""Looking at a trainer from outside: metrics, frames and the final predictions. It changes no weight."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from sslcore.data.dataset import UNLABELLED
from sslcore.diagnostics import metrics
from sslcore.diagnostics.alerts import alerts
from sslcore.diagnostics.metrics import Accuracies
from sslcore.files import staged
from sslcore.methods.base.method import Method
from sslcore.models.network import Network
from sslcore.neighbors.layout import Projector
from sslcore.neighbors.search import neighbours_of
from sslcore.progress import Progress, silent
from sslcore.training.inference import Inference, infer
from sslcore.training.learner import Learner, TrainTestData
from sslcore.training.maps import MOST_MAPPED, Plane, draw_frame, sample_rows
from sslcore.training.trainer import Trainer, fit_probe
from sslcore.workspace.run import Metrics, Run, snapshot_name

FEWEST_LIVE, MOST_LIVE, MOST_IN_SNAPSHOT = 100, 2000, 1500
INFERENCE_SECONDS = 0.2  # per live frame, which sets how many images it shows
FRAME_SECONDS = 1.0
TRAINING_PER_FRAME = 5  # seconds of training for each second spent on a frame
MILESTONES, SNAPSHOTS = 12, 6  # looks that a run gets however short it is, if they are cheap: watched, and not
CHEAP_SECONDS = 0.6


class Observer:
    """With `live` it draws frames as the run goes. Without, it keeps snapshots from which to draw them later."""

    def __init__(self, run: Run, trainer: Trainer, learner: Learner, live: bool) -> None:
        self.run, self.trainer, self.learner, self.live = run, trainer, learner, live
        self.pool = run.pool()
        self.projector = Projector()
        self._sample: np.ndarray | None = None
        self._cost, self._due = 0.0, 0.0

    @property
    def step(self) -> int:
        return self.trainer.method.done

    @property
    def labels(self) -> np.ndarray:
        return self.trainer.method.known

    @property
    def next_milestone(self) -> int | None:
        """Crowded towards the start, where most changes."""
        if self.live and self._cost > CHEAP_SECONDS:
            return None
        method, count = self.trainer.method, MILESTONES if self.live else SNAPSHOTS
        steps = (round(method.steps * (turn / count) ** 2) for turn in range(1, count))
        return next((step for step in steps if step > method.done), None)

    def note_time(self) -> None:
        self.run.train_seconds = self.trainer.seconds

    def look_if_due(self, forced: bool) -> None:
        if not (forced or (self.live and time.perf_counter() >= self._due)):
            return
        started, is_first = time.perf_counter(), self._sample is None
        if self._sample is None:
            self._sample = sample_rows(self.labels, self._affordable_size())
        revealed = [row for _, rows in self.run.reveals for row in rows]
        bags = self.learner.tensors.test_bags
        scored = sample_rows(np.full(len(bags), UNLABELLED), max(len(self._sample) // 4, FEWEST_LIVE))
        if self.trainer.method.learns_from_bags:
            scored = np.flatnonzero(np.isin(bags, bags[scored]))
        rows = np.union1d(self._sample, revealed).astype(int)
        seen, pseudo_labels = self._look(rows, scored)
        if not self.live:
            self._keep(snapshot_name(self.step), seen, pseudo_labels, self.labels[rows], rows=rows)
        self.run.save()
        self._cost = 0 if is_first else time.perf_counter() - started  # a first layout costs far more than later ones
        self._due = time.perf_counter() + max(FRAME_SECONDS - self._cost, TRAINING_PER_FRAME * self._cost)

    def conclude(self, progress: Progress) -> None:
        """Score on the whole test set, and keep the model and its view of the whole pool."""
        run, method = self.run, self.trainer.method
        seen, pseudo_labels = self._look(
            np.arange(len(method.known)), np.arange(len(self.learner.tensors.test)), progress
        )
        self._keep("outcome", seen, pseudo_labels, method.known, flips=method.flips.cpu().numpy())
        with staged(run.model_file) as partial:
            save_file({key: each.contiguous().cpu() for key, each in method.predictor().state_dict().items()}, partial)
        last = run.history[-1]
        coverage = last.coverage if method.makes_pseudo_labels else None
        run.alerts = alerts(
            None if method.learns_from_bags else seen.predictions,
            method.known,
            run.classes,
            coverage,
            last.accuracy,
            last.baseline_accuracy,
            last.class_accuracy,
            last.baseline_class_accuracy,
        )

    def _keep(self, name: str, seen: Inference, pseudo_labels: np.ndarray, labels: np.ndarray, **others: Any) -> None:
        arrays = {"labels": labels, "pseudo_labels": pseudo_labels, "probabilities": seen.probabilities.numpy()}
        if name == "outcome" or self.trainer.config.model.trains_embedder:  # or else the outcome's serve
            arrays["embeddings"] = seen.embeddings.half().numpy()
        self.run.save_arrays(name, **arrays, **others)

    def _network(self) -> Network:
        return self.trainer.method.predictor()

    def _watched(self, rows: np.ndarray, seen: Inference) -> dict[str, Any]:
        return self.trainer.method.watch()

    def _look(
        self, rows: np.ndarray, test_rows: np.ndarray, progress: Progress = silent
    ) -> tuple[Inference, np.ndarray]:
        method, classes, network = self.trainer.method, len(self.run.classes), self._network()
        seen = infer(network, method.task.pool.subset(rows), progress)
        guesses, kept = _guesses(method, rows, seen)
        unlabelled = self.labels[rows] == UNLABELLED
        right = metrics.correctness(guesses, self.pool.truth[rows])
        accuracy, class_accuracy = self._score(method, network, test_rows, progress)
        baseline, baseline_by_class = self._baseline_score((accuracy, class_accuracy), test_rows, progress)
        watched = self._watched(rows, seen)
        pictures = {title: each for title, each in watched.items() if isinstance(each, Tensor) and each.ndim == 4}
        measured = Metrics(
            step=self.step,
            labels=self.pool.spent(self.labels),
            test_size=len(test_rows),
            accuracy=accuracy,
            baseline_accuracy=baseline,
            class_accuracy=class_accuracy,
            baseline_class_accuracy=baseline_by_class,
            test_groups=len(np.unique(self.learner.tensors.test_bags[test_rows])) if method.learns_from_bags else None,
            losses=_plain(method.losses),
            watched=_plain({title: each for title, each in watched.items() if title not in pictures}),
            **metrics.pseudo_label_quality(guesses[unlabelled], kept[unlabelled], right[unlabelled], classes)._asdict(),
        )
        pseudo_labels = np.where(kept, guesses, UNLABELLED)
        if self.live:
            progress("Drawing the map", 0, 1)
            self._draw(network, rows, seen, pseudo_labels, pictures)
        self.run.add_metrics(measured)
        return seen, pseudo_labels

    def _score(self, method: Method, network: Network, rows: np.ndarray, progress: Progress) -> Accuracies:
        bag_scores = method.bag_scores if self.trainer.method.learns_from_bags else None
        return self.learner.test(network, rows, progress, bag_scores)

    def _baseline_score(self, ours: Accuracies, rows: np.ndarray, progress: Progress) -> Accuracies:
        method, baseline = self.trainer.method, self.trainer.baseline
        if shared := self.run.shared_baseline:
            nearest = min(reversed(shared), key=lambda each: abs(each.progress - method.progress))
            return nearest.accuracy, list(nearest.class_accuracy)
        return ours if baseline is method else self._score(baseline, baseline.predictor(), rows, progress)

    def _draw(
        self, network: Network, rows: np.ndarray, seen: Inference, pseudo: np.ndarray, pictures: dict[str, Tensor]
    ) -> None:
        run, pool = self.run, self.trainer.method.task.pool
        shown = sample_rows(self.labels[rows], MOST_MAPPED)
        rows, seen = rows[shown], seen.subset(shown)
        context = self.learner.context(network, seen, self.labels, rows)
        frame = draw_frame(self.projector, self.step, rows, context, pseudo[shown], Plane.of(network, pool))
        as_bytes = {title: (each * 255).byte().permute(0, 2, 3, 1).cpu().numpy() for title, each in pictures.items()}
        replace(frame, pictures=as_bytes).save(run.frame_file(self.step))

    def _affordable_size(self) -> int:
        pool = self.trainer.method.task.pool
        trial, network, seconds = pool.subset(np.arange(min(len(pool), pool.batch_size))), self._network(), []
        for _ in range(2):  # the first pass also sets up kernels
            started = time.perf_counter()
            infer(network, trial)
            seconds.append(time.perf_counter() - started)
        affordable = round(len(trial) * INFERENCE_SECONDS / min(seconds), -2)
        return int(np.clip(affordable, FEWEST_LIVE, MOST_LIVE if self.live else MOST_IN_SNAPSHOT))


class PretrainingObserver(Observer):
    """Colours the map by a throwaway probe of the revealed labels, and scores nothing."""

    def __init__(self, run: Run, trainer: Trainer, live: bool) -> None:
        pool, nothing = trainer.method.task.pool, np.empty(0, int)
        tensors = TrainTestData(pool, pool.subset(nothing), nothing, nothing)
        super().__init__(run, trainer, Learner(trainer.config, tensors, run.classes, run.pool().copies), live)

    @property
    def step(self) -> int:
        return self.trainer.method.done - self.trainer.method.steps

    @property
    def labels(self) -> np.ndarray:
        return self.pool.labels

    def note_time(self) -> None:
        self.run.pretrain_seconds = self.trainer.seconds

    def _network(self) -> Network:
        network = super()._network()  # a copy
        fit_probe(network, self.learner.tensors.pool, self.labels, self.run.config.seed)
        return network

    def _watched(self, rows: np.ndarray, seen: Inference) -> dict[str, Any]:
        agreement = metrics.neighbour_accuracy(neighbours_of(seen.embeddings, 5)[1], self.pool.truth[rows])
        monitor = {} if agreement is None else {"Neighbours of the same class": torch.tensor(agreement)}
        return monitor | super()._watched(rows, seen)

    def _baseline_score(self, ours: Accuracies, rows: np.ndarray, progress: Progress) -> Accuracies:
        return None, []


def _guesses(method: Method, rows: np.ndarray, seen: Inference) -> tuple[np.ndarray, np.ndarray]:
    """The pseudo-labels really trained on or, for a method without any, its thresholded predictions."""
    if method.makes_pseudo_labels:
        return method.guesses.cpu().numpy()[rows], method.kept.cpu().numpy()[rows]
    return seen.predictions, (seen.probabilities.amax(1) >= metrics.STAND_IN_THRESHOLD).numpy()


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return torch.as_tensor(value).tolist()
