"""What comparisons and simulations share: trials that are done once, here or on Ray, and can be resumed."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar

from sslcore.config import ResolvedConfig, TrainConfig
from sslcore.data.cache import digest
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.data.realism import Realism
from sslcore.errors import UserError, plain_words
from sslcore.experiments.commands import changed, command
from sslcore.experiments.execution import Work, attempt, here, on_ray
from sslcore.experiments.records import Result, StudyRecord, Trial
from sslcore.progress import Progress, Stopped, silent
from sslcore.randomness import CPU
from sslcore.tracker import ProgressTracker
from sslcore.training.setup import fingerprint
from sslcore.training.tensors import TrainTestData
from sslcore.wording import NOTHING_TO_SCORE
from sslcore.workspace.project import Project

MOST_TRIALS = 10_000

log = logging.getLogger(__name__)


class Study:
    kind: ClassVar[str]
    noun: ClassVar[str]
    record: StudyRecord

    def __init__(self, project: Project, budgets: Sequence[int], seeds: int, realism: Realism) -> None:
        self.project = project.snapshot()  # every trial reads this, however long it waits
        self.budgets, self.seeds, self.realism = sorted(set(budgets)), seeds, realism
        self.tracker, self.trial_tracker = ProgressTracker(), ProgressTracker()
        self.is_stopping = False
        self._ray: str | None = None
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
        raise NotImplementedError

    def expected_seconds(self) -> float:
        """Of the training that is left. Features that are not cached yet come on top."""
        return sum(self.trial_seconds(trial) for trial in self.record.trials if not self.record.is_done(trial))

    def stop(self) -> None:
        self.is_stopping = True

    def execute(self, ray: str | None = None, progress: Progress = silent) -> StudyRecord:
        """A trial that fails is recorded as such, and tried again next time."""
        record, self._ray = self.record, ray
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
                for trial, outcome in on_ray(ray, works, within_trial) if ray else here(works, within_trial):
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
        backbone = config.architecture.backbone
        key = config.architecture.shape, config.architecture.is_fixed, backbone and backbone.key, data.roles.tobytes()
        if key not in self._tensors:
            if self._ray and (features := config.architecture.features(data, CPU, self.project.workspace.cache)):
                features.fill(progress, ray=self._ray)
            made = TrainTestData.prepare(
                data, config.architecture, config.device, self.project.workspace.cache, progress
            )
            self._tensors = dict([*self._tensors.items()][-2:]) | {key: made}
        return self._tensors[key]._replace(test_truth=data.labels[data.test])

    def describe(
        self, trials: list[Trial], request: dict[str, Any], settings: TrainConfig, configs: Iterable[ResolvedConfig]
    ) -> None:
        """Make the record. `request` holds the study's own arguments, each a list or a single value."""
        if len(trials) > MOST_TRIALS:
            raise UserError(f"That is {len(trials):,} trials, and a study takes up to {MOST_TRIALS:,}.")
        request = request | {"budgets": self.budgets, "seeds": self.seeds} | changed(settings) | self.realism.changes()
        project, data = self.project, self.realism.apply(self.project.data, 0)
        options = request | project.options.changes() | project.columns
        line = command(self.kind, project.source, project.chosen_folder_classes, project.label_file, options)
        file = project.workspace.studies / f"{self.kind}-{digest(trials, project.id)[:10]}.json"
        backbone = next(filter(None, (config.architecture.pretrained_name for config in configs)), None)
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
            fingerprint=fingerprint(project, settings.source),
            test_size=len(data.test),
            project=project.id,
        )


def work_key(config: ResolvedConfig, *others: object) -> str:
    backbone = config.architecture.backbone
    return digest(asdict(replace(config, device="")), backbone and backbone.key, *others)


def known_labels(data: Dataset) -> int:
    return int(((data.labels != UNLABELLED) & ~data.from_source)[data.pool].sum())
