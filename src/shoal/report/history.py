"""How a run came about: its settings, its steps, and what changed since the fit before."""

import re
from typing import NamedTuple

from shoal.report.run import Row, Run

_CHANGES = """SELECT changes.cluster, change, from_cluster, earlier.n_items AS items_before,
        earlier.share AS share_before, later.n_items AS items_now, later.share AS share_now
    FROM cluster_changes changes
    LEFT JOIN clusters earlier ON earlier.run_id = $before AND earlier.cluster = changes.cluster
    LEFT JOIN clusters later ON later.run_id = $run AND later.cluster = changes.cluster
    WHERE changes.run_id = $run ORDER BY change = 'kept', changes.cluster, from_cluster"""
_UNLISTED = ("kind", "query")  # A query may name the sender's own files.
# A run's notes are one list of sentences. Each goes to the first topic that it matches.
_TOPICS = (
    ("making", r"^(Took|Left out|Rejected|Chose --method) "),
    ("changes", r"\blast (fit|model)\b"),
    ("count", r"\b(clusters?|phases?|segments|count|typical shapes)\b"),
    ("making", ""),
)


class Changes(NamedTuple):
    before: Row | None  # None once that run has been pruned.
    rows: list[Row]


def changes_since(run: Run) -> Changes | None:
    if run.based_on is None:
        return None
    query = "SELECT * FROM runs WHERE run_id = (SELECT based_on FROM runs WHERE run_id = $run)"
    return Changes(next(iter(run.rows(query)), None), run.rows(_CHANGES, before=run.based_on))


def notes_by_topic(run: Run) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {topic: [] for topic, _ in _TOPICS}
    for note in run.notes:
        found[next(topic for topic, pattern in _TOPICS if re.search(pattern, note))].append(note)
    return found


def step_timings(run: Run) -> list[Row]:
    return run.rows("SELECT step, cached, seconds FROM run_steps WHERE run_id = $run ORDER BY position")


def settings(run: Run) -> dict[str, str]:
    given = {name: value for name, value in (run.options | run.params).items() if name not in _UNLISTED}
    return {
        name: ", ".join(map(str, value)) if isinstance(value, list) else str(value) for name, value in given.items()
    }
