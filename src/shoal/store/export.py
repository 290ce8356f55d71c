"""A Parquet copy of the latest results, for readers who stay connected and would block the database."""

import logging
from pathlib import Path

import duckdb

from shoal.folders import replacing
from shoal.schemas.tables import VIEWS

BY_RUN = ("clusters", "cluster_changes", "memberships", "metrics", "places", "profiles", "rejects", "segments")


def export_latest(connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
    """Each file is replaced whole. A failure is only reported: the run itself is safe in the database."""
    queries = {name: f"FROM {name}" for name in VIEWS} | {
        f"latest_{name}": f"SELECT job, group_key, t.* FROM {name} t JOIN latest_runs USING (run_id)" for name in BY_RUN
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, query in queries.items():
            with replacing(folder / f"{name}.parquet") as partial:
                connection.sql(query).write_parquet(str(partial))
    except (OSError, duckdb.IOException) as error:
        logging.getLogger("shoal").warning("The run is stored, but its export to %s failed: %s", folder, error)
