"""Times whole commands, each in its own process, in a scratch folder with its own SHOAL_HOME."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import duckdb
import psutil


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int  # Of the largest process.


class Workplace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        self.env |= {"SHOAL_HOME": str(folder / "home"), "PREFECT_HOME": str(folder / "prefect")}
        self.env |= {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}

    def python(self, *arguments: object, **env: str) -> Timing:
        with tempfile.TemporaryFile("w+") as output:
            start, peak = time.perf_counter(), 0
            command = [sys.executable, *map(str, arguments)]
            process = psutil.Popen(command, cwd=self.folder, env=self.env | env, stdout=output, stderr=output)
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(0.01)
            seconds = time.perf_counter() - start
            if process.returncode:
                output.seek(0)
                raise subprocess.SubprocessError(output.read())
        return Timing(seconds, peak)

    def shoal(self, *arguments: object, **env: str) -> Timing:
        return self.python("-m", "shoal", *arguments, **env)

    def query(self, sql: str) -> list[tuple]:
        with duckdb.connect(self.folder / "shoal.duckdb", read_only=True) as connection:
            return connection.execute(sql).fetchall()

    def forget(self) -> None:
        """Empty the cache and drop the database."""
        self.shoal("prune")
        (self.folder / "shoal.duckdb").unlink(missing_ok=True)

    @contextmanager
    def server(self) -> Iterator[None]:
        """A running Prefect server, which the commands see as configured."""
        from unittest.mock import patch

        from shoal.serving.child_server import embedded_server

        with ExitStack() as stack:
            with patch.dict(os.environ, self.env):
                server = stack.enter_context(embedded_server())
            server.begin()
            server.wait_until_up()
            settings = {"PREFECT_API_URL": server.endpoint.url, "PREFECT_API_AUTH_STRING": server.endpoint.secret}
            with patch.dict(self.env, settings):
                yield


@contextmanager
def workplace() -> Iterator[Workplace]:
    with tempfile.TemporaryDirectory() as folder:
        yield Workplace(Path(folder))
