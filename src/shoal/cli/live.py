"""The commands that look after a job's live fit."""

from pathlib import Path
from typing import Annotated

import typer

from shoal.cli.options import Database
from shoal.errors import CHECK_FAILED
from shoal.schemas.job import DEFAULT_DB
from shoal.text import printable

Job = Annotated[str, typer.Argument(metavar="JOB", help="The job's name.")]


def check(job: Job, db: Database = DEFAULT_DB) -> None:
    """Show the checks of a job's newest run. Exits with status 3 if any failed."""
    from shoal.cli.output import print_table
    from shoal.store.access import reading, require_job

    query = """SELECT run_id, group_key, name, passed, message FROM checks JOIN runs USING (run_id)
        WHERE command_id = (SELECT arg_max(command_id, run_id) FROM runs WHERE job = ?)
        ORDER BY passed, run_id, checks.rowid"""
    with reading(Path(db)) as connection:
        require_job(connection, job, live=False)
        rows = connection.execute(query, [job]).fetchall()
    if not rows:
        print("The job's newest run has no checks, since there was no live fit to compare it with.")
        return
    grouped = any(key is not None for _, key, *_ in rows)
    print_table(
        ["run", *["group"] * grouped, "check", "result", "what was found"],
        [
            [run, *[key] * grouped, name, "passed" if passed else "FAILED", text]
            for run, key, name, passed, text in rows
        ],
    )
    if not all(passed for *_, passed, _ in rows):
        raise typer.Exit(CHECK_FAILED)


def promote(
    job: Job,
    run: Annotated[int | None, typer.Option(metavar="N", help="The fit. Default: the newest.")] = None,
    db: Database = DEFAULT_DB,
) -> None:
    """Make a stored fit the live one: a candidate, one that was held back, or an older one to roll back."""
    from shoal.store.access import changing
    from shoal.store.promoting import promote_fit

    with changing(Path(db), job, live=False) as connection:
        promoted, replaced = promote_fit(connection, job, run)
    if promoted == replaced:
        print(printable(f"Run {promoted} is already the live fit of {job}."))
    else:
        undo = "" if replaced is None else f" --run {replaced} would bring back the one before."
        print(printable(f"Run {promoted} is now the live fit of {job}.{undo}"))


def name(
    job: Job,
    cluster: Annotated[int, typer.Argument(metavar="CLUSTER", help="Its number.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Its name. An empty one takes the name away.")],
    group: Annotated[str | None, typer.Option(metavar="VALUE", help="For a job with --by: the group.")] = None,
    db: Database = DEFAULT_DB,
) -> None:
    """Name a cluster. The name follows its number through refits, views, exports and reports."""
    from shoal.store.access import changing
    from shoal.store.names import name_cluster

    with changing(Path(db), job) as connection:
        name_cluster(connection, job, group, cluster, text.strip() or None)
    print(printable(f"Cluster {cluster} of {job} " + (f"is now {text.strip()!r}." if text.strip() else "has no name.")))
