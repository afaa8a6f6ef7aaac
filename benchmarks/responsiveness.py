"""What a user waits for, in a real browser. Run it on a quiet machine, whole or with the names of parts."""

import io
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page

import sslcore
from benchmarks.common import DATA, first_ten_thousand, load, publish
from benchmarks.scale import embeddings
from sslcore.annotation.model import AnnotationModel
from sslcore.config import TrainConfig
from sslcore.neighbors.umap_process import UMAP
from sslcore.training.job import Job
from sslcore.workspace.home import Workspace
from tests.server import Server, embedding_map, label_by_key, lasso, open_page

Row = tuple[str, str, str]
CIFAR = "CIFAR-10 10k"
COMMAND = [sys.executable, "-m", "sslcore"]
RECOLOUR = """async (back) => {
    const plot = document.querySelector("[aria-label='Embedding map']"), started = performance.now();
    const name = back ? "Prediction" : "Right or wrong";
    [...document.querySelectorAll("[role=radio]")].find((each) => each.textContent === name).click();
    while ((plot.data[0].name === "right") === !!back) await new Promise((later) => setTimeout(later, 4));
    return performance.now() - started;
}"""
KEY_TO_IMAGE = """async () => {
    const started = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "s", bubbles: true }));
    await document.querySelector("[data-part=image]").decode();
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return performance.now() - started;
}"""


def since(started: float) -> str:
    return f"{time.perf_counter() - started:.1f} s"


def first_launch(page: Page, scratch: Path) -> Iterator[Row]:
    with Server(env=os.environ | {"NUMBA_CACHE_DIR": str(scratch / "numba")}) as server:
        page.goto(server.url)
        page.get_by_role("button", name="Start training").click()
        started = time.perf_counter()
        embedding_map(page)
        yield "Start to first map, UMAP never compiled", "10 s", since(started)
    sslcore.list_runs()[0].delete()


def live_run(page: Page) -> Iterator[Row]:
    with Server("digits") as server:
        page.goto(server.url)
        page.get_by_role("button", name="Start training").click()
        started = time.perf_counter()
        page.get_by_text("Finished after").wait_for(timeout=600_000)
        yield "Start to finish: `digits`, FixMatch, baseline and live view", "", since(started)
        agreement = re.search(r"on ([\d.]+%) of", page.get_by_text("UMAP of all").inner_text())
    run = sslcore.list_runs()[0]
    times = sorted(file.stat().st_mtime for file in run.folder.glob("frames/*"))
    yield "Of that, training the method", "about 30 s", f"{run.train_seconds:.1f} s"
    yield "Between live frames, median", "about 1 s", f"{statistics.median(np.diff(times)):.1f} s"
    yield "Boundary's agreement with the model, last frame", "95%", agreement[1] if agreement else "none"


def annotating(page: Page, scratch: Path) -> Iterator[Row]:
    arrays = first_ten_thousand(CIFAR)
    np.savez(scratch / "unlabelled.npz", images=arrays["train_images"])
    known: list[str] = []
    delays = []
    with Server(scratch / "unlabelled.npz") as server:
        page.goto(server.url + "/annotate")
        for count in range(1, 31):
            label_by_key(page, lambda path: str(arrays["classes"][arrays["train_labels"][int(path)]]), known)
            started = time.perf_counter()
            caught_up = (
                f"/^{count} labels?. All saved.$/.test(document.querySelector('[data-part=status]').textContent)"
            )
            page.wait_for_function(caught_up)
            delays.append(time.perf_counter() - started)
        keys = [page.wait_for_timeout(400) or page.evaluate(KEY_TO_IMAGE) for _ in range(20)]
    later = delays[10:]
    yield "Key to next image, median and worst of 20", "150 ms", f"{statistics.median(keys):.0f} ms, {max(keys):.0f} ms"
    what = "Label to updated guesses and queue, 10,000 images, median and worst of 20"
    yield what, "2 s", f"{statistics.median(later):.1f} s, {max(later):.1f} s"


def auto_on_features(scratch: Path) -> Iterator[Row]:
    np.savez(scratch / "labelled.npz", **first_ten_thousand(CIFAR))
    runs = [sslcore.train(scratch / "labelled.npz", budget=40, seed=seed) for seed in range(5)]
    seconds = statistics.median(run.train_seconds for run in runs)
    yield "`auto` on 10,000 cached features, graph included, median of 5", "2 s", f"{seconds:.1f} s"


def launch(page: Page) -> Iterator[Row]:
    for words in (["--help"], ["list"]):
        seconds = timeit.repeat(partial(subprocess.run, [*COMMAND, *words], capture_output=True), number=1)
        yield f"`sslcore {words[0]}`, median of 5", "0.5 s", f"{statistics.median(seconds):.2f} s"
    painted, usable = [], []
    for _ in range(5):
        page.goto("about:blank")
        started = time.perf_counter()
        with Server() as server:
            page.goto(server.url, wait_until="commit")
            page.get_by_role("link", name="Playground").wait_for()
            painted.append(time.perf_counter() - started)
            page.get_by_role("button", name="Start training").wait_for()
            usable.append(time.perf_counter() - started)
    yield "Launch to first paint, median of 5", "3 s", f"{statistics.median(painted):.1f} s"
    yield "Launch to the Start button, median of 5", "", f"{statistics.median(usable):.1f} s"


def live_view_cost() -> Iterator[Row]:
    project, seconds = sslcore.open_data("digits"), {}
    sslcore.train(project, method="fixmatch", budget=40, steps=1).delete()
    for live in (False, True):
        moments: list[float] = []
        job = Job.new(project, TrainConfig("fixmatch", 40))
        job.execute(
            live, lambda activity, *_, at=moments: activity == "Training" and at.append(time.perf_counter())
        ).delete()
        seconds[live] = moments[-1] - moments[0]
    yield "Time that the live view adds to that run, no browser", "25%", f"{seconds[True] / seconds[False] - 1:.0%}"


def controls(page: Page) -> Iterator[Row]:
    with Server("digits") as server:
        page.goto(server.url)
        page.get_by_role("button", name="Start training").click()
        embedding_map(page)
        page.get_by_text("UMAP of a fixed sample").wait_for()
        delays = [page.wait_for_timeout(330) or page.evaluate(RECOLOUR, turn % 2) for turn in range(40)]
    spread = f"{statistics.median(delays):.0f} ms, {np.percentile(delays, 95):.0f} ms"
    yield "Recolouring the map during that run, median and 95th percentile of 40", "300 ms", spread


def open_folder(page: Page, folder: Path) -> tuple[str, str]:
    """The times to the first picks and to the map, in a server that has just started."""
    with Server("moons") as server:
        page.goto(server.url + "/annotate")
        page.get_by_text("nothing to annotate").wait_for()
        time.sleep(12)  # until UMAP has loaded
        page.get_by_role("combobox", name="Data").fill(str(folder))
        page.keyboard.press("Enter")
        started = time.perf_counter()
        page.locator("[data-part=image]").wait_for(timeout=300_000)
        to_picks = since(started)
        page.get_by_text("Map", exact=True).click()
        embedding_map(page)
        return to_picks, since(started)


def folders(page: Page, scratch: Path) -> Iterator[Row]:
    files = sorted(DATA.glob("flowers/*/*.jpg"))
    for what, size, sources in (("of about 300 px", None, 1250), ("of 12 megapixels", (4000, 3000), 100)):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            for number, file in enumerate(files[:: len(files) // sources][:sources]):
                photo, content = Image.open(file).convert("RGB"), io.BytesIO()
                if size:  # with grain, which makes it as slow to decode as a camera's
                    photo = Image.blend(photo.resize(size), Image.effect_noise(size, 64).convert("RGB"), 0.06)
                photo.save(content, "jpeg", quality=88)
                for copy in range(5000 // sources):  # the last bytes keep any cache from knowing it
                    Path(folder, f"{number}-{copy}.jpg").write_bytes(content.getvalue() + os.urandom(8))
            os.sync()
            yield (
                f"Opening 5,000 new photos {what}, to picks and to the map",
                "20 s",
                ", ".join(open_folder(page, Path(folder))),
            )
    (folder := scratch / "known").mkdir()
    for number, file in enumerate(sorted(DATA.glob("eurosat/train/*/*"))[::2]):
        shutil.copy(file, folder / f"{number}{file.suffix}")
    sslcore.embed(folder)
    yield "Reopening 5,000 embedded images after a restart, to picks", "2 s", open_folder(page, folder)[0]


def large_map(page: Page, scratch: Path) -> Iterator[Row]:
    sslcore.train(source := embeddings(scratch, 100_000, 10), budget=40)
    with Server(source) as server:
        page.goto(server.url)
        page.get_by_text("UMAP of all 100,000").wait_for(timeout=300_000)
        page.get_by_role("slider", name="Replay the run").wait_for()
        figure = embedding_map(page)
        page.wait_for_timeout(15_000)  # until the earlier frames are drawn too
        delays = [page.wait_for_timeout(1000) or page.evaluate(RECOLOUR, turn % 2) for turn in range(6)]
        yield "Recolouring a map of 100,000 points, median of 6", "", f"{statistics.median(delays) / 1000:.1f} s"
        started = time.perf_counter()
        lasso(page, figure)
        page.get_by_text("images selected").wait_for()
        yield "Drawing a lasso on it, to seeing the images", "", since(started)


def sweep(scratch: Path) -> Iterator[Row]:
    np.savez(scratch / "labelled.npz", **first_ten_thousand(CIFAR))
    words = ["--methods", "auto,fixmatch,mean-teacher,poisson", "--budgets", "10,40,250", "--seeds", "3"]
    started = time.perf_counter()
    subprocess.run([*COMMAND, "compare", scratch / "labelled.npz", *words], check=True, capture_output=True)
    yield (
        "`sslcore compare`: 4 methods and the baseline, 3 budgets, 3 seeds, cached CIFAR-10 10k",
        "120 s",
        since(started),
    )


def main() -> None:
    cache = Workspace().cache
    AnnotationModel(load(CIFAR), TrainConfig(), cache)  # waiting for features is not what is timed here
    UMAP.is_ready(wait=True)
    with tempfile.TemporaryDirectory() as folder, open_page(1366, 768) as page:
        scratch = Path(folder)
        os.environ["SSLCORE_HOME"] = folder
        (scratch / "cache").symlink_to(cache)
        parts = {
            "launch": launch(page), "first": first_launch(page, scratch), "run": live_run(page),
            "cost": live_view_cost(), "controls": controls(page), "annotating": annotating(page, scratch),
            "folders": folders(page, scratch), "map": large_map(page, scratch),
            "auto": auto_on_features(scratch), "sweep": sweep(scratch),
        }  # fmt: skip
        rows = [print(*row, flush=True) or row for name in sys.argv[1:] or parts for row in parts[name]]
    publish("none" if sys.argv[1:] else "responsiveness", [("What", "Target", "Measured"), *rows])


if __name__ == "__main__":
    main()
