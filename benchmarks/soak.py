"""Rough treatment that is too slow for the test suite: killing the server, and sharing it between many tabs."""

import contextlib
import itertools
import multiprocessing
import os
import random
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
import psutil
from PIL import Image
from playwright.sync_api import Page, expect
from safetensors.torch import load_file

import sslcore
from benchmarks.common import DATA, load
from sslcore.config import TrainConfig
from sslcore.training.job import Job
from tests.server import Server, label_by_key, open_page
from tests.support import same_tensors, write_images

TRAINING = TrainConfig("fixmatch", 40)
SAVED = re.compile(r"All saved")


def serve(port: int, home: str) -> None:
    import sslcore.cli
    import sslcore.training.job

    os.setsid()
    sys.stdout = sys.stderr
    sslcore.training.job.CHECKPOINT_SECONDS = 0.3  # so that kills also land in the middle of one
    sslcore.cli.main(["app", "--no-browser", "--port", str(port), "--workspace", home])


@contextlib.contextmanager
def doomed_server(home: str) -> Iterator[str]:
    """Forked from a process that has done the slow imports."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = multiprocessing.get_context("forkserver").Process(target=serve, args=(port, home))
    process.start()
    try:
        while process.is_alive():
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.join()


def label_and_confirm(page: Page, known: list[str]) -> tuple[str, str]:
    given = label_by_key(page, lambda path: path[0], known)
    expect(page.locator("[data-part=status]")).to_contain_text(SAVED, timeout=120_000)
    return given


def handwriting(folder: Path, count: int) -> Path:
    digits = load("digits")
    for digit in (0, 1, 7):
        write_images(folder / "handwriting", digits.array[digits.labels == digit][:count, ..., 0], f"{digit}-")
    sslcore.open_data(folder / "handwriting").add_classes("017")
    return folder / "handwriting"


def lost(source: Path, confirmed: dict[str, str]) -> int:
    data = sslcore.open_data(source).data
    stored = dict(zip(data.paths, data.label_names(), strict=True))
    return sum(stored[path] != name for path, name in confirmed.items())


def kills(folder: Path, count: int = 50) -> str:
    multiprocessing.set_forkserver_preload(["sslcore.api", "torch._dynamo", "pandas", "timm", "streamlit"])
    loose, confirmed, draw, done = handwriting(folder, 300), {}, random.Random(0), Counter()
    (photos := folder / "photos").mkdir()
    for number, file in enumerate(sorted(DATA.glob("flowers/*/*.jpg"))[:300]):
        Image.open(file).save(photos / f"{number}.jpg")
    job = Job.new(sslcore.open_data("digits"), TRAINING)
    job.lock.release()
    with open_page() as page:
        page.set_default_timeout(120_000)
        for activity in itertools.islice(
            itertools.cycle(["labelling", "training", "features", "labelling", "export"]), count
        ):
            with doomed_server(os.environ["SSLCORE_HOME"]) as url:
                if activity == "training":
                    page.goto(f"{url}/?data=digits")
                    page.get_by_text("Interrupted").first.wait_for()
                    page.get_by_role("button", name="Carry on").click()
                    page.get_by_text("Training ·").wait_for()
                elif activity == "features":
                    page.goto(f"{url}/annotate?data={photos}")
                    page.get_by_text("Computing features").or_(page.locator("[data-part=image]")).first.wait_for()
                else:
                    page.goto(f"{url}/annotate?data={loose}")
                    confirmed |= [label_and_confirm(page, list("017")) for _ in range(3)]
                    if activity == "export":
                        page.get_by_role("button", name="Export").click()
                        page.get_by_role("button", name="Download the model").click()
                    else:
                        label_by_key(page, lambda path: path[0], list("017"))
                time.sleep(draw.uniform(0, 0.3 if activity == "labelling" else 2))
            assert not lost(loose, confirmed) and not any(run.status.is_active for run in sslcore.list_runs())
            done[activity] += 1
    subprocess.run([sys.executable, "-m", "sslcore", "resume", job.run.id], check=True, capture_output=True)
    unbroken = Job.new(sslcore.open_data("digits"), TRAINING).execute()
    assert same_tensors(load_file(job.run.model_file), load_file(unbroken.model_file))
    fresh = sslcore.embed(photos / "0.jpg", workspace=folder / "fresh")[0]
    assert abs(sslcore.embed(photos)[0] - fresh).max() < 0.1
    return f"Kills: {dict(done)}. None of {len(confirmed)} confirmed labels lost; the resumed weights are the same."


def tabs(folder: Path, minutes: float = 10) -> str:
    loose, confirmed, memory, commands = handwriting(folder, 900), {}, [], 0
    train = [sys.executable, "-m", "sslcore", "train", loose, "--method", "poisson"]
    sslcore.open_data(loose).mark({f"{digit}-0.png": digit for digit in "017"})
    with Server(stderr=(log := (folder / "log").open("w+"))) as server, open_page() as first:
        first.context.set_default_timeout(120_000)
        first.set_default_timeout(120_000)
        first.goto(f"{server.url}/?data=moons")
        first.get_by_role("button", name="Automatic").click()
        first.get_by_text("FixMatch", exact=True).click()
        first.get_by_role("button", name="Settings").click()
        first.get_by_role("spinbutton", name="Steps").fill("10000000")
        first.keyboard.press("Enter")
        first.keyboard.press("Escape")
        first.get_by_role("button", name="Start training").click()
        pages = [first.context.new_page() for _ in range(4)]
        for page, path in zip(pages, ("annotate", "annotate", "pseudo_labels", "data"), strict=True):
            page.goto(f"{server.url}/{path}?data={loose}")
        command, end = None, time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            if command is None or command.poll() is not None:
                assert command is None or command.returncode == 0
                command, commands = subprocess.Popen(train, stdout=subprocess.DEVNULL, stderr=log), commands + 1
            confirmed |= [label_and_confirm(page, list("017")) for page in pages[:2]]
            if random.random() < 0.1:
                random.choice(pages[2:]).reload()
            shown = (
                page.locator("[data-testid=stException], [data-testid=stAlertContentError]") for page in (first, *pages)
            )
            assert not (errors := [text for each in shown for text in each.all_inner_texts()]), errors
            memory.append(psutil.Process(server.process.pid).memory_info().rss / 2**20)
        assert command.wait() == 0
    frames = max(len(list(run.folder.glob("frames/*"))) for run in sslcore.list_runs())
    assert not lost(loose, confirmed) and "Traceback" not in (folder / "log").read_text()
    return (
        f"Tabs: no error, and none of {len(confirmed)} labels lost, beside {commands} commands. The server held "
        f"{memory[len(memory) // 3]:.0f} MB a third of the way in and {memory[-1]:.0f} MB at the end; {frames} frames."
    )


@click.command(help=__doc__)
@click.argument("trials", nargs=-1, type=click.Choice(["kills", "tabs"]))
def main(trials: tuple[str, ...]) -> None:
    for trial in (each for each in (kills, tabs) if not trials or each.__name__ in trials):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["SSLCORE_HOME"] = f"{folder}/home"
            print(trial(Path(folder)), flush=True)


if __name__ == "__main__":
    main()
