"""An hour of training with its page open: memory should stay flat, and the saved frames bounded."""

import os
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.common import publish
from tests.server import Server, open_page

MINUTES = (5, 15, 30, 45, 60)


def main() -> None:
    rows: list[tuple[object, ...]] = [
        ("Minute", "Server, MB", "UMAP process, MB", "Page's heap, MB", "Frames", "Their MB")
    ]
    with tempfile.TemporaryDirectory() as home, open_page(1366, 768) as page:
        os.environ["SSLCORE_HOME"] = home
        with Server("digits") as server:
            page.goto(server.url)
            page.get_by_role("button", name="Settings").click()
            page.get_by_role("spinbutton", name="Steps").fill("1000000")
            page.keyboard.press("Enter")
            page.keyboard.press("Escape")
            page.get_by_role("button", name="Start training").click()
            started, process = time.monotonic(), psutil.Process(server.process.pid)
            for minute in MINUTES:
                page.wait_for_timeout(1000 * (started + 60 * minute - time.monotonic()))
                page.get_by_role("button", name="Pause").wait_for()
                page.request_gc()
                heap = page.context.new_cdp_session(page).send("Runtime.getHeapUsage")["usedSize"]
                frames = [file.stat().st_size for file in Path(home).glob("runs/*/frames/*.npz")]
                sizes = [each.memory_info().rss for each in (process, *process.children()[:1])] + [heap]
                rows.append((minute, *(size >> 20 for size in sizes), len(frames), sum(frames) >> 20))
                print(*rows[-1], flush=True)
    publish("hour", rows)


if __name__ == "__main__":
    main()
