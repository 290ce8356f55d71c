"""Reading and tidying the database. Each use first finishes what an earlier one left undone, if it can write."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from duckdb import DuckDBPyConnection as Connection

from shoal.addresses import scheme_of
from shoal.errors import InputError, describe_failure, is_interruption
from shoal.schemas.tables import TABLES
from shoal.schemas.views import NEWEST_LIVE
from shoal.store.database import open_database, transaction
from shoal.store.export import mark_exports_stale, refresh_exports, stale_exports
from shoal.store.labels import NOT_LIVE
from shoal.store.waiting import waiting_folders

log = logging.getLogger("shoal")


class StillWaitingError(RuntimeError):
    """The caller's own run could not be loaded."""


@contextmanager
def writing(db: Path, patience: float | None = None, own: Path | None = None) -> Iterator[Connection]:
    """Of the runs that cannot be loaded, the folder `own` is an error and any other a warning."""
    with open_database(db, write=True, patience=patience) as connection:
        left = {}
        if waiting_folders(db):
            from shoal.store.queue import load_waiting  # Numbering needs the methods, which load slowly.

            left = load_waiting(connection, db)
        for folder, error in left.items():
            if folder != own:
                log.warning("%s still waits to be loaded: %s", folder.name, describe_failure(error))
        if own in left:
            raise StillWaitingError(describe_failure(left[own])) from left[own]
        refresh_exports(connection, db)
        yield connection


def _catch_up(db: Path) -> Exception | None:
    """Load what waits and renew stale exports, or return why that is not possible now."""
    try:
        if os.access(db.parent, os.W_OK):
            with writing(db, patience=0):
                pass
    except Exception as error:  # A lock, or a full disk: what is stored can still be read.
        if is_interruption(error):
            raise
        return error
    return None


@contextmanager
def reading(db: Path) -> Iterator[Connection]:
    if not waiting_folders(db):
        with open_database(db) as connection:
            if all(map(scheme_of, stale_exports(connection, db))):  # A query does not wait for the network.
                yield connection
                return
    failure = _catch_up(db)
    with open_database(db) as connection:
        if failure:
            count = len(waiting_folders(db))
            undone = f"{count} finished run(s) still wait to be loaded" if count else "An export is still stale"
            log.warning("%s: %s", undone, describe_failure(failure))
        yield connection


def require_job(connection: Connection, job: str, *, live: bool = True) -> None:
    """With `live`, it needs a live fit, and otherwise any."""
    query = "SELECT job, bool_or(status = 'live') FROM runs WHERE kind <> 'predict' GROUP BY job ORDER BY job"
    jobs = dict(connection.execute(query).fetchall())
    if job not in jobs:
        known = ", ".join(list(jobs)[:20]) or "none"
        raise InputError(f"the database has no fit of the job {job!r}; its jobs are: {known}")
    if live and not jobs[job]:
        raise InputError(f"the job {job!r} has only candidates: `shoal promote` makes one live")


@contextmanager
def changing(db: Path, job: str, *, live: bool = True) -> Iterator[Connection]:
    """One transaction on a job's stored results, which the exports then follow."""
    with reading(db) as connection:  # Unlike writing, this refuses to create a database.
        require_job(connection, job, live=live)
    with writing(db) as connection:
        with transaction(connection):
            yield connection
            mark_exports_stale(connection, db)
        refresh_exports(connection, db)


def drop_old_runs(connection: Connection, db: Path, *, keep: int | None, days: float | None, job: str | None) -> int:
    """Drop the commands beyond each job's newest `keep` and older than `days`; fits and predictions count apart.

    The live fits stay, and so do the latest prediction and `labels`.
    """
    doomed = f"""CREATE TEMP TABLE doomed AS SELECT run_id FROM (
            SELECT *, dense_rank() OVER (PARTITION BY job, kind = 'predict' ORDER BY newest DESC) AS age
            FROM (SELECT *, max(run_id) OVER (PARTITION BY command_id) AS newest FROM runs)
        ) WHERE age > $keep AND finished_at <= $before AND ($job IS NULL OR job = $job)
            AND run_id NOT IN (SELECT run_id FROM latest_runs UNION SELECT run_id FROM ({NEWEST_LIVE}))"""
    before = datetime.now(UTC).replace(tzinfo=None) - timedelta(days=days or 0)
    with transaction(connection):
        connection.execute(doomed, {"keep": keep or 1, "before": before, "job": job})
        connection.execute(f"DELETE FROM shoal_files WHERE run_id IN (FROM doomed) AND run_id IN ({NOT_LIVE})")
        for name, table in TABLES.items():
            if "run_id" in table.columns and name not in ("labels", "shoal_files"):
                connection.execute(f"DELETE FROM {name} WHERE run_id IN (FROM doomed)")
        [(count,)] = connection.execute("SELECT count(*) FROM doomed").fetchall()
        connection.execute("DROP TABLE doomed")
        if count:  # moved_items compares with the fit before.
            mark_exports_stale(connection, db)
    refresh_exports(connection, db)
    return int(count)
