"""Format 1 kept no topics. They are the same for a reader, after the upgrade, and for a run that waited."""

import shutil
import tarfile
from pathlib import Path

from helpers import execute, query
from shoal.store.access import reading

TOPICS = {
    "Took cluster as the id.": "input",
    "Chose --method data-field. In so few columns it finds the number of clusters best, and marks noise.": "method",
    "Phases were told apart by level and spread.": "method",
    "Some phases are absent from 1 of 3 sequences.": "count",
    "The columns or the method changed since the last fit, so cluster numbering starts afresh.": "changes",
    "Filled 3 gaps.": "input",
}


def test_old_notes_get_their_topics(shoal):
    with tarfile.open(Path(__file__).parent / "format-1.tar.xz") as archive:
        archive.extractall(filter="data")
    execute(f"UPDATE runs SET notes = {list(TOPICS)} WHERE run_id = 1")
    shutil.copy("shoal.duckdb", "unread.duckdb")
    first = "SELECT note_topics FROM runs WHERE run_id = 1"
    with reading(Path("unread.duckdb")) as connection:
        [(n_runs,)] = connection.execute("SELECT count(*) FROM runs").fetchall()
        assert connection.execute(first).fetchall() == [(list(TOPICS.values()),)]
    assert query("FROM shoal_format", "unread.duckdb") == [(1,)]

    shoal("runs")
    assert query(first) == [(list(TOPICS.values()),)]
    [(matching, total)] = query("SELECT count_if(len(notes) = len(note_topics)), count(*) FROM runs")
    assert matching == total > n_runs
