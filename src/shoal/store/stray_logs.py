"""Deals with a write-ahead log that another client, or Shoal 0.1, left when it was killed.

DuckDB replays a log into whatever file has the database's name, and in the storage format of 1.0 neither names the
other. So the log is first tried in memory. One that does not fit is renamed, never deleted.
"""

import logging
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import duckdb
from duckdb import DuckDBPyConnection as Connection

from shoal.duckdb_file import attach, new_connection
from shoal.permissions import copy_access
from shoal.schemas.tables import TABLES
from shoal.store.faults import is_damage
from shoal.store.migrations.layout import stored_columns
from shoal.store.waiting import partial_folder

COMPANIONS = ("", ".checkpoint", ".recovery")  # What DuckDB adds to a log's name while it folds the log in.

_RUNS = """SELECT run_id, job, based_on, n_items + n_rejects = coalesce(found, 0) FROM runs LEFT JOIN (
    SELECT run_id, count(*) AS found FROM (SELECT run_id FROM assignments UNION ALL SELECT run_id FROM rejects)
    GROUP BY run_id
) USING (run_id) ORDER BY run_id"""


class StoredRun(NamedTuple):
    run_id: int
    job: str
    based_on: int | None
    whole: bool


def log_files(db: Path) -> list[Path]:
    """DuckDB puts the suffix before a `?`, as in a URL."""
    start, mark, rest = str(db.resolve()).partition("?")
    names = [f"{start}.wal{companion}{mark}{rest}" for companion in COMPANIONS]
    return [path for path in map(Path, names) if path.is_file()]


def set_log_aside(db: Path) -> None:
    for log in log_files(db):
        aside = log.rename(log.with_name(f"{log.name}.stray-{time.time_ns()}"))
        if db.exists():
            copy_access(db, aside)
        else:
            with suppress(PermissionError):
                aside.chmod(0o600)  # Who could read its database is no longer known.
        logging.getLogger("shoal").warning("%s belongs to another database file; it is now %s.", log, aside.name)


def _stored_runs(connection: Connection) -> list[StoredRun]:
    if not {"shoal_format", "runs", "assignments", "rejects"} <= stored_columns(connection).keys():
        return []
    return [StoredRun(*row) for row in connection.execute(_RUNS).fetchall()]


def _continues(before: list[StoredRun], after: list[StoredRun]) -> bool:
    """Whether loading or pruning runs could have led from the one to the other."""
    old, new = {run.run_id: run for run in before}, {run.run_id: run for run in after}
    if len(after) - len(new) > len(before) - len(old):  # It gives a run's id a second time.
        return False
    added = [run for run in after if run.run_id not in old]
    if not all(run.whole and new.get(run.based_on or 0, run).job == run.job for run in added):
        return False
    if old.keys() - new.keys():  # A log names the rows that it deletes by their place.
        return all(run.whole for run in after if old.get(run.run_id, run).whole)
    return not added or added[0].run_id == max(old, default=0) + 1


def _rows_are_sound(connection: Connection, last_id: int) -> bool:
    """A large run's rows are in the file, and the log only points at them. So read all of those after `last_id`."""
    stored = stored_columns(connection)
    if "shoal_format" not in stored:
        return True
    for name in TABLES.keys() & stored.keys():
        if "run_id" in stored[name]:
            connection.execute(f"SELECT max(hash(t)) FROM {name} t WHERE run_id > ?", [last_id]).fetchall()
    query = """SELECT coalesce(bool_and(sound), true) FROM (
        SELECT count(item) = count(*) AND max(item) - min(item) + 1 >= count(*) AND min(item) >= 0
            AND min(confidence) >= 0 AND max(confidence) <= 1 AS sound
        FROM assignments WHERE run_id > ? GROUP BY run_id)"""
    return bool(connection.execute(query, [last_id]).fetchall()[0][0])


def _log_fits(db: Path, before: list[StoredRun]) -> bool:
    try:
        with new_connection(temp_directory="") as connection:
            attach(connection, db, "READ_ONLY", 0)
            last_id = before[-1].run_id if before else 0
            return _continues(before, _stored_runs(connection)) and _rows_are_sound(connection, last_id)
    except duckdb.Error as error:
        if isinstance(error, duckdb.IOException | duckdb.OutOfMemoryException) and not is_damage(error):
            raise
        return False


def _stamps(db: Path) -> list[int]:
    return [path.stat().st_mtime_ns for path in log_files(db)]


def check_log(db: Path, patience: float) -> None:
    """Afterwards, any log beside the database is its own."""
    file = db.resolve()
    if not log_files(db):
        return
    # Wait for a writer that is still alive. Any other error comes again below.
    with suppress(duckdb.Error), new_connection(temp_directory="") as connection:
        attach(connection, db, "READ_ONLY", patience)
    if not (logs := _stamps(db)):
        return
    with partial_folder(file) as folder, new_connection(temp_directory="") as connection:
        bare = folder / "bare.duckdb"  # Under another name, the file opens without the log.
        try:
            bare.hardlink_to(file)
        except OSError:
            shutil.copyfile(file, bare)
        attach(connection, bare, "READ_ONLY", patience)
        if not _log_fits(db, _stored_runs(connection)) and logs == _stamps(db):
            set_log_aside(db)


def fold_log(db: Path, patience: float) -> None:
    """Opened the usual way, so that DuckDB marks the log as done, and a kill cannot have it replayed twice."""
    if log_files(db):
        with new_connection(temp_directory="") as connection:
            attach(connection, db, "READ_WRITE", patience)
            connection.execute("CHECKPOINT")
