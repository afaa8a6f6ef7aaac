"""The settings of the realism checks. They import nothing slow, since the command line makes its options of them."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from sslcore.errors import UserError


def _check(default: float, low: float, high: float, help: str) -> Any:
    return field(default=default, metadata={"bounds": (low, high), "help": help})


@dataclass(frozen=True)
class RealismOptions:
    foreign_classes: int = _check(
        0, 0, 1000, "The last classes get no labels and are not scored, yet stay in the pool."
    )
    foreign_share: float = _check(1.0, 0, 1, "Share of those classes' images that stays in the pool.")
    imbalance: float = _check(1.0, 1, 1000, "Thin the pool's classes until the first has this many times the last.")
    wrong_labels: float = _check(0.0, 0, 1, "Share of the revealed labels that name another class.")
    pool_size: int = _check(0, 0, 10**9, "Use a random part of the pool of this size. 0 is all of it.")
    validation: int = _check(0, 0, 10**6, "Labels taken out of the budget to choose a method with.")

    def __post_init__(self) -> None:
        for each in fields(self):
            low, high = each.metadata["bounds"]
            if not low <= getattr(self, each.name) <= high:
                raise UserError(f"{each.name.replace('_', ' ').capitalize()} must be from {low:,} to {high:,}.")

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> Self:
        return cls(**{each.name: keywords[each.name] for each in fields(cls) if keywords.get(each.name) is not None})

    def changes(self) -> dict[str, float]:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}
