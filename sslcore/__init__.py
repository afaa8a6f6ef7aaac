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
    from sslcore.estimator import SemiSupervisedClassifier as SemiSupervisedClassifier
    from sslcore.estimator import query as query

_FOR_ARRAYS = ("SemiSupervisedClassifier", "query")


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `sslcore --help` should not pay, and so does scikit-learn.
    if name == "__all__":
        return [*import_module("sslcore.api").__all__, *_FOR_ARRAYS, "UserError"]
    if name == "testing":
        return import_module("sslcore.testing")
    if not (name.startswith("_") or find_spec(f"{__name__}.{name}")):
        return getattr(import_module("sslcore.estimator" if name in _FOR_ARRAYS else "sslcore.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __getattr__("__all__")
