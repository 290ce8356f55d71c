"""Opens Prefect's UI without typing its password.

A private file sends the browser to a page of the server, with the secret after the `#`. That part of an address
reaches no server and no log, and the file's own address, which a browser's arguments show, holds no secret.
"""

import base64
from pathlib import Path

from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from shoal.home import home_folder
from shoal.serving.endpoint import Endpoint
from shoal.serving.prefect_internals import UI_PASSWORD_KEY
from shoal.serving.secret import write_private

PATH = "/sign-in"
PAGE = f"""<!doctype html>
<title>Shoal</title>
<script>
  if (location.hash) localStorage.setItem("{UI_PASSWORD_KEY}", location.hash.slice(1));
  location.replace("/");
</script>
"""


def write_sign_in_file(endpoint: Endpoint) -> Path:
    path = home_folder("prefect") / "open.html"
    address = f"{endpoint.origin}{PATH}#{base64.b64encode(endpoint.secret.encode()).decode()}"
    write_private(path, f'<!doctype html>\n<meta http-equiv="refresh" content="0; url={address}">\n')
    return path


class WithSignIn:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] == PATH:
            await HTMLResponse(PAGE)(scope, receive, send)
        else:
            await self._app(scope, receive, send)
