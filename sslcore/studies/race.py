"""Picking strategies against random picks, from zero labels, with the hidden labels as the annotator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from sslcore import active
from sslcore.data.dataset import UNLABELLED
from sslcore.data.realism import Realism
from sslcore.diagnostics import quality
from sslcore.errors import UserError
from sslcore.files import scratch_folder
from sslcore.methods import BASELINE
from sslcore.networks.devices import choose_device
from sslcore.progress import Progress, silent
from sslcore.studies.execution import Work
from sslcore.studies.pace import Pace
from sslcore.studies.records import RANDOM, Cell, Result
from sslcore.studies.study import Study, work_key
from sslcore.training.inference import can_learn, infer, situation_of, untrained_network
from sslcore.training.material import Material
from sslcore.training.pretraining import pretrained
from sslcore.training.provenance import code_key
from sslcore.training.recipe import Recipe, Settings, plan
from sslcore.training.trainer import Trainer
from sslcore.workspace.project import Project

RACE_CODE = ("active/", "studies/race.py", "studies/study.py")


@dataclass(frozen=True)
class Lane:
    """One strategy with one learner, which also makes the model that the strategy consults."""

    strategy: str
    recipe: Recipe
    budgets: list[int]
    classes: list[str]
    paths: np.ndarray
    copies: np.ndarray
    answers: np.ndarray  # UNLABELLED for a foreign image, which costs a label and gives none
    unanswerable: np.ndarray

    def run(self, material: Material, progress: Progress = silent) -> list[Result]:
        recipe, pool, results = self.recipe, material.pool, []
        labels, asked = np.full(len(pool), UNLABELLED), np.zeros(len(pool), bool)
        network = untrained_network(recipe, pool)
        for budget in self.budgets:
            situation = situation_of(recipe, network, pool, infer(network, pool), labels, self.classes, self.copies)
            seed, count = recipe.seed * 1_000_003 + int(asked.sum()), budget - int(asked.sum())
            rows = [each.row for each in active.pick(situation, self.strategy, count, seed, asked | self.unanswerable)]
            asked[rows], labels = True, labels.copy()
            labels[rows] = self.answers[rows]
            guesses, seconds = np.full(len(material.test), labels.max()), 0.0  # with one class, all that can be said
            if can_learn(labels):
                trainer = Trainer(recipe, pool, labels, len(self.classes), alone=True)
                trainer.finish(progress)
                network, seconds = trainer.method.predictor(), trainer.seconds
                guesses = infer(network, material.test).predictions
            result = Result(
                self.strategy,
                budget,
                recipe.seed,
                quality.accuracy(guesses, material.test_truth),
                quality.class_accuracy(guesses, material.test_truth, len(self.classes)),
                seconds,
                uses_pool=recipe.method != BASELINE,
                picked=self.paths[rows].tolist(),
                has_uneven_classes=quality.has_uneven_classes(self.answers, material.test_truth),
            )
            results.append(result)
        return results


class Race(Study):
    kind = "simulate"
    noun = "race"

    def __init__(
        self,
        project: Project,
        strategies: Sequence[str],
        budgets: Sequence[int],
        seeds: int,
        settings: Settings,
        realism: Realism,
    ) -> None:
        super().__init__(project, budgets, seeds, realism)
        project = self.project
        names, data = list(dict.fromkeys([RANDOM, *strategies])), realism.apply(project.data, 0)
        for name in names:
            active.find_strategy(name)
        if self.budgets[-1] > (known := int((project.data.labels[data.pool] != UNLABELLED).sum())):
            raise UserError(f"The budget is {self.budgets[-1]:,}, but the pool has {known:,} labels to reveal.")
        ours = plan(settings, data)
        if realism.validation or settings.source or ours.learner.learns_from_bags:
            raise UserError("A race takes no validation set, source domain or labels for groups.")
        # On fixed features, labels only means a probe on those same features.
        alone = plan(replace(settings, method=BASELINE, params={}), data)
        if ours.architecture.is_fixed:
            alone = replace(ours, method=BASELINE, params={}, mode="frozen")
        self._recipes: dict[Cell, Recipe] = {}
        self._pace, self._device, seen = Pace(project.workspace), settings.device, project.data.fingerprint
        learners = [ours] if ours.method == BASELINE else [ours, alone]
        code = {learner.method: code_key(learner, RACE_CODE) for learner in learners}
        for seed in range(seeds):
            for recipe in (replace(learner, seed=seed) for learner in learners):
                for name in names:
                    key = work_key(recipe, seen, code[recipe.method], name, self.budgets, realism)
                    self._recipes[Cell(key, name, self.budgets[-1], seed)] = recipe
        self.describe(list(self._recipes), {"strategies": list(strategies)}, settings, [ours])

    def cell_seconds(self, cell: Cell) -> float:
        return len(self.budgets) * self._pace.seconds(self._recipes[cell], len(self.project.data.pool)) * 0.8

    def prepare(self, cell: Cell, progress: Progress) -> Work:
        data = self.realism.apply(self.project.data, cell.seed)
        recipe, rows = pretrained(self._recipes[cell], data, self.project.workspace.cache, progress), data.pool
        answers = self.realism.answers(data.labels[rows], len(data.classes), cell.seed)
        paths, unanswerable = np.array(data.paths)[rows], self.project.data.labels[rows] == UNLABELLED
        lane = Lane(cell.name, recipe, self.budgets, data.classes, paths, data.copies[rows], answers, unanswerable)
        material = self.material(data, recipe, progress)
        return Work(recipe, material, partial(lane.run, material), partial(_pack, lane, self._device))


def _pack(lane: Lane, device: str | None) -> tuple[partial, type[list]]:
    backbone = lane.recipe.architecture.backbone
    weights = backbone.weights if backbone and not lane.recipe.architecture.is_fixed else None
    file = (Path(weights).name, Path(weights).read_bytes()) if weights else None
    return partial(_run_elsewhere, lane, device, file), list


def _run_elsewhere(
    lane: Lane, device: str | None, weights: tuple[str, bytes] | None, material: Material
) -> list[Result]:
    with scratch_folder() as folder:
        if weights:
            Path(folder, weights[0]).write_bytes(weights[1])
            lane = replace(lane, recipe=lane.recipe.with_weights(Path(folder, weights[0])))
        return lane.run(material.to(choose_device(device)))
