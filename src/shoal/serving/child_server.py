"""Starts and stops a Prefect server of Shoal's own. Nothing here imports Prefect, so the two can load at once."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from shoal.errors import InputError
from shoal.folders import working_folder
from shoal.home import history_days, home_folder
from shoal.serving.endpoint import Endpoint
from shoal.serving.proxies import NO_PROXY
from shoal.serving.secret import new_secret

# Loading Prefect makes millions of objects and no garbage, so collection waits until it is done.
SERVER_PROGRAM = "import gc; gc.disable(); from shoal.serving.server_process import main; main()"
START_SECONDS = 300  # The first start creates Prefect's database, which is slow on a small machine.


class ChildServer:
    """A server on 127.0.0.1. Its port is taken at once, and requests queue there until it is up."""

    def __init__(self, secret_file: Path, *, full: bool, port: int = 0) -> None:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise InputError(
                f"cannot listen on port {port} ({os.strerror(error.errno or 0)}): choose another with --port"
            ) from None
        self.endpoint = Endpoint(listener.getsockname()[1], new_secret(secret_file))
        self.log = home_folder("prefect") / "server.log"
        arguments = [str(listener.fileno()), "full" if full else "embedded", str(secret_file)]
        with listener, self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", SERVER_PROGRAM, *arguments],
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
        settings = {
            "PREFECT_HOME": str(self.log.parent),
            "PREFECT_API_URL": self.endpoint.url,
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_SERVER_API_HOST": "127.0.0.1",
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": self.endpoint.origin,
            "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
            "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs" if full else "events",
            "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": str(round(history_days() * 86400)),
            "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": str(full),
            # After an outage it would write to every missed run, just as `serve` drops them.
            "PREFECT_SERVER_SERVICES_LATE_RUNS_ENABLED": "false",
            "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "5",
            "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": str(full),
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_ENABLED": str(full),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.log.parent / "ui"),
        }
        return others | NO_PROXY | settings

    def begin(self) -> None:
        """Until now it has only imported, and can be dropped at no cost."""
        self._input.write(b"\n")
        self._input.flush()

    def wait_until_up(self) -> None:
        import httpx

        try:
            health = httpx.get(f"{self.endpoint.url}/health", timeout=START_SECONDS, trust_env=False, verify=False)
            health.raise_for_status()
        except httpx.HTTPError:
            raise RuntimeError(f"Prefect's server did not start: see {self.log}, or use --direct") from None

    def stop(self) -> None:
        with suppress(BrokenPipeError):
            self._input.close()
        if not self._full:  # What it was sent is committed by now, and a tidy stop would take half a second.
            self.process.kill()
        self.process.wait()


@contextmanager
def embedded_server() -> Iterator[ChildServer]:
    """A server for one command, on any free port. Several can run at once, so each has a folder for its secret."""
    with working_folder(home_folder("prefect"), "embedded") as folder:
        server = ChildServer(folder / "secret", full=False)
        try:
            yield server
        finally:
            server.stop()
