"""What a study keeps on disk: its trials, and the results of each under a key that names its work."""

import json
import logging
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from sslcore.diagnostics import metrics
from sslcore.errors import UserError
from sslcore.files import known_fields, staged, undamaged
from sslcore.workspace.home import Workspace
from sslcore.workspace.schema import upgraded_study

LABELS_ONLY, CEILING, RANDOM = "labels only", "all labels", "random"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    """`name` is the contender's in a comparison, and the strategy's in a simulation."""

    name: str
    budget: int
    seed: int
    accuracy: float | None = None
    class_accuracy: list[float | None] = field(default_factory=list)
    seconds: float | None = None
    uses_pool: bool = True  # False for a learner that sees only the labelled images
    validation_accuracy: float | None = None
    run: str | None = None
    picked: list[str] = field(default_factory=list)  # the paths labelled since the last budget
    error: str | None = None
    has_uneven_classes: bool = False

    @property
    def balanced_accuracy(self) -> float | None:
        return metrics.balanced_accuracy(self.class_accuracy)


class Trial(NamedTuple):
    key: str
    name: str
    budget: int  # in a simulation, the last one
    seed: int


@dataclass(frozen=True)
class StudyRecord:
    file: Path
    kind: str  # "compare" or "simulate"
    source: str
    classes: list[str]
    request: dict[str, Any]  # the arguments that make this study again
    command: str
    backbone: str | None  # if any figure rests on a pretrained one
    trials: list[Trial]
    revision: int | None = None  # of the labels that it read
    fingerprint: str | None = None  # of those labels and their images
    test_size: int | None = None
    project: str | None = None

    @property
    def id(self) -> str:
        return self.file.stem

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.file.parent.parent)

    def save(self) -> None:
        _write(self.file, {name: value for name, value in asdict(self).items() if name != "file"})

    @classmethod
    def load(cls, file: Path) -> Self:
        with undamaged(file, "Delete it, and start that study again."):
            stored = upgraded_study(json.loads(file.read_text()))
            return cls(**known_fields(cls, stored, file=file, trials=[Trial(*trial[:4]) for trial in stored["trials"]]))

    def results_of(self, trial: Trial) -> list[Result]:
        """Another study may have done the same work under another name. A damaged trial counts as not done."""
        file = self._result_file(trial)
        with suppress(FileNotFoundError, UserError), undamaged(file):
            return [Result(**known_fields(Result, each, name=trial.name)) for each in json.loads(file.read_text())]
        return []

    def results(self) -> list[Result]:
        return [result for trial in self.trials for result in self.results_of(trial)]

    def store(self, trial: Trial, results: list[Result]) -> None:
        _write(self._result_file(trial), [asdict(each) for each in results])

    def is_done(self, trial: Trial) -> bool:
        results, runs = self.results_of(trial), self.file.parent.parent / "runs"
        return bool(results) and all(
            each.accuracy is not None and (each.run is None or (runs / each.run).exists()) for each in results
        )

    def _result_file(self, trial: Trial) -> Path:
        return self.file.parent / "cells" / f"{trial.key}.json"


def list_records(workspace: Workspace) -> list[StudyRecord]:
    """The latest first. One that is damaged, or is being deleted, does not take the others with it."""
    dated = []
    for file in workspace.studies.glob("*.json"):
        try:
            dated.append((file.stat().st_mtime_ns, StudyRecord.load(file)))
        except (UserError, OSError) as error:
            log.debug("Skipped study %s: %s", file.stem, error)
    return [record for _, record in sorted(dated, key=lambda pair: -pair[0])]


def find_record(workspace: Workspace, name: str) -> StudyRecord:
    if Path(name).name != name or not (file := workspace.studies / f"{name}.json").exists():
        raise UserError(f"There is no comparison or simulation {name!r}.")
    return StudyRecord.load(file)


def _write(file: Path, content: object) -> None:
    with staged(file) as partial:
        partial.write_text(json.dumps(content))
