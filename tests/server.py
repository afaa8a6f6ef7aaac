"""A real server and a real browser, for tests and benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from playwright.sync_api import sync_playwright
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE = 120_000 if os.environ.get("CI") else 30_000  # milliseconds
SHORT_STORY = """
import dataclasses, sslcore.app.present.story_work as story
story.SETTINGS, story.BUDGETS, story.SEEDS = dataclasses.replace(story.SETTINGS, steps=60), [10], 1
"""
# page.js adds the banner, and Streamlit shows a skeleton for an element whose code is on its way.
IS_LOADED = "document.querySelector('.ssl-banner') && !document.querySelector('[data-testid=stSkeleton]')"
SOFTWARE_WEBGL = ["--enable-unsafe-swiftshader"]  # the rest of the page is drawn as in any Chromium without a GPU


class Server:
    def __init__(self, *arguments, patch=None, command=None, **options):
        """`patch` is Python that runs in the server before it starts."""
        start = ("-c", f"{patch}\nimport sslcore.cli; sslcore.cli.main()") if patch else ("-m", "sslcore")
        command = command or (sys.executable, *start, "app", "--no-browser", "--port")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._command, self._options = [*command, str(self.port), *map(str, arguments)], options

    def __enter__(self):
        """It can be entered again, at the same address."""
        self.process = subprocess.Popen(self._command, start_new_session=True, **self._options)
        for _ in range(2400):
            assert self.process.poll() is None, "the server ended"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.05)
        self.__exit__()
        raise TimeoutError("the server did not start")

    def __exit__(self, *error):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)  # no chance to save anything
        self.process.wait()


@contextmanager
def open_page(width=1366, height=900, **options):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=SOFTWARE_WEBGL)
        context = browser.new_context(viewport={"width": width, "height": height}, **options)
        context.set_default_timeout(PATIENCE)
        context.on("page", lambda page: page.on("websocket", lambda socket: _follow_requests(page, socket)))
        yield context.new_page()
        browser.close()


_unanswered = {}  # by page: "asked" or "running"


def _follow_requests(page, socket):
    """A page looks at rest between asking to be drawn again and the server's start on that."""

    def sent(frame):
        if asks_for_the_page(frame):
            _unanswered[page] = "asked"

    def received(frame):
        if page not in _unanswered:
            return
        message = ForwardMsg.FromString(frame)
        if message.HasField("new_session") and not message.metadata.run.fragment_ids:
            _unanswered[page] = "running"
        has_ended = message.HasField("script_finished") and message.script_finished != message.FINISHED_EARLY_FOR_RERUN
        if has_ended and _unanswered[page] == "running":
            del _unanswered[page]

    if socket.url.endswith("/_stcore/stream"):
        _unanswered.pop(page, None)
        socket.on("framesent", sent)
        socket.on("framereceived", received)


def asks_for_the_page(frame):
    message = BackMsg.FromString(frame)
    return message.HasField("rerun_script") and not message.rerun_script.fragment_id


def click(page, name):
    page.get_by_role("button", name=name).first.click()


def choose(page, text):
    page.get_by_text(text, exact=True).first.click()


def go_to(page, title):
    page.get_by_test_id("stHeader").get_by_role("link", name=title).click()
    settle(page)


def select(page, box, option):
    page.get_by_role("combobox", name=box).first.click()
    page.get_by_role("option", name=option, exact=isinstance(option, str)).first.click()


def fill(page, name, value):
    page.get_by_role("spinbutton", name=name, exact=True).or_(page.get_by_role("textbox", name=name, exact=True)).fill(
        value
    )
    page.keyboard.press("Enter")
    settle(page)


def upload_images(page, files):
    """By its label: a page's uploaders appear in any order, and the one for label files takes a zip too."""
    page.locator("section[aria-label^='Or upload images'] input").set_input_files(files)


def settle(page):
    """Until the server has drawn the page and has been seen to rest, and the browser has loaded all its parts."""
    page.wait_for_timeout(200)
    deadline = time.monotonic() + PATIENCE / 1000
    while page in _unanswered:
        assert time.monotonic() < deadline, "the server has not drawn the page"
        page.wait_for_timeout(20)
    at_rest = page.locator("[data-test-script-state=notRunning][data-test-connection-state=CONNECTED]")
    for _ in range(2):
        at_rest.get_by_test_id("stElementContainer").first.wait_for(state="attached")
        page.wait_for_timeout(40)
    page.wait_for_function(IS_LOADED)


def has_styles(page):
    padding = "getComputedStyle(document.querySelector('[data-testid=stMainBlockContainer]')).paddingLeft"
    return page.evaluate(padding) == "30px"


def embedding_map(page):
    figure = page.get_by_role("figure", name="Embedding map")
    figure.locator("canvas").first.wait_for()
    wait_for_map(figure)
    return figure


def wait_for_map(figure):
    """Until it listens, and has found its size and place."""
    fits = "Math.abs(plot._fullLayout.width - plot.offsetWidth) < 2"
    figure.page.wait_for_function(
        f"plot => plot.state?.listening && {fits} && {IS_LOADED}", arg=figure.element_handle()
    )


def lasso(page, figure, left=0.2, right=0.8):
    box = figure.bounding_box()
    corners = [(left, 0.15), (right, 0.15), (right, 0.8), (left, 0.8), (left, 0.17)]
    path = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in corners]
    page.mouse.move(*path[0])
    page.mouse.down()
    for corner in path[1:]:
        page.mouse.move(*corner, steps=3)
    page.mouse.up()


def label_by_key(page, class_of, known):
    """Label the image on show: by number key, or by typing its class if that is new."""
    image = page.locator("[data-part=image]")
    image.wait_for()
    path = image.get_attribute("alt")
    name = class_of(path)
    if name in known:
        page.keyboard.press(str((known.index(name) + 1) % 10))
    else:
        known.append(name)
        page.keyboard.press("n")
        page.keyboard.type(name + "\n")
    return path, name


def point_on(figure, trace=0, number=0):
    """Where a point of a map is on the screen."""
    wait_for_map(figure)
    return figure.evaluate(
        """(plot, [number, point]) => {
            const [trace, { xaxis, yaxis }] = [plot._fullData.at(number), plot._fullLayout];
            const box = plot.getBoundingClientRect();
            const [x, y] = [xaxis.l2p(trace.x[point]), yaxis.l2p(trace.y[point])];
            return [box.x + xaxis._offset + x, box.y + yaxis._offset + y];
        }""",
        [trace, number],
    )
