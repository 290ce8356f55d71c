"""Clusters' names, which belong to their numbers."""

from duckdb import DuckDBPyConnection as Connection

from shoal.errors import InputError
from shoal.schemas.views import RUN_NAMES
from shoal.wording import listed

LONGEST_NAME = 200


def names_of(connection: Connection, run_id: int) -> dict[int, str]:
    return dict(connection.execute(f"SELECT cluster, name FROM ({RUN_NAMES}) WHERE run_id = ?", [run_id]).fetchall())


def name_cluster(connection: Connection, job: str, group: str | None, cluster: int, name: str | None) -> None:
    """Any cluster of the live fit's numbering, even one that has gone. Inside the caller's transaction."""
    if name and len(name) > LONGEST_NAME:
        raise InputError(f"the name has {len(name):,} characters, and the limit is {LONGEST_NAME}")
    groups = dict(connection.execute("SELECT group_key, numbering FROM latest_runs WHERE job = ?", [job]).fetchall())
    if None in groups and group is not None:
        raise InputError(f"the job {job!r} was run without --by, so it has no groups: leave out --group")
    if group not in groups:
        raise InputError(
            f"each group of {job!r} has its own clusters, so give --group: it has {listed(sorted(groups))}"
        )
    query = """SELECT cluster FROM clusters JOIN runs USING (run_id) WHERE numbering = $numbering
        UNION SELECT cluster FROM shoal_clusters WHERE numbering = $numbering ORDER BY 1"""
    known = [number for (number,) in connection.execute(query, {"numbering": groups[group]}).fetchall()]
    if cluster not in known:
        raise InputError(f"the job {job!r} has no cluster {cluster}; it has {listed(known, 20)}")
    own, values = "numbering = ? AND cluster = ?", [groups[group], cluster]
    connection.execute(f"DELETE FROM cluster_names WHERE {own}", values)
    if name:
        connection.execute("INSERT INTO cluster_names VALUES (?, ?, ?, ?, ?)", [job, group, *values, name])
    connection.execute(f"UPDATE labels SET name = ? WHERE {own}", [name, *values])
