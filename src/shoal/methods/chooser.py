"""The one chooser. Methods propose partitions, it scores them all on one panel of rows, and the best is finished."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from shoal.engine.runner import Runner
from shoal.methods.results import Candidate, Fit, Metric, Model, Model_co
from shoal.notes import Note
from shoal.numerics.choice.counts import first_counts, next_counts
from shoal.numerics.choice.panel import Panel
from shoal.numerics.choice.scores import Score, charge_unsteadiness, score_partitions

LEAST_CLUSTER = 3  # On auto, the mean number of distinct rows in a cluster is at least this.
FEW_VALUES = 10  # Up to this many distinct rows are a cluster each, if each is repeated that often.
PARTED, PARTLY = 0.9, 0.5  # From these agreements with the valleys on, all clusters are called separate, or some.
STRONG = 0.7  # Kaufman and Rousseeuw's (1990) "strong structure".


@dataclass(frozen=True)
class Proposal(Generic[Model_co]):
    method: str
    source: str  # Which of the method's ways to cut made it.
    count: int
    labels: np.ndarray  # Of the panel's rows.
    finish: Callable[[], Fit[Model_co]]  # Labels every row.


Proposer = Callable[[list[int]], list[Proposal[Model]]]  # Is given rising counts, and may pass over some.


def _allowed_counts(asked: range, distinct: int, n_rows: int) -> range:
    if len(asked) == 1:
        return asked
    if distinct <= min(FEW_VALUES, n_rows // LEAST_CLUSTER) and distinct in asked:
        return range(distinct, distinct + 1)
    return range(asked.start, max(min(asked[-1], distinct // LEAST_CLUSTER), asked.start) + 1)


def _is_decisive(panel: Panel, count: int, score: Score) -> bool:
    """Whether the clusters are the hills, and these are so trusted or so compact that no other count could win."""
    return count == panel.hill_count and score.valleys >= PARTED and max(panel.valley_trust, score.silhouette) >= STRONG


def _prefer_steady(
    scored: list[tuple[Proposal[Model], Score]], rows: int, *, always: bool
) -> list[tuple[Proposal[Model], Score]]:
    least = min((score.leak for one, score in scored if one.source.endswith("k-means")), default=None)
    if least is None:
        return scored
    return [
        (one, charge_unsteadiness(score, 0 if always else least, rows) if one.source.endswith("graph cut") else score)
        for one, score in scored
    ]


def _verdict(count: int, score: Score, asked: range) -> Note:
    if count == 1:
        found = "No structure was found: no split does better than slices of an even cloud would."
        return Note("verdict", "One cluster was asked for." if len(asked) == 1 else found)
    if score.valleys >= PARTED:
        return Note("verdict", "The clusters are separate groups, with thinner ground between them.")
    if score.valleys >= PARTLY:
        return Note("verdict", "Some of the clusters are separate groups; others shade into each other.")
    return Note("verdict", "The clusters are slices of a continuum: they shade into each other.")


def _count_scores(candidates: list[Candidate]) -> list[Metric]:
    best: dict[int, float] = {}
    for candidate in candidates:
        best[candidate.n_clusters] = max(candidate.score, best.get(candidate.n_clusters, -np.inf))
    return [Metric("count_score", best[count], count) for count in sorted(best)]


def choose(
    panel: Panel, propose: Proposer[Model], asked: range, n_rows: int, run: Runner, *, steady: bool = False
) -> Fit[Model]:
    """The fit of the best proposal whose count is in `asked`, with every candidate's scores and the verdict.

    Other seeds repeat k-means more closely than a cut. So with one count asked for, a cut pays for the neighbours that
    it parts unless it is clearly the cleaner. If `steady`, it always pays.
    """
    allowed = _allowed_counts(asked, len(panel.points), n_rows)
    scored: list[tuple[Proposal[Model], Score]] = []
    tried: set[int] = set()

    def merit(entry: tuple[Proposal[Model], Score]) -> tuple[int, float]:
        """A proposal that fell short of the counts allowed is a last resort."""
        return min(entry[0].count - allowed.start, 0), round(entry[1].total, 6)

    resumed = [panel.earlier_count, panel.earlier_count + 1] if panel.earlier_count else []
    counts = sorted({*first_counts(allowed, panel.hill_count), *(count for count in resumed if count in allowed)})
    while counts:
        proposals = propose(counts)
        partitions = [(proposal.labels, proposal.count) for proposal in proposals]
        entries = list(zip(proposals, run(score_partitions, panel, partitions), strict=True))
        scored += _prefer_steady(entries, len(panel.points), always=steady) if steady or len(asked) == 1 else entries
        tried.update(counts)
        # Many clusters may hardly beat one at first, so the search follows the best real split.
        splits = [entry for entry in scored if entry[0].count > 1] or scored
        best, score = max(splits, key=merit)
        counts = [] if _is_decisive(panel, best.count, score) else next_counts(allowed, tried, best.count)
    winner, score = max(scored, key=merit)
    candidates = [
        Candidate(proposal.method, proposal.source, proposal.count, proposal is winner, own.total, own.parts())
        for proposal, own in scored
    ]
    fit = winner.finish()
    metrics = fit.metrics + (_count_scores(candidates) if len(asked) > 1 else [])
    return replace(
        fit, metrics=metrics, notes=[*fit.notes, _verdict(winner.count, score, asked)], candidates=candidates
    )


def chosen_candidate(fit: Fit[object]) -> Candidate:
    return next(candidate for candidate in fit.candidates if candidate.chosen)
