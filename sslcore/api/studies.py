"""Comparisons, simulations and reports."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sslcore.api.opening import Data, Home, open_data, open_run, project_of
from sslcore.data.dataset import Dataset
from sslcore.errors import UserError
from sslcore.experiments.comparison import Comparison
from sslcore.experiments.planning import plan_study
from sslcore.experiments.records import CEILING, Result, StudyRecord, find_record
from sslcore.experiments.simulation import Simulation
from sslcore.experiments.verdicts import Table, findings, summary_table, with_learner
from sslcore.files import require_unused, staged
from sslcore.neighbors.umap_process import UMAP
from sslcore.progress import Progress, silent
from sslcore.training.setup import data_of
from sslcore.viz.report import render
from sslcore.viz.report_subject import ReportSubject
from sslcore.workspace.home import Workspace
from sslcore.workspace.run import Run, find_run


class Findings(list[dict[str, Any]]):
    """A dictionary for each result of a study, with the verdicts that follow from them."""

    def __init__(self, record: StudyRecord) -> None:
        self.record, self.results, self._is_simulation = record, record.results(), record.kind == Simulation.kind
        self.verdicts = findings(self.results, self._is_simulation, record.classes)
        super().__init__(self._simulation_rows() if self._is_simulation else self._comparison_rows())

    def table(self) -> Table:
        return summary_table(self.results, self._is_simulation, self.record.classes)

    def _simulation_rows(self) -> list[dict[str, Any]]:
        alone = {(each.name, each.budget, each.seed): each.accuracy for each in self.results if not each.uses_pool}
        return [
            {"strategy": r.name} | self._row(r) | {"baseline_accuracy": alone.get((r.name, r.budget, r.seed))}
            for r in with_learner(self.results)
        ]

    def _comparison_rows(self) -> list[dict[str, Any]]:
        workspace, ceiling = self.record.workspace, [each.accuracy for each in self.results if each.name == CEILING]
        return [
            (find_run(workspace, each.run).summary() if each.run else {"run": None, "method": each.name})
            | {"name": each.name, "validation_accuracy": each.validation_accuracy, "ceiling": next(iter(ceiling), None)}
            | self._row(each)
            for each in self.results
            if each.name != CEILING
        ]

    def _row(self, result: Result) -> dict[str, Any]:
        names = ("budget", "seed", "accuracy", "balanced_accuracy", "error")
        return {name: getattr(result, name) for name in names} | {"study": self.record.id}


def compare(
    data: Data,
    methods: Sequence[str],
    budgets: Sequence[int],
    seeds: int = 3,
    *,
    pretrain: Sequence[str] = (),
    ray: str | None = None,
    workspace: Home = None,
    progress: Progress = silent,
    **options: Any,
) -> Findings:
    """Each method and the baseline, at each budget and seed. `options` are those of `TrainConfig` and `Realism`."""
    project = open_data(data, workspace=workspace, progress=progress)
    study = plan_study(Comparison.kind, project, list(budgets), seeds, methods=methods, pretrain=pretrain, **options)
    return Findings(study.execute(ray, progress))


def simulate(
    data: Data,
    strategies: Sequence[str],
    budgets: Sequence[int],
    seeds: int = 3,
    *,
    ray: str | None = None,
    workspace: Home = None,
    progress: Progress = silent,
    **options: Any,
) -> Findings:
    """Each strategy and `random`, from zero labels up to each budget, with and without the unlabelled images."""
    project = open_data(data, workspace=workspace, progress=progress)
    study = plan_study(Simulation.kind, project, list(budgets), seeds, strategies=strategies, **options)
    return Findings(study.execute(ray, progress))


def report(about: Findings | Sequence[Run | str], out: str | Path, *, workspace: Home = None) -> None:
    """Write one HTML file about a study (its findings, or its name in a list) or about some runs."""
    require_unused(Path(out))
    if isinstance(about, Findings):
        subject = ReportSubject.of_study(about.record)
    elif isinstance(about[0], str) and about[0].startswith((Comparison.kind, Simulation.kind)):
        if len(about) > 1:
            raise UserError("A report is about one comparison or simulation, or else about runs.")
        subject = ReportSubject.of_study(find_record(Workspace(workspace), about[0]))
    else:
        subject = ReportSubject.of_runs([open_run(run, workspace) for run in about])
    if subject.shown:
        UMAP.is_ready(wait=True)  # a page would rather have PCA than wait, and does not come this way
    with staged(Path(out)) as partial:
        partial.write_text(report_page(subject), encoding="utf-8")


def report_page(subject: ReportSubject) -> str:
    data: Dataset | None = None
    for run in list(subject.shown.values())[:1]:
        with contextlib.suppress(UserError):  # without the data, a report only lacks pictures
            data = data_of(run, project_of(run))
    return render(subject, data)
