"""Choosing the device and the precision that it is fast at."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch

from sslcore.errors import UserError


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
    return "Apple GPU (MPS)" if device.type == "mps" else f"CPU ({torch.get_num_threads()} threads)"


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so only real support counts."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_precision(device: torch.device) -> AbstractContextManager[object]:
    return torch.autocast(device.type, torch.bfloat16) if has_bfloat16(device) else nullcontext()
