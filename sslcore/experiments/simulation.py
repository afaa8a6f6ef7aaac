"""Picking strategies against random picks, from zero labels, with the hidden labels as the annotator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sslcore.config import ResolvedConfig, TrainConfig, resolve
from sslcore.data.dataset import UNLABELLED
from sslcore.data.realism import Realism
from sslcore.diagnostics import metrics
from sslcore.errors import UserError
from sslcore.experiments.execution import Work
from sslcore.experiments.records import RANDOM, Result, Trial
from sslcore.experiments.study import Study, work_key
from sslcore.methods import BASELINE
from sslcore.progress import Progress, silent
from sslcore.strategies import STRATEGIES
from sslcore.strategies.picking import pick
from sslcore.training.learner import Learner, TrainTestData
from sslcore.training.pretraining import pretrained
from sslcore.training.provenance import code_key
from sslcore.workspace.project import Project

SIMULATION_CODE = ("strategies/", "experiments/simulation.py", "experiments/study.py")


@dataclass(frozen=True)
class SimulatedSession:
    """One strategy with one learner, which also makes the model that the strategy consults."""

    strategy: str
    budgets: list[int]
    classes: list[str]
    paths: np.ndarray
    copies: np.ndarray
    answers: np.ndarray  # UNLABELLED for a foreign image, which costs a label and gives none
    unanswerable: np.ndarray

    def run(self, config: ResolvedConfig, tensors: TrainTestData, progress: Progress = silent) -> list[Result]:
        learner, results = Learner(config, tensors, self.classes, self.copies), []
        truth, asked = tensors.test_truth, np.zeros(len(tensors.pool), bool)
        fitted = learner.fit(np.full(len(asked), UNLABELLED))
        for budget in self.budgets:
            seed, count = config.seed * 1_000_003 + int(asked.sum()), budget - int(asked.sum())
            rows = [each.row for each in pick(fitted.context, self.strategy, count, seed, asked | self.unanswerable)]
            asked[rows] = True
            fitted = learner.fit(np.where(asked, self.answers, UNLABELLED), with_baseline=False, progress=progress)
            accuracy, by_class = fitted.score.accuracy, fitted.score.class_accuracy
            if accuracy is None:  # with labels of one class, that class is all that can be said
                guesses = np.full(len(truth), fitted.labels.max())
                accuracy = metrics.accuracy(guesses, truth)
                by_class = metrics.class_accuracy(guesses, truth, len(self.classes))
            result = Result(
                self.strategy,
                budget,
                config.seed,
                accuracy,
                by_class,
                fitted.seconds,
                uses_pool=config.method != BASELINE,
                picked=self.paths[rows].tolist(),
                has_uneven_classes=metrics.has_uneven_classes(self.answers, truth),
            )
            results.append(result)
        return results


class Simulation(Study):
    kind = "simulate"
    noun = "simulation"

    def __init__(
        self,
        project: Project,
        strategies: Sequence[str],
        budgets: Sequence[int],
        seeds: int,
        settings: TrainConfig,
        realism: Realism,
    ) -> None:
        super().__init__(project, budgets, seeds, settings, realism)
        project = self.project
        names, data = list(dict.fromkeys([RANDOM, *strategies])), realism.apply(project.data, 0)
        for name in names:
            STRATEGIES.require(name)
        if self.budgets[-1] > (known := int((project.data.labels[data.pool] != UNLABELLED).sum())):
            raise UserError(f"The budget is {self.budgets[-1]:,}, but the pool has {known:,} labels to reveal.")
        ours = resolve(settings, data)
        if realism.validation or settings.source_domain or ours.method_class.learns_from_bags:
            raise UserError("A simulation takes no validation set, source domain or labels for groups.")
        configs = [ours] if ours.method == BASELINE else [ours, ours.baseline()]
        code = {each.method: code_key(each, SIMULATION_CODE) for each in configs}
        for seed in range(seeds):
            for config in (replace(each, seed=seed) for each in configs):
                for name in names:
                    key = work_key(config, project.data.fingerprint, code[config.method], name, self.budgets, realism)
                    self._configs[Trial(key, name, self.budgets[-1], seed)] = config
        self.make_record({"strategies": list(strategies)})

    def trial_seconds(self, trial: Trial) -> float:
        return 0.8 * len(self.budgets) * super().trial_seconds(trial)

    def prepare(self, trial: Trial, progress: Progress) -> Work:
        data = self.realism.apply(self.project.data, trial.seed)
        config, rows = pretrained(self._configs[trial], data, self.project.workspace.cache, progress), data.pool
        answers = self.realism.answers(data.labels[rows], len(data.classes), trial.seed)
        paths, unanswerable = np.array(data.paths)[rows], self.project.data.labels[rows] == UNLABELLED
        session = SimulatedSession(
            trial.name, self.budgets, data.classes, paths, data.copies[rows], answers, unanswerable
        )
        tensors = self.tensors(data, config, progress)
        return Work(config, tensors, partial(session.run, config, tensors), lambda: (session.run, list))
