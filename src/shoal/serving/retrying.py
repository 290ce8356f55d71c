"""Repeats a request that met a busy database, rather than answering 503.

Prefect's transactions read before they write. SQLite fails such a one at once, whatever its timeout, if another has
written in between. Prefect's own client repeats the request a few times, seconds later, and its UI does not.
"""

import asyncio
import random
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

PATIENCE_SECONDS = 30
LONGEST_PAUSE = 0.2


class RetryingWhenBusy:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        received: list[Message] = []
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            if await self._answers(scope, _replaying(received, receive), send):
                return
            await asyncio.sleep(random.uniform(0, LONGEST_PAUSE))
        await self._app(scope, _replaying(received, receive), send)

    async def _answers(self, scope: Scope, receive: Receive, send: Send) -> bool:
        """False if the answer was 503, of which the client then sees nothing."""
        busy = False

        async def send_unless_busy(message: Message) -> None:
            nonlocal busy
            if message["type"] == "http.response.start":
                busy = message["status"] == 503
            if not busy:
                await send(message)

        try:
            await self._app(dict(scope), receive, send_unless_busy)  # A copy, since routing changes it.
        except Exception:
            if not busy:  # Starlette raises the database's error after it has answered.
                raise
        return not busy


def _replaying(received: list[Message], receive: Receive) -> Receive:
    """Gives what earlier attempts received, and then adds to it."""
    earlier = list(received)

    async def replay() -> Message:
        if earlier:
            return earlier.pop(0)
        received.append(await receive())
        return received[-1]

    return replay
