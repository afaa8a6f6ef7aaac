"""What the web server does besides pages. It imports nothing slow, so that the page paints at once."""

import io
import os
import threading
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager
from importlib import import_module, resources
from pathlib import Path

import streamlit as st
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from sslcore.errors import UserError

STATIC = Path(__file__).with_name("static")
THUMBNAIL, PREVIEW, FULL = 256, 1024, 8192  # the longest side, in pixels

HEAD_START = 2.5  # seconds in which a browser can fetch the page before slow imports take the interpreter

_painted = threading.Event()


def _load() -> None:
    _painted.wait(HEAD_START)
    import_module("sslcore.ui.library").library()


_loading = threading.Thread(target=_load, daemon=True)


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    # The server shares its cores with a browser. Threads that spin while they wait would stall each other.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    _loading.start()
    yield
    _loading.join()
    import_module("sslcore.ui.library").library().worker.close()


def dress_page() -> None:
    st.logo(str(STATIC / "logo.svg"))
    st.html(STATIC / "page.css")
    if _loading.is_alive():
        with st.spinner("Starting PyTorch"):
            _painted.set()
            _loading.join()


def mistakes_caught() -> AbstractContextManager[None]:
    """A damaged file or a full disk, met anywhere on a page, is one message rather than a traceback."""
    return import_module("sslcore.ui.text").mistakes_shown()


def _plotly(request: Request) -> Response:
    file = resources.files("plotly") / "package_data" / "plotly.min.js"
    return FileResponse(str(file), media_type="text/javascript")


def _image(request: Request) -> Response:
    from sslcore.ui.library import library

    side, album = request.path_params["side"], library().albums.get(request.path_params["album"])
    try:
        picture = album.picture(request.path_params["row"], side) if album and side else None
    except (UserError, OSError):
        picture = None
    if picture is None:
        return Response(status_code=404)
    picture.thumbnail((side, side))
    kind, content = "png" if max(picture.size) <= 96 else "jpeg", io.BytesIO()
    picture.save(content, kind, quality=88)
    # An album is named after its content, so its images never change.
    return Response(content.getvalue(), media_type=f"image/{kind}", headers={"Cache-Control": "private, max-age=86400"})


ROUTES = [Route("/sslcore/plotly.js", _plotly), Route("/sslcore/image/{album}/{side:int}/{row:int}", _image)]
