"""Recognises and opens a DuckDB file, be it an input or the results."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shoal.errors import DatabaseLockedError, InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

THREAD_BYTES = 125_000_000  # The least memory that DuckDB wants for each thread.
RESERVED_NAMES = ("main", "memory", "system", "temp")


def is_duckdb_file(path: Path) -> bool:
    """By its header, before DuckDB sees it.

    DuckDB would open a CSV or Parquet file as a database in memory, where a run would vanish, and would fetch an
    extension to open another kind of database.
    """
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


def quoted(name: str) -> str:
    """`name` as a SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def plain_path(path: Path) -> str:
    """Absolute, so that DuckDB sees no prefix such as `md:` or `:memory:` in it."""
    text = str(path.resolve())
    if os.sep == "/" and "\\" in text:
        raise InputError(f"DuckDB would take the backslash in {text} for a slash: rename it")
    return text


def new_connection(**settings: Any) -> "Connection":
    """To an empty database in memory. It never downloads an extension, which would contact an outside host."""
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, **settings})
    with suppress(duckdb.InvalidInputException):  # In a notebook that lacks ipywidgets, where there is no bar.
        connection.execute("SET enable_progress_bar = false")
    return connection


def _holder(error: Exception) -> str | None:
    """Who holds the file, if that is why it did not open."""
    import duckdb

    if isinstance(error, duckdb.ResourceInUseException):
        return f"another connection of this process (PID {os.getpid()})"
    if not str(error).startswith("IO Error: Could not set lock on file"):
        return None
    found = re.search(r"Conflicting lock is held in (.+?) \(PID (\d+)\)", str(error))
    return f"{Path(found[1]).name} (PID {found[2]})" if found else "another process"


def attach(connection: "Connection", path: Path, options: str, patience: float) -> None:
    """Make the file the connection's database, waiting up to `patience` seconds for whoever holds it."""
    import duckdb

    stem = path.name.lstrip(".").partition(".")[0] or "main"
    name = quoted(f"{stem}_db" if stem.lower() in RESERVED_NAMES else stem)  # As other clients name it.
    file = plain_path(path).replace("'", "''")
    deadline = time.monotonic() + patience
    while True:
        try:
            connection.execute(f"ATTACH '{file}' AS {name} (TYPE duckdb, {options})")
            break
        except duckdb.OperationalError as error:
            if (holder := _holder(error)) is None:
                raise
        if time.monotonic() >= deadline:
            raise DatabaseLockedError(f"{path} is held by {holder}")
        time.sleep(0.1)
    connection.execute(f"USE {name}.main")
