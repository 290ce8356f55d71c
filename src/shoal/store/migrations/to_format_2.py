"""From format 1, which is Shoal 0.1's."""

from duckdb import DuckDBPyConnection as Connection

NAMES_BEFORE = {
    "assignments", "cluster_changes", "clusters", "examples", "memberships", "metrics", "model_arrays", "models",
    "places", "profiles", "rejects", "run_steps", "runs", "segments", "shoal_format",
    "latest_assignments", "latest_predictions", "latest_runs", "moved_items",
}  # fmt: skip


def migrate(connection: Connection) -> None:
    """Every table and column of the newest format is there by now."""
    connection.execute("INSERT INTO shoal_commands (command_id) SELECT DISTINCT command_id FROM runs")
