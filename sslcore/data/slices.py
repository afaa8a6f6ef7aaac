"""Work on many files, of which one may take a tenth of a millisecond or a second."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

SLICE_SECONDS = 0.4
QUICK = 0.001  # seconds for an item that is mostly Python, where threads would only queue for the interpreter


def in_slices(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[list[Result]]:
    """The results in order, a moment's worth at a time, so that the caller can report, save or stop."""
    cores, done = os.cpu_count() or 1, 0
    size, is_quick = cores, False
    with ThreadPoolExecutor(cores) as threads:
        while done < len(items):
            started, spent = time.perf_counter(), time.process_time()
            results = list((map if is_quick else threads.map)(work, items[done : done + size]))
            elapsed, spent = time.perf_counter() - started, time.process_time() - spent
            is_quick = max(spent, elapsed) < QUICK * size
            done += size
            size = max(cores, int(size * min(4, SLICE_SECONDS / elapsed)))
            yield results
