"""Makes a stored fit the live one."""

from duckdb import DuckDBPyConnection as Connection

from shoal.errors import InputError
from shoal.store.labels import add_labels, withdraw_labels
from shoal.wording import listed


def promote_fit(connection: Connection, job: str, run_id: int | None) -> tuple[int, int | None]:
    """With --by, all the fits of its command. Returns its first run, and that of the command that was live.

    Later fits that were live become candidates. Inside the caller's transaction.
    """
    query = """SELECT min(run_id), max(run_id), bool_or(status = 'live'), bool_and(status = 'live')
        FROM runs WHERE job = ? AND kind <> 'predict' GROUP BY command_id ORDER BY 1"""
    commands = connection.execute(query, [job]).fetchall()
    chosen = [command for command in commands if run_id is None or command[0] <= run_id <= command[1]]
    if not chosen:
        stored = listed([first for first, *_ in reversed(commands)], 12)
        raise InputError(f"run {run_id} is not a stored fit of the job {job!r}; its fits are {stored}")
    first, last, _, is_all_live = chosen[-1]
    replaced = max((command[0] for command in commands if command[2]), default=None)
    if replaced == first and is_all_live:
        return first, first
    fits = {"job": job, "first": first, "last": last}
    connection.execute(
        """UPDATE runs SET status = if(run_id <= $last, 'live', 'candidate') WHERE job = $job AND kind <> 'predict'
            AND run_id >= $first AND error IS NULL AND (run_id <= $last OR status = 'live')""",
        fits,
    )
    connection.execute(
        """UPDATE shoal_clusters known SET was_live = true FROM clusters JOIN runs USING (run_id)
        WHERE runs.job = $job AND run_id BETWEEN $first AND $last
            AND known.numbering = runs.numbering AND known.cluster = clusters.cluster""",
        fits,
    )
    if replaced is not None and replaced > last:
        withdraw_labels(connection, job)
    add_labels(connection, job, first, last)
    return first, None if replaced == first else replaced
