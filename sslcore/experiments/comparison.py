"""Methods against each other and the baseline, over budgets and seeds. Each trial is an ordinary saved run."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sslcore.config import ResolvedConfig, TrainConfig, resolve
from sslcore.data.realism import Realism
from sslcore.diagnostics.metrics import accuracy
from sslcore.errors import UserError
from sslcore.experiments.contenders import contenders
from sslcore.experiments.execution import Work
from sslcore.experiments.records import CEILING, Result, Trial
from sslcore.experiments.study import Study, known_labels, work_key
from sslcore.files import scratch_folder, staged
from sslcore.methods import BASELINE
from sslcore.progress import Progress, Stopped
from sslcore.training.job import Job
from sslcore.training.learner import TrainTestData
from sslcore.training.pretraining import pretrained
from sslcore.training.provenance import code_key
from sslcore.training.setup import fingerprint, reveal_budget, training_data
from sslcore.training.trainer import require_labels
from sslcore.workspace.ownership import take_ownership
from sslcore.workspace.project import Project
from sslcore.workspace.run import BaselineScore, Run, Status

Files = dict[str, bytes]  # of a run's folder
COMPARISON_CODE = ("experiments/comparison.py", "experiments/study.py")


class Comparison(Study):
    kind = "compare"
    noun = "comparison"

    def __init__(
        self,
        project: Project,
        methods: Sequence[str],
        budgets: Sequence[int],
        seeds: int,
        settings: TrainConfig,
        realism: Realism,
        pretrain: Sequence[str] = (),
    ) -> None:
        super().__init__(project, budgets, seeds, settings, realism)
        if settings.params:
            raise UserError("In a comparison, parameters belong to one method: write fixmatch:threshold=0.8.")
        entries = contenders(methods, pretrain, settings)
        self._settings: dict[Trial, TrainConfig] = {}
        data = training_data(self.project, replace(settings, method=BASELINE), realism)
        configs = {name: resolve(entry, data) for name, entry in entries.items()}
        if any(config.method_class.learns_from_bags for config in configs.values()):
            raise UserError(
                "mil is scored by groups and the others by images. Run it with `train`, beside its baseline."
            )
        require_labels(reveal_budget(data, replace(settings, budget=self.budgets[0]), realism).labels)
        reveal_budget(data, replace(settings, budget=self.budgets[-1]), realism)
        first = next(iter(entries))
        entries[CEILING], configs[CEILING] = entries[first], configs[first]
        seen = fingerprint(self.project, settings.source_domain)
        code = {name: code_key(config, COMPARISON_CODE) for name, config in configs.items()}
        grid = [(n, b, s) for s in range(seeds) for b in self.budgets for n in entries if n != CEILING]
        for name, budget, seed in [*grid, (CEILING, known_labels(data), 0)]:
            key = work_key(replace(configs[name], seed=seed), seen, code[name], budget, self._realism_of(name))
            trial = Trial(key, name, budget, seed)
            self._configs[trial] = configs[name]
            self._settings[trial] = replace(entries[name], budget=budget, seed=seed)
        self.make_record({"methods": list(methods), "pretrain": list(pretrain) or None})

    def waves(self) -> list[list[Trial]]:
        """Baselines come first, so that the others need not train their own."""
        trials = self.record.trials
        return [[trial for trial in trials if (self._baseline_of(trial) == trial) == wave] for wave in (True, False)]

    def prepare(self, trial: Trial, progress: Progress) -> Work:
        settings, realism, cache = self._settings[trial], self._realism_of(trial.name), self.project.workspace.cache
        data = training_data(self.project, settings, realism)
        config = pretrained(resolve(settings, data), data, cache, progress)
        tensors = self.tensors(data, config, progress)
        earlier = self._run_of(trial)
        job = Job.resume(self.project, earlier) if earlier else Job.new(self.project, settings, realism=realism)
        run, job.tensors, baseline = job.run, tensors, self._run_of(self._baseline_of(trial))
        run.in_study = True
        if not earlier and baseline and baseline.status == Status.FINISHED:
            run.shared_baseline = [
                BaselineScore(each.step / baseline.config.steps, each.accuracy, each.class_accuracy)
                for each in baseline.history
            ]
        run.save()
        # To go on from, if it is cut off.
        self.record.store(trial, [Result(trial.name, trial.budget, trial.seed, run=run.id)])

        def here(progress: Progress) -> list[Result]:
            def watch(activity: str, done: int, total: int) -> None:
                try:
                    progress(activity, done, total)
                except Stopped:
                    job.stop()  # which leaves a checkpoint

            with contextlib.suppress(UserError):  # the run records why
                job.execute(progress=watch)
            if run.status == Status.STOPPED:
                raise Stopped
            return [result_of(run, trial.name)]

        def pack() -> tuple[Any, Any]:
            job.pretrain()
            return partial(_train_elsewhere, _read(run.folder)), unpack

        def unpack(files: Files) -> list[Result]:
            _write(run.folder, files)
            return [result_of(Run.load(run.folder), trial.name)]

        return Work(config, tensors, here, pack, job.lock.release)

    def _realism_of(self, name: str) -> Realism:
        return replace(self.realism, wrong_labels=0.0, validation=0) if name == CEILING else self.realism

    def _baseline_of(self, trial: Trial) -> Trial:
        own = self._settings[trial]
        wanted = own if own.method == BASELINE else replace(own, method=BASELINE, params={})
        return trial if own == wanted else next(each for each, other in self._settings.items() if other == wanted)

    def _run_of(self, trial: Trial) -> Run | None:
        folders = [self.project.workspace.runs / each.run for each in self.record.results_of(trial) if each.run]
        with contextlib.suppress(UserError, FileNotFoundError):  # a damaged or deleted run is made again
            return Run.load(folders[0]) if folders else None
        return None


def result_of(run: Run, name: str) -> Result:
    result = Result(name, run.budget, run.config.seed, run=run.id, error=run.error)
    if not run.has_model:
        return result
    validation = run.realism.get("validation") and accuracy(run.outcome().predictions, run.pool().validation)
    return replace(
        result,
        accuracy=run.accuracy,
        class_accuracy=run.history[-1].class_accuracy,
        seconds=run.train_seconds,
        uses_pool=run.config.method != BASELINE,
        validation_accuracy=validation,
        has_uneven_classes=run.has_uneven_classes,
    )


def _train_elsewhere(files: Files, config: ResolvedConfig, tensors: TrainTestData) -> Files:
    with scratch_folder() as home:
        _write(folder := Path(home, "runs", "trial"), files)
        run = Run.load(folder)
        job = Job(replace(run, config=config), None, take_ownership(folder))
        job.tensors = tensors
        with contextlib.suppress(UserError):
            job.execute()
        replace(job.run, config=replace(run.config, device=config.device)).save()
        return _read(folder)


def _read(folder: Path) -> Files:
    files = (file for file in folder.rglob("*") if file.is_file() and not file.name.endswith("lock"))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _write(folder: Path, files: Files) -> None:
    for name in sorted(files, key=lambda name: name == "run.json"):  # which vouches for the rest, so comes last
        with staged(folder / name) as partial_file:
            partial_file.write_bytes(files[name])
