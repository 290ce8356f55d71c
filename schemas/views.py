"""The database's views, and the queries behind an export."""

from shoal.schemas.tables import TABLES

# The newest command that went live says which groups a job has. Each shows its last live fit.
NEWEST_LIVE = """FROM runs WHERE command_id IN (
    SELECT arg_max(command_id, run_id) FROM runs WHERE kind <> 'predict' AND status = 'live' GROUP BY job)"""
_LATEST_RUNS = f"""SELECT fits.* FROM runs fits SEMI JOIN ({NEWEST_LIVE}) newest ON fits.job = newest.job
    AND fits.group_by IS NOT DISTINCT FROM newest.group_by AND fits.group_key IS NOT DISTINCT FROM newest.group_key
WHERE kind <> 'predict' AND status = 'live' QUALIFY run_id = max(run_id) OVER (PARTITION BY job, group_key)"""
# A numbering belongs to one group of one job.
RUN_NAMES = "SELECT run_id, cluster, name FROM runs JOIN cluster_names USING (numbering)"
_WITH_JOB = f"""SELECT r.job, r.group_key, t.*, n.name FROM {{table}} t JOIN ({{runs}}) r USING (run_id)
LEFT JOIN ({RUN_NAMES}) n ON n.run_id = t.run_id AND n.cluster = t.cluster"""
_NEWEST_PREDICTIONS = """FROM runs WHERE kind = 'predict'
    QUALIFY command_id = first_value(command_id) OVER (PARTITION BY job ORDER BY run_id DESC)"""
# In each fit, the usual cluster must lead the other fit's by more than chance gives, and not by toss-ups alone.
_MOVED_ITEMS = f"""WITH mixes AS (
    SELECT run_id, item_id, cluster, count(*) AS n, cluster IS NULL OR max(confidence) >= 0.1 AS is_sure
    FROM assignments WHERE item_id IS NOT NULL AND run_id IN (SELECT unnest([run_id, based_on]) FROM latest_runs)
    GROUP BY run_id, item_id, cluster
), usual AS (
    FROM mixes QUALIFY row_number() OVER (PARTITION BY run_id, item_id ORDER BY n DESC, cluster) = 1
), moved AS (
    SELECT r.job, r.group_key, r.run_id, later.item_id, earlier.cluster AS from_cluster, later.cluster,
        later.n AS now, coalesce(stayed.n, 0) AS stayed, earlier.n AS was, coalesce(early.n, 0) AS early
    FROM latest_runs r
    JOIN usual later ON later.run_id = r.run_id
    JOIN usual earlier ON earlier.run_id = r.based_on AND earlier.item_id = later.item_id
    LEFT JOIN mixes stayed ON stayed.run_id = r.run_id AND stayed.item_id = later.item_id
        AND stayed.cluster IS NOT DISTINCT FROM earlier.cluster
    LEFT JOIN mixes early ON early.run_id = r.based_on AND early.item_id = later.item_id
        AND early.cluster IS NOT DISTINCT FROM later.cluster
    WHERE later.cluster IS DISTINCT FROM earlier.cluster AND later.is_sure AND earlier.is_sure
)
SELECT job, group_key, run_id, item_id, from_cluster, cluster, name
FROM moved LEFT JOIN ({RUN_NAMES}) USING (run_id, cluster)
WHERE now - stayed >= least(now, 1.5 * sqrt(now + stayed)) AND was - early >= least(was, 1.5 * sqrt(was + early))"""

VIEWS = {
    "latest_runs": ("The live fit of each job, and of each group in its input.", _LATEST_RUNS),
    "latest_assignments": (
        "The assignments of latest_runs.",
        _WITH_JOB.format(table="assignments", runs="FROM latest_runs"),
    ),
    "latest_predictions": (
        "The assignments of each job's newest prediction.",
        _WITH_JOB.format(table="assignments", runs=_NEWEST_PREDICTIONS),
    ),
    "id_clusters": (
        "Each id's mix of clusters in latest_assignments.",
        """SELECT job, group_key, item_id, cluster, count(*) AS n_items,
    count(*) / sum(count(*)) OVER (PARTITION BY job, group_key, item_id) AS share, name
FROM latest_assignments WHERE item_id IS NOT NULL GROUP BY job, group_key, item_id, cluster, name""",
    ),
    "moved_items": ("The ids whose usual cluster is clearly another than in the live fit before.", _MOVED_ITEMS),
}


_OWN_COMMENTS = {
    "id_clusters": {"n_items": "How many of the id's items are in the cluster.", "share": "That over all the id's."}
}


def view_comments(view: str) -> dict[str, str]:
    """A view's column means what it means in the table it comes from."""
    sources = ("cluster_changes", "cluster_names", "runs", "assignments")
    inherited = {name: comment for table in sources for name, (_, comment) in TABLES[table].columns.items()}
    return inherited | _OWN_COMMENTS.get(view, {})


_OF_CLUSTERS = ("clusters", "cluster_changes", "deviations", "memberships", "places", "profiles", "segments", "totals")
# The query behind each Parquet file of an export, by the file's stem.
EXPORTS = (
    {name: f"FROM {name}" for name in (*VIEWS, "labels")}
    | {f"latest_{name}": _WITH_JOB.format(table=name, runs="FROM latest_runs") for name in _OF_CLUSTERS}
    | {
        f"latest_{name}": f"SELECT job, group_key, t.* FROM {name} t JOIN latest_runs USING (run_id)"
        for name in ("metrics", "rejects")
    }
)
