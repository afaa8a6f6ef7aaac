"""A side sets its work up once, then does it each time that it is asked."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Work = Callable[[], np.ndarray | None]
LABELLED, UNLABELLED, PICKS = 64, 448, 100
BACKBONE = "vit_small_patch14_dinov2.lvd142m"


def peak_memory() -> int:
    """In bytes, on Linux. `getrusage` would also count the process that started this one."""
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def serve(works: dict[str, Callable[..., Work]]) -> None:
    name, inputs, output = sys.argv[1:]
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    kind, *options = name.split(":")
    with np.load(inputs) as arrays:
        work = works[kind](dict(arrays), *options)
    for _ in sys.stdin:
        started = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - started
        np.save(Path(output), np.zeros(0) if result is None else result)
        peak = peak_memory()
        print(json.dumps([seconds, peak]), file=replies, flush=True)
