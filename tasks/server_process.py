"""The Prefect server that Shoal starts, as a child process.

It imports, waits for a line on standard input, serves, and stops when that input closes. So it ends with its
parent even if the parent is killed. Arguments: the listening socket's descriptor, and `full` or `embedded`.
"""

import asyncio
import gc
import os
import socket
import sqlite3
import sys
import threading
import zlib
from contextlib import closing
from pathlib import Path

import prefect
import uvicorn
from filelock import FileLock
from prefect.server.api.server import create_app
from prefect.server.database import provide_database_interface

STOP_SECONDS = 10


def _stamp_of(database: Path) -> int | None:
    """None when the file is damaged."""
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")
            return int(connection.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        return None


async def _migrate() -> None:
    interface = provide_database_interface()
    await interface.create_db()
    await (await interface.engine()).dispose()


def prepare_database(database: Path) -> None:
    """Migrate once per Prefect version: checking takes seconds on every start otherwise."""
    stamp = zlib.crc32(prefect.__version__.encode()) >> 1
    with FileLock(database.with_suffix(".lock")):
        found = _stamp_of(database)
        if found == stamp:
            return
        if not found:  # Damaged, or its first migration was cut short. It holds only Prefect's own history.
            for path in database.parent.glob(f"{database.name}*"):
                path.replace(path.with_name(f"unusable-{path.name}"))
        asyncio.run(_migrate())
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            connection.execute(f"PRAGMA user_version = {stamp}")


def main() -> None:
    descriptor, mode = sys.argv[1:]
    if not sys.stdin.readline():
        os._exit(0)
    prepare_database(Path(os.environ["PREFECT_HOME"]) / "prefect.db")
    app = create_app(ephemeral=mode == "embedded", final=True)
    gc.freeze()
    gc.enable()
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2))

    def stop_with_parent() -> None:
        sys.stdin.read()
        server.should_exit = True
        threading.Event().wait(STOP_SECONDS)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run(sockets=[socket.socket(fileno=int(descriptor))])
    os._exit(0)  # Unloading Prefect's modules would take a second, and nothing is left to write.
