"""Looking at a trainer from outside: readings, frames and the final outcome. It changes no weight."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from sslcore.data.dataset import UNLABELLED
from sslcore.diagnostics import quality
from sslcore.diagnostics.alerts import alerts
from sslcore.files import staged
from sslcore.geometry.layout import Projector
from sslcore.methods.parts.base import Method
from sslcore.networks.inputs import Inputs
from sslcore.progress import Progress, silent
from sslcore.runs.maps import MOST_MAPPED, Plane, draw_frame, sample_rows
from sslcore.training.inference import Inference, infer, situation_of
from sslcore.training.trainer import Trainer
from sslcore.workspace.run import Reading, Run

FEWEST_LIVE, MOST_LIVE = 100, 2500
INFERENCE_SECONDS = 0.3  # per live frame, which sets how many images it shows
FRAME_SECONDS = 1.0
TRAINING_PER_FRAME = 3  # seconds of training for each second spent on a frame
MILESTONES = 12  # frames that a run gets however short it is, if they are cheap
CHEAP_SECONDS = 0.6


class Observer:
    def __init__(self, run: Run, trainer: Trainer, test: Inputs, test_truth: np.ndarray, live: bool) -> None:
        self.run, self.trainer, self.live = run, trainer, live
        self.pool, self.test, self.test_truth = run.pool(), test, test_truth
        self.projector = Projector()
        self._sample: np.ndarray | None = None
        self._cost, self._due = 0.0, 0.0

    @property
    def next_milestone(self) -> int | None:
        """Crowded towards the start, where most changes."""
        if not self.live or self._cost > CHEAP_SECONDS:
            return None
        method = self.trainer.method
        steps = (round(method.steps * (turn / MILESTONES) ** 2) for turn in range(1, MILESTONES))
        return next((step for step in steps if step > method.done), None)

    def look_if_due(self, forced: bool) -> None:
        if not self.live or not (forced or time.perf_counter() >= self._due):
            return
        started, is_first = time.perf_counter(), self._sample is None
        if self._sample is None:
            self._sample = sample_rows(self.trainer.method.known, self._affordable_size())
        revealed = [row for _, rows in self.run.reveals for row in rows]
        test_rows = sample_rows(np.full(len(self.test), UNLABELLED), max(len(self._sample) // 4, FEWEST_LIVE))
        self._look(np.union1d(self._sample, revealed).astype(int), test_rows)
        self.run.save()
        self._cost = 0 if is_first else time.perf_counter() - started  # a first layout costs far more than later ones
        self._due = time.perf_counter() + max(FRAME_SECONDS - self._cost, TRAINING_PER_FRAME * self._cost)

    def conclude(self, progress: Progress) -> None:
        """Score on the whole test set, and keep the model and its view of the whole pool."""
        run, method = self.run, self.trainer.method
        seen, pseudo_labels = self._look(np.arange(len(method.known)), np.arange(len(self.test)), progress)
        run.save_arrays(
            "outcome",
            labels=method.known,
            embeddings=seen.embeddings.numpy(),
            probabilities=seen.probabilities.numpy(),
            pseudo_labels=pseudo_labels,
            flips=method.flips.cpu().numpy(),
        )
        with staged(run.model_file) as partial:
            save_file(
                {key: each.contiguous().cpu() for key, each in method.predictor().state_dict().items()},
                partial,
            )
        last = run.history[-1]
        coverage = last.coverage if method.makes_pseudo_labels else None
        run.alerts = alerts(
            seen.predictions, method.known, run.classes, coverage, last.accuracy, last.baseline_accuracy
        )

    def _look(
        self, rows: np.ndarray, test_rows: np.ndarray, progress: Progress = silent
    ) -> tuple[Inference, np.ndarray]:
        method, classes = self.trainer.method, len(self.run.classes)
        seen = infer(method.predictor(), method.task.pool.subset(rows), progress)
        guesses, kept = _guesses(method, rows, seen)
        unlabelled = method.known[rows] == UNLABELLED
        right = quality.correctness(guesses, self.pool.truth[rows])
        truth, test = self.test_truth[test_rows], self.test.subset(test_rows)
        ours, baseline = (
            infer(each.predictor(), test, progress).predictions for each in (method, self.trainer.baseline)
        )
        watched = method.watch()
        pictures = {title: each for title, each in watched.items() if isinstance(each, Tensor) and each.ndim == 4}
        reading = Reading(
            step=method.done,
            labels=len(method.labelled),
            test_size=len(truth),
            accuracy=quality.accuracy(ours, truth),
            baseline_accuracy=quality.accuracy(baseline, truth),
            class_accuracy=quality.class_accuracy(ours, truth, classes),
            losses=_plain(method.losses),
            watched=_plain({title: each for title, each in watched.items() if title not in pictures}),
            **quality.pseudo_label_quality(guesses[unlabelled], kept[unlabelled], right[unlabelled], classes)._asdict(),
        )
        pseudo_labels = np.where(kept, guesses, UNLABELLED)
        if self.live:
            progress("Drawing the map", 0, 1)
            self._draw(rows, seen, pseudo_labels, pictures)
        self.run.add_reading(reading)
        return seen, pseudo_labels

    def _draw(self, rows: np.ndarray, seen: Inference, pseudo_labels: np.ndarray, pictures: dict[str, Tensor]) -> None:
        method, run = self.trainer.method, self.run
        network, pool = method.predictor(), method.task.pool
        shown = sample_rows(method.known[rows], MOST_MAPPED)
        rows, seen = rows[shown], seen.subset(shown)
        situation = situation_of(
            run.recipe,
            network,
            pool.subset(rows),
            seen,
            method.known[rows],
            run.classes,
            self.pool.copies[rows],
        )
        situation = replace(situation, sampled_from=len(pool))
        frame = draw_frame(self.projector, method.done, rows, situation, pseudo_labels[shown], Plane.of(network, pool))
        as_bytes = {title: (each * 255).byte().permute(0, 2, 3, 1).cpu().numpy() for title, each in pictures.items()}
        replace(frame, pictures=as_bytes).save(run.frame_file(method.done))

    def _affordable_size(self) -> int:
        method = self.trainer.method
        trial = method.task.pool.subset(np.arange(min(len(method.known), method.task.pool.batch_size)))
        network, seconds = method.predictor(), []
        for _ in range(2):  # the first pass also sets up kernels
            started = time.perf_counter()
            infer(network, trial)
            seconds.append(time.perf_counter() - started)
        return int(np.clip(round(len(trial) * INFERENCE_SECONDS / min(seconds), -2), FEWEST_LIVE, MOST_LIVE))


def _guesses(method: Method, rows: np.ndarray, seen: Inference) -> tuple[np.ndarray, np.ndarray]:
    """The pseudo-labels really trained on or, for a method without any, its thresholded predictions."""
    if method.makes_pseudo_labels:
        return method.guesses.cpu().numpy()[rows], method.kept.cpu().numpy()[rows]
    return seen.predictions, (seen.probabilities.amax(1) >= quality.STAND_IN_THRESHOLD).numpy()


def _plain(value: Any) -> Any:
    return value.tolist() if torch.is_tensor(value) else {key: _plain(each) for key, each in value.items()}
