"""The items worth a second look: the least confident, the most novel, and the rejected."""

from typing import NamedTuple

from shoal.report.run import Row, Run

LISTED = 10
MOST_REASONS = 20

# With the calendar's, these are the only passes over `assignments`. Each reads just the columns that it ranks
# by: fetching the whole of the few rows that win costs next to nothing.
_TOP = """SELECT item, item_id, observed_at, cluster, {score} AS score FROM assignments
    WHERE run_id = $run AND {test} ORDER BY {score} {direction}, item LIMIT {limit}"""
_REASONS = f"""SELECT reason, count(*) AS n_items, arg_min(place, item) AS place,
        arg_min(item_id, item) AS item_id, arg_min(observed_at, item) AS observed_at
    FROM rejects WHERE run_id = $run GROUP BY reason ORDER BY n_items DESC, reason LIMIT {MOST_REASONS}"""


class Outliers(NamedTuple):
    doubtful: list[Row]
    novel: list[Row]
    n_novel: int


def find_outliers(run: Run) -> Outliers:
    doubtful = _TOP.format(
        score="confidence", test="cluster IS NOT NULL AND confidence < 1", direction="", limit=LISTED
    )
    novel = _TOP.format(score="novelty", test="novelty > 0", direction="DESC", limit=LISTED)
    [found] = run.rows("SELECT count(*) AS n FROM assignments WHERE run_id = $run AND novelty >= 1")
    return Outliers(run.rows(doubtful), run.rows(novel), found["n"])


def reject_reasons(run: Run) -> list[Row]:
    return run.rows(_REASONS) if run.n_rejects else []
