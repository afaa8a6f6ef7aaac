"""What a study keeps on disk: its cells, and the results of each under a key that names its work."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from sslcore.errors import UserError
from sslcore.files import staged, undamaged
from sslcore.workspace.home import Workspace

LABELS_ONLY, CEILING, RANDOM = "labels only", "all labels", "random"


@dataclass(frozen=True)
class Result:
    """`name` is the contender's in a comparison, and the strategy's in a race."""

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

    @property
    def balanced_accuracy(self) -> float | None:
        scored = [each for each in self.class_accuracy if each is not None]
        return sum(scored) / len(scored) if scored else None


class Cell(NamedTuple):
    key: str
    name: str
    budget: int  # in a race, the last one
    seed: int


@dataclass(frozen=True)
class Record:
    file: Path
    kind: str  # "compare" or "simulate"
    source: str
    classes: list[str]
    request: dict[str, Any]  # the arguments that make this study again
    command: str
    backbone: str | None  # if any figure rests on a pretrained one
    cells: list[Cell]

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
        fields = _read(file)
        return cls(file, **fields | {"cells": [Cell(*cell) for cell in fields["cells"]]})

    def results_of(self, cell: Cell) -> list[Result]:
        """Another study may have done the same work under another name."""
        file = self._result_file(cell)
        saved = _read(file) if file.exists() else []
        return [Result(**each | {"name": cell.name}) for each in saved]

    def results(self) -> list[Result]:
        return [result for cell in self.cells for result in self.results_of(cell)]

    def store(self, cell: Cell, results: list[Result]) -> None:
        _write(self._result_file(cell), [asdict(each) for each in results])

    def is_done(self, cell: Cell) -> bool:
        results, runs = self.results_of(cell), self.file.parent.parent / "runs"
        return bool(results) and all(
            each.accuracy is not None and (each.run is None or (runs / each.run).exists()) for each in results
        )

    def _result_file(self, cell: Cell) -> Path:
        return self.file.parent / "cells" / f"{cell.key}.json"


def list_records(workspace: Workspace) -> list[Record]:
    """The latest first."""
    files = sorted(workspace.studies.glob("*.json"), key=lambda file: file.stat().st_mtime_ns, reverse=True)
    return [Record.load(file) for file in files]


def find_record(workspace: Workspace, name: str) -> Record:
    if found := [record for record in list_records(workspace) if record.id == name]:
        return found[0]
    raise UserError(f"There is no comparison or race {name!r}.")


def _read(file: Path) -> Any:
    with undamaged(file, "Delete it, and start that study again."):
        return json.loads(file.read_text())


def _write(file: Path, content: object) -> None:
    with staged(file) as partial:
        partial.write_text(json.dumps(content))
