"""The entries of a comparison: a method's name, with any settings of its own, as in "fixmatch:threshold=0.8"."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sslcore.config import TrainConfig
from sslcore.experiments.records import LABELS_ONLY
from sslcore.methods import BASELINE
from sslcore.params import FINETUNE
from sslcore.parsing import parse_assignments

NO_PRETRAINING = "none"
TRANSFER = "transfer"  # a pretrained backbone, fine-tuned on the labels alone


def contenders(methods: Sequence[str], pretraining: Sequence[str], shared: TrainConfig) -> dict[str, TrainConfig]:
    """By name, with the baseline first. Each pretraining task gets a baseline of its own."""
    found = {}
    for task in pretraining or [NO_PRETRAINING]:
        start = replace(shared, pretrain=None if task == NO_PRETRAINING else task)
        for entry in (BASELINE, *methods):
            name = LABELS_ONLY if entry.strip() == BASELINE else entry.strip()
            if name == TRANSFER:
                unset: dict[str, Any] = dict.fromkeys(("steps", "network", "pretrain"))
                found[name] = replace(shared, method=BASELINE, mode=FINETUNE, **unset)
            else:
                title = f"{name} after {task}" if start.pretrain and len(pretraining) > 1 else name
                found[title] = _parse(entry, start)
    return found


def _parse(entry: str, start: TrainConfig) -> TrainConfig:
    method, *assignments = (part.strip() for part in entry.split(":"))
    return replace(start, method=method, params=parse_assignments(assignments))
