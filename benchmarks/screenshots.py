"""Takes the guides' screenshots from the real dashboard: python -m benchmarks.screenshots [FUNCTION...]

It needs `trashnet/` and `beans/` in $SSLCORE_DATA. The photos are uploaded, so that no page shows a local path.
"""

import io
import os
import sys
import tempfile
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit
from zipfile import ZipFile

import nbformat
from nbclient import NotebookClient
from PIL import Image
from playwright.sync_api import Page

from benchmarks.common import DATA, DOCS
from sslcore.neighbors.umap_process import UMAP
from tests.server import Server, choose, click, embedding_map, label_by_key, open_page, point_on, settle, upload_images

WIDTH, HEIGHT = 1366, 830
PHOTOS = 300
TYPED_LABELS = 24


def sample(name: str) -> list[Path]:
    photos = sorted((DATA / name).glob("*/*.jpg"))
    return [photos[number * len(photos) // PHOTOS] for number in range(PHOTOS)]


def visit(page: Page, name: str, **view: object) -> None:
    """Opens a page on the current data, with the settings that a link can hold."""
    url = urlsplit(page.url)
    query = urlencode({"data": dict(parse_qsl(url.query))["data"]} | view)
    page.goto(f"http://{url.netloc}/{name}?{query}")
    settle(page)


def upload(page: Page, name: str, photos: dict[str, Path]) -> None:
    with ZipFile(content := io.BytesIO(), "w") as archive:
        for path, photo in photos.items():
            archive.write(photo, path)
    visit(page, "data")
    upload_images(page, {"name": f"{name}.zip", "mimeType": "application/zip", "buffer": content.getvalue()})
    page.get_by_role("button", name="uploaded").or_(page.get_by_role("button", name="Start a new project")).click()
    page.get_by_role("combobox", name="Data").and_(page.locator(f"[value^={name}]")).wait_for()
    settle(page)


def save(page: Page, name: str, height: int = HEIGHT) -> None:
    page.set_viewport_size({"width": WIDTH, "height": height})
    page.mouse.move(0, 0)
    page.wait_for_timeout(4000)  # until the charts and thumbnails are drawn
    Image.open(io.BytesIO(page.screenshot())).save(DOCS / f"images/{name}.webp", quality=75, method=6)
    page.set_viewport_size({"width": WIDTH, "height": HEIGHT})


def digits(page: Page) -> None:
    click(page, "Start training")
    page.get_by_text("UMAP of all").wait_for()
    save(page, "training")


def labelled_photos(page: Page) -> None:
    upload(page, "waste", {f"{photo.parent.name}/{photo.name}": photo for photo in sample("trashnet")})
    save(page, "data")

    visit(page, "", budget=48, looking="true")
    click(page, "Start training")
    page.get_by_text("UMAP of all").wait_for()
    settle(page)
    page.mouse.click(*point_on(embedding_map(page), trace=2, number=9))  # the lid of a can
    page.get_by_role("button", name="Mask").wait_for()
    save(page, "weak-labels", 960)

    visit(page, "compare", **{"study.budgets": "6, 12, 24, 48", "study.seeds": 5})
    click(page, "Start")
    page.get_by_text("Finished:").wait_for()
    save(page, "comparing")

    visit(page, "data")
    choose(page, "Disk space")
    page.get_by_role("button", name="Delete 0 items").scroll_into_view_if_needed()
    save(page, "serving")


def unlabelled_photos(page: Page) -> None:
    photos = {f"leaf-{number:03}.jpg": photo for number, photo in enumerate(sample("beans"))}
    classes = {path: photo.parent.name.replace("_", " ") for path, photo in photos.items()}
    upload(page, "leaves", photos)
    visit(page, "annotate")
    page.locator("[data-part=image]").wait_for()
    page.get_by_text("seen so far").wait_for(state="hidden")
    known: list[str] = []
    for count in range(1, TYPED_LABELS + 1):
        label_by_key(page, classes.get, known)
        page.get_by_text(f"{count} label{'s' * (count > 1)}. All saved.", exact=True).wait_for()
    save(page, "annotating")

    rows = ["Photo;Diagnosis", *(f"{path};{classes[path]}" for path in list(photos)[::5]), "leaf-999.jpg;healthy"]
    click(page, "Import")
    file = {"name": "field-notes.csv", "mimeType": "text/csv", "buffer": "\n".join(rows).encode()}
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_text("Nothing is stored yet").wait_for()
    save(page, "formats")


def story(page: Page) -> None:
    visit(page, "present", slide=2)
    page.get_by_role("button", name="Replay").wait_for()
    save(page, "presenting")


def plugin(page: Page) -> None:
    visit(page, "", data="digits", method="rising-threshold")
    click(page, "Start training")
    page.get_by_text("Finished after").wait_for()
    page.get_by_text("UMAP of all").wait_for()
    click(page, "Settings")
    page.get_by_role("spinbutton", name="End").scroll_into_view_if_needed()
    save(page, "plugins")


def notebook(page: Page) -> None:
    """It needs JupyterLab."""
    with tempfile.TemporaryDirectory() as folder:
        example = nbformat.read(DOCS / "examples/few_labels.ipynb", 4)
        NotebookClient(example).execute(env=os.environ | {"SSLCORE_HOME": f"{folder}/.workspace"})
        nbformat.write(example, Path(folder, "few_labels.ipynb"))
        options = ("--no-browser", "--allow-root", "--IdentityProvider.token=", f"--notebook-dir={folder}", "--port")
        with Server(command=(sys.executable, "-m", "jupyterlab", *options)) as server:
            page.goto(f"{server.url}/doc/tree/few_labels.ipynb")
            page.get_by_role("heading", name="From an array").wait_for()
            page.get_by_role("heading", name="See the next picks").evaluate("heading => heading.scrollIntoView()")
            page.get_by_role("button", name="No", exact=True).click()  # to its offer of news
            page.locator(".js-plotly-plot").first.wait_for()
            save(page, "notebooks", 900)


def main() -> None:
    UMAP.is_ready(wait=True)
    with (
        tempfile.TemporaryDirectory() as home,
        open_page(WIDTH, HEIGHT) as page,
        Server("--plugin", DOCS / "examples/rising_threshold.py", env=os.environ | {"SSLCORE_HOME": home}) as server,
    ):
        page.set_default_timeout(300_000)
        page.goto(server.url)
        page.wait_for_url("**data=*")
        for take in (digits, labelled_photos, unlabelled_photos, story, plugin, notebook):
            if take.__name__ in sys.argv[1:] or not sys.argv[1:]:
                take(page)


if __name__ == "__main__":
    main()
