"""Keeps `labels`: for each job, group, id and time, the verdict of the newest live run that covered it."""

from duckdb import DuckDBPyConnection as Connection

from shoal.schemas.tables import literal
from shoal.schemas.views import RUN_NAMES

# The fits that are not live, and the predictions that they made while they were.
NOT_LIVE = """SELECT run_id FROM runs WHERE status <> 'live'
    OR (kind = 'predict' AND based_on IN (SELECT run_id FROM runs WHERE status <> 'live'))"""

_KEYS = ("job", "group_key", "item_id", "observed_at")
_VERDICT = ("cluster", "confidence", "novelty", "numbering")
_SAME_ITEM = " AND ".join(f"labels.{key} IS NOT DISTINCT FROM fresh.{key}" for key in _KEYS)
_TAKE_FRESH = ", ".join(f"{name} = fresh.{name}" for name in (*_VERDICT, "name", "run_id"))
_NEWEST = f"QUALIFY row_number() OVER (PARTITION BY {', '.join(_KEYS)} ORDER BY run_id DESC, item DESC) = 1"


def _verdicts(runs: str) -> str:
    """Of the live runs that meet the condition. An item needs an id or a date, and a sequence's sample a date."""
    return f"""SELECT job, group_key, item_id, observed_at, cluster, name, confidence, novelty, run_id, numbering, item
        FROM assignments JOIN (FROM runs WHERE status = 'live' AND {runs}) USING (run_id)
        LEFT JOIN ({RUN_NAMES}) USING (run_id, cluster)
        WHERE observed_at IS NOT NULL OR (item_id IS NOT NULL AND run_id NOT IN (SELECT run_id FROM segments))"""


ALL_LABELS = f"SELECT * EXCLUDE (item) FROM ({_verdicts('true')}) {_NEWEST} ORDER BY job, observed_at"


def _replace(connection: Connection, fresh: str, condition: str) -> None:
    """In the table's own order. In a join's, DuckDB's update can take fifty times as long."""
    changes = f"""SELECT labels.rowid AS place, fresh.* FROM labels JOIN ({fresh}) fresh ON {_SAME_ITEM}
        WHERE {condition} ORDER BY place"""
    connection.execute(f"UPDATE labels SET {_TAKE_FRESH} FROM ({changes}) fresh WHERE labels.rowid = place")


def add_labels(connection: Connection, job: str, first_run: int, last_run: int) -> None:
    """Those of one command's runs. They replace older runs' labels, and yield to newer ones."""
    fresh = _verdicts(f"run_id BETWEEN {first_run} AND {last_run}")
    survey = f"""SELECT count(*), count(DISTINCT hash({", ".join(_KEYS)})), count(observed_at),
        min(observed_at)::VARCHAR, max(observed_at)::VARCHAR FROM ({fresh})"""
    [(count, distinct, dated, earliest, latest)] = connection.execute(survey).fetchall()
    if not count:
        return
    if distinct < count:
        fresh = f"FROM ({fresh}) {_NEWEST}"
    # Labels are stored in time order, so a night's are found without reading the year's.
    near = f"labels.job = {literal(job)}"
    if dated == count:
        near += f" AND labels.observed_at BETWEEN {literal(earliest)} AND {literal(latest)}"
    if connection.execute(f"FROM labels WHERE {near} LIMIT 1").fetchall():
        differs = " OR ".join(f"labels.{name} IS DISTINCT FROM fresh.{name}" for name in _VERDICT)
        _replace(connection, fresh, f"{near} AND labels.run_id < fresh.run_id AND ({differs})")
        fresh = f"FROM ({fresh}) fresh ANTI JOIN (FROM labels WHERE {near}) labels ON {_SAME_ITEM}"
    in_order = "ORDER BY observed_at" if earliest != latest else ""
    connection.execute(f"INSERT INTO labels BY NAME SELECT * EXCLUDE (item) FROM ({fresh}) {in_order}")


def withdraw_labels(connection: Connection, job: str) -> None:
    """Those of fits that are no longer live go back to what a live run said. Where none did, they stay."""
    withdrawn = f"labels.run_id IN (SELECT run_id FROM runs WHERE job = {literal(job)} AND status <> 'live')"
    fresh = f"""FROM ({_verdicts(f"job = {literal(job)}")}) fresh
        SEMI JOIN (FROM labels WHERE {withdrawn}) labels ON {_SAME_ITEM} {_NEWEST}"""
    _replace(connection, fresh, withdrawn)


def labelled_files(connection: Connection, job: str) -> set[str]:
    """Their digests. What a model labelled that has since been rolled back counts as new again."""
    query = f"SELECT DISTINCT digest FROM shoal_files WHERE job = ? AND run_id NOT IN ({NOT_LIVE})"
    return {digest for (digest,) in connection.execute(query, [job]).fetchall()}
