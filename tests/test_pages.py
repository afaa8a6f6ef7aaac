"""Ordinary use of the pages: no click loses work, no figure is stale, and no page breaks or forgets."""

import http.client
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import sslcore
from sslcore.testing.toy_data import tinted
from tests.server import (
    Server,
    choose,
    click,
    embedding_map,
    fill,
    go_to,
    has_styles,
    label_by_key,
    lasso,
    point_on,
    select,
    settle,
    upload_images,
)  # fmt: skip
from tests.support import stored_labels, write_images, write_nested
from tests.test_runs import until
from tests.walk import Walk

pytestmark = pytest.mark.browser
GIVEN = {f"{digit}-{number}.png": digit for digit in "017" for number in range(4)}


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    home = tmp_path_factory.mktemp("workspace")
    with Server("--workspace", home) as server:
        yield server, home


@pytest.fixture
def visit(shared_server, page, monkeypatch):
    """Opens a page of a server that these tests share, each with data of its own."""
    server, home = shared_server
    monkeypatch.setenv("SSLCORE_HOME", str(home))

    def visit(path, data, query=""):
        page.goto(f"{server.url}/{path}?data={data}&{query}")
        page.get_by_role("combobox", name="Data").wait_for()
        settle(page)

    yield visit
    page.goto("about:blank")
    until(lambda: not any(run.status.is_active for run in sslcore.list_runs()))
    for project in sslcore.list_projects():  # or the next test's images would be taken for a copy
        sslcore.delete_project(project)


@pytest.fixture
def points(tmp_path):
    moons = sslcore.open_data("moons").data
    np.savez(tmp_path / "points.npz", x=moons.array[:500], y=moons.labels[:500])
    return tmp_path / "points.npz"


def text(page, words):
    return page.get_by_text(words).first


def double_click(page, name):
    page.get_by_role("button", name=name).first.dblclick()
    settle(page)


def on_show(page):
    return page.locator("[data-part=image]:visible").get_attribute("alt")


def runs_on(source):
    return [run for run in sslcore.list_runs() if run.source == str(source)]


def offer_sheet(page, file, labels):
    file.write_text("\n".join(["path,label", *map(",".join, labels.items())]))
    page.locator("input[accept*='.xlsx']").set_input_files(file)


def test_a_copied_or_moved_folder_is_asked_about(page, visit, handwriting, tmp_path):
    sslcore.open_data(handwriting).mark(GIVEN | {"0-9.png": "only here"})
    labels, copy = stored_labels(handwriting), shutil.copytree(handwriting, tmp_path / "copy")
    visit("data", copy)
    double_click(page, "Start without them")
    expect(text(page, "No label")).to_be_visible()
    moved = shutil.copytree(handwriting, tmp_path / "other drive")
    shutil.rmtree(handwriting)
    visit("annotate", handwriting)
    expect(text(page, "Its labels are safe")).to_be_visible()
    visit("data", moved)
    double_click(page, "It has moved")
    visit("data", handwriting)  # an old link follows
    expect(page.get_by_role("combobox", name="Data")).to_have_value("other drive")
    assert (stored_labels(moved), stored_labels(copy)) == (labels, {})


def test_an_upload_with_one_more_photo_keeps_its_labels(page, visit, tmp_path):
    def upload(count):
        write_images(tmp_path / "birds", tinted(count, 1, seed=4))
        upload_images(page, shutil.make_archive(tmp_path / "birds", "zip", tmp_path / "birds"))

    visit("data", "digits")
    upload(8)
    click(page, "Open the 1 uploaded")
    expect(page.get_by_test_id("stMetricValue").first).to_have_text("8")
    offer_sheet(page, tmp_path / "sheet.csv", {"0.png": "wren", "1.png": "tit"})
    click(page, "Import these labels")
    expect(page.get_by_test_id("stMetricValue").nth(2)).to_have_text("6")
    upload(9)
    double_click(page, "Add to “birds”")
    expect(page.get_by_test_id("stMetricValue")).to_have_text(["9", "2", "7", "0", "0"])
    expect(page.get_by_role("combobox", name="Data")).to_have_value("birds")

    upload(10)
    click(page, "Start a new project")
    click(page, "Add to that project")
    expect(page.get_by_test_id("stMetricValue")).to_have_text(["10", "2", "8", "0", "0"])


def test_an_import_shows_what_it_would_do_and_leaves_the_queue(page, visit, handwriting, tmp_path):
    sslcore.open_data(handwriting).mark(GIVEN)
    visit("annotate", handwriting)
    expect(text(page, re.compile(r"12 labels\. All saved\.$"))).to_be_visible()
    line = page.evaluate("document.querySelector('.ssl-labeller').state.line.slice(0, 4).map(item => item.path)")
    sheet = dict.fromkeys([*line, "0-0.png"], "imported")
    click(page, "Import")
    offer_sheet(page, tmp_path / "sheet.csv", sheet)
    expect(text(page, "4 labels new, 1 changed")).to_be_visible()
    assert stored_labels(handwriting) == GIVEN
    double_click(page, "Import these labels")
    expect(text(page, re.compile(r"16 labels\. All saved\.$"))).to_be_visible()
    assert on_show(page) not in line

    click(page, "Import")
    (broken := tmp_path / "broken.json").write_text("{")
    page.locator("input[accept*='.xlsx']").set_input_files(broken)
    expect(text(page, "Cannot read broken.json")).to_be_visible()
    expect(page.get_by_test_id("stAlertContentSuccess")).to_have_count(0)
    page.keyboard.press("Escape")
    settle(page)
    page.keyboard.press("z")
    expect(text(page, "Undid 5 labels from a file.")).to_be_visible()
    assert stored_labels(handwriting) == GIVEN


def test_keys_pressed_while_the_server_is_away_are_sent_again(page, handwriting):
    sslcore.open_data(handwriting).mark(GIVEN)
    page.on("dialog", lambda dialog: dialog.accept())
    with (server := Server(handwriting)):
        page.goto(server.url + "/annotate")
        expect(text(page, re.compile(r"12 labels\. All saved\.$"))).to_be_visible()
    pressed = dict(label_by_key(page, lambda path: path[0], list("017")) for _ in range(3))
    expect(page.locator("[data-part=status]")).to_have_text("3 not saved yet.")
    page.goto("about:blank")
    with server:
        page.goto(server.url + "/annotate")
        expect(text(page, "15 labels. All saved.")).to_be_visible()
        page.goto(server.url + "/playground?data=blobs&scene=Manifold")
        expect(text(page, "Done, with 2 labels")).to_be_visible()
    with server:  # a page at rest keeps its view through a restart too
        page.wait_for_timeout(1000)
        settle(page)
        go_to(page, "Data")
        expect(page.get_by_role("combobox", name="Data")).to_have_value("blobs")
    assert stored_labels(handwriting) == GIVEN | pressed


def test_keys_act_on_the_image_only_when_nobody_means_to_type(page, visit, handwriting):
    (project := sslcore.open_data(handwriting)).mark(GIVEN)
    visit("annotate", handwriting)
    expect(text(page, "12 labels. All saved.")).to_be_visible()
    click(page, "Classes")
    expect(page.get_by_label("New classes")).to_be_focused()
    page.keyboard.type("cosmos x\n", delay=20)
    expect(page.locator(".ssl-classes")).to_contain_text("cosmos x")
    page.keyboard.press("Escape")
    select(page, "Pick by", "margin")
    expect(text(page, "closest calls")).to_be_visible()
    page.get_by_role("combobox", name="Pick by").click()
    page.get_by_role("option").first.wait_for()
    page.keyboard.press("Escape")
    expect(page.get_by_role("combobox", name="Pick by")).not_to_be_focused()
    first = on_show(page)
    page.keyboard.press("2")
    second = on_show(page)
    page.keyboard.type("oxalis\n")  # with no N first
    expect(text(page, "14 labels. All saved.")).to_be_visible()
    assert stored_labels(project) == GIVEN | {first: "1", second: "oxalis"} and not project.annotations().rejected.any()


def test_the_grid_and_the_lasso_keep_work_and_styles_and_share_one_undo(page, visit, handwriting):
    (project := sslcore.open_data(handwriting)).mark(GIVEN)
    visit("annotate", handwriting, "way=Grid")
    choose(page, "Grid")
    select(page, "Class of image", "(none of these)")
    click(page, "Classes")
    fill(page, "New classes", "nine")
    page.keyboard.press("Escape")
    expect(page.locator(".ssl-classes")).to_contain_text("nine")
    project.rename_class("7", "1")
    expect(page.locator(".ssl-classes span")).to_have_count(3)
    page.reload()
    expect(page.get_by_role("combobox", name="Class of image").first).to_have_value("(none of these)")
    double_click(page, "Save these labels")
    expect(text(page, "Saved 11 labels")).to_be_visible()
    assert len(after_grid := stored_labels(handwriting)) == 23 and has_styles(page)

    choose(page, "Map")
    point_on(figure := embedding_map(page))
    lasso(page, figure, 0.02, 0.6)
    select(page, re.compile("^Class$"), "nine")
    double_click(page, re.compile(r"Label [1-9]"))
    count = len(stored_labels(handwriting)) - 23
    assert count > 1 and has_styles(page)
    other = page.context.new_page()
    other.goto(page.url.replace("annotate", "data"))
    click(other, "Undo")
    expect(text(other, f"Undid {count} labels from the map.")).to_be_visible()
    other.close()
    choose(page, "Keyboard")
    expect(text(page, "23 labels. All saved.")).to_be_visible()
    assert stored_labels(handwriting) == after_grid
    page.keyboard.press("y")
    expect(text(page, f"Redid {count} labels from the map.")).to_be_visible()

    click(page, "Export")
    names = set()
    for content in ("People's labels", "Labels and the model's guesses", "The next picks"):
        choose(page, content)
        settle(page)
        with page.expect_download() as download:
            click(page, "Download")
        names.add(download.value.suggested_filename.rpartition("-")[2])
    assert names == {"labels.csv", "guesses.csv", "picks.csv"}


def test_one_run_for_a_double_click_and_none_deleted_unasked(page, visit, points):
    first = sslcore.train(points, method="poisson", budget=4)
    visit("", points)
    fill(page, "Labels", "")
    double_click(page, "Start training")
    expect(page.get_by_role("combobox", name="Run")).to_have_value(re.compile(r"400 labels · \d"))
    assert [run.budget for run in runs_on(points)] == [400, 4]
    click(page, "More")
    double_click(page, "Delete this run")
    assert len(runs_on(points)) == 2
    double_click(page, "Delete for good")
    expect(page.get_by_role("combobox", name="Run")).to_have_value(re.compile(" 4 labels"))
    assert [run.id for run in runs_on(points)] == [first.id]
    page.go_back()
    expect(text(page, "It may have been deleted")).to_be_visible()


def test_settings_outlast_other_pages_reloads_and_back_but_not_other_data(page, visit, points):
    def setting(name):
        click(page, "Settings")
        settle(page)
        value = page.get_by_role("spinbutton", name=name).input_value()
        page.keyboard.press("Escape")
        return value

    visit("compare", points)
    fill(page, "Seeds", "2")
    click(page, "Settings")
    fill(page, "Steps", "30"), fill(page, "Pool size", "200")
    page.keyboard.press("Escape")
    go_to(page, "Data"), go_to(page, "Compare")
    assert setting("Steps") == "30"
    page.reload()
    expect(text(page, "Settings: steps 30 · pool size 200")).to_be_visible()
    assert setting("Steps") == "30"
    select(page, "Data", "blobs")
    expect(page.get_by_role("spinbutton", name="Seeds")).to_have_value("3")
    assert setting("Pool size") == "0"
    page.go_back()
    expect(page.get_by_role("spinbutton", name="Seeds")).to_have_value("2")
    assert setting("Pool size") == "200"


def test_linked_maps_keep_their_link_and_their_lasso_and_never_freeze(page, visit, points):
    study = sslcore.compare(points, ["poisson", "label-spreading"], [4, 8], 2, steps=10, pool_size=300)[0]["study"]
    page.set_viewport_size({"width": 1366, "height": 1200})
    visit("compare", points, f"study={study}&view=Maps")
    expect(page.get_by_role("button", name="Remove label-spreading")).to_have_count(2)  # the form's and the maps'
    first, last = (page.get_by_role("figure", name=f"Map of {name}") for name in ("labels only", "poisson"))
    point_on(first), point_on(last)
    first.get_by_role("button", name="Zoom in").click()
    page.get_by_role("button", name="Remove label-spreading").last.click()
    settle(page)
    page.set_viewport_size({"width": 1100, "height": 1200})
    settle(page)
    lasso(page, first)
    expect(text(page, re.compile(r"of \d+ selected"))).to_be_visible()
    select(page, "Seed", "1")
    expect(text(page, re.compile(r"disagree on \d+ of 300 images"))).to_be_visible()
    select(page, "With labels", "8")
    choose(page, "Right or wrong")
    page.get_by_role("slider", name="Replay").press("Home")
    page.wait_for_url(re.compile("replay"))
    page.reload()
    expect(page.get_by_role("combobox", name="With labels")).to_have_value("8")
    expect(page.get_by_role("combobox", name="Seed")).to_have_value("1")
    expect(page.get_by_role("radio", name="Right or wrong")).to_be_checked()
    expect(page.get_by_role("slider", name="Replay")).to_have_value("0")
    visit("compare", points, "study=compare-gone")
    expect(text(page, "no comparison “compare-gone”")).to_be_visible()


def test_a_study_with_only_its_ceiling_done_draws_and_says_what_it_waits_for(page, visit, points):
    sslcore.compare(points, ["poisson"], [4], 1, steps=10)
    visit("", points, "method=fixmatch&steps=100000")
    click(page, "Start training")
    click(page, "Pause")
    go_to(page, "Compare")
    fill(page, "Labels", "6")
    click(page, "Start")
    settle(page)
    assert page.get_by_test_id("stException").count() == 0
    expect(text(page, re.compile("Waiting for a paused run on points"))).to_be_visible()
    go_to(page, "Train")
    paused = page.url
    fill(page, "Labels", "12")
    click(page, "Start training")
    expect(text(page, re.compile("Waiting for a paused run on points.* and 1 comparison"))).to_be_visible()
    click(page, "Stop")
    page.goto(paused)
    click(page, "Stop")
    expect(page.get_by_role("combobox", name="Run")).to_have_value(re.compile("stopped"))
    visit("compare", points)
    expect(text(page, "Finished: 3 trials")).to_be_visible()


def test_a_run_shows_each_moment_as_it_was(page, visit, handwriting):
    sslcore.open_data(handwriting).mark(GIVEN)
    run = sslcore.train(handwriting, method="fixmatch", steps=12, pretrain="rotation", pretrain_steps=12)
    visit("", handwriting, f"run={run.id}&step={run.history[-2].step}&looking=true")
    figure = embedding_map(page)
    expect(text(page, "pretrained by Rotation")).to_be_visible()
    assert min(page.get_by_role("figure", name="Pseudo-labels over time").evaluate("plot => plot.data[0].x")) > 0
    expect(text(page, "Drawing the map")).to_be_hidden()
    spot = point_on(figure)
    page.mouse.move(*spot, steps=3)
    page.locator(".ssl-tip:not([hidden])").wait_for()
    page.mouse.click(*spot, delay=50)
    expect(text(page, "Only the last step's model is kept")).to_be_visible()
    expect(text(page, "Label these next")).to_be_visible()

    whole = "plot => plot.layout.xaxis.autorange"
    figure.get_by_role("button", name="Zoom in").click()
    assert not figure.evaluate(whole)
    figure.dblclick(position={"x": 30, "y": 60})
    page.wait_for_function(whole, arg=figure.element_handle())
    expect(text(page, "its nearest neighbours")).to_be_hidden()
    page.get_by_role("slider", name="Replay the run").press("Home")
    expect(text(page, "Pretraining uses no label")).to_be_visible()
    expect(text(page, "Pseudo-labels by class")).to_be_hidden()


def test_reviewing_says_what_is_stale_and_holds_its_cards_still(page, visit, handwriting):
    (project := sslcore.open_data(handwriting)).mark(GIVEN)
    run = sslcore.train(project, method="poisson")
    project.rename_class("7", "seven")
    project.mark(
        {f"{digit}-{number}.png": digit for digit in "01" for number in range(4, 30)}
        | {"0-40.png": "1", "1-40.png": "0"}
    )
    page.set_viewport_size({"width": 1366, "height": 1400})
    visit("pseudo_labels", handwriting, f"model={run.id}")
    expect(text(page, "have changed since this run began")).to_be_visible()
    expect(page.get_by_role("figure", name="By class")).to_contain_text("seven")

    visit("pseudo_labels", handwriting, "review=Doubtful+labels")
    expect(page.get_by_role("combobox", name="Model")).to_have_value(re.compile("current labels"))
    cards = page.locator(".ssl-cards figcaption")
    expect(cards.nth(1)).to_be_visible()
    before, box = cards.all_inner_texts(), page.get_by_role("combobox", name="Class of image").first
    path = project.raw.paths[int(box.get_attribute("aria-label").split()[-1])]
    box.locator("..").get_by_role("button", name="Clear").click()
    expect(text(page, "changed since these figures")).to_be_visible()
    assert path not in stored_labels(project) and cards.all_inner_texts() == before
    click(page, "Bring them up to date")
    expect(cards).to_have_count(len(before) - 1)


LOOK_UP_STAND_IN = """
import pathlib, streamlit.net_util as net
net.get_external_ip = net.get_internal_ip = lambda: pathlib.Path("looked-up").touch()
"""


def test_a_foreign_origin_is_refused_before_any_address_is_looked_up(tmp_path):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade |= {"Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ=="}
    with Server(patch=f"import os; os.chdir({str(tmp_path)!r})\n{LOOK_UP_STAND_IN}") as server:

        def status(method, path, origin, **headers):
            connection = http.client.HTTPConnection("127.0.0.1", server.port)
            connection.request(method, path, "[]" if method == "POST" else None, headers | {"Origin": origin})
            return connection.getresponse().status

        assert status("GET", "/_stcore/stream", "http://elsewhere.example", **upgrade) == 403
        assert not (tmp_path / "looked-up").exists()
        assert status("POST", "/sslcore/keys/any", "http://127.0.0.1:1") == 403
        assert status("GET", "/_stcore/stream", server.url, **upgrade) == 101


def test_a_short_random_walk(page, handwriting):
    assert len(Walk(page, handwriting, seed=0).go(50)) > 10


def test_an_unclear_folder_is_asked_about_until_someone_chooses(visit, page, tmp_path):
    visit("annotate", folder := write_nested(tmp_path / "animals"))
    click(page, "Choose the classes")
    expect(page.get_by_role("dialog").locator(".ssl-preview b")).to_have_text(
        ["birds", "mammals", "fox", "robin", "wren", "No label"]
    )
    page.get_by_role("button", name="Use these classes").dblclick()
    expect(page.get_by_text("The folders are nested")).to_have_count(0)
    go_to(page, "Data")
    page.reload()
    expect(page.get_by_text("Folder names are classes: fox, robin, wren")).to_be_visible()
    click(page, "Undo")
    expect(page.get_by_role("heading", name="Which are the classes?")).to_be_visible()
    click(page, "Label them myself")
    expect(page.get_by_role("heading", name="Which are the classes?")).to_be_hidden()
    assert sslcore.inspect(folder)["classes"] == {}


def test_a_table_among_the_images_is_offered_and_its_label_column_asked_for(visit, page, tmp_path):
    write_images(folder := tmp_path / "plots", tinted(12, 0))
    rows = (f"{n},{'ab'[n % 2]},{'xyz'[n % 3]}" for n in range(12))
    (folder / "sheet.csv").write_text("\n".join(["image_id,dx,site", *rows]))
    visit("data", folder)
    click(page, "Look at them")
    click(page, "Use site")
    expect(page.get_by_text("New classes (3)")).to_be_visible()
    click(page, "Choose the columns again")
    click(page, "Use dx")
    expect(page.get_by_text("New classes (2)")).to_be_visible()
    page.get_by_role("button", name="Import these labels").dblclick()
    expect(page.get_by_text("seems to hold labels")).to_be_hidden()
    assert sslcore.inspect(folder)["classes"] == {"a": 6, "b": 6}
    assert len(sslcore.open_data(folder).annotations().timeline.done) == 1


def test_a_project_that_began_literal_is_offered_the_better_reading(visit, page, tmp_path):
    project = sslcore.open_data(write_nested(tmp_path / "set/all").parent, class_level=2)
    project.undo()
    project.mark({"all/birds/wren/0.png": "chick"})
    with project.workspace.database() as database:
        database.execute("UPDATE project SET literal = 1 WHERE id = ?", (project.id,))
    visit("data", project.source)
    expect(page.get_by_text("the classes would be “birds”, “mammals” and “chick”")).to_be_visible()
    click(page, "Keep it as it is")
    expect(page.get_by_text("This data can be read better")).to_be_hidden()
    click(page, "Undo")
    click(page, "Use the new reading")
    click(page, "Keep these classes")
    expect(page.get_by_text("Folder names are classes: birds, mammals")).to_be_visible()
    assert sslcore.inspect(project.source)["classes"] == {"birds": 5, "mammals": 3, "chick": 1}
