"""What the web server does besides pages. It imports nothing slow, so that the page paints at once."""

import gc
import os
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING

import streamlit as st
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from sslcore.app import STATIC, downloads, notices, view_state
from sslcore.app.text import mistakes_shown
from sslcore.errors import UserError, plain_words
from sslcore.imports import OPTIMISERS, slow_import

if TYPE_CHECKING:
    from sslcore.app.state import AppState

HEAD_START = 2.5  # seconds in which a browser can fetch the page before slow imports take the interpreter

_painted, _usable, _page_shown = threading.Event(), threading.Event(), threading.Event()


def _app_state() -> "AppState":
    from sslcore.app.state import app_state

    return app_state()


def _load() -> None:
    """What every page needs comes first, and what a run will need while the person looks at the page."""
    for module in ("numpy", "PIL.ImageFile"):  # Streamlit needs them for the icon, and the browser is still loading
        slow_import(module)
    _painted.wait(HEAD_START)
    try:
        with _lasting_objects():
            _app_state()
    finally:
        _usable.set()
    _page_shown.wait(HEAD_START)
    with _lasting_objects():
        slow_import(OPTIMISERS)
        slow_import("pandas")  # for Streamlit's components


@contextmanager
def _lasting_objects() -> Iterator[None]:
    """Imports make a million objects, and each full collection would stall all threads to go through them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


_loading = threading.Thread(target=_load, daemon=True)


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    # The server shares its cores with a browser. Threads that spin while they wait would stall each other.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    _loading.start()
    yield
    _usable.wait()
    _app_state().scheduler.close()
    gc.unfreeze()  # or extension modules report what was frozen as leaked


@contextmanager
def dressed_page(title: str) -> Iterator[None]:
    """A damaged file or a full disk, met anywhere on the page, is one message rather than a traceback."""
    st.logo(str(STATIC / "logo.svg"))
    st.html(_style_and_script(), unsafe_allow_javascript=True)
    view_state.load()
    if st.session_state.get("page") != title:
        st.session_state.page, st.session_state.visit = title, {}  # what a page keeps until the person leaves it
        notices.close_dialog()
    if _loading.is_alive() and not _usable.is_set():
        with st.spinner("Starting PyTorch"):
            _painted.set()
            _usable.wait()
    with mistakes_shown():
        yield
    notices.show_waiting()
    _page_shown.set()


@cache
def _style_and_script() -> str:
    """As an element of the page: Streamlit keeps a bare style sheet among its toasts, where one can replace it."""
    style = (STATIC / "page.css").read_text(encoding="utf-8")
    return f'<span id="ssl-page"></span><style>{style}</style><script type="module" src="/sslcore/page.js"></script>'


def _page_script(request: Request) -> Response:
    return FileResponse(STATIC / "page.js", media_type="text/javascript", headers={"Cache-Control": "no-cache"})


async def _keys(request: Request) -> Response:
    """Label keys come this way, as only the answer to a request tells a browser for sure that they are stored."""

    def store(actions: list[dict[str, str]]) -> object:
        _painted.set()
        _usable.wait()
        from sslcore.app.annotate import keys

        return keys.store(request.path_params["project"], actions)

    try:
        return JSONResponse(await run_in_threadpool(store, await request.json()))
    except (UserError, OSError) as error:
        return JSONResponse({"error": plain_words(error)}, 503)
    except (ValueError, KeyError, TypeError):
        return JSONResponse({"error": "The server did not understand them."}, 400)


def _plotly(request: Request) -> Response:
    file = resources.files("plotly") / "package_data" / "plotly.min.js"
    # Compressing it anew for each request would take longer than sending it.
    return FileResponse(str(file), media_type="text/javascript", headers={"Content-Encoding": "identity"})


def _image(request: Request) -> Response:
    from sslcore.app.images import encoded_image

    try:
        found = encoded_image(**request.path_params)
    except (UserError, OSError):
        found = None
    if found is None:
        return Response(status_code=404)
    # An index is named after its content, so its images never change.
    return Response(found[0], media_type=found[1], headers={"Cache-Control": "private, max-age=86400"})


ROUTES = [
    Route("/sslcore/plotly.js", _plotly),
    Route("/sslcore/page.js", _page_script),
    Route("/sslcore/image/{index}/{side:int}/{row:int}", _image),
    Route("/sslcore/download/{token}", downloads.serve, methods=["POST"]),
    Route("/sslcore/keys/{project}", _keys, methods=["POST"]),
]
