"""Parameters, declared once to give widgets, flags, validation and the docs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from sslcore.errors import UserError

SCRATCH, FROZEN, FINETUNE = MODES = ("scratch", "frozen", "finetune")  # `config.resolve` makes a model of each


@dataclass(frozen=True)
class Param:
    help: str
    bounds: tuple[float, float] | None
    choices: tuple[str | bool, ...] | None
    defaults: dict[str, Any]  # by mode

    def parse(self, name: str, given: object) -> Any:
        kind = type(self.defaults[SCRATCH])
        if self.choices:
            by_text = {str(each).lower(): each for each in self.choices}
            if str(given).lower() not in by_text:
                raise UserError(f"{name} must be one of {', '.join(by_text)}, not {given!r}.")
            return by_text[str(given).lower()]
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
    """`allowed` is (lowest, highest) for a number, and else the choices. `by_mode` holds other defaults."""
    bounds, choices = (None, allowed) if isinstance(default, str | bool) else (allowed, None)
    if bounds and any(isinstance(each, float) for each in bounds):  # as in param(1, (0, 2.5), ...)
        default = float(default)
    return Param(help, bounds, choices, dict.fromkeys(MODES, default) | by_mode)


class BaseParams:
    """A subclass declares each parameter with `param`, and an instance holds their values."""

    @classmethod
    def declared(cls) -> dict[str, Param]:
        found: dict[str, Param] = {}
        for name, value in (pair for each in reversed(cls.__mro__) for pair in vars(each).items()):
            if isinstance(value, Param):
                found[name] = value
            elif name in found:  # a subclass gave it another default
                found[name] = replace(found[name], defaults=dict.fromkeys(MODES, found[name].parse(name, value)))
        return found

    def __init_subclass__(cls) -> None:
        plain = (name for name, value in vars(cls).items() if isinstance(value, int | float | str) and name[0] != "_")
        if undeclared := set(plain) - cls.declared().keys():
            raise TypeError(f'Declare {min(undeclared)} as param(default, (lowest, highest), "What it does.").')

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
