"""Controls for the parameters that a method or a strategy declares."""

from typing import Any

from sslcore.app import view_state
from sslcore.params import SCRATCH, BaseParams, Param


def param_inputs(params: type[BaseParams], prefix: str, mode: str = SCRATCH) -> dict[str, Any]:
    """Each is in the URL as `prefix.name`."""
    return {name: _param_input(name, each, prefix, mode) for name, each in params.declared().items()}


def _param_input(name: str, declared: Param, prefix: str, mode: str) -> Any:
    label, default, key = name.replace("_", " ").capitalize(), declared.defaults[mode], f"{prefix}.{name}"
    if declared.choices:
        return view_state.selectbox(label, declared.choices, key, default, help=declared.help, width=160)
    assert declared.bounds
    low, high = map(type(default), declared.bounds)
    form = "%g" if isinstance(default, float) else None
    return view_state.number(label, key, default, low, high, format=form, help=declared.help, width=160)
