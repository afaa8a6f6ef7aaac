"""From plain keywords, as typed or as stored in a record, to a study."""

from dataclasses import fields
from typing import Any

from sslcore.data.realism import Realism
from sslcore.studies.comparison import Comparison
from sslcore.studies.race import Race
from sslcore.studies.study import Study
from sslcore.training.recipe import Settings
from sslcore.workspace.project import Project


def split_options(options: dict[str, Any]) -> tuple[Settings, Realism]:
    checks = {each.name for each in fields(Realism)}
    settings = Settings(**{name: value for name, value in options.items() if name not in checks})
    return settings, Realism(**{name: value for name, value in options.items() if name in checks})


def plan_study(kind: str, project: Project, budgets: list[int], seeds: int, **options: Any) -> Study:
    if kind == Race.kind:
        strategies = options.pop("strategies")
        return Race(project, strategies, budgets, seeds, *split_options(options))
    methods, pretrain = options.pop("methods"), options.pop("pretrain", None) or []
    return Comparison(project, methods, budgets, seeds, *split_options(options), pretrain)
