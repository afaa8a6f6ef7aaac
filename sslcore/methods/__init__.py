"""The methods. Each module here defines one, and is found by its file name."""

import pkgutil
from importlib import import_module

from sslcore.errors import UserError
from sslcore.methods.parts.base import Method

NAMES = sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if not module.ispkg)
RECOMMENDED = ("auto", "fixmatch", "freematch", "mean-teacher", "poisson", "supervised")


def find_method(name: str) -> type[Method]:
    if name not in NAMES:
        raise UserError(f"There is no method {name!r}. Choose from: {', '.join(NAMES)}.")
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    return next(each for each in vars(module).values() if isinstance(each, type) and vars(each).get("name") == name)
