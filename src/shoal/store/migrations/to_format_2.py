"""From format 1, which is Shoal 0.1's."""

from duckdb import DuckDBPyConnection as Connection

from shoal.store.labels import ALL_LABELS

NAMES_BEFORE = {
    "assignments", "cluster_changes", "clusters", "examples", "memberships", "metrics", "model_arrays", "models",
    "places", "profiles", "rejects", "run_steps", "runs", "segments", "shoal_format",
    "latest_assignments", "latest_predictions", "latest_runs", "moved_items",
}  # fmt: skip

# Format 1 kept a note's text alone, so its topic is told from that release's wording.
NOTE_TOPICS = r"""[CASE
    WHEN regexp_matches(note, '^(Took|Left out|Rejected) ') THEN 'input'
    WHEN regexp_matches(note, '^(Chose --method|Curves were compared|Each axis|Phases were told|Used the model) ')
        THEN 'method'
    WHEN regexp_matches(note, '\blast (fit|model)\b') THEN 'changes'
    WHEN regexp_matches(note, '\b(clusters?|phases?|segments|count|typical shapes)\b') THEN 'count'
    ELSE 'input' END FOR note IN notes]"""
# Numbering began at the last fit that continued none, or else at the first run that prune has left.
NUMBERING = """coalesce(max(run_id) FILTER (kind <> 'predict' AND based_on IS NULL AND error IS NULL) OVER (
    PARTITION BY job, group_by, group_key ORDER BY run_id), min(run_id) OVER (PARTITION BY job, group_by, group_key))"""
# What a reader sees in a column that the file has yet to get.
FILLS = {
    ("runs", "note_topics"): NOTE_TOPICS,
    ("runs", "status"): "if(error IS NULL, 'live', NULL)",
    ("runs", "numbering"): NUMBERING,
}


def fill_runs(connection: Connection) -> None:
    fills = ", ".join(f"{fill} AS {column}" for (_, column), fill in FILLS.items())
    taken = ", ".join(f"{column} = coalesce(runs.{column}, fills.{column})" for _, column in FILLS)
    connection.execute(f"""UPDATE runs SET {taken} FROM (SELECT run_id, {fills} FROM runs) fills
        WHERE runs.run_id = fills.run_id AND runs.note_topics IS NULL""")


def migrate(connection: Connection) -> None:
    """Every table and column of the newest format is there by now."""
    from shoal.store.migrations.format_1_rows import convert_model_rows  # NumPy loads slowly, and readers need none.

    connection.execute("INSERT INTO shoal_commands (command_id) SELECT DISTINCT command_id FROM runs")
    fill_runs(connection)
    connection.execute(f"INSERT INTO labels BY NAME {ALL_LABELS}")
    convert_model_rows(connection)
