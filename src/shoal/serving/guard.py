"""Refuses what a foreign web page could make a browser send.

The secret is Prefect's to check. It does so on every websocket, and on all of the API but `GET /health` and `/ready`.
"""

from starlette.datastructures import Headers
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class SameOriginOnly:
    """CORS would not do: it hides answers rather than refusing requests, and leaves websockets alone."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and _is_foreign(Headers(scope=scope)):
            await PlainTextResponse("Invalid origin header", status_code=403)(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _is_foreign(headers: Headers) -> bool:
    return any(origin != f"http://{headers['host']}" for origin in headers.getlist("origin"))


def guarded(app: ASGIApp) -> ASGIApp:
    """The host may have any port, so that the UI works through an SSH tunnel."""
    return TrustedHostMiddleware(SameOriginOnly(app), allowed_hosts=["127.0.0.1", "localhost"])
