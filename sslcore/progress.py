"""How slow work tells a front how far it has come."""

import time
from collections.abc import Callable
from typing import NamedTuple

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the units finished and the units in all. It may raise to cancel."""


def silent(activity: str, done: int, total: int) -> None:
    """Report to nobody."""


class Stopped(Exception):
    """Raised by a `Progress` when Stop has been pressed."""


class Activity(NamedTuple):
    name: str
    done: int
    total: int
    seconds_left: float | None


class ProgressTracker:
    """A `Progress` that remembers the latest report and estimates the time left."""

    def __init__(self) -> None:
        self.activity = Activity("Waiting", 0, 1, None)
        self.restart()

    def restart(self) -> None:
        self._since: tuple[float, int] | None = None

    def __call__(self, name: str, done: int, total: int) -> None:
        if self._since is None or name != self.activity.name or done < self.activity.done:
            self._since = time.perf_counter(), done
        started, done_before = self._since
        pace = (time.perf_counter() - started) / (done - done_before) if done > done_before else None
        self.activity = Activity(name, done, total, pace and pace * (total - done))
