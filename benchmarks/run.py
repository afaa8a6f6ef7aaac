"""sslcore beside its peers: the same input, one run, taking turns. Run it on a quiet machine."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, redirect_stdout
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
sys.path[0] = str(ROOT)  # so that it also runs as a script

import click
import numpy as np
import torch
from sklearn.manifold import trustworthiness
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.common import DATA, first_ten_thousand, publish
from benchmarks.sides.serving import UNLABELLED
from sslcore.data.splits import apply_budget
from sslcore.devices import has_bfloat16
from sslcore.neighbors.clusters import principal_components
from sslcore.randomness import CPU

PEERS = Path(os.environ.get("SSLCORE_PEERS", ROOT / ".venv-peers"))
LONG_SECONDS = 15  # work this long needs no warm-up, and one turn tells enough
PHOTOS_PER_CLASS = 48
POINTS, MOST_FOR_PAIRS = 50_000, 15_000  # the peer's ProbCover and MaxHerding hold several n x n arrays


class Row(NamedTuple):
    name: str
    target: float
    inputs: dict[str, np.ndarray]
    ours: str
    peers: list[str]  # the fastest of them counts
    judge: Callable[[np.ndarray], str] = lambda result: ""
    detail: str = ""


class Side:
    def __init__(self, python: Path | str, module: str, work: str, scratch: Path) -> None:
        self.work, self.seconds, self.peak = work, [], 0
        self.output = scratch / f"{module}-{work.replace(':', '-')}.npy"
        command = [python, "-m", f"benchmarks.sides.{module}", work, scratch / "inputs.npz", self.output]
        self.process = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def turn(self) -> None:
        print(file=self.process.stdin, flush=True)
        seconds, self.peak = json.loads(self.process.stdout.readline())
        self.seconds.append(seconds)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds[1:] or self.seconds)


def rows(scratch: Path) -> Iterator[Row]:
    cifar, precision = first_ten_thousand("CIFAR-10 10k"), "bf16" if has_bfloat16(CPU) else "fp32"
    truth = cifar["train_labels"].astype(np.int64)
    images = {"images": cifar["train_images"], "truth": truth, "labels": apply_budget(truth, 40, 0)}
    yield Row("train-step", 6, images, "train_step", ["semilearn"], detail=f"ours in {precision}")
    yield Row("train-step-equal", 2, images, "train_step", [f"semilearn:{precision}"], detail=f"both in {precision}")
    few = {"images": cifar["train_images"][: 2 * UNLABELLED]}
    yield Row("augment", 3, few, "augment", ["torchvision:pil", "torchvision:tensor", "kornia"], detail="896 images")

    folders = sorted(folder for folder in (DATA / "flowers").iterdir() if folder.is_dir())
    for folder in folders:
        (scratch / "photos" / folder.name).mkdir(parents=True)
        for file in sorted(folder.iterdir())[:PHOTOS_PER_CLASS]:
            shutil.copy(file, scratch / "photos" / folder.name)
    kinds, voter = np.arange(len(folders)).repeat(PHOTOS_PER_CLASS), KNeighborsClassifier(metric="cosine")
    photos = Row("features", 3, {"folder": np.array(str(scratch / "photos"))}, "features", ["timm"])
    photos = photos._replace(judge=lambda found: f"neighbours {cross_val_score(voter, found, kinds).mean():.1%}")
    yield photos._replace(detail=f"{len(kinds)} photos, ours in {precision}")
    if precision == "bf16":
        yield photos._replace(name="features-equal", target=1, peers=["timm:bf16"], detail="both in bf16")

    with np.load(DATA / "mnist.npz") as mnist:
        pixels, digits = mnist["train_images"][:POINTS].reshape(POINTS, -1), mnist["train_labels"][:POINTS].astype(int)
    points = torch.nn.functional.normalize(principal_components(torch.from_numpy(pixels).float(), 384)).numpy()
    mapped = points[:10_000]
    drift = 0.1 * mapped.std(0) * np.random.default_rng(0).normal(size=mapped.shape).astype(np.float32)
    yield Row(
        "map-frame", 5, {"points": mapped, "earlier": mapped + drift}, "map_frame", ["umap"],
        lambda found: f"trustworthiness {trustworthiness(mapped[::3], found[::3]):.3f}", "10,000 points",
    )  # fmt: skip
    given = {"points": points, "labels": apply_budget(digits, 100, 0)}
    yield Row(
        "graph", 3, given, "graph", ["sklearn", "graphlearning"],
        lambda found: f"accuracy {(found == digits).mean():.1%}", f"{POINTS:,} points, 100 labels",
    )  # fmt: skip
    for strategy in ("k-center", "badge", "typiclust", "probcover", "maxherding"):
        size = MOST_FOR_PAIRS if strategy in ("probcover", "maxherding") else POINTS
        given = {"points": points[:size], "labels": apply_budget(digits[:size], 20, 0)}

        def judge(found: np.ndarray, pool: np.ndarray = points[:size]) -> str:
            return f"mean gap to a pick {pairwise_distances_argmin_min(pool, pool[found])[1].mean():.3f}"

        yield Row("picks", 5, given, f"picks:{strategy}", [f"skactiveml:{strategy}"], judge, f"{strategy}, of {size:,}")


def measure(row: Row, scratch: Path, turns: int) -> tuple[float, tuple[object, ...]]:
    np.savez(scratch / "inputs.npz", **row.inputs)
    with ExitStack() as processes:
        sides = []
        for python, module, work in [
            (sys.executable, "ours", row.ours),
            *((PEERS / "bin/python", "peers", w) for w in row.peers),
        ]:
            sides.append(Side(python, module, work, scratch))
            processes.enter_context(sides[-1].process)
            sides[-1].turn()  # before the next one starts up beside it
        for _ in range(turns):
            for side in sides:
                if len(side.seconds) < 2 or side.seconds[-1] < LONG_SECONDS:
                    side.turn()
    ours, peer = sides[0], min(sides[1:], key=lambda side: side.median)
    cells = [
        ", ".join(filter(None, (f"{s.median:.3g} s", f"{s.peak / 2**30:.1f} GB", row.judge(np.load(s.output)))))
        for s in (ours, peer)
    ]
    ratio = peer.median / ours.median
    return ratio, (
        f"`{row.name}`",
        row.detail,
        cells[0],
        f"{peer.work.partition(':')[0]}: {cells[1]}",
        f"{ratio:.1f}",
        row.target,
    )


def install_peers() -> None:
    if not (PEERS / "installed").exists():
        same = [f"{name}=={metadata.version(name).partition('+')[0]}" for name in ("torch", "torchvision")]
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        pip = [PEERS / "bin/python", "-m", "pip", "install", *same, "-r", ROOT / "benchmarks/peers.txt"]
        subprocess.run(pip, check=True, stdout=sys.stderr)
        (PEERS / "installed").touch()


@click.command(help=f"{__doc__} With NAMES, only those rows, and the docs stay as they are.")
@click.argument("names", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print [{name, ratio}]; for picks, the lowest ratio.")
@click.option("--turns", default=3, help="For each side, after one to warm up.")
def main(names: tuple[str, ...], as_json: bool, turns: int) -> None:
    install_peers()
    ratios: dict[str, float] = {}
    table: list[tuple[object, ...]] = [("Row", "Input", "sslcore", "Peer", "Ratio", "Target")]
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr if as_json else sys.stdout):
        for row in rows(Path(folder)):
            if not names or row.name in names or row.ours in names:
                ratio, cells = measure(row, Path(folder), turns)
                ratios[row.name] = min(ratio, ratios.get(row.name, ratio))
                table.append(cells)
                print(*cells, sep=" | ", file=sys.stderr, flush=True)
        publish("none" if names or as_json else "speed", [cells[:-1] for cells in table])
    if as_json:
        print(json.dumps([{"name": name, "ratio": round(ratio, 2)} for name, ratio in ratios.items()]))


if __name__ == "__main__":
    main()
