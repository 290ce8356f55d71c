"""Where a server of Shoal's is, and how `shoal serve` tells other commands of its own."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from shoal.home import home_folder


@dataclass(frozen=True)
class Endpoint:
    port: int
    secret: str = field(repr=False)

    @property
    def origin(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.origin}/api"

    def is_at(self, url: str) -> bool:
        return url.rstrip("/") in (self.url, f"http://localhost:{self.port}/api")


def served_secret_file() -> Path:
    return home_folder("prefect") / "secret"


def _served_port_file() -> Path:
    return home_folder("prefect") / "serve.port"


@contextmanager
def announced(port: int) -> Iterator[None]:
    """The file counts only while it is locked, so no command is led to the port of a `serve` that was killed."""
    with _served_port_file().open("w") as file:
        print(port, file=file, flush=True)
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def served_endpoint() -> Endpoint | None:
    """The server of the `shoal serve` that is running with this SHOAL_HOME."""
    if not _served_port_file().exists():
        return None
    with _served_port_file().open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)  # Shared, or two commands would take each other for it.
        except BlockingIOError:
            return Endpoint(int(file.read()), served_secret_file().read_text())
    return None
