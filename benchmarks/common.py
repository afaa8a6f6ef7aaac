"""The benchmark data sets, and writing a table into the docs."""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

import sslcore
from sslcore.data.arrays import from_arrays
from sslcore.data.dataset import Dataset

DATA = Path(os.environ.get("SSLCORE_DATA", "~/.cache/sslcore-data")).expanduser()
DOCS = Path(__file__).parent.parent / "docs"
FIRST_TEN_THOUSAND = {"CIFAR-10 10k": "cifar10.npz", "Fashion-MNIST 10k": "fashion_mnist.npz"}
WHOLE = {"digits": "digits", "EuroSAT": DATA / "eurosat", "flowers": DATA / "flowers", "MNIST": DATA / "mnist.npz"}


def first_ten_thousand(name: str) -> dict[str, np.ndarray]:
    with np.load(DATA / FIRST_TEN_THOUSAND[name]) as arrays:
        return {key: arrays[key][: 2000 if key.startswith("test") else 10_000] for key in arrays}


@cache
def load(name: str) -> Dataset:
    return sslcore.open_data(WHOLE[name]).data if name in WHOLE else from_arrays(first_ten_thousand(name))


def publish(section: str, rows: Sequence[Sequence[object]], page: str = "benchmarks.md") -> None:
    """Print a table, and put it between the page's markers for that section."""
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:])]
    table = "\n".join(lines)
    print(table, end="\n\n", flush=True)
    marked = re.compile(rf"(<!-- {section} -->\n).*?(<!-- end -->)", re.DOTALL)
    text = (DOCS / page).read_text(encoding="utf-8")
    (DOCS / page).write_text(marked.sub(lambda found: f"{found[1]}{table}\n{found[2]}", text), encoding="utf-8")
