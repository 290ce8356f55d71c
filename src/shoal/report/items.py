"""The items worth a second look: the least confident, the most novel, and the rejected."""

from typing import NamedTuple

from shoal.report.run import Row, Run

LISTED = 10
MOST_REASONS = 20

_TOP = """SELECT item, item_id, observed_at, cluster, {score} AS score FROM assignments
    WHERE run_id = $run AND {test} ORDER BY {score} {direction}, item LIMIT {limit}"""
# Some reasons end in the offending number, which does not make them reasons of their own.
_REASONS = f"""SELECT regexp_replace(reason, ': -?([0-9.e+-]+|inf)$', '') AS reason, count(*) AS n_items,
        arg_min_null(place, item) AS place, arg_min_null(item_id, item) AS item_id,
        arg_min_null(observed_at, item) AS observed_at
    FROM rejects WHERE run_id = $run GROUP BY 1 ORDER BY n_items DESC, 1 LIMIT {MOST_REASONS}"""


class Outliers(NamedTuple):
    doubtful: list[Row]
    novel: list[Row]
    n_novel: int


def find_outliers(run: Run) -> Outliers:
    doubtful = _TOP.format(
        score="confidence", test="cluster IS NOT NULL AND confidence < 0.99", direction="", limit=LISTED
    )
    novel = _TOP.format(score="novelty", test="novelty > 0", direction="DESC", limit=LISTED)
    [found] = run.rows("SELECT count(*) AS n FROM assignments WHERE run_id = $run AND novelty >= 1")
    return Outliers(run.rows(doubtful), run.rows(novel), found["n"])


def reject_reasons(run: Run) -> list[Row]:
    return run.rows(_REASONS) if run.n_rejects else []
