"""Opens the results database: creating it, checking its format, and waiting for whoever holds it."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Connection

from shoal.duckdb_file import is_duckdb_file
from shoal.errors import DatabaseLockedError, InputError
from shoal.folders import flush_to_disk, working_folder
from shoal.home import lock_patience
from shoal.schemas.tables import FORMAT_VERSION, TABLES, VIEWS, literal, table_statements, view_comments

# Downloading an extension would contact an outside host, and 1.x clients refuse the default file format.
SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "storage_compatibility_version": "v1.0.0",
}


def _holder(message: str) -> str:
    found = re.search(r"held in (.+?) \(PID (\d+)\)", message)
    return f"{Path(found[1]).name} (PID {found[2]})" if found else "another process"


def _connect(path: Path, write: bool, patience: float) -> Connection:
    deadline = time.monotonic() + patience
    while True:
        try:
            return duckdb.connect(path, read_only=not write, config=SETTINGS)
        except duckdb.ConnectionException:
            holder = f"another connection of this process (PID {os.getpid()})"
        except duckdb.IOException as error:
            if "not a valid DuckDB database" in str(error):
                raise InputError(f"{path} is not a DuckDB database: name another with --db") from None
            if "lock" not in str(error).lower():
                raise
            holder = _holder(str(error))
        if time.monotonic() >= deadline:
            raise DatabaseLockedError(f"{path} is held by {holder}")
        time.sleep(0.1)


def _has_tables(connection: Connection, path: Path) -> bool:
    """Whether Shoal's tables are there. Raises if they are newer than this release, or could not be made."""
    query = "SELECT lower(table_name) FROM information_schema.tables WHERE table_schema = 'main'"
    names = {name for (name,) in connection.execute(query).fetchall()}
    if "shoal_format" not in names:
        if taken := names & {*TABLES, *VIEWS}:
            raise InputError(f"{path} has a table {min(taken)!r} that is not Shoal's: name another with --db")
        return False
    [(version,)] = connection.execute("SELECT max(version) FROM shoal_format").fetchall()
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, newer than this Shoal's {FORMAT_VERSION}: upgrade Shoal")
    return True


@contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    connection.begin()
    try:
        yield
    except BaseException:
        with suppress(duckdb.Error):  # A fatal error has already rolled back, and is the one to report.
            connection.rollback()
        raise
    connection.commit()


def _create_tables(connection: Connection) -> None:
    comments = view_comments()
    with transaction(connection):
        connection.execute(";".join([*table_statements(), f"INSERT INTO shoal_format VALUES ({FORMAT_VERSION})"]))
        for name, (comment, query) in VIEWS.items():
            connection.execute(f"CREATE VIEW {name} AS {query}; COMMENT ON VIEW {name} IS {literal(comment)}")
            for column in connection.view(name).columns:
                connection.execute(f'COMMENT ON COLUMN {name}."{column}" IS {literal(comments[column])}')


def _create_file(path: Path) -> None:
    """Built aside and moved in, since a kill during DuckDB's first write leaves a file that never opens."""
    from filelock import FileLock

    lock = path.with_name(f"{path.name}.lock")
    with FileLock(lock), working_folder(path.parent, f"{path.name}.partial") as folder:
        if not path.exists():
            with duckdb.connect(folder / "new.duckdb", config=SETTINGS) as connection:
                _create_tables(connection)
                connection.execute("CHECKPOINT")
            (folder / "new.duckdb").replace(path)
            flush_to_disk(path.parent)
    lock.unlink(missing_ok=True)


@contextmanager
def open_database(path: Path, *, write: bool = False, patience: float | None = None) -> Iterator[Connection]:
    if not path.exists():
        if not write:
            raise InputError(f"there is no database {path}: run a job first, or name one with --db")
        _create_file(path)
    with _connect(path, write, lock_patience() if patience is None else patience) as connection:
        if not _has_tables(connection, path):
            if not write:
                raise InputError(f"{path} holds no results from Shoal")
            _create_tables(connection)
        connection.execute("SET enable_progress_bar = false")
        yield connection


def check_destination(path: Path) -> None:
    """Refuse before any work a database that could not take the result."""
    lock_patience()
    if not path.parent.is_dir():
        raise InputError(f"the database's folder {path.parent} does not exist")
    if path.is_dir() or not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"cannot write a database at {path}")
    if path.exists():
        if not is_duckdb_file(path):
            raise InputError(f"{path} is not a DuckDB database: name another with --db")
        with suppress(DatabaseLockedError), _connect(path, False, 0) as connection:
            _has_tables(connection, path)
