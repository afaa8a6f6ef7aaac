"""A saved run: one folder that holds its configuration, progress, frames and model."""

import contextlib
import json
import logging
import secrets
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from sslcore.config import ResolvedConfig, TrainConfig
from sslcore.data.dataset import UNLABELLED
from sslcore.data.options import INFERRED, LITERAL, ReadOptions
from sslcore.data.realism_options import RealismOptions
from sslcore.diagnostics import metrics
from sslcore.diagnostics.review import PoolPredictions
from sslcore.errors import UserError
from sslcore.files import known_fields, staged, undamaged
from sslcore.workspace.home import Workspace
from sslcore.workspace.ownership import is_owned
from sslcore.workspace.schema import upgraded_run

MOST_FRAMES = 120

log = logging.getLogger(__name__)


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    STOPPED = "stopped"
    FAILED = "failed"
    INTERRUPTED = "interrupted"  # its process ended first

    @property
    def is_active(self) -> bool:
        return self in (Status.QUEUED, Status.RUNNING, Status.PAUSED)


@dataclass(frozen=True, kw_only=True)
class Metrics(metrics.Score):
    """The figures at one step. Before the end, they come from the samples that the live view uses."""

    step: int  # negative during pretraining
    losses: dict[str, float]
    watched: dict[str, Any]
    coverage: float | None
    precision: float | None
    class_coverage: list[float | None]
    class_precision: list[float | None]
    class_counts: list[int]
    test_groups: int | None = None  # if groups, not images, are scored

    @property
    def moment(self) -> str:
        return f"step {self.step:,}" if self.step >= 0 else f"pretraining, {-self.step:,} steps to go"


class BaselineScore(NamedTuple):
    """One score of another run, which serves as this one's baseline."""

    progress: float
    accuracy: float | None
    class_accuracy: Sequence[float | None] = ()


class Pool(NamedTuple):
    """The images that a run trained on, as they were when it started."""

    paths: np.ndarray
    digests: np.ndarray
    copies: np.ndarray
    truth: np.ndarray  # hidden labels included
    labels: np.ndarray  # those revealed at the start
    validation: np.ndarray  # those kept back from the budget
    bags: np.ndarray
    from_source: np.ndarray

    def spent(self, labels: np.ndarray) -> int:
        """How much of a budget these labels and the validation set take."""
        return int((((labels != UNLABELLED) & ~self.from_source) | (self.validation != UNLABELLED)).sum())


@dataclass
class Run:
    folder: Path
    source: str
    folder_classes: bool | None
    label_file: str | None
    classes: list[str]
    config: ResolvedConfig
    budget: int  # labels used, counting those revealed on the way
    uses_held_out: bool
    status: Status = Status.QUEUED
    error: str | None = None
    train_seconds: float = 0.0
    reveals: list[tuple[int, list[int]]] = field(default_factory=list)  # (step, pool rows)
    history: list[Metrics] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    source_domain: str | None = None
    realism: dict[str, Any] = field(default_factory=dict)
    pretrain_seconds: float = 0.0
    in_study: bool = False
    shared_baseline: list[BaselineScore] | None = None
    pending_reveals: list[int] = field(default_factory=list)  # pool rows that the model has yet to be given
    has_uneven_test_set: bool = False
    project: str | None = None
    revision: int | None = None  # of the labels that it read
    fingerprint: str | None = None  # of those labels and their images
    code: str | None = None  # a hash of the code that it began with
    read_options: dict[str, Any] = field(default_factory=LITERAL.changes)  # the fields of its `ReadOptions`
    columns: dict[str, str] = field(default_factory=dict)  # those chosen in `label_file`

    @property
    def options(self) -> ReadOptions:
        return (
            ReadOptions(**known_fields(ReadOptions, self.read_options)) if Path(self.source).is_absolute() else INFERRED
        )

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.folder.parent.parent)

    @property
    def model_file(self) -> Path:
        return self.folder / "model.safetensors"

    @property
    def checkpoint_file(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    @property
    def encoder_file(self) -> Path:
        return self.folder / "encoder.safetensors"

    @property
    def has_model(self) -> bool:
        return self.status in (Status.FINISHED, Status.STOPPED) and bool(self.history) and self.model_file.exists()

    @property
    def accuracy(self) -> float | None:
        return self.history[-1].accuracy if self.has_model else None

    @property
    def baseline_accuracy(self) -> float | None:
        return self.history[-1].baseline_accuracy if self.has_model else None

    @property
    def balanced_accuracy(self) -> float | None:
        return self.history[-1].balanced_accuracy if self.has_model else None

    @property
    def baseline_balanced_accuracy(self) -> float | None:
        return self.history[-1].baseline_balanced_accuracy if self.has_model else None

    @cached_property
    def has_uneven_classes(self) -> bool:
        """If so, balanced accuracy and the weakest class belong beside accuracy."""
        with contextlib.suppress(UserError, OSError):  # a damaged pool must not break a list of runs
            return self.has_uneven_test_set or metrics.has_uneven_classes(self.pool().truth)
        return False

    @property
    def revealed_rows(self) -> list[int]:
        """The pool images whose labels were asked for on the way, whether or not the model has them yet."""
        return [row for _, rows in self.reveals for row in rows] + self.pending_reveals

    def summary(self) -> dict[str, Any]:
        return {
            "run": self.id,
            "status": self.status.value,
            "data": self.source,
            "method": self.config.method,
            "mode": self.config.mode,
            "pretrained_backbone": self.config.pretrained_name,
            "pretrain": self.config.pretrain,
            "budget": self.budget,
            "seed": self.config.seed,
            "accuracy": self.accuracy,
            "baseline_accuracy": self.baseline_accuracy,
            "balanced_accuracy": self.balanced_accuracy,
            "baseline_balanced_accuracy": self.baseline_balanced_accuracy,
            "test_size": self.history[-1].test_size if self.has_model else 0,
            "train_seconds": round(self.train_seconds, 3),
        }

    def settings(self) -> TrainConfig:
        """Settings that give this run again, on the best device here and with every label."""
        return replace(self.config.settings(), source_domain=self.source_domain)

    def untrained(self, folder: Path) -> Self:
        """The same request in another folder, with nothing of what training added."""
        return replace(
            self,
            folder=folder,
            status=Status.QUEUED,
            error=None,
            train_seconds=0.0,
            pretrain_seconds=0.0,
            reveals=[],
            pending_reveals=[],
            history=[],
            alerts=[],
            in_study=False,
            shared_baseline=None,
        )

    def require_model(self) -> None:
        if not self.has_model:
            raise UserError(f"Run {self.id} has no model: it is {self.status}.")

    def save(self) -> None:
        record = asdict(self) | {"config": self.config.to_json()}
        del record["folder"]
        with staged(self.folder / "run.json") as partial:
            partial.write_text(json.dumps(record))

    def add_metrics(self, measured: Metrics) -> None:
        """Past MOST_FRAMES, the most crowded moment is dropped, so that a long run's frames stay bounded."""
        history = [*(each for each in self.history if each.step != measured.step), measured]
        if len(history) > MOST_FRAMES:
            steps = np.array([each.step for each in history])
            dropped = history.pop(1 + int((steps[2:] - steps[:-2]).argmin()))
            self._forget(dropped.step)
        self.history = history

    def rewind(self, step: int, labels: int) -> None:
        """Forget what came after a checkpoint, since it is about to happen again."""
        for each in self.history:
            if each.step > step:
                self._forget(each.step)
        self.history = [measured for measured in self.history if measured.step <= step]
        self.budget = labels

    def frame_file(self, step: int) -> Path:
        return self.folder / "frames" / f"{step}.npz"

    def _forget(self, step: int) -> None:
        for file in (self.frame_file(step), self.folder / f"{snapshot_name(step)}.npz"):
            file.unlink(missing_ok=True)

    def save_arrays(self, name: str, **arrays: Any) -> None:
        with staged(self.folder / f"{name}.npz") as partial:
            np.savez(partial, **arrays)

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        with undamaged(file := self.folder / f"{name}.npz"), np.load(file) as arrays:
            return dict(arrays)

    def pool(self) -> Pool:
        arrays = self.arrays("pool")
        size = len(arrays["paths"])
        # The format lets a run leave these out.
        plain = {"validation": np.full(size, UNLABELLED), "bags": np.arange(size), "from_source": np.zeros(size, bool)}
        return Pool(**plain | arrays)

    def outcome(self) -> PoolPredictions:
        self.require_model()
        arrays = self.arrays("pool") | self.arrays("outcome")
        arrays["embeddings"] = arrays["embeddings"].astype(np.float32)
        return PoolPredictions(self.classes, **{each.name: arrays[each.name] for each in fields(PoolPredictions)[1:]})

    def delete(self) -> None:
        self.remove(self.folder)

    @staticmethod
    def remove(folder: Path) -> None:
        """Also for a run too damaged to load. It leaves the list before it leaves the disk."""
        if is_owned(folder):
            raise UserError(f"Run {folder.name} is still going. Stop it first.")
        (folder / "run.json").unlink(missing_ok=True)
        shutil.rmtree(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        # A run writes its last status before letting go of its lock, so that is read again after the lock.
        with undamaged(folder / "run.json"):
            record = json.loads((folder / "run.json").read_text())
            if Status(record["status"]).is_active and not is_owned(folder):
                record = json.loads((folder / "run.json").read_text())
                record["status"] = Status.INTERRUPTED if Status(record["status"]).is_active else record["status"]
            record = upgraded_run(record)
            run = cls(**known_fields(cls, record, folder=folder))
            run.status, run.config = Status(run.status), ResolvedConfig.from_json(record["config"])
            run.realism = known_fields(RealismOptions, run.realism)
            run.history = [Metrics(**known_fields(Metrics, measured)) for measured in run.history]
            if run.shared_baseline:
                run.shared_baseline = [BaselineScore(*each[:3]) for each in run.shared_baseline]
        if run.config.pretrain:  # the workspace may have moved
            run.config = run.config.with_weights(run.encoder_file)
        return run


def snapshot_name(step: int) -> str:
    """Of the arrays from which a frame can be drawn later, for a run that nobody watched."""
    return f"glimpses/{step}"


def new_run_folder(workspace: Workspace) -> Path:
    folder = workspace.runs / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    folder.mkdir(parents=True)
    return folder


def run_ids(workspace: Workspace) -> list[str]:
    """Newest first."""
    started = {}
    for file in workspace.runs.glob("*/run.json"):
        with contextlib.suppress(FileNotFoundError):
            started[file.parent.name] = file.with_name("pool.npz").stat().st_mtime_ns
    return sorted(started, key=lambda name: (name[:15], started[name]), reverse=True)


def saved_runs(workspace: Workspace, load: Callable[[Path], Run] = Run.load, most: int | None = None) -> list[Run]:
    """Newest first. One that is damaged, or is being deleted, does not take the others with it."""
    runs = []
    for name in run_ids(workspace)[:most]:
        try:
            runs.append(load(workspace.runs / name))
        except (UserError, OSError) as error:
            log.debug("Skipped run %s: %s", name, error)
    return runs


def find_run(workspace: Workspace, run_id: str) -> Run:
    if Path(run_id).name != run_id or not (workspace.runs / run_id / "run.json").exists():
        raise UserError(f"There is no run {run_id!r}. `sslcore runs` lists them.")
    return Run.load(workspace.runs / run_id)
