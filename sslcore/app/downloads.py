"""Files that are made when they are asked for.

Streamlit throws such a file away after two refreshes, which on a live page can be before the browser has fetched it.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote
from weakref import WeakValueDictionary

import streamlit as st
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from sslcore.errors import UserError, plain_words


@dataclass
class _Offer:
    token: str
    make: Callable[[], bytes | str]
    file_name: str


_offers: WeakValueDictionary[str, _Offer] = WeakValueDictionary()  # each lasts as long as its tab


def download_button(label: str, make: Callable[[], bytes | str], file_name: str, help: str | None = None) -> None:
    """page.js takes the click, and finds the token in the button's key."""
    own = st.session_state.setdefault("downloads", {})
    token = own[label].token if label in own else secrets.token_hex(16)
    own[label] = _offers[token] = _Offer(token, make, file_name)
    st.button(label, key=f"download-{token}", icon=":material/download:", help=help)


def serve(request: Request) -> Response:
    if not (offer := _offers.get(request.path_params["token"])):
        return PlainTextResponse("Reload the page, and try again.", 404)
    try:
        content = offer.make()
    except (UserError, OSError) as error:
        return PlainTextResponse(plain_words(error), 409)
    return Response(content, media_type="application/octet-stream", headers={"File-Name": quote(offer.file_name)})
