"""Real PostgreSQL and S3 servers on 127.0.0.1, each with a login, for the tests and the benchmarks."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from signal import SIGINT
from typing import Any, NamedTuple


class Server(NamedTuple):
    port: int
    user: str
    password: str


def find_program(name: str) -> str | None:
    """On the path, where Debian puts PostgreSQL, or where `.ci/run` puts MinIO."""
    others = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), Path(sys.prefix) / "servers/bin"]
    return shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), *map(str, others)]))


def _new_server() -> Server:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return Server(probe.getsockname()[1], "tester", secrets.token_hex(12))


@contextmanager
def _running(command: list[Any], log: Path, ready: str, **options: Any) -> Iterator[None]:
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, **options) as process:
        try:
            deadline = time.monotonic() + 60
            while ready not in log.read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(log.read_text())
                time.sleep(0.05)
            yield
        finally:
            process.send_signal(SIGINT)


@contextmanager
def postgresql() -> Iterator[Server]:
    server, programs = _new_server(), Path(find_program("initdb") or "").resolve().parent
    with tempfile.TemporaryDirectory() as name:
        folder, owner = Path(name), "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        (folder / "password").write_text(server.password)
        if owner:
            shutil.chown(folder, owner)
        login = ["-U", server.user, "-A", "scram-sha-256", "--pwfile", "password"]
        create = [programs / "initdb", "data", *login, "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(create, cwd=folder, user=owner, check=True, capture_output=True)
        start = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(server.port), "-k", "", "-F"]
        with _running(start, folder / "log", "ready to accept connections", cwd=folder, user=owner):
            yield server


@contextmanager
def minio() -> Iterator[Server]:
    server = _new_server()
    login = {"MINIO_ROOT_USER": server.user, "MINIO_ROOT_PASSWORD": server.password}
    with tempfile.TemporaryDirectory() as folder:
        env = login | {"HOME": folder, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        start = [find_program("minio"), "server", f"{folder}/data", "--address", f"127.0.0.1:{server.port}"]
        with _running(start, Path(folder, "log"), "API:", env=env):
            yield server
