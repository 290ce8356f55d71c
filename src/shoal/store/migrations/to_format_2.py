"""From format 1, which is Shoal 0.1's."""

from duckdb import DuckDBPyConnection as Connection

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
FILLS = {("runs", "note_topics"): NOTE_TOPICS}  # What a reader sees in a column that the file has yet to get.


def fill_note_topics(connection: Connection) -> None:
    connection.execute(f"UPDATE runs SET note_topics = {NOTE_TOPICS} WHERE note_topics IS NULL")


def migrate(connection: Connection) -> None:
    """Every table and column of the newest format is there by now."""
    from shoal.store.migrations.format_1_rows import convert_model_rows  # NumPy loads slowly, and readers need none.

    connection.execute("INSERT INTO shoal_commands (command_id) SELECT DISTINCT command_id FROM runs")
    fill_note_topics(connection)
    convert_model_rows(connection)
