"""What a user waits for, in a real browser. Run it on a quiet machine."""

import os
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

import sslcore
from benchmarks.common import first_ten_thousand, load, publish
from sslcore.geometry.umap_process import UMAP
from sslcore.runs.assessment import Assessor
from sslcore.training.recipe import Settings
from sslcore.workspace.home import Workspace
from tests.server import Server, embedding_map, label_by_key, open_page

Row = tuple[str, str, str]
CIFAR = "CIFAR-10 10k"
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
    with Server() as server:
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


def main() -> None:
    cache = Workspace().cache
    Assessor(load(CIFAR), Settings(), cache)  # waiting for features is not what is timed here
    UMAP.is_ready(wait=True)
    with tempfile.TemporaryDirectory() as folder, open_page(1366, 768) as page:
        scratch = Path(folder)
        os.environ["SSLCORE_HOME"] = folder
        (scratch / "cache").symlink_to(cache)
        rows = [*first_launch(page, scratch), *live_run(page), *annotating(page, scratch), *auto_on_features(scratch)]
    publish("responsiveness", [("What", "Target", "Measured"), *rows])


if __name__ == "__main__":
    main()
