"""Who may talk to the server. On loopback: this computer's own pages. Anywhere else: whoever has the password."""

import base64
import os
import secrets

import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from sslcore.data.access import LOOPBACK, PASSWORD, ROOTS, require_protection
from sslcore.workspace.home import Workspace

HEALTH = "/_stcore/health"  # says only "ok"


def middleware() -> list[Middleware]:
    address = st.get_option("server.address")
    require_protection(address)
    if os.environ.get(ROOTS):
        os.environ[ROOTS] += f"{os.pathsep}{Workspace().uploads}"
    guards = [Middleware(SameOrigin, others=st.get_option("server.corsAllowedOrigins"))]
    if os.environ.get(PASSWORD):
        guards.append(Middleware(Password, password=os.environ[PASSWORD]))
    if address in LOOPBACK:  # refusing other Host names stops a web page from getting here by DNS rebinding
        guards.append(
            Middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1", "[::1]"], www_redirect=False)
        )
    return guards


class SameOrigin:
    """Refuses requests from other sites' pages, before Streamlit asks a web service whether they might be ours."""

    def __init__(self, app: ASGIApp, others: list[str]) -> None:
        self._app, self._others = app, others

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers() if scope["type"] == "lifespan" else Headers(scope=scope)
        origin = headers.get("origin")
        if origin is None or origin in self._others or origin.partition("://")[2] == headers.get("host"):
            await self._app(scope, receive, send)
        else:
            await _refuse(PlainTextResponse("This dashboard answers only its own pages.", 403), scope, receive, send)


async def _refuse(response: PlainTextResponse, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close", "code": 1008})
    else:
        await response(scope, receive, send)


class Password:
    """HTTP Basic, with any user name, on every route and on the socket that carries the pages."""

    def __init__(self, app: ASGIApp, password: str) -> None:
        self._app, self._password = app, password.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == HEALTH or self._knows(Headers(scope=scope)):
            await self._app(scope, receive, send)
        else:
            challenge = {"WWW-Authenticate": 'Basic realm="sslcore", charset="UTF-8"'}
            await _refuse(PlainTextResponse("This dashboard needs its password.", 401, challenge), scope, receive, send)

    def _knows(self, headers: Headers) -> bool:
        try:
            given = base64.b64decode(headers.get("authorization", "").partition(" ")[2])
        except ValueError:
            return False
        return secrets.compare_digest(given.partition(b":")[2], self._password)
