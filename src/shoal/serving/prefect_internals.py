"""All that Shoal uses of Prefect beyond its public Python and REST interfaces.

`pyproject.toml` pins the minor version that this was tested with, and `tests/system/test_prefect_contract.py` says
what must hold before the pin moves. Imports are late: a client should not load the server, which takes seconds.
"""

import asyncio
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

if TYPE_CHECKING:
    from starlette.types import ASGIApp

UI_PASSWORD_KEY = "prefect-password"  # The UI keeps its password, in base64, under this key of `localStorage`.
SENDING_SECONDS = 30


def send_events() -> None:
    """Send the events and log lines that are still queued in this process."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=SENDING_SECONDS, at_exit=False)
    APILogWorker.drain_all(timeout=SENDING_SECONDS, at_exit=False)


def import_server() -> None:
    import_module("prefect.server.api.server")


def server_app(*, full: bool) -> "ASGIApp":
    """Prefect's server over the database in its home. Only a full one has the UI and the scheduler."""
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    _prepare_database(get_current_settings().home / "prefect.db")
    return create_app(ephemeral=not full, final=True)


def _prepare_database(database: Path) -> None:
    """Migrate once per Prefect version: checking takes seconds on every start otherwise."""
    import prefect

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
    from prefect.server.database import provide_database_interface

    interface = provide_database_interface()
    await interface.create_db()
    await (await interface.engine()).dispose()


@contextmanager
def settings_serialised_once() -> Iterator[None]:
    """Prefect would dump all its settings anew for each task that it sends to Dask, which is most of a task's cost."""
    from prefect.context import SettingsContext, get_settings_context

    current = get_settings_context()
    dumped = current.serialize()

    class DumpedSettings(SettingsContext):
        def serialize(self, include_secrets: bool = True) -> dict[str, Any]:
            return dumped if include_secrets else super().serialize(include_secrets)

    with DumpedSettings(profile=current.profile, settings=current.settings):
        yield
