"""All background work: its order, its threads, and stopping it. It outlives any page, tab or reload."""

import logging
import threading
from collections import Counter
from enum import IntEnum
from typing import TypeVar

from sslcore.errors import plain_words
from sslcore.progress import ProgressTracker, Stopped
from sslcore.wording import counted, listed

log = logging.getLogger(__name__)


class Priority(IntEnum):
    INTERACTIVE = 0  # short work that someone is waiting to see: it starts at once
    TRAINING = 1  # has the device to itself among its kind, in the order submitted
    IDLE = 2  # nobody asked for it: it is broken off for any training, and goes on afterwards


class Task:
    noun = "task"
    key: str | None = None  # work that has one is not taken on twice, and can be looked up

    def __init__(self) -> None:
        self.tracker = ProgressTracker()
        self.is_stopping = False
        self.error: str | None = None

    def work(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        self.is_stopping = True

    def drop(self) -> None:
        """Called in place of `work`, if it is stopped before its turn."""

    def report(self, activity: str, done: int, total: int) -> None:
        """The `Progress` of work that can be dropped halfway."""
        self.tracker(activity, done, total)
        if self.is_stopping:
            raise Stopped

    @property
    def is_over(self) -> bool:
        """Whether the same work may be submitted again, although this task's thread has yet to end."""
        return False

    def describe(self) -> str:
        return f"a {self.noun}"


T = TypeVar("T", bound=Task)


class Scheduler:
    def __init__(self) -> None:
        self.ended: dict[str, str | None] = {}  # by key, with the reason if it failed
        self._tasks: dict[Task, Priority] = {}  # those waiting or running, in the order submitted
        self._on_device: Task | None = None
        self._giving_way: Task | None = None
        self._is_closed = False
        self._changed = threading.Condition()  # guards all of the above

    def submit(self, task: Task, priority: Priority = Priority.TRAINING) -> None:
        with self._changed:
            twin = self.get(task.key, Task) if task.key else None
            if self._is_closed or task in self._tasks or (twin and not twin.is_over):
                return
            self.ended.pop(task.key or "", None)
            self._tasks[task] = priority
            if priority == Priority.INTERACTIVE:
                self._start(task)
            self._hand_over_device()

    def tasks(self, kind: type[T]) -> list[T]:
        with self._changed:
            return [task for task in self._tasks if isinstance(task, kind)]

    def get(self, key: str, kind: type[T]) -> T | None:
        return next((task for task in reversed(self.tasks(kind)) if task.key == key), None)

    def __contains__(self, task: Task) -> bool:
        return task in self._tasks

    def stop(self, task: Task) -> None:
        """Work that is waiting ends at once: it need not wait its turn to do nothing."""
        with self._changed:
            task.stop()
            if task is self._giving_way:
                self._giving_way = None
            if task not in self._waiting():
                return
            del self._tasks[task]
        task.drop()

    def waiting_for(self, key: str) -> str | None:
        """What is ahead of a task, such as "a comparison on beans and 1 run". None unless it is waiting."""
        with self._changed:
            task, waiting = self.get(key, Task), self._waiting()
            if task is None or task not in waiting or self._on_device is None:
                return None
            others = Counter(each.noun for each in waiting[: waiting.index(task)])
            return listed([self._on_device.describe(), *(counted(count, noun) for noun, count in others.items())])

    def close(self) -> None:
        self._is_closed = True
        for task in self.tasks(Task):
            self.stop(task)
        with self._changed:
            self._changed.wait_for(lambda: self._on_device is None, timeout=10)

    def _waiting(self) -> list[Task]:
        in_order = sorted(self._tasks, key=self._tasks.__getitem__)
        return [task for task in in_order if self._tasks[task] != Priority.INTERACTIVE and task is not self._on_device]

    def _hand_over_device(self) -> None:
        if self._is_closed or not (waiting := self._waiting()):
            return
        if self._on_device is None:
            self._on_device = waiting[0]
            self._start(waiting[0])
        elif self._tasks[waiting[0]] < self._tasks[self._on_device] and not self._on_device.is_stopping:
            self._giving_way = self._on_device
            self._on_device.stop()

    def _start(self, task: Task) -> None:
        threading.Thread(target=self._run, args=(task,), name=task.noun, daemon=True).start()

    def _run(self, task: Task) -> None:
        try:
            task.work()
        except Stopped:
            pass
        except Exception as error:  # the page that shows the task shows why, and other work goes on
            log.debug("A %s failed", task.noun, exc_info=True)
            task.error = plain_words(error)
        with self._changed:
            if task is self._giving_way:
                self._giving_way, task.is_stopping = None, False
            else:
                del self._tasks[task]
                if task.key:
                    self.ended[task.key] = task.error
            if task is self._on_device:
                self._on_device = None
            self._hand_over_device()
            self._changed.notify_all()
