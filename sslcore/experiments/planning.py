"""From plain keywords, as typed or as stored in a record, to a study."""

from typing import Any

from sslcore.config import TrainConfig
from sslcore.data.realism import Realism
from sslcore.errors import UserError
from sslcore.experiments.comparison import Comparison
from sslcore.experiments.records import StudyRecord
from sslcore.experiments.simulation import Simulation
from sslcore.experiments.study import Study
from sslcore.training.setup import has_changed
from sslcore.workspace.project import Project

CODE_CHANGED = (
    "The code or the backbone has changed since this study began, so new trials would not compare. Start a new one."
)


def plan_study(kind: str, project: Project, budgets: list[int], seeds: int, **options: Any) -> Study:
    realism = Realism.from_keywords(options)
    if kind == Simulation.kind:
        return Simulation(project, options["strategies"], budgets, seeds, TrainConfig.from_keywords(options), realism)
    settings = TrainConfig.from_keywords(options | {"pretrain": None})
    return Comparison(project, options["methods"], budgets, seeds, settings, realism, options.get("pretrain") or [])


def resume_study(project: Project, record: StudyRecord) -> Study:
    """The same study on the labels that it began with, whatever has been labelled since."""
    if record.fingerprint is None:
        raise UserError(CODE_CHANGED)  # another version stored it
    project = project.snapshot()
    if study_is_outdated(record, project):
        project = project.snapshot(record.revision)
    if study_is_outdated(record, project):
        raise UserError(
            "The images, or the labels that came with them, have changed since this study began. Start a new one."
        )
    study = plan_study(record.kind, project, **record.request)
    if study.record.trials != record.trials:
        raise UserError(CODE_CHANGED)
    study.record, study.key = record, record.id  # it keeps its name, even if the data has moved
    return study


def study_is_outdated(record: StudyRecord, project: Project) -> bool:
    """Whether the images, classes, labels or roles now differ from those that it read, as far as it stored them."""
    if record.fingerprint is None:
        return project.data.classes[: len(record.classes)] != record.classes[: len(project.data.classes)]
    return has_changed(project, record.request.get("source"), record.fingerprint)
