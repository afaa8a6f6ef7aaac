"""What comparisons and simulations share: trials that are done once, here or on Ray, and can be resumed."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from sslcore.config import ResolvedConfig, TrainConfig
from sslcore.data.cache import digest
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.data.realism import Realism
from sslcore.errors import UserError, plain_words
from sslcore.experiments.commands import command
from sslcore.experiments.execution import Work, attempt, here, on_ray
from sslcore.experiments.records import Result, StudyRecord, Trial
from sslcore.experiments.runtime import RuntimeEstimator
from sslcore.progress import Progress, ProgressTracker, Stopped, silent
from sslcore.randomness import CPU
from sslcore.scheduler import Task
from sslcore.training.learner import TrainTestData
from sslcore.training.setup import fingerprint
from sslcore.wording import NOTHING_TO_SCORE
from sslcore.workspace.project import Project

MOST_TRIALS = 10_000

log = logging.getLogger(__name__)


class Study(Task):
    kind: ClassVar[str]
    record: StudyRecord

    def __init__(
        self, project: Project, budgets: Sequence[int], seeds: int, settings: TrainConfig, realism: Realism
    ) -> None:
        super().__init__()
        self.project = project.snapshot()  # every trial reads this, however long it waits
        self.budgets, self.seeds, self.realism = sorted(set(budgets)), seeds, realism
        self.settings, self._runtime = settings, RuntimeEstimator(project.workspace)
        self._configs: dict[Trial, ResolvedConfig] = {}  # a subclass fills it
        self.trial_tracker = ProgressTracker()
        self.ray: str | None = None
        self._tensors: dict[object, TrainTestData] = {}
        if not self.budgets or self.budgets[0] < 1 or not 1 <= seeds <= 1000:
            raise UserError("Give at least one budget of 1 or more, and from 1 to 1,000 seeds.")
        if not len(self.project.data.test):
            raise UserError(NOTHING_TO_SCORE)

    def waves(self) -> list[list[Trial]]:
        """Each wave may rely on the results of those before it."""
        return [self.record.trials]

    def prepare(self, trial: Trial, progress: Progress) -> Work:
        raise NotImplementedError

    def trial_seconds(self, trial: Trial) -> float:
        return self._runtime.seconds(self._configs[trial], len(self.project.data.pool))

    def expected_seconds(self) -> float:
        """Of the training that is left. Features that are not cached yet come on top."""
        return sum(self.trial_seconds(trial) for trial in self.record.trials if not self.record.is_done(trial))

    def work(self) -> None:
        self.execute(self.ray)

    def describe(self) -> str:
        return f"a {self.noun} on {self.project.name}"

    def execute(self, ray: str | None = None, progress: Progress = silent) -> StudyRecord:
        """A trial that fails is recorded as such, and tried again next time."""
        record, self.ray = self.record, ray
        record.save()
        waves = [[trial for trial in wave if not record.is_done(trial)] for wave in self.waves()]
        done = len(record.trials) - sum(map(len, waves))

        def within_trial(activity: str, units: int, total: int) -> None:
            self.trial_tracker(activity, units, total)
            if activity.endswith(("features", "Pretraining")):
                progress(activity, units, total)
            if self.is_stopping:
                raise Stopped

        def count(finished: int) -> None:
            for report in (self.tracker, progress):
                report("Trials", finished, len(record.trials))

        count(done)
        try:
            for wave in filter(None, waves):
                works = self._works(wave, within_trial)
                for trial, outcome in (
                    on_ray(ray, self.settings.device, works, within_trial) if ray else here(works, within_trial)
                ):
                    if isinstance(outcome, Exception):
                        log.debug("A trial failed", exc_info=outcome)
                        outcome = [Result(trial.name, trial.budget, trial.seed, error=plain_words(outcome))]
                    record.store(trial, outcome)
                    count(done := done + 1)
        except Stopped:
            pass
        finally:
            self._tensors.clear()
        return record

    def _works(self, trials: list[Trial], progress: Progress) -> Iterable[tuple[Trial, Work | Exception]]:
        for trial in trials:
            progress("Starting", 0, 1)
            yield trial, attempt(self.prepare, trial, progress)

    def tensors(self, data: Dataset, config: ResolvedConfig, progress: Progress) -> TrainTestData:
        """Trials with the same pool share it, and with it the neighbour graph."""
        model, cache = config.model, self.project.workspace.cache
        key = model.embedder.shape, model.trains_embedder, model.embedder.key, data.roles.tobytes()
        if key not in self._tensors:
            if self.ray and (features := model.features(data, CPU, cache)):
                features.fill(progress, ray=self.ray)
            made = TrainTestData.prepare(data, config, cache, progress)
            self._tensors = dict([*self._tensors.items()][-2:]) | {key: made}
        return self._tensors[key]._replace(test_truth=data.labels[data.test])

    def make_record(self, request: dict[str, Any]) -> None:
        """`request` holds the study's own arguments, each a list or a single value."""
        trials, settings = list(self._configs), self.settings
        if len(trials) > MOST_TRIALS:
            raise UserError(f"That is {len(trials):,} trials, and a study takes up to {MOST_TRIALS:,}.")
        request = (
            request | {"budgets": self.budgets, "seeds": self.seeds} | settings.keywords() | self.realism.changes()
        )
        project, data = self.project, self.realism.apply(self.project.data, 0)
        options = request | project.options.changes() | project.columns
        line = command(self.kind, project.source, project.chosen_folder_classes, project.label_file, options)
        file = project.workspace.studies / f"{self.kind}-{digest(trials, project.id)[:10]}.json"
        backbone = next(filter(None, (config.pretrained_name for config in self._configs.values())), None)
        self.key = file.stem
        self.record = StudyRecord(
            file,
            self.kind,
            project.source,
            data.classes,
            request,
            line,
            backbone,
            trials,
            revision=project.revision,
            fingerprint=fingerprint(project, settings.source_domain),
            test_size=len(data.test),
            project=project.id,
        )


def work_key(config: ResolvedConfig, *others: object) -> str:
    return digest(replace(config, device="").to_json(), config.model.embedder.key, *others)


def known_labels(data: Dataset) -> int:
    return int(((data.labels != UNLABELLED) & ~data.from_source)[data.pool].sum())
