"""What a report is about: a study, or any saved runs on one data set."""

from dataclasses import dataclass
from typing import Any, Self

from sslcore.errors import UserError
from sslcore.experiments.commands import command_of
from sslcore.experiments.comparison import result_of
from sslcore.experiments.records import LABELS_ONLY, Result, StudyRecord
from sslcore.experiments.simulation import Simulation
from sslcore.experiments.statistics import Scores
from sslcore.experiments.verdicts import baseline_name
from sslcore.methods import BASELINE
from sslcore.workspace.home import Workspace
from sslcore.workspace.run import Run, find_run

MOST_FILMED = 4


@dataclass(frozen=True)
class ReportSubject:
    source: str
    classes: list[str]
    results: list[Result]
    is_simulation: bool
    shown: dict[str, Run]  # by title: those that get a map, the best first
    settings: dict[str, Any]
    commands: list[str]
    backbone: str | None

    @classmethod
    def of_study(cls, record: StudyRecord) -> Self:
        results = record.results()
        shown = _best_runs(results, record.workspace)
        settings = {k: v for k, v in record.request.items() if v is not None}
        if shown:
            settings = _settings(next(iter(shown.values()))) | settings
            settings = {name: value for name, value in settings.items() if name not in ("method", "params", "seed")}
        is_simulation = record.kind == Simulation.kind
        return cls(
            record.source, record.classes, results, is_simulation, shown, settings, [record.command], record.backbone
        )

    @classmethod
    def of_runs(cls, runs: list[Run]) -> Self:
        first = runs[0]
        for run in runs:
            run.require_model()
            if (run.source, run.classes) != (first.source, first.classes):
                raise UserError(f"Runs {first.id} and {run.id} are of different data. Make a report for each.")
        named = {(name, run.budget, run.config.seed): run for name, run in zip(_names(runs), runs, strict=True)}
        results = [result_of(run, name) for (name, _, _), run in named.items()]
        # Each run brings a baseline, and the strongest of them is the one to beat.
        baselines: dict[tuple[int, int], Result] = {}
        for run in sorted(runs, key=lambda run: run.baseline_accuracy or 0):
            if (LABELS_ONLY, *(place := (run.budget, run.config.seed))) not in named:
                by_class = run.history[-1].baseline_class_accuracy
                baselines[place] = Result(LABELS_ONLY, *place, run.baseline_accuracy, by_class, uses_pool=False)
        results = [*baselines.values(), *results]
        shown = _best_runs(results, first.workspace) or {first.config.method: first}
        shared = {k: v for k, v in _settings(first).items() if all(_settings(run).get(k) == v for run in runs)}
        backbone = next(filter(None, (run.config.pretrained_name for run in runs)), None)
        return cls(first.source, first.classes, results, False, shown, shared, list(map(command_of, runs)), backbone)


def _settings(run: Run) -> dict[str, Any]:
    return run.settings().keywords() | run.realism | {"device": run.config.device}


def _names(runs: list[Run]) -> list[str]:
    """The method, and whatever sets a run apart from the others of that method, except its budget and seed."""
    details = [run.config.params | _settings(run) | dict.fromkeys(("params", "seed", "device")) for run in runs]
    names = []
    for run, own in zip(runs, details, strict=True):
        kin = [each for other, each in zip(runs, details, strict=True) if other.config.method == run.config.method]
        apart = [f"{key}={value}" for key, value in own.items() if any(each.get(key) != value for each in kin)]
        names.append(":".join([LABELS_ONLY if run.config.method == BASELINE else run.config.method, *apart]))
    return names


def _best_runs(results: list[Result], workspace: Workspace) -> dict[str, Run]:
    scores, shown = Scores(results), {}
    for name in scores.ranking(baseline_name(scores))[:MOST_FILMED]:
        kept = [r for r in results if r.name == name and r.accuracy is not None and r.run]
        if kept := [each for each in kept if (workspace.runs / str(each.run)).exists()]:
            first = min(kept, key=lambda each: (each.budget, each.seed))
            shown[f"{name}, {first.budget:,} labels"] = find_run(workspace, str(first.run))
    return shown
