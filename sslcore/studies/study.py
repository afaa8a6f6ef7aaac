"""What comparisons and races share: cells that are done once, here or on Ray, and can be stopped and taken up."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar

from sslcore.data.cache import digest
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.data.realism import Realism
from sslcore.errors import UserError, plain_words
from sslcore.progress import Progress, Stopped, silent
from sslcore.randomness import CPU
from sslcore.runs.clock import Clock
from sslcore.runs.setup import fingerprint
from sslcore.studies.commands import changed, command
from sslcore.studies.execution import Work, attempt, here, on_ray
from sslcore.studies.records import Cell, Record, Result
from sslcore.training.material import Material
from sslcore.training.recipe import Recipe, Settings
from sslcore.wording import NOTHING_TO_SCORE
from sslcore.workspace.project import Project

MOST_CELLS = 10_000

log = logging.getLogger(__name__)


class Study:
    kind: ClassVar[str]
    noun: ClassVar[str]
    record: Record

    def __init__(self, project: Project, budgets: Sequence[int], seeds: int, realism: Realism) -> None:
        self.project = project.snapshot()  # every cell reads this, however long it waits
        self.budgets, self.seeds, self.realism = sorted(set(budgets)), seeds, realism
        self.clock, self.cell_clock = Clock(), Clock()
        self.is_stopping = False
        self._ray: str | None = None
        self._materials: dict[object, Material] = {}
        if not self.budgets or self.budgets[0] < 1 or not 1 <= seeds <= 1000:
            raise UserError("Give at least one budget of 1 or more, and from 1 to 1,000 seeds.")
        if not len(self.project.data.test):
            raise UserError(NOTHING_TO_SCORE)

    def waves(self) -> list[list[Cell]]:
        """Each wave may rely on the results of those before it."""
        return [self.record.cells]

    def prepare(self, cell: Cell, progress: Progress) -> Work:
        raise NotImplementedError

    def cell_seconds(self, cell: Cell) -> float:
        raise NotImplementedError

    def expected_seconds(self) -> float:
        """Of the training that is left. Features that are not cached yet come on top."""
        return sum(self.cell_seconds(cell) for cell in self.record.cells if not self.record.is_done(cell))

    def stop(self) -> None:
        self.is_stopping = True

    def execute(self, ray: str | None = None, progress: Progress = silent) -> Record:
        """A cell that fails is recorded as such, and tried again next time."""
        record, self._ray = self.record, ray
        record.save()
        waves = [[cell for cell in wave if not record.is_done(cell)] for wave in self.waves()]
        done = len(record.cells) - sum(map(len, waves))

        def within_cell(activity: str, units: int, total: int) -> None:
            self.cell_clock(activity, units, total)
            if activity.endswith(("features", "Pretraining")):
                progress(activity, units, total)
            if self.is_stopping:
                raise Stopped

        def count(finished: int) -> None:
            for report in (self.clock, progress):
                report("Cells", finished, len(record.cells))

        count(done)
        try:
            for wave in filter(None, waves):
                works = self._works(wave, within_cell)
                for cell, outcome in on_ray(ray, works, within_cell) if ray else here(works, within_cell):
                    if isinstance(outcome, Exception):
                        log.debug("A cell failed", exc_info=outcome)
                        outcome = [Result(cell.name, cell.budget, cell.seed, error=plain_words(outcome))]
                    record.store(cell, outcome)
                    count(done := done + 1)
        except Stopped:
            pass
        finally:
            self._materials.clear()
        return record

    def _works(self, cells: list[Cell], progress: Progress) -> Iterable[tuple[Cell, Work | Exception]]:
        for cell in cells:
            progress("Starting", 0, 1)
            yield cell, attempt(self.prepare, cell, progress)

    def material(self, data: Dataset, recipe: Recipe, progress: Progress) -> Material:
        """Cells with the same pool share it, and with it the neighbour graph."""
        backbone = recipe.architecture.backbone
        key = recipe.architecture.shape, recipe.architecture.is_fixed, backbone and backbone.key, data.roles.tobytes()
        if key not in self._materials:
            if self._ray and (features := recipe.architecture.features(data, CPU, self.project.workspace.cache)):
                features.fill(progress, ray=self._ray)
            made = Material.prepare(data, recipe.architecture, recipe.device, self.project.workspace.cache, progress)
            self._materials = dict([*self._materials.items()][-2:]) | {key: made}
        return self._materials[key]._replace(test_truth=data.labels[data.test])

    def describe(
        self, cells: list[Cell], request: dict[str, Any], settings: Settings, recipes: Iterable[Recipe]
    ) -> None:
        """Make the record. `request` holds the study's own arguments, each a list or a single value."""
        if len(cells) > MOST_CELLS:
            raise UserError(f"That is {len(cells):,} cells, and a study takes up to {MOST_CELLS:,}.")
        request = request | {"budgets": self.budgets, "seeds": self.seeds} | changed(settings) | self.realism.changes()
        project, data = self.project, self.realism.apply(self.project.data, 0)
        options = request | project.options.changes() | project.columns
        line = command(self.kind, project.source, project.chosen_folder_classes, project.label_file, options)
        file = project.workspace.studies / f"{self.kind}-{digest(cells, project.id)[:10]}.json"
        backbone = next(filter(None, (recipe.architecture.borrowed for recipe in recipes)), None)
        self.record = Record(
            file,
            self.kind,
            project.source,
            data.classes,
            request,
            line,
            backbone,
            cells,
            revision=project.revision,
            fingerprint=fingerprint(project, settings.source),
            test_size=len(data.test),
            project=project.id,
        )


def work_key(recipe: Recipe, *others: object) -> str:
    backbone = recipe.architecture.backbone
    return digest(asdict(replace(recipe, device="")), backbone and backbone.key, *others)


def known_labels(data: Dataset) -> int:
    return int(((data.labels != UNLABELLED) & ~data.from_source)[data.pool].sum())
