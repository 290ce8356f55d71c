"""Opens the results database: creating it, checking it and upgrading it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Connection

from shoal.duckdb_file import attach, is_duckdb_file, new_connection, plain_path
from shoal.errors import DatabaseLockedError, InputError
from shoal.folders import flush_to_disk
from shoal.home import lock_patience
from shoal.schemas.tables import FORMAT_VERSION
from shoal.store.faults import is_damage
from shoal.store.migrations import NO_FORMAT, check_names_are_free, stored_format, upgrade
from shoal.store.migrations.layout import show_newest_layout
from shoal.store.stray_logs import check_log, fold_log, set_log_aside
from shoal.store.waiting import partial_folder

# A log that a kill left would be replayed into any later file of the same name. So the waiting folders are the log,
# and DuckDB's own holds no more than a checkpoint's mark.
WITHOUT_LOG = "RECOVERY_MODE no_wal_writes"
FOR_OLD_CLIENTS = "STORAGE_VERSION 'v1.0.0'"  # 1.x clients refuse the default.


@contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    """When it ends the changes are in the file. Without a log, only a checkpoint puts them there."""
    connection.begin()
    try:
        yield
    except BaseException:
        with suppress(duckdb.Error):  # A fatal error has already rolled back, and is the one to report.
            connection.rollback()
        raise
    connection.commit()
    connection.execute("CHECKPOINT")


def _not_a_database(path: Path) -> InputError:
    return InputError(f"{path} is not a DuckDB database: name another with --db")


def _check_path(path: Path) -> None:
    folder = Path(plain_path(path)).parent
    if "?" in str(folder):  # It looks for the log's folder under another name.
        raise InputError(
            f"DuckDB cannot write a database in {folder}, since that has a ? in it: name another with --db"
        )


@contextmanager
def _connect(path: Path, write: bool, patience: float) -> Iterator[Connection]:
    with ExitStack() as stack:
        spill = ""  # DuckDB's own folder would be open to all. Where none can be made, reading does without.
        with suppress(OSError):
            spill = plain_path(stack.enter_context(partial_folder(path)))
        try:
            if write:
                check_log(path, patience)
                fold_log(path, patience)
            else:
                with suppress(OSError):  # A full disk or a read-only folder must not stop a reader.
                    check_log(path, patience)
            with new_connection(temp_directory=spill) as connection:
                attach(connection, path, WITHOUT_LOG if write else "READ_ONLY", patience)
                yield connection
        except duckdb.Error as error:
            if "not a valid DuckDB database" in str(error):
                raise _not_a_database(path) from None
            if is_damage(error):
                raise InputError(f"{path} is damaged: restore it from a backup, or name another with --db") from error
            raise


def _create_file(path: Path) -> None:
    """Built aside and moved in, since a kill during DuckDB's first write leaves a file that never opens."""
    from filelock import FileLock

    lock = path.with_name(f"{path.name}.lock")
    with FileLock(lock), partial_folder(path) as folder:
        if not path.exists():
            with new_connection() as connection:
                attach(connection, folder / "new.duckdb", f"{WITHOUT_LOG}, {FOR_OLD_CLIENTS}", 0)
                with transaction(connection):
                    upgrade(connection, NO_FORMAT)
            set_log_aside(path)
            (folder / "new.duckdb").replace(path)
            flush_to_disk(path.parent)
    lock.unlink(missing_ok=True)


@contextmanager
def open_database(path: Path, *, write: bool = False, patience: float | None = None) -> Iterator[Connection]:
    """It has the newest layout either way, but only a writer changes the file."""
    if write:
        _check_path(path)
    if not path.exists():
        if not write:
            raise InputError(f"there is no database {path}: run a job first, or name one with --db")
        _create_file(path)
    if path.is_dir():
        raise _not_a_database(path)
    with _connect(path, write, lock_patience() if patience is None else patience) as connection:
        version = stored_format(connection, path)
        if version == NO_FORMAT and not write:
            raise InputError(f"{path} holds no results from Shoal")
        if version < FORMAT_VERSION and write:
            check_names_are_free(connection, path, version)
            with transaction(connection):
                upgrade(connection, version)
        elif version < FORMAT_VERSION:
            show_newest_layout(connection)
        yield connection


def check_destination(path: Path) -> None:
    """Refuse before any work a database that could not take the result."""
    lock_patience()
    _check_path(path)
    if not path.parent.is_dir():
        raise InputError(f"the database's folder {path.parent} does not exist")
    if path.is_dir() or not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"cannot write a database at {path}")
    if path.exists():
        if not is_duckdb_file(path):
            raise _not_a_database(path)
        with suppress(DatabaseLockedError), _connect(path, False, 0) as connection:
            check_names_are_free(connection, path, stored_format(connection, path))
