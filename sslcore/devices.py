"""Choosing the device and the precision that it is fast at."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch

from sslcore.errors import UserError

CORES = torch.get_num_threads()
# Small networks gain little from more threads, and stall badly when a browser takes a core from one of them.
CORES_FOR_SMALL_WORK = max(1, min(CORES // 2, 4))


def choose_device(name: str | None = None) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name is None:
        return torch.device(next(kind for kind, is_present in present.items() if is_present))
    if not present.get(name.partition(":")[0]):
        choices = ", ".join(kind for kind, is_present in present.items() if is_present)
        raise UserError(f"There is no device {name!r} here. Choose from: {choices}.")
    return torch.device(name)


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"GPU ({torch.cuda.get_device_name(device)})"
    return "Apple GPU (MPS)" if device.type == "mps" else "CPU"


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    """For the calling thread alone."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    if count != before:
        # That also set the count which new threads start with, and keep. Only another thread can put it back.
        with ThreadPoolExecutor(1) as other:
            other.submit(torch.set_num_threads, before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so only real support counts."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_precision(device: torch.device) -> AbstractContextManager[object]:
    return torch.autocast(device.type, torch.bfloat16) if has_bfloat16(device) else nullcontext()
