"""How a run came about: its settings, its steps, and what changed since the fit before."""

from typing import NamedTuple

from shoal.notes import Topic
from shoal.report.run import Row, Run

_CHANGES = """SELECT changes.cluster, change, from_cluster, earlier.n_items AS items_before,
        earlier.share AS share_before, later.n_items AS items_now, later.share AS share_now
    FROM cluster_changes changes
    LEFT JOIN clusters earlier ON earlier.run_id = $before AND earlier.cluster = changes.cluster
    LEFT JOIN clusters later ON later.run_id = $run AND later.cluster = changes.cluster
    WHERE changes.run_id = $run ORDER BY change = 'kept', changes.cluster, from_cluster"""
_UNLISTED = ("kind", "query")  # A query may name the sender's own files.
_SECTIONS: dict[Topic, str] = {"input": "making", "method": "making", "count": "count", "changes": "changes"}


class Changes(NamedTuple):
    before: Row | None  # None once that run has been pruned.
    rows: list[Row]


def changes_since(run: Run) -> Changes | None:
    if run.based_on is None or run.is_prediction:
        return None
    query = "SELECT * FROM runs WHERE run_id = (SELECT based_on FROM runs WHERE run_id = $run)"
    return Changes(next(iter(run.rows(query)), None), run.rows(_CHANGES, before=run.based_on))


def notes_by_topic(run: Run) -> dict[str, list[str]]:
    """By the page's section. Those on the input and on the method share one."""
    found: dict[str, list[str]] = {section: [] for section in _SECTIONS.values()}
    for text, topic in zip(run.notes, run.note_topics, strict=False):
        if topic in _SECTIONS:  # The verdict leads the page.
            found[_SECTIONS[topic]].append(text)
    return found


def step_timings(run: Run) -> list[Row]:
    return run.rows("SELECT step, cached, seconds FROM run_steps WHERE run_id = $run ORDER BY position")


def settings(run: Run) -> dict[str, str]:
    given = {name: value for name, value in (run.options | run.params).items() if name not in _UNLISTED}
    return {
        name: ", ".join(map(str, value)) if isinstance(value, list) else str(value) for name, value in given.items()
    }
