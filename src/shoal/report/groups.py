"""A job's fits, one for each value of its --by column, and the choice of one to show."""

from duckdb import DuckDBPyConnection as Connection

from shoal.errors import InputError
from shoal.report.run import Row, fetch_rows
from shoal.schemas.views import NEWEST_LIVE
from shoal.wording import listed

UNNAMED = "(none)"

# A group's last good fit stays the latest when the newest command failed on that group.
_GROUPS = f"""WITH newest AS (
    FROM ({NEWEST_LIVE}) WHERE job = $job
), fits AS (
    SELECT * FROM latest_runs WHERE job = $job
), scores AS (
    SELECT run_id, max(value) FILTER (name = 'silhouette') AS silhouette,
        max(value) FILTER (name = 'mean_confidence') AS confidence
    FROM metrics WHERE run_id IN (SELECT run_id FROM fits) GROUP BY run_id
)
SELECT coalesce(fits.group_key, newest.group_key, $unnamed) AS name,
    fits.run_id, fits.n_items, fits.n_clusters,
    coalesce(fits.n_rejects, newest.n_rejects) AS n_rejects, fits.finished_at, newest.error,
    fits.run_id IS DISTINCT FROM newest.run_id AS outdated, silhouette, confidence
FROM fits FULL JOIN newest ON fits.group_key IS NOT DISTINCT FROM newest.group_key
LEFT JOIN scores ON scores.run_id = fits.run_id
ORDER BY newest.error IS NULL, fits.n_items DESC, name"""


def list_groups(connection: Connection, job: str) -> list[Row]:
    """The failed first, then the largest. A job without --by has one."""
    return fetch_rows(connection, _GROUPS, job=job, unnamed=UNNAMED)


def choose_group(groups: list[Row], job: str, name: str | None) -> Row:
    fitted = [group for group in groups if group["run_id"] is not None]
    if not fitted:
        raise InputError(f"the database has no fit of the job {job!r}")
    if name is None:
        return max(fitted, key=lambda group: (not group["outdated"], group["n_items"]))
    names = [group["name"] for group in groups]
    if names == [UNNAMED] != [name]:
        raise InputError(f"the job {job!r} was run without --by, so it has no groups: leave out --group")
    if name not in names:
        known = listed([repr(group["name"]) for group in fitted])
        raise InputError(f"the job {job!r} has no group {name!r}; it has {known}")
    chosen = groups[names.index(name)]
    if chosen["run_id"] is None:
        raise InputError(f"the group {name!r} could not be clustered: {chosen['error']}")
    return chosen


def choose_run(connection: Connection, job: str, run_id: int, name: str | None) -> Row:
    """That run or, given a group's `name`, that group's run in the same command."""
    query = """SELECT run_id, coalesce(group_key, $unnamed) AS name, error, false AS outdated FROM runs
        WHERE job = $job AND command_id = (SELECT command_id FROM runs WHERE run_id = $run)"""
    runs = fetch_rows(connection, query, job=job, run=run_id, unnamed=UNNAMED)
    if not runs:
        raise InputError(f"the job {job!r} has no run {run_id}: `shoal runs` lists them")
    name = name or next(run["name"] for run in runs if run["run_id"] == run_id)
    return choose_group([run | {"run_id": None} if run["error"] else run for run in runs], job, name)
