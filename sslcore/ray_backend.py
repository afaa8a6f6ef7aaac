"""Running functions on a Ray cluster. All that a task needs travels with it, so no file system is shared."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from pickle import PicklingError
from typing import Any

import torch

from sslcore.devices import CORES
from sslcore.errors import UserError, plain_words

LOCAL = "local"


class RayCluster:
    HOST = torch.device("cpu")
    MOST_FLYING = 200
    _address: str | None = None  # of the connection that this process holds

    def __init__(self, address: str) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        try:
            import ray
        except ImportError:
            raise UserError("Ray is not installed. Install it with: pip install 'sslcore[ray]'") from None
        self._ray: Any = ray
        if RayCluster._address not in (None, address):
            ray.shutdown()
        if not ray.is_initialized():
            # Another machine gets this very code, whichever version it has installed.
            code = {"runtime_env": {"py_modules": [str(Path(__file__).parent.parent)]}}
            alone = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
            options: dict[str, Any] = alone if address == LOCAL else code
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
            except (OSError, ValueError, RuntimeError) as error:
                raise UserError(f"Cannot reach Ray at {address}: {str(error).splitlines()[0]}") from error
            RayCluster._address = address
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self._has_gpus = any(node.get("GPU") for node in nodes)
        self.slots = int(sum(node.get("GPU" if self._has_gpus else "CPU", 0) for node in nodes))
        self._cores = max(1, min(CORES, max(int(node.get("CPU", 0)) for node in nodes)))

    def share(self, value: object) -> Any:
        return self._ray.put(value)

    def by_value(self, plugins: Sequence[type]) -> bytes:
        """Classes pickled with their code, which the workers do not have."""
        pickler = self._ray.cloudpickle
        for each in (each for plugin in plugins for each in plugin.__mro__ if vars(each).get("plugin_origin")):
            if each.__module__ in sys.modules:
                pickler.register_pickle_by_value(sys.modules[each.__module__])
        try:
            return pickler.dumps(plugins)
        except (TypeError, PicklingError) as error:
            raise UserError(f"A plug-in uses something that cannot be sent to Ray: {error}") from error

    def submit(self, function: Callable[..., Any], *arguments: Any, threads: int = 1) -> Any:
        """Ray runs it again if its worker dies. Like thread counts keep the arithmetic the same as here."""
        wanted = {"num_gpus": 1} if self._has_gpus else {"num_cpus": min(threads, self._cores)}
        counts = {"env_vars": {"OMP_NUM_THREADS": str(self._cores), "OMP_WAIT_POLICY": "PASSIVE"}}
        task = self._ray.remote(max_retries=3, max_calls=0, runtime_env=counts, **wanted)(_call)
        return task.remote(function, *arguments)

    def finished(self, tasks: list[Any]) -> list[Any]:
        return self._ray.wait(tasks, timeout=0.3)[0]

    def result(self, task: Any) -> Any:
        try:
            return self._ray.get(task)
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from error

    def cancel(self, task: Any) -> None:
        self._ray.cancel(task, force=True)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:  # its traceback, which tells of a plug-in's line, would not travel back
        raise UserError(plain_words(error)) from None
