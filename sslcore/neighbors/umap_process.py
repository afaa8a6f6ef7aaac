"""UMAP in a process of its own.

Its first use compiles for a minute while holding the GIL, and concurrent calls can abort a process.
"""

import atexit
import logging
import os
import pickle
import subprocess
import sys
import threading
import warnings
from typing import Any

import numpy as np

log = logging.getLogger(__name__)


class UmapProcess:
    def __init__(self) -> None:
        self._starting, self._talking = threading.Lock(), threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._settled = threading.Event()  # compiled, or died trying
        self._compiled = False

    def is_ready(self, wait: bool = False) -> bool:
        """Starts the process if need be. One that died after compiling is replaced."""
        with self._starting:
            if self._process is None or (self._compiled and self._process.poll() is not None):
                self._start()
        if wait:
            self._settled.wait()
        return self._compiled

    def embed(self, distances: np.ndarray, indices: np.ndarray, start: np.ndarray, is_warm: bool) -> np.ndarray | None:
        """A layout of the neighbour graph, refined from `start`; None if the process cannot give one now."""
        if not self.is_ready():
            return None
        with self._talking:
            assert self._process and self._process.stdin and self._process.stdout
            try:
                pickle.dump((distances, indices, start, is_warm), self._process.stdin)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
            except (OSError, EOFError):
                log.warning("The UMAP process stopped. Maps use PCA until it has restarted.")
                return None

    def _start(self) -> None:
        self._compiled = False
        self._settled.clear()
        # -P keeps this file's folder off the import path.
        command = [sys.executable, "-P", __file__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        atexit.register(self._process.kill)
        threading.Thread(target=self._await_greeting, args=(self._process.stdout,), daemon=True).start()

    def _await_greeting(self, replies: Any) -> None:
        self._compiled = bool(replies.read(1))
        self._settled.set()


UMAP = UmapProcess()


def _embed(distances: np.ndarray, indices: np.ndarray, start: np.ndarray, is_warm: bool) -> np.ndarray:
    import umap

    # UMAP wants each point first in its own list, and reads nothing of the data but its length.
    own = np.arange(len(indices))[:, None]
    graph = np.hstack([own, indices]).astype(np.int32), np.hstack([0 * own, distances]).astype(np.float32)
    reducer = umap.UMAP(
        n_neighbors=graph[0].shape[1],
        precomputed_knn=graph,
        init=np.ascontiguousarray(start, dtype=np.float32),
        n_epochs=30 if is_warm else 300 if len(start) <= 20_000 else 100,
        min_dist=0.1,
        optimizer="adam",
        compatibility_layout=False,
        random_state=0,
        **{"learning_rate": 0.3} if is_warm else {},  # full-size steps would shake a good layout apart
    )
    return reducer.fit_transform(start)


def _serve() -> None:
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # stray prints must not reach the replies
    warnings.simplefilter("ignore")
    if hasattr(os, "nice"):
        os.nice(5)  # compiling must not starve a run that has already started
    ring = (np.arange(200)[:, None] + np.arange(1, 15)) % 200
    _embed(np.tile(np.arange(1.0, 15), (200, 1)), ring, np.random.default_rng(0).normal(size=(200, 2)), True)
    replies.write(b"!")
    replies.flush()
    while True:
        pickle.dump(_embed(*pickle.load(requests)), replies)
        replies.flush()


if __name__ == "__main__":
    try:
        _serve()
    except (EOFError, BrokenPipeError, KeyboardInterrupt):  # the parent has gone
        os._exit(0)
