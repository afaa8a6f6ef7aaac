"""Learning from few labels.

>>> import sslcore
>>> run = sslcore.train("moons", method="poisson", budget=4)
>>> picks = sslcore.pick("moons", 5, run=run)
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sslcore.errors import UserError as UserError

if TYPE_CHECKING:
    from sslcore.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `sslcore --help` should not pay.
    if name == "__all__" or not (name.startswith("_") or find_spec(f"{__name__}.{name}")):
        return getattr(import_module("sslcore.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
