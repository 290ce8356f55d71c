"""Finds the Prefect server for a command: the configured one, `shoal serve`'s, or one started for the command.

Prefect is imported late here, so that a child server can load while this process does.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from filelock import FileLock, Timeout

from shoal.errors import InputError
from shoal.home import home_folder
from shoal.tasks.recording import finish_recording

# Loading Prefect makes millions of objects and no garbage, so collection waits until it is done.
SERVER_PROGRAM = "import gc; gc.disable(); from shoal.tasks.server_process import main; main()"
START_SECONDS = 300  # The first start creates Prefect's database, which is slow on a small machine.


class ChildServer:
    """A server on 127.0.0.1. Its port is taken at once, and requests queue there until it is up."""

    def __init__(self, *, full: bool, port: int = 0) -> None:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise InputError(
                f"cannot listen on port {port} ({os.strerror(error.errno or 0)}): choose another with --port"
            ) from None
        self.origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url, self.log = f"{self.origin}/api", home_folder("prefect") / "server.log"
        command = [sys.executable, "-P", "-c", SERVER_PROGRAM, str(listener.fileno())]
        with listener, self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "full" if full else "embedded"],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                cwd=self.log.parent,
                env=self._environment(full),
                process_group=0,  # Ctrl-C stops the run first; the server stays to record that.
            )
        self._input, self._full = cast(IO[bytes], self.process.stdin), full

    def _environment(self, full: bool) -> dict[str, str]:
        # The user's own Prefect settings could point this server at their database.
        others = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        return others | {
            "PREFECT_HOME": str(self.log.parent),
            "PREFECT_API_URL": self.url,
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_SERVER_API_HOST": "127.0.0.1",
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": self.origin,
            "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
            "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": str(full),
            "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "5",
            "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": str(full),
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_ENABLED": str(full),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.log.parent / "ui"),
        }

    def begin(self) -> None:
        """Until now it has only imported, and can be dropped at no cost."""
        self._input.write(b"\n")
        self._input.flush()

    def wait_until_up(self) -> None:
        import httpx

        try:
            httpx.get(f"{self.url}/health", timeout=START_SECONDS, trust_env=False, verify=False).raise_for_status()
        except httpx.HTTPError:
            raise RuntimeError(f"Prefect's server did not start: see {self.log}, or use --direct") from None

    def stop(self) -> None:
        with suppress(BrokenPipeError):
            self._input.close()
        if not self._full:  # What it was sent is committed by now, and a tidy stop would take half a second.
            self.process.kill()
        self.process.wait()


def serving_lock() -> FileLock:
    """Held by `shoal serve` while its server is up."""
    return FileLock(home_folder("prefect") / "serve.lock")


def serving_address_file() -> Path:
    return home_folder("prefect") / "serve.url"


def _served_url() -> str | None:
    try:
        with serving_lock().acquire(blocking=False):
            return None
    except Timeout:
        path = serving_address_file()
        return path.read_text() if path.exists() else None


def configured_url() -> str | None:
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


@contextmanager
def using_own_server(url: str) -> Iterator[None]:
    from prefect.settings import PREFECT_API_URL, temporary_settings

    # A proxy set for the outside world must not be sent what is meant for this machine.
    bypass = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = f"{bypass},127.0.0.1" if bypass else "127.0.0.1"
    with temporary_settings({PREFECT_API_URL: url}):
        yield


def _warm_up() -> None:
    """Use the wait for a new server to load what the first steps would load."""
    import numpy as np

    from shoal.numerics.sampling import hash_rows
    from shoal.schemas.arrow import from_rows
    from shoal.schemas.results import check_table

    hash_rows(np.zeros((1, 1)), 0)
    check_table("metrics", from_rows("metrics", [{"run_id": 0, "name": "", "value": 0}]))


class Server:
    def __init__(self, own_url: str | None, child: ChildServer | None) -> None:
        self._own_url, self._child = own_url, child

    @contextmanager
    def connected(self) -> Iterator[None]:
        if self._child:
            _warm_up()
            self._child.wait_until_up()
        with ExitStack() as stack:
            if self._own_url:
                stack.enter_context(using_own_server(self._own_url))
            stack.callback(finish_recording, server_stops=self._child is not None)
            yield


@contextmanager
def prefect_server() -> Iterator[Server]:
    served = _served_url()
    child = None if served or os.environ.get("PREFECT_API_URL") else ChildServer(full=False)
    server = Server(None, None)
    try:
        if configured_url():  # Known only now, when it comes from a profile or a settings file.
            if child:
                child.stop()
        elif child:
            child.begin()
            server = Server(child.url, child)
        else:
            server = Server(served, None)
        yield server
    finally:
        if child:
            child.stop()
