"""Reading and tidying the database. Each use first loads what is waiting, if it can write."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from duckdb import DuckDBPyConnection as Connection

from shoal.errors import InputError, describe_failure
from shoal.schemas.tables import TABLES
from shoal.store.database import open_database, transaction
from shoal.store.waiting import waiting_folders


@contextmanager
def writing(db: Path, patience: float | None = None) -> Iterator[Connection]:
    with open_database(db, write=True, patience=patience) as connection:
        if waiting_folders(db):
            from shoal.store.loading import load_waiting  # Numbering needs the methods, which load slowly.

            load_waiting(connection, db)
        yield connection


@contextmanager
def reading(db: Path) -> Iterator[Connection]:
    if waiting_folders(db) and os.access(db.parent, os.W_OK):
        try:
            with writing(db, patience=0):
                pass
        except Exception as error:  # A lock, or a full disk: what is stored can still be read.
            count = len(waiting_folders(db))
            logging.getLogger("shoal").warning(
                "%d finished run(s) still wait to be loaded: %s", count, describe_failure(error)
            )
    with open_database(db) as connection:
        yield connection


def require_job(connection: Connection, job: str) -> None:
    jobs = [name for (name,) in connection.execute("SELECT DISTINCT job FROM latest_runs ORDER BY 1").fetchall()]
    if job not in jobs:
        raise InputError(f"the database has no fit of the job {job!r}; its jobs are: {', '.join(jobs[:20]) or 'none'}")


def drop_old_runs(connection: Connection, *, keep: int | None, days: float | None, job: str | None) -> int:
    """Drop the commands beyond each job's newest `keep` and older than `days`; fits and predictions count apart.

    The latest model of every job and group stays, and so does the latest prediction.
    """
    doomed = """CREATE TEMP TABLE doomed AS SELECT run_id FROM (
            SELECT *, dense_rank() OVER (PARTITION BY job, kind = 'predict' ORDER BY newest DESC) AS age
            FROM (SELECT *, max(run_id) OVER (PARTITION BY command_id) AS newest FROM runs)
        ) WHERE age > $keep AND finished_at <= $before AND ($job IS NULL OR job = $job)
            AND run_id NOT IN (SELECT run_id FROM latest_runs)"""
    before = datetime.now(UTC).replace(tzinfo=None) - timedelta(days=days or 0)
    with transaction(connection):
        connection.execute(doomed, {"keep": keep or 1, "before": before, "job": job})
        for name, table in TABLES.items():
            if "run_id" in table.columns:
                connection.execute(f"DELETE FROM {name} WHERE run_id IN (FROM doomed)")
    [(count,)] = connection.execute("SELECT count(*) FROM doomed").fetchall()
    connection.execute("DROP TABLE doomed; CHECKPOINT")
    return int(count)
