import csv
import http.client
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

import sslcore
from tests.server import (
    PATIENCE,
    SHORT_STORY,
    Server,
    asks_for_the_page,
    choose,
    click,
    embedding_map,
    fill,
    label_by_key,
    lasso,
    point_on,
    settle,
    upload_images,
)
from tests.support import EXAMPLES, require, stored_labels

pytestmark = pytest.mark.browser
CHECKOUT = Path(__file__).parent.parent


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
        settle(page)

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
        x, y = point_on(figure)
        page.mouse.move(x, y, steps=3)
        page.wait_for_function("document.querySelector('.ssl-tip:not([hidden]) img')?.naturalWidth === 28")
        page.mouse.click(x, y, delay=50)
        expect(page.get_by_text("This image and its nearest neighbours")).to_be_visible()
        choose(page, "Where did it look?")
        expect(page.get_by_alt_text("Class activation map")).to_be_visible()
        choose(page, "Graph")
        page.wait_for_function(
            "plot => plot.data.filter(each => each.name === 'edges').length === 11", arg=figure.element_handle()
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
        page.get_by_text(re.compile(r"\d+ more methods")).click()
        choose(page, "Semi-supervised GAN")
        expect(page.get_by_role("heading", name="Semi-supervised GAN")).to_be_visible()
        click(page, "Settings")
        expect(page.get_by_alt_text("Augmentation preview")).to_be_visible()
        choose(page, "Frozen features")
        expect(page.get_by_text("cannot run in frozen mode")).to_be_visible()
        choose(page, "From scratch")
        expect(page.get_by_text("cannot run in frozen mode")).to_be_hidden()
        settle(page)
        fill(page, "Steps", "12")
        fill(page, "Batch size", "8")
        page.keyboard.press("Escape")
        click(page, "Start training")
        expect(page.get_by_text("Finished after")).to_be_visible()
        expect(page.get_by_text("Generated images")).to_be_visible()
    (run,) = sslcore.list_runs()
    assert (run.config.method, run.config.steps, run.config.params["batch_size"]) == ("gan", 12, 8)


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
        page.wait_for_function("document.querySelector('.ssl-labeller').state.line.length > 5")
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
        settle(page)
        lasso(page, embedding_map(page), 0.02, 0.5)
        page.get_by_role("combobox", name="Class", exact=True).fill("lassoed")
        page.keyboard.press("Enter")
        page.get_by_role("button", name=re.compile(r"Label [1-9]")).first.click()
        expect(page.locator(".ssl-classes")).to_contain_text("lassoed")
        click(page, "Undo")
        expect(page.locator(".ssl-classes")).not_to_contain_text("lassoed")

        click(page, "Classes")
        expect(page.get_by_label("New classes")).to_be_focused()
        page.get_by_label("New name").fill(known[1])
        click(page, "Rename")
        expect(page.locator(".ssl-classes span")).to_have_count(2)
        page.keyboard.press("Escape")
        page.get_by_role("link", name="Pseudo-labels").click()
        expect(page.get_by_text("these are estimates")).to_be_visible()


IN_PART = """
import threading, sslcore.annotation.loader as loader, sslcore.app.state as state
state.SECONDS_FOR_A_PART, read = 0, loader.BackgroundLoader.work
def read_after_two_labels(self):
    while len(self._part.project.annotations().labelled_in_order) < 2:
        threading.Event().wait(0.1)
    read(self)
loader.BackgroundLoader.work = read_after_two_labels
"""


def test_labelling_begins_on_part_of_a_folder_and_goes_on_with_the_whole(page, handwriting):
    with Server(handwriting, patch=IN_PART) as server:
        page.goto(server.url + "/annotate")
        expect(page.get_by_text(re.compile(r"from the (\d\d|1\d\d) seen so far"))).to_be_visible()
        expect(page.get_by_role("button", name="Export")).to_be_hidden()
        known, image = [], page.locator("[data-part=image]")
        given = dict(label_by_key(page, lambda path: path[0], known) for _ in range(2))
        waiting = image.get_attribute("alt")
        expect(page.get_by_role("button", name="Export")).to_be_visible()
        expect(page.get_by_text("2 labels. All saved.", exact=True)).to_be_visible()
        assert image.get_attribute("alt") == waiting
        given |= [label_by_key(page, lambda path: path[0], known)]
        expect(page.get_by_text("3 labels. All saved.", exact=True)).to_be_visible()
    assert stored_labels(handwriting) == given


# Streamlit makes a module of each component's script. These wait for `loadComponents`.
SLOW_COMPONENTS = """
window.componentsLoaded = new Promise((resolve) => (window.loadComponents = resolve));
window.Blob = class extends Blob {
  constructor(parts, options) {
    super(options?.type === "text/javascript" ? ["await componentsLoaded;", ...parts] : parts, options);
  }
};
"""


@pytest.mark.parametrize("way", ["Keyboard", "Map"])
def test_keys_and_lasso_work_when_newer_data_overtakes_their_script(page, handwriting, way):
    project = sslcore.open_data(handwriting)
    page.add_init_script(SLOW_COMPONENTS)
    with Server(handwriting) as server:
        page.goto(f"{server.url}/annotate?way={way}")
        page.locator(".ssl-labeller" if way == "Keyboard" else ".ssl-plot").first.wait_for(state="attached")
        project.mark({"0-0.png": "0", "1-0.png": "1"})
        expect(page.get_by_text("Unknown so far")).to_be_visible()
        if way == "Map":
            expect(page.get_by_text(re.compile("^UMAP of.*boundary"))).to_be_visible()
        page.wait_for_timeout(2000)  # the model comes to rest: still newer data would hide the fault
        page.evaluate("loadComponents()")
        if way == "Keyboard":
            label_by_key(page, lambda path: "0", ["0", "1"])
            expect(page.get_by_text("3 labels. All saved.")).to_be_visible()
        else:
            lasso(page, embedding_map(page), 0.02, 0.98)
            expect(page.get_by_role("button", name=re.compile("Label [1-9]")).first).to_be_visible()


def test_keys_wait_for_a_menu_that_a_late_answer_has_shut(page, handwriting):
    held, servers = None, []

    def relay(socket):
        servers.append(socket.connect_to_server())
        socket.on_message(lambda message: servers[-1].send(message) if held is None else held.append(message))

    page.route_web_socket("**/_stcore/stream", relay)
    image, menu = page.locator("[data-part=image]"), page.get_by_test_id("stPopoverBody")
    with Server(handwriting) as server:
        page.goto(server.url + "/annotate")
        image.wait_for()
        click(page, "Import")
        settle(page)
        first, held = image.get_attribute("alt"), []
        page.keyboard.press("Escape")
        while not any(map(asks_for_the_page, held)):
            page.wait_for_timeout(50)
        escape = next(filter(asks_for_the_page, held))
        click(page, "Import")
        expect(menu).to_be_visible()
        servers[-1].send(escape)
        expect(menu).to_be_hidden()
        page.keyboard.press("x")
        assert image.get_attribute("alt") == first
        page.keyboard.press("Escape")
        page.keyboard.press("x")
        expect(image).not_to_have_attribute("alt", first)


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
        upload_images(page, shutil.make_archive(folder, "zip", folder))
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
        settle(page)
        page.get_by_role("combobox", name="Class of image 0").click()
        page.get_by_role("option", name="0", exact=True).click()
        click(page, "Bring them up to date")
        expect(page.get_by_text("Doubtful labels")).to_be_visible()
        expect(page.get_by_text("Labelled 1; neighbours say 0")).to_be_hidden()
    (upload,) = (tmp_path / "workspace/uploads").glob("*/by day")
    assert stored_labels(upload)["monday/0-0.png"] == "0"


@pytest.mark.realdata
def test_from_unlabelled_flowers_to_predictions(page, real_data, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    truth = {}
    for number, file in enumerate(sorted(real_data.glob("flowers/*/*.jpg"), key=lambda each: each.name)[::3]):
        truth[shutil.copy(file, flat / f"{number}.jpg").name] = file.parent.name

    sslcore.embed(flat)  # quicker than beside a browser
    with Server(flat) as server:
        page.goto(server.url + "/annotate")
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
        expect(page.get_by_text("475 guesses")).to_be_visible()
        with page.expect_download() as download:
            click(page, "Download")
        rows = list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))
    guesses = [row for row in rows if row["source"] == "model"]
    assert len(guesses) == 475 and np.mean([row["label"] == truth[row["path"]] for row in guesses]) >= 0.92


def test_comparing_methods_racing_strategies_and_taking_the_report_away(page, tmp_path):
    odd, digits = "=<img src=x onerror=alert(1)> </script> *1*", sslcore.open_data("digits").data
    rows = np.flatnonzero(np.isin(digits.labels, (4, 7, 9)))[:450]
    names = np.where(digits.labels[rows] == 4, odd, digits.labels[rows].astype(str))
    np.savez(tmp_path / "three.npz", images=digits.array[rows], labels=names)
    page.set_viewport_size({"width": 1366, "height": 1300})
    page.on("dialog", lambda dialog: pytest.fail("a class name ran as a script"))
    with Server(tmp_path / "three.npz") as server:
        page.goto(server.url + "/compare")
        click(page, "Settings")
        fill(page, "Steps", "30")
        page.keyboard.press("Escape")
        fill(page, "Labels", "3, 12")
        expect(page.get_by_text(re.compile(r"19 trials to train, about \d+"))).to_be_visible()
        click(page, "Start")
        expect(page.get_by_text("Finished: 19 trials")).to_be_visible()
        verdict = sslcore.compare(tmp_path / "three.npz", ["fixmatch", "poisson"], [3, 12], steps=30).verdicts[0]
        assert len(sslcore.list_runs()) == 19
        expect(page.locator(".st-key-verdict")).to_contain_text(verdict[:25])
        choose(page, "Tables")
        with page.expect_download() as download:
            click(page, "Download the results as CSV")
        assert len(list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))) == 6

        choose(page, "Maps")
        page.wait_for_url(re.compile("view=Maps"))
        page.reload()
        first, last = (page.get_by_role("figure", name=f"Map of {name}") for name in ("labels only", "poisson"))
        point_on(first), point_on(last)
        expect(page.locator(".ssl-classes")).to_contain_text(odd)
        first.get_by_role("button", name="Zoom in").click()
        zoomed = first.evaluate("plot => `${plot.layout.xaxis.range}`")
        lasso(page, first, 0.05, 0.95)
        expect(page.get_by_text(re.compile(r"disagree on \d+ of \d+ selected"))).to_be_visible()
        page.wait_for_function("plot => plot.data.some(each => each.selectedpoints?.length)", arg=last.element_handle())
        assert last.evaluate("plot => `${plot.layout.xaxis.range}`") == zoomed
        with page.expect_download() as download:
            click(page, "Report")
        download.value.save_as(tmp_path / "report.html")

        choose(page, "Picking strategies")
        expect(page.get_by_text("Which images are worth labelling?")).to_be_visible()
        sslcore.simulate(tmp_path / "three.npz", ["auto"], [3, 9], 2, method="poisson")
        page.reload()
        expect(page.get_by_text("The same without unlabelled data")).to_be_visible()

        cell = sslcore.list_runs()[0]
        page.goto(f"{server.url}/?run={cell.id}&colouring=Right+or+wrong&step={cell.history[1].step}")
        page.wait_for_function("plot => plot.data?.[0].name === 'right'", arg=embedding_map(page).element_handle())
        expect(page.get_by_role("slider", name="Replay the run")).to_have_attribute(
            "aria-valuetext", cell.history[1].moment
        )

    page.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.get_by_role("heading", level=1)).to_have_text(verdict)
    expect(page.locator("figcaption").get_by_text(odd, exact=True).first).to_be_visible()
    expect(page.locator(".film .legendtext").get_by_text(odd).first).to_be_visible()
    film = page.locator(".film").first
    film.get_by_role("slider").press("Home")
    expect(film.locator("p")).to_contain_text("step 1:" if "fixmatch" in film.inner_text() else "step 6:")
    expect(page.locator("figure img").first).to_have_js_property("naturalWidth", 28)


def test_the_playground_learns_from_a_click(page):
    with Server() as server:
        page.goto(server.url + "/playground?scene=Manifold")
        expect(page.get_by_text("Done, with 2 labels")).to_be_visible()
        expect(page.get_by_role("heading", name=re.compile(r"Poisson learning · (99|100)"))).to_be_visible()
        baseline = page.get_by_role("heading", name="Labels only").inner_text()
        spot = point_on(page.get_by_role("figure", name="Boundary: Labels only"), 0, 5)
        page.mouse.move(*spot, steps=3)
        page.locator(".ssl-tip:not([hidden])").wait_for()
        page.mouse.click(*spot, delay=50)
        expect(page.get_by_text("Done, with 3 labels")).to_be_visible()
        expect(page.get_by_role("heading", name="Labels only")).not_to_have_text(baseline)
        choose(page, "What to label next")
        expect(page.get_by_role("figure", name="Boundary: Picks by k-center").locator(".annotation")).to_have_count(6)


def test_the_story_is_told_from_real_runs_behind_a_password(page, tmp_path, monkeypatch):
    monkeypatch.setenv("SSLCORE_PASSWORD", "open sésame")
    with Server("--data-root", tmp_path, patch=SHORT_STORY) as server:
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        upgrade |= {"Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ=="}
        for path, headers, status in [
            *((path, {}, 401) for path in ("/", "/data", "/sslcore/image/a/9/0", "/media/a.png", "/sslcore/plotly.js")),
            ("/", {"Authorization": "Basic YTpi"}, 401),
            ("/_stcore/stream", upgrade, 403),
            ("/_stcore/health", {}, 200),
        ]:
            connection = http.client.HTTPConnection("127.0.0.1", server.port)
            connection.request("GET", path, headers=headers)
            assert connection.getresponse().status == status

        page = page.context.browser.new_page(http_credentials={"username": "any", "password": "open sésame"})
        page.set_default_timeout(PATIENCE)
        page.goto(server.url + "/present")
        for slide, words in enumerate(["9,960", "With unlabelled images", "Guesses learnt from", "of the 10 digits"]):
            expect(page.get_by_text(words).first).to_be_visible()
            click(page, "Next")
            page.wait_for_url(re.compile(f"slide={slide + 2}"))
        page.reload()
        expect(page.get_by_text("Well picked")).to_be_visible()
        (run,) = sslcore.list_runs()
        choose(page, "My run")
        expect(page.get_by_test_id("stMetricValue").first).to_have_text(f"{run.accuracy:.0%}")
        page.goto(server.url + "/data?data=" + str(CHECKOUT))
        expect(page.get_by_text("reads only beneath")).to_be_visible()


@pytest.mark.parametrize("way", ["streamlit", "wheel", "git"])
def test_other_ways_of_starting_it_are_local_too_and_ctrl_c_ends_them(page, tmp_path, monkeypatch, way):
    command = [sys.executable, "-m", "streamlit", "run", CHECKOUT / "app.py", "--server.headless=true", "--server.port"]
    if way != "streamlit":
        pip, source = [sys.executable, "-m", "pip", "--quiet"], f"git+{CHECKOUT.as_uri()}"
        if way == "wheel":
            subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, CHECKOUT], check=True)
            (source,) = tmp_path.glob("*.whl")
        else:
            require((CHECKOUT / ".git").exists(), "a git checkout")
        subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", source], check=True)
        assert (tmp_path / "site/sslcore/dashboard/pages/train.py").exists()
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
        command = [sys.executable, tmp_path / "site/bin/sslcore", "app", "moons", "--no-browser", "--port"]
    with Server(command=command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        page.goto(server.url)
        click(page, "Start training")
        embedding_map(page)
        if way != "streamlit":
            expect(page.get_by_text("Finished after")).to_be_visible()
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        connection.request("GET", "/sslcore/plotly.js", headers={"Host": "elsewhere.example"})
        assert connection.getresponse().status == 400
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.send_signal(signal.SIGINT)
        server.process.wait(PATIENCE / 1000)
        assert family and all(map(has_ended, family))
    assert re.findall(r"URL: (\S+)", server.process.stdout.read().decode()) == [server.url]


def has_ended(process):
    """In a container, nobody may collect an orphan."""
    psutil.wait_procs([process], timeout=2)
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_plugins_appear_with_their_controls_and_no_link_loads_one(page, handwriting, tmp_path):
    (trap := tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'loaded')!r}, 'w').close()")
    plugins = [word for file in EXAMPLES.glob("*.py") for word in ("--plugin", file)]
    with Server("moons", *plugins) as server:
        page.goto(server.url + "/?steps=20")
        click(page, "Automatic")
        choose(page, "rising-threshold")
        settle(page)
        click(page, "Settings")
        fill(page, "Start", "0.25")
        page.keyboard.press("Escape")
        click(page, "Start training")
        expect(page.get_by_text("Finished after")).to_be_visible()
        (run,) = sslcore.list_runs()
        assert (run.config.method, run.config.params["start"]) == ("rising-threshold", 0.25)

        sslcore.open_data(handwriting).mark({"0-0.png": "zero", "1-0.png": "one"})
        page.goto(f"{server.url}/annotate?data={handwriting}&strategy=doubtful-and-far")
        expect(page.get_by_text("Chosen by doubtful-and-far")).to_be_visible()
        click(page, "Parameters")
        fill(page, "Distance weight", "9")
        page.goto(f"{server.url}/annotate?data={handwriting}")  # a project has one queue
        page.wait_for_url(re.compile(r"strategy\.distance_weight=9"))

    with Server("moons") as server:
        page.goto(f"{server.url}/?run={run.id}")
        expect(page.get_by_text("Finished after")).to_be_visible()
        embedding_map(page)
        page.goto(f"{server.url}/compare?study.methods={trap}")
        expect(page.get_by_text("There is no method")).to_be_visible()
    assert not (tmp_path / "loaded").exists()


def test_opening_the_settings_keeps_a_number_that_was_set_while_they_were_closed(page):
    with Server("moons") as server:
        for link, name in (("/?method=fixmatch&steps=77", "steps"), ("/compare?study.steps=77", "study.steps")):
            page.goto(server.url + link)
            for labels in ("6", "8"):
                fill(page, "Labels", labels)
                click(page, "Settings")
                settle(page)
                expect(page.get_by_role("spinbutton", name="Steps")).to_have_value("77")
                page.keyboard.press("Escape")
                settle(page)
                assert f"{name}=77" in page.url
