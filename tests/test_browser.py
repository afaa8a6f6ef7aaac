import csv
import http.client
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import sslcore
from sslcore.geometry.umap_process import UMAP
from tests.server import CHROMIUM, PATIENCE, Server, embedding_map, label_by_key, lasso, open_page
from tests.support import require, write_images

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE)
CHECKOUT = Path(__file__).parent.parent


@pytest.fixture
def page():
    """Fails the test on a script error, a Python exception on the page, or a request to another host."""
    require(CHROMIUM, "Chromium on PATH")
    UMAP.is_ready(wait=True)  # compiled once, rather than by every server
    with open_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda r: re.match(r"(blob:)?http://127.0.0.1:|data:", r.url) or faults.append(r.url))
        yield page
        assert faults == [] and page.get_by_test_id("stException").count() == 0


@pytest.fixture
def handwriting(tmp_path):
    """Loose grey images, which need no backbone. A file's name begins with its class."""
    digits = sslcore.open_data("digits").data
    for digit in (0, 1, 7):
        write_images(tmp_path / "handwriting", digits.array[digits.labels == digit][:80, ..., 0], f"{digit}-")
    return tmp_path / "handwriting"


def stored_labels(source):
    data = sslcore.open_data(source).data
    return {path: name for path, name in zip(data.paths, data.label_names(), strict=True) if name}


def click(page, name):
    page.get_by_role("button", name=name).first.click()


def choose(page, text):
    page.get_by_text(text, exact=True).first.click()


def test_a_run_goes_from_start_to_finish_while_zoom_and_lasso_survive(page):
    with Server() as server:
        page.goto(server.url)
        click(page, "Start training")
        figure = embedding_map(page)
        click(page, "Pause")
        expect(page.get_by_text("Paused")).to_be_visible()
        other_tab = page.context.new_page()
        other_tab.goto(server.url + "/data")
        other_tab.get_by_role("link", name="Train").click()
        expect(other_tab.get_by_role("button", name="Resume")).to_be_visible()
        other_tab.close()
        click(page, "Reveal these labels")
        expect(page.get_by_test_id("stMetricValue").last).to_have_text("46")
        click(page, "Resume")

        figure.get_by_role("button", name="Zoom in").click()
        zoomed = figure.evaluate("plot => plot.layout.xaxis.range")
        lasso(page, figure)
        selected = page.get_by_text(re.compile(r"\d+ images selected")).inner_text()
        first_points = figure.evaluate("plot => plot.data[0].x")
        expect(page.get_by_text("Finished after")).to_be_visible(timeout=400_000)
        expect(page.get_by_text("UMAP of all 10,000 images")).to_be_visible()
        page.wait_for_function(
            "([plot, x]) => plot.data[0].x.bdata !== x.bdata", arg=[figure.element_handle(), first_points]
        )
        assert figure.evaluate("plot => plot.layout.xaxis.range") == zoomed
        assert figure.evaluate("plot => plot.data.some(trace => trace.selectedpoints?.length)")
        expect(page.get_by_text(selected)).to_be_visible()

    (run,) = sslcore.list_runs()
    assert run.budget == 46 and run.accuracy > max(run.baseline_accuracy, 0.9)
    with Server() as server:
        page.goto(server.url)
        figure = embedding_map(page)
        page.wait_for_function("plot => plot.state.listening", arg=figure.element_handle())
        x, y = figure.evaluate(
            """plot => {
                const [trace, { xaxis, yaxis }] = [plot._fullData[0], plot._fullLayout];
                const box = plot.getBoundingClientRect();
                return [box.x + xaxis._offset + xaxis.l2p(trace.x[0]), box.y + yaxis._offset + yaxis.l2p(trace.y[0])];
            }"""
        )
        page.mouse.move(x, y, steps=3)
        page.wait_for_function("document.querySelector('.ssl-tip:not([hidden]) img')?.naturalWidth === 28")
        page.mouse.click(x, y, delay=50)
        expect(page.get_by_text("This image and its nearest neighbours")).to_be_visible()
        choose(page, "Graph")
        page.wait_for_function(
            "plot => plot.data.filter(each => each.name === 'edges').length === 11",
            arg=figure.element_handle(),
        )
        for colouring, first_trace in [
            ("Right or wrong", "right"),
            ("Pseudo-label", "none"),
            ("Confidence", ""),
            ("True class", "0"),
        ]:
            choose(page, colouring)
            page.wait_for_function(
                "([plot, name]) => plot.data.find(each => each.name !== 'edges').name === name",
                arg=[figure.element_handle(), first_trace],
            )
        page.get_by_role("slider", name="Replay the run").press("Home")
        expect(page.get_by_text("of a fixed sample of")).to_be_visible()
        page.get_by_role("link", name="Pseudo-labels").click()
        expect(page.get_by_text(re.compile(r"Guessed \d \(\d+%\); is \d")).first).to_be_visible()


def test_a_folded_method_with_its_settings_and_what_it_shows(page):
    with Server() as server:
        page.goto(server.url)
        click(page, "FixMatch")
        choose(page, "22 more methods")
        choose(page, "Semi-supervised GAN")
        expect(page.get_by_role("heading", name="Semi-supervised GAN")).to_be_visible()
        click(page, "Settings")
        expect(page.get_by_alt_text("Augmentation preview")).to_be_visible()
        choose(page, "Frozen features")
        expect(page.get_by_text("cannot run in frozen mode")).to_be_visible()
        choose(page, "From scratch")
        expect(page.get_by_text("cannot run in frozen mode")).to_be_hidden()
        for name, value in (("Steps", "12"), ("Batch size", "8")):
            page.get_by_role("spinbutton", name=name).fill(value)
            page.keyboard.press("Enter")
        page.keyboard.press("Escape")
        click(page, "Start training")
        expect(page.get_by_text("Finished after")).to_be_visible()
        expect(page.get_by_text("Generated images")).to_be_visible()
    (run,) = sslcore.list_runs()
    assert (run.recipe.method, run.recipe.steps, run.recipe.params["batch_size"]) == ("gan", 12, 8)


def test_every_way_of_labelling(page, handwriting):
    odd = "<b>*1*</b> :red[x]"
    known, given = [], {}

    def class_of(path):
        return odd if path[0] == "1" else path[0]

    with Server(handwriting) as server:
        page.goto(server.url + "/annotate")
        given |= dict(label_by_key(page, class_of, known) for _ in range(9))
        expect(page.get_by_text("9 labels. All saved.", exact=True)).to_be_visible()
        assert stored_labels(handwriting) == given
        expect(page.locator(".ssl-classes")).to_contain_text(odd)

        # One burst, with no time for the server or even the screen to catch up.
        shown = page.evaluate(
            """() => [..."12sx3z"].map((key) => {
                const path = document.querySelector("[data-part=image]").alt;
                document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
                return path;
            })"""
        )
        expect(page.get_by_text("11 labels. All saved.", exact=True)).to_be_visible()
        assert stored_labels(handwriting) == given | {shown[0]: known[0], shown[1]: known[1]}
        assert page.locator("[data-part=image]").get_attribute("alt") == shown[4]
        assert sslcore.inspect(handwriting)["excluded"] == 1
        page.keyboard.press("f")
        expect(page.get_by_alt_text("The image at full size")).to_be_visible()
        page.keyboard.press("Escape")

        choose(page, "Spot-check")
        expect(page.get_by_text("0 images checked")).to_be_visible()
        for _ in range(10):
            label_by_key(page, class_of, known)
        expect(page.get_by_text("from 10 spot-checked images")).to_be_visible()

        choose(page, "Grid")
        click(page, "Save these labels")
        expect(page.get_by_text("Saved 12 labels")).to_be_visible()
        assert len(stored_labels(handwriting)) == 33

        choose(page, "Map")
        lasso(page, embedding_map(page), 0.02, 0.5)
        page.get_by_role("combobox", name="Class").fill("lassoed")
        page.keyboard.press("Enter")
        page.get_by_role("button", name=re.compile(r"Label [1-9]")).first.click()
        expect(page.locator(".ssl-classes")).to_contain_text("lassoed")
        click(page, "Undo")
        expect(page.locator(".ssl-classes")).not_to_contain_text("lassoed")

        click(page, "Classes")
        page.get_by_label("New name").fill(known[1])
        click(page, "Rename")
        expect(page.locator(".ssl-classes span")).to_have_count(2)
        page.keyboard.press("Escape")
        page.get_by_role("link", name="Pseudo-labels").click()
        expect(page.get_by_text("these are estimates")).to_be_visible()


def test_upload_confirm_classes_import_and_fix_in_place(page, handwriting, tmp_path):
    folder = tmp_path / "by day"
    shutil.copytree(handwriting, folder / "monday")
    (folder / "tuesday").mkdir()
    Image.fromarray(np.eye(28, dtype=np.uint8) * 255).save(folder / "tuesday/line.png")
    (folder / "tuesday/cut.png").write_bytes(b"\x89PNG")
    rows = [f"{digit}-{n}.png;{digit}" for digit in (0, 1, 7) for n in range(1, 15)]
    (tmp_path / "labels.csv").write_text("\n".join(["image;class", "0-0.png;1", "gone.png;1", *rows]))

    with Server() as server:
        page.goto(server.url + "/data")
        page.locator("input[type=file]").first.set_input_files(shutil.make_archive(folder, "zip", folder))
        click(page, "Open the 1 uploaded")
        expect(page.get_by_text("1 file could not be read")).to_be_visible()
        page.get_by_text("Folder names are classes: monday, tuesday").click()
        expect(page.get_by_test_id("stMetricValue").nth(2)).to_have_text("241")
        expect(page.get_by_text("No label", exact=True)).to_be_visible()
        expect(label_file := page.locator("input[accept*='.xlsx']")).to_have_count(1)
        label_file.set_input_files(tmp_path / "labels.csv")
        click(page, "Import these labels")
        expect(page.get_by_text("Imported 43 labels")).to_be_visible()

        page.get_by_role("link", name="Pseudo-labels").click()
        page.get_by_text("Doubtful labels").click()
        expect(page.get_by_text("Labelled 1; neighbours say 0")).to_be_visible()
        page.set_viewport_size({"width": 1366, "height": 1400})  # scrolling to a menu would close it
        page.get_by_role("combobox", name="Class of image 0").click()
        page.get_by_role("option", name="0", exact=True).click()
        expect(page.get_by_text("Labelled 1; neighbours say 0")).to_be_hidden()
    (upload,) = (tmp_path / "workspace/uploads").glob("*/*.zip")
    assert stored_labels(upload)["monday/0-0.png"] == "0"


@pytest.mark.realdata
def test_from_unlabelled_flowers_to_predictions(page, real_data, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    truth = {}
    for number, file in enumerate(sorted(real_data.glob("flowers/*/*.jpg"), key=lambda each: each.name)):
        truth[shutil.copy(file, flat / f"{number}.jpg").name] = file.parent.name

    with Server(flat) as server:
        page.goto(server.url + "/annotate")
        page.locator("[data-part=image]").wait_for(timeout=900_000)
        known, given = [], {}
        for count in range(1, 26):
            given |= [label_by_key(page, truth.get, known)]
            expect(page.get_by_text(re.compile(rf"^{count} labels?\. All saved\.$"))).to_be_visible()

    with Server() as server:
        page.goto(server.url + "/annotate")
        expect(page.get_by_text("25 labels. All saved.")).to_be_visible()
        assert stored_labels(flat) == given
        click(page, "Export")
        choose(page, "Labels and the model's guesses")
        expect(page.get_by_text("1,475 guesses")).to_be_visible()
        with page.expect_download() as download:
            click(page, "Download")
        rows = list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))
    guesses = [row for row in rows if row["source"] == "model"]
    assert len(guesses) == 1475 and np.mean([row["label"] == truth[row["path"]] for row in guesses]) >= 0.92


@pytest.mark.parametrize("way", ["streamlit", "wheel"])
def test_other_ways_of_starting_it_are_local_too(page, tmp_path, monkeypatch, way):
    command = [
        sys.executable,
        "-m",
        "streamlit",
        "run",
        CHECKOUT / "app.py",
        "--server.headless=true",
        "--server.port",
    ]
    if way == "wheel":
        install = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--target",
            tmp_path / "site",
            CHECKOUT,
        ]
        subprocess.run(install, check=True)
        assert (tmp_path / "site/sslcore/dashboard/pages/train.py").exists()
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
        command = [sys.executable, "-m", "sslcore", "app", "moons", "--no-browser", "--port"]
    with Server(command=command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        page.goto(server.url)
        click(page, "Start training")
        embedding_map(page)
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        connection.request("GET", "/sslcore/plotly.js", headers={"Host": "elsewhere.example"})
        assert connection.getresponse().status == 400
    announced = re.findall(r"URL: (\S+)", server.process.stdout.read().decode())
    assert announced == [server.url]
