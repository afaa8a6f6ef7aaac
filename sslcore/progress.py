"""How slow work tells a front how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the units finished and the units in all. It may raise to cancel."""


def silent(activity: str, done: int, total: int) -> None:
    """Report to nobody."""


class Stopped(Exception):
    """Raised by a `Progress` when Stop has been pressed."""
