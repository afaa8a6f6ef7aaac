"""Parameters, declared once to give widgets, flags, validation and the docs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from sslcore.errors import UserError

SCRATCH, FROZEN, FINETUNE = MODES = ("scratch", "frozen", "finetune")  # `config.resolve` makes a model of each


@dataclass(frozen=True)
class Param:
    help: str
    bounds: tuple[float, float] | None
    choices: tuple[str, ...] | None
    defaults: dict[str, Any]  # by mode

    def parse(self, name: str, given: object) -> Any:
        kind = type(self.defaults[SCRATCH])
        if self.choices:
            if given not in self.choices:
                raise UserError(f"{name} must be one of {', '.join(self.choices)}, not {given!r}.")
            return given
        assert self.bounds
        low, high = self.bounds
        try:
            if low <= (value := kind(str(given))) <= high:
                return value
        except ValueError:
            pass
        noun = "a whole number" if kind is int else "a number"
        raise UserError(f"{name} must be {noun} from {low:g} to {high:g}, not {given!r}.")


def param(default: Any, allowed: tuple[Any, ...], help: str, **by_mode: Any) -> Any:
    """`allowed` is (lowest, highest) for a number, or the choices for a word."""
    bounds, choices = (None, allowed) if isinstance(default, str) else (allowed, None)
    declared = Param(help, bounds, choices, dict.fromkeys(MODES, default) | by_mode)
    return field(default=default, metadata={"param": declared})


@dataclass(frozen=True)
class BaseParams:
    @classmethod
    def declared(cls) -> dict[str, Param]:
        return {each.name: each.metadata["param"] for each in fields(cls)}

    @classmethod
    def resolve(cls, mode: str, given: Mapping[str, object]) -> Self:
        """The mode's defaults, with the given values checked and put in."""
        declared = cls.declared()
        values = {name: each.defaults[mode] for name, each in declared.items()}
        for spelling, value in given.items():
            name = spelling.replace("-", "_")
            if name not in declared:
                raise UserError(f"This method has no parameter {spelling!r}. It has: {', '.join(declared)}.")
            values[name] = declared[name].parse(name, value)
        return cls(**values)


def weight_param(default: float, **by_mode: float) -> Any:
    return param(default, (0, 1000), "Weight of the unlabelled term.", **by_mode)


def ramp_param(default: float, **by_mode: float) -> Any:
    return param(default, (0, 1), "Share of the run over which that weight rises.", **by_mode)


def threshold_param(default: float, **by_mode: float) -> Any:
    return param(default, (0, 1.01), "Confidence that a guess needs to be trained on.", **by_mode)


def temperature_param(default: float, **by_mode: float) -> Any:
    return param(default, (0.001, 10), "Below 1, this sharpens the guesses.", **by_mode)


def memory_param(default: float) -> Any:
    return param(default, (0, 1), "Share of the run that running averages span.")
