"""A seeded random walk through the dashboard, checked after each step against a plain model of the labels.

python -m tests.walk --seed 1 --steps 500 [--photos FOLDER]
"""

import argparse
import os
import random
import re
import shutil
import tempfile
import time
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import Error as BrowserError
from playwright.sync_api import expect

import sslcore
from tests.server import (
    PATIENCE,
    SHORT_STORY,
    Server,
    embedding_map,
    has_styles,
    lasso,
    open_page,
    settle,
    upload_images,
)
from tests.support import stored_labels, write_handwriting

PAGES = {
    "Train": "", "Pseudo-labels": "pseudo_labels", "Annotate": "annotate", "Compare": "compare",
    "Playground": "playground", "Present": "present", "Data": "data",
}  # fmt: skip
NAMES = ["zero", "one", "seven", "<b>*odd*</b> :red[x]", "Ünï 猫"]
SKIP, EXCLUDE = "(skip)", "(none of these)"
GLANCE = 3000  # milliseconds. A control that a finishing run takes away is not waited for
# These have steps of their own, since they change labels, delete, or start long work.
OWN_STEPS = (
    "Undo|Redo|Save|Label \\d|Drop|Delete|Rename|Start|Import|Add|Upload|Open|Download|Report|Mask|Box|Clear "
    "|Choose the|these classes|Label them"
)
QUICK_WORK = """
import sslcore.config as config, dataclasses
def quick(settings, data, resolve=config.resolve):
    backbone = settings.mode == "finetune" or settings.mode == "frozen" != config.default_mode(data)
    mode = None if backbone and not data.is_vectors else settings.mode
    steps = min(settings.steps or 40, 60)
    return resolve(dataclasses.replace(settings, mode=mode, steps=steps, pretrain_steps=8), data)
config.resolve = quick
"""


class NotNow(Exception):
    """The page has nothing for this step, which then does not count."""


@dataclass
class Labels:
    classes: list = field(default_factory=list)
    of: dict = field(default_factory=dict)  # by path
    marks: dict = field(default_factory=dict)  # SKIP, EXCLUDE or "dropped"
    checked: set = field(default_factory=set)

    def give(self, path, name):
        if name in (SKIP, EXCLUDE, "dropped", None):
            self.marks[path] = name
            if name != SKIP:
                self.of.pop(path, None)
            if name is None:
                self.checked.discard(path)
            return
        name = next((each for each in self.classes if each.lower() == name.lower()), name)
        self.classes += [] if name in self.classes else [name]
        self.of[path], self.marks[path] = name, None


class Model:
    """What the person did, as a list of states and a place in it."""

    def __init__(self, twins):
        self.states, self.at, self._twins = [Labels()], 0, twins

    @property
    def now(self):
        return self.states[self.at]

    def change(self):
        self.states, self.at = [*self.states[: self.at + 1], deepcopy(self.now)], self.at + 1
        return self.now

    def can_move(self, step):
        return 0 <= self.at + step < len(self.states)

    def move(self, step):
        self.at += step if self.can_move(step) else 0

    def is_open(self, path):
        now, twin = self.now, self._twins.get(path)
        twin_is_out = now.marks.get(twin) in (SKIP, EXCLUDE) or (twin in now.checked and twin in now.of)
        return not (path in now.of or now.marks.get(path) or twin_is_out)


class Walk:
    def __init__(self, page, folder, seed):
        self.dice, self.folder, self.tabs, self.page = random.Random(seed), folder, [page], page
        self.taken, self.faults, self.last = Counter(), [], []
        twins = {}
        for file in sorted(folder.iterdir())[:2]:
            copy = shutil.copy(file, folder / f"copy-{file.name}")
            twins |= {file.name: Path(copy).name, Path(copy).name: file.name}
        self.project, self.model = sslcore.open_data(folder), Model(twins)
        self.paths, self.log = self.project.raw.paths, folder.parent / "server.log"
        self._listen(page)

    def go(self, steps):
        with self.log.open("a") as log:
            self.server = Server(self.folder, patch=QUICK_WORK + SHORT_STORY, stdout=log, stderr=log)
            with self.server:
                self.page.goto(f"{self.server.url}/annotate")
                settle(self.page)
                reported = 0
                while self.taken.total() < steps:
                    self._step()
                    if self.taken.total() // 100 > reported:
                        print(f"{(reported := reported + 1) * 100} steps", flush=True)
        return self.taken

    def _listen(self, page):
        page.on("pageerror", lambda error: self.faults.append(f"{error.name} {error.message} {error.stack}"))
        page.on(
            "dialog", lambda dialog: dialog.accept() if dialog.type == "beforeunload" else self.faults.append(dialog)
        )

    def _step(self):
        title, steps = self.title, dict(ANYWHERE)
        steps |= ON_PAGE.get(title, {}) | (ON_OWN_DATA.get(title, {}) if self.is_on_own_data else {})
        (step,) = self.dice.choices(list(steps), list(steps.values()))
        self.last = [*self.last[-14:], f"{step.__name__} at {self.page.url}"]
        try:
            with suppress(NotNow):
                step(self)
                self.taken[step.__name__] += 1
                self._check()
        except (AssertionError, BrowserError) as error:
            error.add_note("\n".join([f"After {self.taken.total()} steps, the last of them:", *self.last]))
            self.page.screenshot(path=self.folder.parent / "failure.png")
            raise

    def _check(self):
        settle(self.page)
        deadline = time.monotonic() + PATIENCE / 1000
        while self._stored() != self._expected() and time.monotonic() < deadline:
            self.page.wait_for_timeout(100)
        stored, expected = self._stored(), self._expected()
        differences = set(stored[0].items()) ^ set(expected[0].items()), stored[1], expected[1], stored[2] ^ expected[2]
        assert stored == expected, differences
        assert not self.faults, self.faults
        assert "Traceback" not in self.log.read_text()
        for tab in self.tabs:
            assert tab.get_by_test_id("stException").count() == 0
            assert tab.get_by_text("Something unexpected").count() == 0
        assert has_styles(self.page)

    def _stored(self):
        now = self.project.annotations()
        turned_down = {self.paths[row] for row in (now.excluded | now.skipped).nonzero()[0]}
        return stored_labels(self.project), now.data.classes, turned_down

    def _expected(self):
        now = self.model.now
        return now.of, now.classes, {path for path, mark in now.marks.items() if mark}

    @property
    def title(self):
        return next(title for title, path in PAGES.items() if urlsplit(self.page.url).path == f"/{path}")

    @property
    def view(self):
        return parse_qs(urlsplit(self.page.url).query, keep_blank_values=True)

    @property
    def is_on_own_data(self):
        return self.view.get("data") == [str(self.folder)]

    def press(self, control, timeout=PATIENCE):
        """Every other time, with a double click."""
        control.click(click_count=self.dice.choice([1, 2]), timeout=timeout)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=isinstance(name, str))

    def any_of(self, controls):
        count = (controls := controls.filter(visible=True)).count()
        return controls.nth(self.dice.randrange(count)) if count else None

    def try_to(self, act):
        """For controls that may go at any moment."""
        try:
            act()
        except BrowserError as error:
            if "Timeout" not in error.message and "not attached" not in error.message:
                raise
            raise NotNow from error
        finally:
            settle(self.page)
            self.close_menus()

    def close_menus(self):
        menus = self.page.locator("[data-testid=stPopoverBody], [role=dialog], [role=listbox]")
        for _ in range(20):
            if not menus.count():
                return
            self.page.keyboard.press("Escape")
            settle(self.page)
        raise AssertionError("a menu does not close")

    def choose_in(self, box, name):
        box.click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(name)
        self.page.get_by_role("option", name=name, exact=True).or_(
            self.page.get_by_role("option", name="Add:")
        ).first.click()
        settle(self.page)

    def way(self, name):
        radio = self.page.get_by_role("radio", name=name, exact=True)
        if not radio.is_checked():
            self.press(radio)
            settle(self.page)

    # Anywhere

    def visit(self):
        before = self.view.get("data")
        title = self.dice.choice([*PAGES, "Annotate", "Annotate", "Train"])
        self.press(self.page.get_by_test_id("stHeader").get_by_role("link", name=title))
        self.page.wait_for_url(lambda url: urlsplit(url).path == f"/{PAGES[title]}")
        settle(self.page)
        assert before is None or self.view.get("data") == before

    def reload(self):
        boxes = self.page.get_by_test_id("stMain").get_by_role("spinbutton")
        numbers, view = [box.input_value() for box in boxes.all()], self.view
        self.page.reload()
        settle(self.page)
        for place, number in enumerate(numbers):
            expect(boxes.nth(place)).to_have_value(number)
        assert view.items() <= self.view.items(), self.view

    def back(self):
        direction = self.dice.choice(["Back", "Back", "Forward"])
        if not self.page.evaluate(f"navigation.canGo{direction}"):
            raise NotNow
        self.page.evaluate(f"navigation.{direction.lower()}(), null")
        self.page.wait_for_timeout(300)

    def resize(self):
        self.page.set_viewport_size(
            {"width": self.dice.randrange(1000, 1900), "height": self.dice.randrange(720, 1200)}
        )

    def other_tab(self):
        if len(self.tabs) == 1:
            self.tabs.append(self.page.context.new_page())
            self._listen(self.tabs[1])
            self.tabs[1].goto(self.page.url)
        self.page = self.tabs[self.page is self.tabs[0]]
        self.page.bring_to_front()
        self.page.wait_for_timeout(2500)  # in which a page notices what another did

    def restart(self):
        is_labelling = self.is_on_own_data and self._labeller_is_ready()
        self.server.__exit__()
        if is_labelling:
            self._key()
            expect(self.page.locator("[data-part=status]")).to_contain_text("not saved")
        self.server.__enter__()
        for tab in self.tabs:
            tab.wait_for_timeout(1000)
            settle(tab)
            tab.get_by_test_id("stHeader").get_by_role("link", name="Data").wait_for()
        self.page.wait_for_timeout(2000)

    def other_data(self):
        if not (box := self.page.get_by_role("combobox", name="Data", exact=True)).count():
            raise NotNow
        name = "moons" if self.is_on_own_data else self.project.name
        self.choose_in(box, name)
        expect(box).to_have_value(name)

    def come_home(self):
        if self.is_on_own_data or self.title not in ON_OWN_DATA:
            raise NotNow
        self.other_data()

    def touch_a_control(self, within=None):
        page = within or self.page.get_by_test_id("stMain")
        others = page.locator("button[data-testid^=stBaseButton]:enabled, [data-testid=stPagination] button:enabled")
        boxes = page.locator("[role=combobox]:not([aria-label^=Class]):not([aria-label=Data])")
        kinds = {
            "click": page.get_by_role("radio")
            .or_(
                page.locator("summary, [data-testid=stRadio] label:has(input), [data-testid=stCheckbox] label").filter(
                    has_not_text="literally"
                )
            )
            .or_(others.filter(has_text=re.compile(r"\w"), has_not_text=re.compile(OWN_STEPS)))
            .or_(page.get_by_role("button", name=re.compile("^(Remove |Increment|Decrement)"), disabled=False)),
            "slide": page.get_by_role("slider"),
            "choose": boxes,
        }
        (kind,) = self.dice.choices(list(kinds), [each.count() + 1e-9 for each in kinds.values()])
        if not (control := self.any_of(kinds[kind])):
            raise NotNow

        def act():
            name = control.get_attribute("aria-label", timeout=GLANCE) or control.inner_text(timeout=GLANCE)
            self.last[-1] += f": {kind} {name}"
            if kind == "click":
                self.press(control, GLANCE)
            elif kind == "slide":
                control.press(self.dice.choice(["Home", "End", "ArrowLeft"]), timeout=GLANCE)
                self.page.wait_for_timeout(300)
            else:
                control.click(timeout=GLANCE)
                self.page.get_by_role("option").first.wait_for(timeout=GLANCE)
                if option := self.any_of(self.page.get_by_role("option")):
                    option.click(timeout=GLANCE)

        self.try_to(act)

    def open_a_menu(self):
        if not (menu := self.any_of(self.page.get_by_test_id("stPopoverButton"))):
            raise NotNow

        def act():
            self.press(menu, GLANCE)
            settle(self.page)
            if self.title == "Annotate":
                self.page.keyboard.type("sx1z")  # which must not act on the image
            else:
                self.touch_a_control(self.page.get_by_test_id("stPopoverBody"))

        self.try_to(act)

    def touch_a_map(self):
        if not (figure := self.any_of(self.page.locator(".ssl-plot:has(canvas)"))):
            raise NotNow

        def act():
            figure.scroll_into_view_if_needed(timeout=GLANCE)
            if not (box := figure.bounding_box(timeout=GLANCE)):
                raise NotNow
            spot = box["x"] + box["width"] * self.dice.random(), box["y"] + box["height"] * self.dice.uniform(0.2, 0.8)
            self.page.mouse.move(*spot, steps=2)
            gestures = (
                lambda: lasso(self.page, figure, 0.1, self.dice.uniform(0.3, 0.9)),
                lambda: self.page.mouse.click(*spot, delay=40),
                lambda: self.page.mouse.dblclick(*spot),
                lambda: self.page.mouse.wheel(0, -200),
            )
            self.dice.choice(gestures)()

        self.try_to(act)

    def download(self):
        if self.title == "Annotate" and self.button("Export").count():
            self.press(self.button("Export"))
            settle(self.page)
        if not (button := self.any_of(self.button(re.compile("^(Download( the .* CSV)?|Report)$")))):
            self.close_menus()
            raise NotNow
        with self.page.expect_download() as download:
            button.click()
        assert download.value.path().stat().st_size
        self.close_menus()

    # Runs and studies

    def start(self):
        if not (button := self.button(re.compile("^Start( training)?$"))).count():
            raise NotNow
        if self.title == "Compare":
            self.page.get_by_role("spinbutton", name="Seeds").fill("1")
            self.page.keyboard.press("Enter")
            settle(self.page)
        before = {run.id for run in sslcore.list_runs()}
        self.press(button)
        settle(self.page)
        assert len([run for run in sslcore.list_runs() if run.id not in before and not run.in_study]) <= 1

    def delete_a_run(self):
        if not self.button("More").count():
            raise NotNow
        viewed, is_sure = self.view["run"][0], self.dice.random() < 0.7
        before = {run.id for run in sslcore.list_runs()}
        self.press(self.button("More"))
        self.press(self.button("Delete this run"))
        self.press(self.button("Delete for good" if is_sure else "Cancel"))
        expect(self.page.get_by_role("dialog")).to_have_count(0)
        assert before - {run.id for run in sslcore.list_runs()} == ({viewed} if is_sure else set())

    # Labels

    def _labeller_is_ready(self):
        if not self.page.locator(".ssl-labeller").count():
            return False
        expect(self.page.locator("[data-part=status]")).to_contain_text("All saved.")
        is_current = "revision => document.querySelector('.ssl-labeller').state?.data.revision === revision"
        self.page.wait_for_function(is_current, arg=self.project.revision)
        expect(self.page.locator("[data-part=status]")).to_have_text(re.compile(r"All saved\.$"))
        return self.page.locator("[data-part=image]").is_visible()

    def _key(self):
        image, classes = self.page.locator("[data-part=image]"), self.model.now.classes
        if not image.is_visible():
            return
        path, kind = image.get_attribute("alt"), self.dice.choice(["digit"] * 4 + ["name", "Enter", "s", "x"])
        assert self.model.is_open(path), f"{path} is offered again"
        if kind == "digit" and classes:
            name = self.dice.choice(classes)
            self.page.keyboard.press(str(classes.index(name) + 1))
        elif kind == "Enter" and (guess := self.page.locator(".ssl-guess span").all_inner_texts()):
            (name,) = guess
            self.page.keyboard.press("Enter")
        elif kind in "sx":
            name = SKIP if kind == "s" else EXCLUDE
            self.page.keyboard.press(kind)
        else:
            name = self.dice.choice([str.upper, str])(self.dice.choice(NAMES))
            self.page.keyboard.press("n")
            self.page.keyboard.insert_text(name)
            self.page.keyboard.press("Enter")
        self.last[-1] += f", {kind} on {path}"
        (now := self.model.change()).give(path, name)
        if self.view.get("way") == ["Spot-check"] and name not in (SKIP, EXCLUDE):
            now.checked.add(path)

    def keys(self):
        self.way(self.dice.choice(["Keyboard"] * 3 + ["Spot-check"]))
        self.page.wait_for_function("document.querySelector('.ssl-labeller')?.state")
        if not self._labeller_is_ready():
            raise NotNow
        self._key()
        for _ in range(self.dice.randrange(3)):
            if key := self.dice.choice(["", "", "z", "y"]):
                self.page.keyboard.press(key)
                self.model.move(1 if key == "y" else -1)
                self._labeller_is_ready()
            else:
                self._key()

    def grid(self):
        self.way("Grid")
        boxes = self.page.get_by_role("combobox", name="Class of image")
        save = self.button("Save these labels")
        save.or_(self.page.get_by_text("No images are left")).wait_for()
        if not save.count():
            raise NotNow
        settle(self.page)
        self.choose_in(self.any_of(boxes), self.dice.choice([*self.model.now.classes, NAMES[0], SKIP, EXCLUDE]))
        if self.dice.random() < 0.5:
            return
        filled = boxes.evaluate_all("boxes => boxes.map(box => [box.ariaLabel.split(' ').at(-1), box.value])")
        self.press(save)
        now = self.model.change()
        for row, name in filled:
            if name:
                now.give(self.paths[int(row)], name)

    def lasso_and_label(self):
        self.way("Map")
        figure = embedding_map(self.page)
        figure.scroll_into_view_if_needed()
        left, began = self.dice.uniform(0.05, 0.8), self.page.evaluate("Date.now()")
        lasso(self.page, figure, left, left + 0.1)
        has_arrived = "([plot, began]) => plot.state.data.selectedAt > began && !plot.state.dragging"
        self.page.wait_for_function(has_arrived, arg=[figure.element_handle(), began])
        name = self.dice.choice(self.model.now.classes or NAMES)
        self.choose_in(self.page.get_by_role("combobox", name="Class", exact=True), name)
        rows = figure.evaluate("p => p._fullData.flatMap(t => (t.selectedpoints ?? []).map(at => t.customdata[at]))")
        if paths := [self.paths[row] for row in sorted(set(rows)) if self.model.is_open(self.paths[row])]:
            self.press(self.button(re.compile(f"^Label {len(paths)} images?$")).first)
            now = self.model.change()
            for path in paths:
                now.give(path, name)

    def edit_classes(self):
        classes, name = self.model.now.classes, self.dice.choice(NAMES)
        same = next((each for each in classes if each.lower() == name.lower()), None)
        self.press(self.button("Classes"))
        expect(self.page.get_by_label("New classes")).to_be_focused()
        settle(self.page)
        if (old := self.dice.choice([None, *classes])) and old != same:
            self.choose_in(self.page.get_by_role("combobox", name="Rename or merge"), old)
            self.page.get_by_label("New name").fill(name)
            self.press(self.button("Rename"))
            now = self.model.change()
            now.classes = [name if each == old else each for each in classes if not (same and each == old)]
            now.of = {path: same or name if label == old else label for path, label in now.of.items()}
        else:
            self.page.keyboard.press("ControlOrMeta+a")
            self.page.keyboard.type(f"{name}\n")  # without a click on the field
            if not same:
                self.model.change().classes.append(name)
        settle(self.page)
        self.close_menus()

    def import_labels(self):
        rows = {path: self.dice.choice(NAMES[:3]) for path in self.dice.sample(self.paths, 6)}
        (file := self.folder.parent / "sheet.csv").write_text(
            "\n".join(map(",".join, [("path", "label"), *rows.items()]))
        )
        if self.title == "Annotate":
            self.press(self.button("Import"))
        self.page.locator("input[accept*='.xlsx']").set_input_files(file)
        expect(self.page.get_by_text("Nothing is stored yet")).to_be_visible()
        settle(self.page)
        assert self._stored() == self._expected()
        if changed := {path: name for path, name in rows.items() if self.model.now.of.get(path, "").lower() != name}:
            self.press(self.button("Import these labels"))
            expect(self.page.get_by_text("Nothing is stored yet")).to_be_hidden()
            now = self.model.change()
            for path, name in changed.items():
                now.give(path, name)
        self.close_menus()

    def undo_or_redo(self):
        step = self.dice.choice([-1, -1, 1])
        button = self.button("Undo" if step < 0 else "Redo").filter(visible=True)
        expect(button).to_be_enabled(enabled=self.model.can_move(step))
        if not self.model.can_move(step):
            raise NotNow
        self.press(button)
        self.model.move(step)
        expect(
            self.page.get_by_test_id("stToast").filter(has_text="Undid" if step < 0 else "Redid").first
        ).to_be_visible()

    def fix_a_card(self):
        lists = self.page.get_by_role("radiogroup", name="Review")
        lists.or_(self.page.get_by_text("no guesses to review")).wait_for()
        if not (review := self.any_of(lists.get_by_role("radio").filter(has_not_text="· 0"))):
            raise NotNow
        review.click()
        settle(self.page)
        if drop := self.any_of(self.button("Drop the left one")):
            path, twin = drop.locator("xpath=ancestor::*[@data-testid='stColumn'][1]//figcaption").all_inner_texts()
            self.press(drop)
            now = self.model.change()
            if path in now.of and twin not in now.of:
                now.give(twin, now.of[path])
            now.give(path, "dropped")
        elif box := self.any_of(self.page.get_by_role("combobox", name="Class of image")):
            path, shown = self.paths[int(box.get_attribute("aria-label").split()[-1])], box.input_value()
            name = self.dice.choice(
                [each for each in (*self.model.now.classes, EXCLUDE, None) if (each or "") != shown]
            )
            if name:
                self.choose_in(box, name)
            else:
                self.press(box.locator("..").get_by_role("button", name="Clear"))
            self.model.change().give(path, name)
            settle(self.page)
            self.close_menus()

    # Projects

    def switch_the_reading(self):
        """Loose 8-bit images are the same either way, so no label may move."""
        if not (menu := self.any_of(self.page.locator("summary", has_text="Read it another way"))):
            raise NotNow
        if menu.locator("..").get_attribute("open") is None:
            menu.click()
            self.page.wait_for_timeout(600)
        was_literal = self.project.entry.choices().options.literal
        self.page.get_by_text("Read it literally", exact=True).click()
        told = "no longer read literally" if was_literal else "now read literally"
        expect(self.page.get_by_test_id("stToast").filter(has_text=told).first).to_be_visible()
        self.model.change()

    def rename_the_project(self):
        name = f"{self.dice.choice(NAMES)} {self.dice.randrange(99)}"
        self.press(self.page.locator(f".st-key-rename-{self.project.id} button").first)
        self.page.get_by_label("Project name").fill(name)
        self.press(self.button("Save the name"))
        expect(self.page.get_by_role("combobox", name="Data", exact=True)).to_have_value(name)

    def upload_and_delete(self):
        upload_images(self.page, [self.folder / each for each in self.paths[:5]])
        self.press(self.button("Open the 5 uploaded"))
        question = self.button(self.dice.choice(["It is a copy", "Start without them"]))
        question.or_(self.page.get_by_text("Uploaded, and kept")).wait_for()
        if question.count():
            self.press(question)
        expect(self.page.get_by_text("Uploaded, and kept")).to_be_visible()
        settle(self.page)
        (upload,) = (each for each in sslcore.list_projects() if each.is_upload)
        self.press(self.page.locator(f".st-key-delete-{upload.id} button").first)
        self.press(self.button("Delete for good"))
        expect(self.page.get_by_text("Uploaded, and kept")).to_be_hidden()
        assert not any(each.is_upload for each in sslcore.list_projects())


ANYWHERE = {
    Walk.visit: 7, Walk.touch_a_control: 12, Walk.open_a_menu: 4, Walk.touch_a_map: 4, Walk.reload: 2, Walk.back: 3,
    Walk.resize: 1.5, Walk.other_tab: 1.2, Walk.other_data: 1.2, Walk.come_home: 3, Walk.download: 1.5,
    Walk.restart: 0.25,
}  # fmt: skip
ON_PAGE = {"Train": {Walk.start: 5, Walk.delete_a_run: 1.5}, "Compare": {Walk.start: 3}}
ON_OWN_DATA = {
    "Annotate": {
        Walk.keys: 14, Walk.grid: 4, Walk.lasso_and_label: 3, Walk.edit_classes: 4, Walk.import_labels: 2,
        Walk.undo_or_redo: 8,
    },
    "Pseudo-labels": {Walk.fix_a_card: 14, Walk.undo_or_redo: 5},
    "Data": {
        Walk.import_labels: 4, Walk.undo_or_redo: 5, Walk.rename_the_project: 3, Walk.upload_and_delete: 3,
        Walk.switch_the_reading: 5,
    },
}  # fmt: skip


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--photos", type=Path, help="A folder of loose photos to copy, in place of handwritten digits.")
    asked, home = parser.parse_args(), Path(tempfile.mkdtemp(prefix="sslcore-walk-"))
    print(f"The workspace, the server's log and a picture of any failure are in {home}", flush=True)
    os.environ["SSLCORE_HOME"] = str(home / "workspace")
    folder = shutil.copytree(asked.photos, home / "images") if asked.photos else write_handwriting(home / "images", 150)
    if asked.photos:
        sslcore.embed(folder)
    expect.set_options(timeout=PATIENCE)
    with open_page() as page:
        print(dict(Walk(page, folder, asked.seed).go(asked.steps).most_common()))


if __name__ == "__main__":
    main()
