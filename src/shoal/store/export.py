"""A Parquet copy of the latest results, for readers who stay connected and would block the database.

The transaction that changes the results also marks their export as stale, and the mark is cleared once every file is
replaced. So the next command makes up for a kill or a failure in between.
"""

import logging
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Connection

from shoal.addresses import scheme_of
from shoal.duckdb_file import plain_path
from shoal.errors import InputError
from shoal.folders import flush_to_disk, replacing
from shoal.network import UnreachableError
from shoal.permissions import copy_access
from shoal.schemas.views import EXPORTS
from shoal.store.database import transaction
from shoal.store.waiting import partial_folder


def holds_export(folder: str) -> bool:
    try:
        return (Path(folder) / "latest_runs.parquet").is_file()
    except (OSError, ValueError):
        return False


def _identity(db: Path) -> str:
    """A copy of the database must not write over the original's exports."""
    return str(db.resolve())


def record_export(connection: Connection, db: Path, job: str, kind: str, folder: str | None) -> None:
    """What a job's newest command asked for. An earlier folder is forgotten, once it has had its last try."""
    connection.execute("DELETE FROM shoal_exports WHERE job = ? AND kind = ? AND NOT stale", [job, kind])
    connection.execute("UPDATE shoal_exports SET job = NULL WHERE job = ? AND kind = ?", [job, kind])
    if folder is not None:
        insert = 'INSERT INTO shoal_exports (folder, "database", job, kind, stale) VALUES (?, ?, ?, ?, true)'
        connection.execute(insert, [folder, _identity(db), job, kind])


def mark_exports_stale(connection: Connection, db: Path) -> None:
    """Those that the user has not removed from this machine."""
    for (folder,) in connection.execute("SELECT DISTINCT folder FROM shoal_exports").fetchall():
        if scheme_of(folder) or holds_export(folder):
            update = 'UPDATE shoal_exports SET stale = true WHERE folder = ? AND "database" = ?'
            connection.execute(update, [folder, _identity(db)])


def stale_exports(connection: Connection, db: Path) -> list[str]:
    query = 'SELECT DISTINCT folder FROM shoal_exports WHERE stale AND "database" = ? ORDER BY 1'
    return [folder for (folder,) in connection.execute(query, [_identity(db)]).fetchall()]


def _write_export(connection: Connection, db: Path, folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(parents=True)
        copy_access(db, folder)
    for name, query in EXPORTS.items():
        with replacing(folder / f"{name}.parquet", like=db) as partial:
            connection.sql(query).write_parquet(plain_path(partial))
    flush_to_disk(folder)


def _upload_export(connection: Connection, db: Path, address: str) -> None:
    from shoal.object_store import Bucket  # Arrow is slow to import, and most commands need none of it.

    bucket = Bucket(address)
    with partial_folder(db) as folder:
        for name, query in EXPORTS.items():
            connection.sql(query).write_parquet(plain_path(folder / "file"))
            bucket.upload(folder / "file", f"{bucket.path}/{name}.parquet")


def refresh_exports(connection: Connection, db: Path) -> None:
    """A failure is only reported: the results themselves are safe in the database."""
    folders, written = stale_exports(connection, db), []
    for folder in folders:
        try:
            if scheme_of(folder):
                _upload_export(connection, db, folder)
            else:
                _write_export(connection, db, Path(folder))
            written.append(folder)
        except (OSError, InputError, UnreachableError, duckdb.OperationalError) as error:
            logging.getLogger("shoal").warning("The export to %s failed, and will be tried again: %s", folder, error)
    if folders:
        with transaction(connection):
            update = 'UPDATE shoal_exports SET stale = false WHERE folder IN ? AND "database" = ?'
            connection.execute(update, [written, _identity(db)])
            connection.execute("DELETE FROM shoal_exports WHERE job IS NULL")
