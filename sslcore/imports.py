"""Packages that take seconds to import, and so wait until they are needed."""

import threading
from functools import cache
from importlib import import_module
from typing import Any

OPTIMISERS = "torch._dynamo"  # which PyTorch's optimisers import on first use

_one_at_a_time = threading.Lock()


@cache
def slow_import(name: str) -> Any:
    """Two threads that import entangled packages at once could each be handed a half-made module."""
    with _one_at_a_time:
        return import_module(name)
