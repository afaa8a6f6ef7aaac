"""What the API returns: plain lists and runs, which can also become DataFrames and figures."""

from contextlib import suppress
from dataclasses import fields
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeVar

import numpy as np

from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.data.formats.entries import LabelRecord
from sslcore.data.formats.writers import write_labels
from sslcore.errors import UserError
from sslcore.experiments.records import CEILING, Result, StudyRecord
from sslcore.experiments.simulation import Simulation
from sslcore.experiments.verdicts import Table, failures, findings, summary_table, with_learner
from sslcore.imports import slow_import
from sslcore.strategies.picking import Pick
from sslcore.training.learner import FittedModel
from sslcore.training.setup import project_of
from sslcore.viz import notebook
from sslcore.viz.report_subject import ReportSubject
from sslcore.viz.studies import study_figures
from sslcore.wording import percent, resting_on
from sslcore.workspace.run import Run, find_run

if TYPE_CHECKING:
    from pandas import DataFrame

T = TypeVar("T")
STEP_COLUMNS = (
    "step", "labels", "accuracy", "baseline_accuracy", "balanced_accuracy", "baseline_balanced_accuracy", "test_size",
    "coverage", "precision",
)  # fmt: skip


class Suggestion(NamedTuple):
    path: str
    score: float
    reason: str


class Prediction(NamedTuple):
    path: str
    label: str
    confidence: float


class Drawable:
    def figures(self) -> notebook.Figures:
        """Plotly figures by title, to change or to save."""
        raise NotImplementedError

    def show(self) -> None:
        """Draw the figures: in a notebook, or else in a browser."""
        for figure in self.figures().values():
            figure.show()


class ResultList(list[T]):
    def to_pandas(self) -> "DataFrame":
        """A row for each item."""
        return slow_import("pandas").DataFrame([_as_row(each) for each in self])

    def _repr_html_(self) -> str:
        return self.to_pandas().to_html(max_rows=30)


class ExportableList(ResultList[T]):
    """Picks or predictions, which can also be written for an annotation tool."""

    def __init__(self, items: list[T], data: Dataset, records: list[LabelRecord]) -> None:
        super().__init__(items)
        self.data, self.records = data, records

    @property
    def rows(self) -> np.ndarray:
        """Each item's position in the data, to index an array with."""
        return np.array([each.row for each in self.records], int)

    def write(self, out: str | Path, format: str = "csv") -> None:
        """`format` is csv, folders, label-studio, cvat, fiftyone or imagefolder. Nothing is overwritten."""
        write_labels(format, self.data, self.records, Path(out))


class Picks(ExportableList[Suggestion], Drawable):
    def __init__(self, picks: list[Pick], fitted: FittedModel, data: Dataset, records: list[LabelRecord]) -> None:
        paths = [data.paths[each.row] for each in records]
        super().__init__(
            [Suggestion(path, p.score, p.reason) for path, p in zip(paths, picks, strict=True)], data, records
        )
        self._picks, self._fitted = picks, fitted

    def figures(self) -> notebook.Figures:
        return notebook.picks_figures(self._fitted, self._picks, np.array(self.data.paths)[self.data.pool])


class SavedRun(Run, Drawable):
    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(**{each.name: getattr(run, each.name) for each in fields(run)})

    def to_pandas(self, rows: Literal["steps", "images"] = "steps") -> "DataFrame":
        """A row for each step that was scored, or for each image in the pool."""
        frame = slow_import("pandas").DataFrame
        if rows == "steps":
            return frame([{name: getattr(each, name) for name in STEP_COLUMNS} | each.losses for each in self.history])
        if rows != "images":
            raise UserError(f"The rows are 'steps' or 'images', not {rows!r}.")
        seen, names = self.outcome(), np.array([*self.classes, None], object)  # the last serves UNLABELLED
        guesses = {"prediction": names[seen.predictions], "confidence": seen.probabilities.max(1)}
        return frame({"path": seen.paths, "label": names[seen.truth], "revealed": seen.labels != UNLABELLED} | guesses)

    def figures(self) -> notebook.Figures:
        return notebook.run_map(self, _data_if_there(self)) | notebook.run_curves(self)

    def __repr__(self) -> str:
        scores = f"accuracy {percent(self.accuracy)}, labels only {percent(self.baseline_accuracy)}"
        backbone = f", on the pretrained {name}" if (name := self.config.pretrained_name) else ""
        return f"<Run {self.id}, {self.status}: {self.config.method} with {self.budget:,} labels, {scores}{backbone}>"


class Findings(ResultList[dict[str, Any]], Drawable):
    """A dictionary for each result of a study, with the verdicts that follow from them."""

    def __init__(self, record: StudyRecord) -> None:
        self.record, self.results, self._is_simulation = record, record.results(), record.kind == Simulation.kind
        self.verdicts = findings(self.results, self._is_simulation, record.classes) + failures(self.results)
        super().__init__(self._simulation_rows() if self._is_simulation else self._comparison_rows())

    def table(self) -> Table:
        """Means over the seeds, with their intervals."""
        return summary_table(self.results, self._is_simulation, self.record.classes)

    def figures(self) -> notebook.Figures:
        charts = study_figures(self.results, self.record.classes, self._is_simulation)
        note = f"Any bands and error bars are 95% intervals over the seeds.<br>{resting_on(self.record.backbone)}"
        drawn = {title: notebook.as_plotly(each, title, note) for title, each in charts.items()}
        for run in list(ReportSubject.of_study(self.record).shown.values())[:1]:
            drawn |= notebook.run_map(run, _data_if_there(run))
        return drawn

    def _repr_html_(self) -> str:
        table = slow_import("pandas").DataFrame(self.table()).to_html(index=False, na_rep="")
        return f"<p>{escape(' '.join([*self.verdicts, resting_on(self.record.backbone)]))}</p>{table}"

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


def _as_row(item: Any) -> dict[str, Any]:
    return item._asdict() if hasattr(item, "_asdict") else item if isinstance(item, dict) else item.summary()


def _data_if_there(run: Run) -> Dataset | None:
    """A map needs the data only if it is two-dimensional, and can do without."""
    with suppress(UserError):
        return None if run.config.model.takes_images else project_of(run).raw
    return None
