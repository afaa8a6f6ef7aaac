"""Comparisons, simulations and reports."""

import contextlib
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from sslcore.api.opening import Data, Home, open_data, open_run
from sslcore.api.plugins import settings_from
from sslcore.api.results import Findings
from sslcore.data.dataset import Dataset
from sslcore.data.realism import Realism
from sslcore.errors import UserError
from sslcore.experiments.comparison import Comparison
from sslcore.experiments.records import StudyRecord, find_record
from sslcore.experiments.simulation import Simulation
from sslcore.experiments.verdicts import failures
from sslcore.files import require_unused, staged
from sslcore.keywords import public
from sslcore.methods import METHODS
from sslcore.neighbors.umap_process import UMAP
from sslcore.progress import Progress, bars
from sslcore.registry import Choice
from sslcore.strategies import STRATEGIES
from sslcore.training.setup import data_of, project_of
from sslcore.viz.report import render
from sslcore.viz.report_subject import ReportSubject
from sslcore.workspace.home import Workspace
from sslcore.workspace.run import Run


@public(
    methods='Names, files or classes. A name or a file may have settings, as in "fixmatch:threshold=0.8".',
    pretrain='Run each method after each of these tasks, or after "none".',
)
def compare(
    data: Data,
    methods: Sequence[Choice],
    budgets: Sequence[int],
    seeds: int = 3,
    *,
    pretrain: Sequence[str] = (),
    source: str | Path | None = None,
    ray: str | None = None,
    mode: str | None = None,
    backbone: str | None = None,
    weights: str | Path | None = None,
    resolution: int | None = None,
    device: str | None = None,
    steps: int | None = None,
    network: str | None = None,
    flip: bool | None = None,
    strength: float | None = None,
    pretrain_steps: int | None = None,
    foreign_classes: int = 0,
    foreign_share: float = 1.0,
    imbalance: float = 1.0,
    wrong_labels: float = 0.0,
    pool_size: int = 0,
    validation: int = 0,
    workspace: Home = None,
    progress: Progress = bars,
) -> Findings:
    """Train each method and the baseline at each budget and seed. Finished trials are not trained again.

    The result is a list of dictionaries, with `verdicts`, `table()`, `to_pandas()`, `figures()` and `show()`.

    >>> findings = sslcore.compare("moons", ["poisson"], [4], seeds=2, steps=20)
    >>> list(findings.to_pandas()["name"])
    ['labels only', 'poisson', 'labels only', 'poisson']
    """
    settings, realism = settings_from(locals() | {"pretrain": None}), Realism.from_keywords(locals())
    names = METHODS.load(*_listed(methods))
    project = open_data(data, workspace=workspace, progress=progress)
    return _findings(Comparison(project, names, budgets, seeds, settings, realism, pretrain).execute(ray, progress))


@public(
    strategies="Names, files or classes. `random` is always added.",
    budgets="Numbers of labels, as running totals.",
    validation="A simulation takes no validation set.",
)
def simulate(
    data: Data,
    strategies: Sequence[Choice],
    budgets: Sequence[int],
    seeds: int = 3,
    *,
    method: Choice = "auto",
    params: Mapping[str, object] | None = None,
    pretrain: str | None = None,
    ray: str | None = None,
    mode: str | None = None,
    backbone: str | None = None,
    weights: str | Path | None = None,
    resolution: int | None = None,
    device: str | None = None,
    steps: int | None = None,
    network: str | None = None,
    flip: bool | None = None,
    strength: float | None = None,
    pretrain_steps: int | None = None,
    foreign_classes: int = 0,
    foreign_share: float = 1.0,
    imbalance: float = 1.0,
    wrong_labels: float = 0.0,
    pool_size: int = 0,
    validation: int = 0,
    workspace: Home = None,
    progress: Progress = bars,
) -> Findings:
    """Let each strategy pick from zero labels up to each budget, with the known labels as the annotator.

    The result is a list of dictionaries, with `verdicts`, `table()`, `to_pandas()`, `figures()` and `show()`.

    >>> findings = sslcore.simulate("moons", ["margin"], [4, 8], seeds=1)
    >>> sorted(set(findings.to_pandas()["strategy"]))
    ['margin', 'random']
    """
    settings, realism = settings_from(locals()), Realism.from_keywords(locals())
    names = STRATEGIES.load(*_listed(strategies))
    project = open_data(data, workspace=workspace, progress=progress)
    return _findings(Simulation(project, names, budgets, seeds, settings, realism).execute(ray, progress))


def _findings(record: StudyRecord) -> Findings:
    found = Findings(record)
    if found.results and all(each.error for each in found.results):
        raise UserError(f"Every trial failed. The first: {found.results[0].error}")
    for failure in failures(found.results):
        warnings.warn(failure, stacklevel=4)
    return found


def _listed(choices: Sequence[Choice]) -> Sequence[Choice]:
    return [choices] if isinstance(choices, Choice) else choices


@public(about="Findings, a list of runs, or a list that holds the name of one study.", out="The HTML file to write.")
def report(about: Findings | Sequence[Run | str], out: str | Path, *, workspace: Home = None) -> None:
    """Write one HTML file that opens without sslcore or a network.

    >>> run = sslcore.train("moons", method="poisson", budget=4)
    >>> sslcore.report([run], "report.html")
    """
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
