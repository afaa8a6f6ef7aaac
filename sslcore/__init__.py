"""Learning from few labels.

>>> import sslcore
>>> run = sslcore.train("moons", method="poisson", budget=4)
>>> picks = sslcore.pick("moons", 5, run=run)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sslcore.errors import UserError

if TYPE_CHECKING:
    from sslcore.api import (
        export_labels,
        export_model,
        inspect,
        list_runs,
        open_data,
        open_run,
        pick,
        predict,
        refit,
        resume,
        train,
    )

__all__ = [
    "UserError",
    "export_labels",
    "export_model",
    "inspect",
    "list_runs",
    "open_data",
    "open_run",
    "pick",
    "predict",
    "refit",
    "resume",
    "train",
]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `sslcore --help` should not pay.
    if name in __all__:
        return getattr(import_module("sslcore.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
