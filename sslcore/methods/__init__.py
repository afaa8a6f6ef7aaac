"""The methods, and below `pretext` the label-free tasks. Each module defines one, and is found by its file name."""

import pkgutil
from importlib import import_module

from sslcore.errors import UserError
from sslcore.methods.base.method import Method


def _names_in(package: str) -> list[str]:
    modules = pkgutil.iter_modules(import_module(package).__path__)
    return sorted(module.name.replace("_", "-") for module in modules if not module.ispkg)


NAMES, PRETEXTS = _names_in(__name__), _names_in(f"{__name__}.pretext")
RECOMMENDED = ("auto", "fixmatch", "freematch", "mean-teacher", "poisson", "supervised")
BASELINE = "supervised"


def find_method(name: str) -> type[Method]:
    return _find(__name__, NAMES, "method", name)


def find_pretext(name: str) -> type[Method]:
    return _find(f"{__name__}.pretext", PRETEXTS, "pretraining task", name)


def _find(package: str, names: list[str], noun: str, name: str) -> type[Method]:
    if name not in names:
        raise UserError(f"There is no {noun} {name!r}. Choose from: {', '.join(names)}.")
    module = import_module(f"{package}.{name.replace('-', '_')}")
    return next(each for each in vars(module).values() if isinstance(each, type) and vars(each).get("name") == name)
