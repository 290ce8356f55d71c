"""The commands that read and tidy what is stored."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from shoal.cli.options import Database
from shoal.errors import InputError
from shoal.home import cache_limit, parse_size
from shoal.schemas.job import DEFAULT_DB

JobName = Annotated[str | None, typer.Option("--job", metavar="NAME", help="Only this job.")]


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL. It can read, not change, the database.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write a .csv, .parquet or .geojson file.")
    ] = None,
    db: Database = DEFAULT_DB,
) -> None:
    """Query the results: print them, or write a file."""
    from shoal.cli.output import show_query

    show_query(Path(db), query, output)


def runs(
    job: JobName = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many to list.")] = 50,
    db: Database = DEFAULT_DB,
) -> None:
    """List the runs, newest first."""
    from shoal.cli.output import print_table
    from shoal.store.access import reading

    query = """SELECT run_id, job, kind, method, n_items, n_rejects, n_clusters, status,
            date_trunc('second', finished_at) AS "finished (UTC)", group_key, error
        FROM runs WHERE $job IS NULL OR job = $job ORDER BY run_id DESC LIMIT $limit"""
    with reading(Path(db)) as connection:
        found = connection.execute(query, {"job": job, "limit": limit})
        names, rows = [column[0] for column in found.description], found.fetchall()
    used = [index for index in range(len(names)) if not rows or any(row[index] is not None for row in rows)]
    print_table([names[index] for index in used], [[row[index] for index in used] for row in rows])


def prune(
    cache_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Shrink the cache to this, such as 500MB. Default: empty it.")
    ] = None,
    keep: Annotated[int | None, typer.Option(metavar="N", min=1, help="Drop all but each job's newest N runs.")] = None,
    older_than: Annotated[float | None, typer.Option(metavar="DAYS", min=0, help="Drop runs older than this.")] = None,
    job: JobName = None,
    db: Database = DEFAULT_DB,
) -> None:
    """Empty the cache or, when asked, drop old runs. A job's live model and its labels are never dropped."""
    from shoal.engine.cache import trim_cache

    dropping = keep is not None or older_than is not None
    limit = parse_size(cache_size, "--cache-size") if cache_size else cache_limit() if dropping else 0
    if job and not dropping:
        raise InputError("--job chooses whose runs to drop: add --keep or --older-than")
    if dropping:
        from shoal.store.access import drop_old_runs, reading, require_job, writing

        with reading(Path(db)) as connection:  # Unlike writing, this refuses to create a database.
            if job:
                require_job(connection, job, live=False)
        with writing(Path(db)) as connection:
            dropped = drop_old_runs(connection, Path(db), keep=keep, days=older_than, job=job)
        print(f"Dropped {dropped:,} run(s).")
    freed, left = trim_cache(limit)
    print(f"Freed {freed / 1e6:,.1f} MB of the cache; {left / 1e6:,.1f} MB is left.")


def report(
    job: Annotated[str, typer.Argument(metavar="JOB", help="The job's name.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.html", help="Default: JOB.html.")
    ] = None,
    group: Annotated[str | None, typer.Option(metavar="VALUE", help="For a job with --by: the group to show.")] = None,
    run: Annotated[int | None, typer.Option(metavar="N", help="Another fit, or a prediction.")] = None,
    db: Database = DEFAULT_DB,
) -> None:
    """Write one self-contained page about a job's live fit, or another of its runs."""
    from shoal.cli.output import writing_file
    from shoal.report.page import render_report
    from shoal.store.access import reading, require_job

    with reading(Path(db)) as connection:
        require_job(connection, job, live=run is None)
        page = render_report(connection, job, group, run)
    path = output or Path(f"{Path(job).name}.html")
    with writing_file(path, (".html", ".htm")) as partial:
        partial.write_text(page, encoding="utf-8")
    logging.getLogger("shoal").info("Wrote %s.", path)
