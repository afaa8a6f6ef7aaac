"""Parameters, declared once to give widgets, flags, validation and the docs."""

from collections.abc import Mapping
from dataclasses import dataclass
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
    return Param(help, bounds, choices, dict.fromkeys(MODES, default) | by_mode)


class BaseParams:
    """A subclass declares each parameter with `param`, and an instance holds their values."""

    @classmethod
    def declared(cls) -> dict[str, Param]:
        own = (pair for each in reversed(cls.__mro__) for pair in vars(each).items())
        return {name: value for name, value in own if isinstance(value, Param)}

    @classmethod
    def resolve(cls, mode: str = SCRATCH, given: Mapping[str, object] | None = None) -> Self:
        """The mode's defaults, with the given values checked and put in."""
        declared, params = cls.declared(), object.__new__(cls)
        vars(params).update({name: each.defaults[mode] for name, each in declared.items()})
        for spelling, value in (given or {}).items():
            name = spelling.replace("-", "_")
            if name not in declared:
                raise UserError(f"There is no parameter {spelling!r}. Choose from: {', '.join(declared) or 'none'}.")
            vars(params)[name] = declared[name].parse(name, value)
        return params
