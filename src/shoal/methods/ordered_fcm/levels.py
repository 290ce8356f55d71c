"""Finds changes of level, slope and spread in one sequence's cells.

A segment costs the sum over its columns of weight * count * log(variance + floor): a Gaussian likelihood in
which a column counts for as many independent samples as it holds. Without the weights and floors, which are Shoal's
own, it is the normal cost in the review of Truong, Oudre and Vayatis (2020). In a sloped column the variance is
that about the segment's own line.
"""

import numpy as np

from shoal.engine.records import record
from shoal.methods.ordered_fcm.cells import Cells, pool
from shoal.methods.ordered_fcm.dynamic_programs import best_splits
from shoal.methods.ordered_fcm.noise import LEAST_SPREAD_INFLATION, abrupt_steps, is_crowded, measure_leftover
from shoal.methods.ordered_fcm.readings import LEAST_VARIANCE
from shoal.methods.ordered_fcm.trends import (
    CO_SCATTER,
    TIME,
    TIME_SCATTER,
    detrend,
    pool_with_times,
    with_times,
)
from shoal.numerics.jit import kernel
from shoal.numerics.moments import COUNT, MEAN, SCATTER

SHORTEST = 3  # Anything briefer is a spike, unless the caller says otherwise.
SPARE_PIECES = 128  # The best split is sought among the greedy search's best edges: the count and this many.
MOST_ROUNDS = 30  # Of splitting and measuring the noise in turn.


@record
class LevelCost:
    """The terms of the cost of a segment, fitted to one sequence's noise."""

    weights: np.ndarray  # (columns,)
    floors: np.ndarray  # (columns,) a variance; it damps the evidence of spread, which heavy tails would fake
    penalty: float  # what a boundary must save
    edges: np.ndarray  # a greedy split under these weights
    sloped: np.ndarray  # (columns,) bool
    variances: np.ndarray  # (columns,) of the noise within the segments
    inflations: np.ndarray  # (columns,) how many samples of that noise count as one
    corners: np.ndarray  # Sharp turns of a slope, which are boundaries whatever they save.


@kernel
def _join(into: np.ndarray, other: np.ndarray, weights: np.ndarray, floors: np.ndarray, keep: bool) -> float:
    """The cost of two stretches' (3 or 6, columns) moments as one. With `keep`, `into` becomes that one.

    `weights` and `floors` are (columns,). The update is that of `pool_moments`, which a kernel here cannot call.
    """
    cost = 0.0
    for column in range(len(weights)):
        count = into[COUNT, column] + other[COUNT, column]
        if count:
            gap, share = other[MEAN, column] - into[MEAN, column], other[COUNT, column] / count
            pairs = share * into[COUNT, column]
            left = scatter = into[SCATTER, column] + other[SCATTER, column] + gap * gap * pairs
            if len(into) > TIME:
                lag = other[TIME, column] - into[TIME, column]
                times = into[TIME_SCATTER, column] + other[TIME_SCATTER, column] + lag * lag * pairs
                both = into[CO_SCATTER, column] + other[CO_SCATTER, column] + lag * gap * pairs
                if times > 0:
                    left = max(scatter - both * both / times, 0.0)
                if keep:
                    into[TIME_SCATTER, column], into[CO_SCATTER, column] = times, both
                    into[TIME, column] += lag * share
            cost += weights[column] * count * np.log(1 + left / (count * floors[column]))
            if keep:
                into[COUNT, column], into[SCATTER, column] = count, scatter
                into[MEAN, column] += gap * share
    return cost


@kernel
def _merge_greedily(
    moments: np.ndarray, edges: np.ndarray, weights: np.ndarray, floors: np.ndarray, shortest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Remove the cheapest inner edge until none is left. Gives them in that order, with their costs.

    Bottom-up segmentation (Keogh, Chu, Hart and Pazzani, 2001). `moments` is (cells, 3, columns) and is
    overwritten. `edges` is (cells + 1,), `weights` and `floors` (columns,), and both results (cells - 1,).
    """
    cells = len(moments)
    before, after = np.arange(-1, cells), np.arange(1, cells + 2)
    own = np.empty(cells)
    rises = np.zeros(cells)
    nothing = np.zeros(moments.shape[1:])
    for cell in range(cells):
        own[cell] = _join(moments[cell], nothing, weights, floors, False)
    # A tournament: each node holds the cheaper edge of its two children. Edge 0 is never removed.
    prices = np.full(cells, np.inf)
    winners = np.zeros(2 * cells, np.int64)
    removed, costs = np.empty(cells - 1, np.int64), np.empty(cells - 1)
    changed = np.arange(cells + 2)
    count = cells
    for step in range(cells - 1):
        for edge in changed[:count]:
            if edge == 0 or edge == cells:
                continue
            left = before[edge]
            if left >= 0:
                rises[edge] = _join(moments[left], moments[edge], weights, floors, False) - own[left] - own[edge]
                brief = min(edges[edge] - edges[left], edges[after[edge]] - edges[edge]) < shortest
                prices[edge] = -1 / (1 + abs(rises[edge])) if brief else abs(rises[edge])
            node = cells + edge
            winners[node] = edge
            while node > 1:
                node //= 2
                one, other = winners[2 * node], winners[2 * node + 1]
                winners[node] = one if prices[one] <= prices[other] else other
        edge = winners[1]
        left, right = before[edge], after[edge]
        removed[step] = edge
        costs[step] = rises[edge] if prices[edge] >= 0 else -1.0
        own[left] = _join(moments[left], moments[edge], weights, floors, True)
        after[left] = right
        before[right] = left
        before[edge] = -1
        prices[edge] = np.inf
        changed[0] = edge
        changed[1] = left
        changed[2] = right
        count = 3
    return removed, costs


@kernel
def _span_costs(moments: np.ndarray, weights: np.ndarray, floors: np.ndarray, costs: np.ndarray) -> None:
    """Fill `costs[stop, start]`, (cells + 1, cells + 1), for each run of (cells, 3, columns) `moments`."""
    for stop in range(1, len(costs)):
        span = np.zeros(moments.shape[1:])
        for start in range(stop - 1, -1, -1):
            costs[stop, start] = _join(span, moments[start], weights, floors, True)


def rank_edges(
    cells: Cells, weights: np.ndarray, floors: np.ndarray, sloped: np.ndarray, shortest: int
) -> tuple[np.ndarray, np.ndarray]:
    """The inner edges, the most telling first, and what each saves; -1 if it parts off too little."""
    moments = with_times(cells, sloped)
    removed, costs = _merge_greedily(moments, cells.edges.copy(), weights.copy(), floors.copy(), shortest)
    return cells.edges[removed[::-1]], costs[::-1]


def split_greedily(
    cells: Cells, weights: np.ndarray, floors: np.ndarray, sloped: np.ndarray, *, penalty: float, shortest: int
) -> np.ndarray:
    """The edges that save the most beyond their penalties, and the two ends."""
    inner, savings = rank_edges(cells, weights, floors, sloped, shortest)
    return np.union1d(cells.edges[[0, -1]], inner[: np.argmax(np.r_[0, (savings - penalty).cumsum()])])


def boundary_penalty(cells: Cells, sloped: np.ndarray, length: int) -> float:
    """A chi-squared tail bound (Laurent and Massart, 2000), for the best of `length` places."""
    varying = np.count_nonzero(pool(cells, cells.edges[[0, -1]])[0, SCATTER])
    freedom, places = 2 * max(int(varying), 1) + int(sloped.sum()), np.log(length) + 1
    return float(freedom + 2 * np.sqrt(freedom * places) + 2 * places)


def fit_level_cost(
    cells: Cells, noise: np.ndarray, sloped: np.ndarray, shortest: int, corners: np.ndarray | None = None
) -> LevelCost:
    """Split as if the noise were white, measure what is left over, and repeat until that settles."""
    penalty = boundary_penalty(cells, sloped, cells.edges[-1] - cells.edges[0])
    leftover = np.ones((3, len(noise)))
    leftover[0] = np.maximum(np.where(sloped, noise / 10, noise) ** 2, LEAST_VARIANCE)  # A slope passes for noise.
    leftover[2] = LEAST_SPREAD_INFLATION
    steps = corners = np.empty(0, np.int64) if corners is None else corners
    for _ in range(MOST_ROUNDS):
        variance, level_inflation, spread_inflation = leftover
        weights, floors = spread_inflation / level_inflation, (spread_inflation - 1) * variance
        edges = split_greedily(cells, weights, floors, sloped, penalty=penalty, shortest=shortest)
        # An abrupt step is not noise, even once it is dropped. Else each loss would bring on the next.
        steps = np.union1d(steps, abrupt_steps(cells, edges, noise))
        kept = np.union1d(edges, steps)
        measured = measure_leftover(detrend(cells, sloped, kept), kept, variance)
        measured[1] += 2 * (measured[1] - 1) * sloped  # Lines take up most of any slow noise.
        if is_crowded(detrend(cells, sloped, edges), edges):
            measured[1] = np.maximum(measured[1], 2 * level_inflation)
        if (measured < 1.1 * leftover).all():
            break
        leftover = np.maximum(leftover, measured)
    return LevelCost(weights, floors, penalty, edges, sloped, variance, level_inflation, corners)


def split_levels(cells: Cells, level_cost: LevelCost, most: int, shortest: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """For each count up to `most`: the saving net of the penalty, and the best split's edges."""
    weights, floors, sloped = level_cost.weights.copy(), level_cost.floors.copy(), level_cost.sloped
    inner, _ = rank_edges(cells, weights, floors, sloped, 1)
    edges = np.union1d(level_cost.edges, inner[: most + SPARE_PIECES])
    costs = np.zeros((len(edges), len(edges)))
    _span_costs(pool_with_times(cells, sloped, edges) if sloped.any() else pool(cells, edges), weights, floors, costs)
    # Short parts are made dear rather than impossible, so that every count has an answer.
    costs[edges[:, None] - edges < shortest] += costs[-1, 0] + 1
    totals, splits = best_splits(costs, most)
    return totals[0] - totals - level_cost.penalty * np.arange(len(totals)), [edges[split] for split in splits]


def _count_ramps(cells: Cells, edges: np.ndarray, level_cost: LevelCost) -> int:
    """How many segments only lead from one level to the next, and briefly beside both."""
    counts, means, scatters = pool(cells, edges).transpose(1, 0, 2)
    halves = pool(cells, np.sort(np.r_[edges, (edges[:-1] + edges[1:]) // 2]))
    heads, tails = halves[2:-2:2], halves[3:-2:2]
    known = (heads[:, COUNT] > 0) & (tails[:, COUNT] > 0) & (counts[:-2] > 0) & (counts[2:] > 0)
    # All is measured along the way from the level before to the level after, as a share of it.
    way = (means[2:] - means[:-2]) * known
    along = way * level_cost.weights / level_cost.floors
    along /= np.maximum((along * way).sum(axis=1, keepdims=True), 1e-30)
    place = (along * (means[1:-1] - means[:-2])).sum(axis=1)
    climb = (along * (tails[:, MEAN] - heads[:, MEAN])).sum(axis=1)
    doubt = np.sqrt((along**2 * 4 * scatters[1:-1] / np.maximum(counts[1:-1], 1) ** 2).sum(axis=1))
    # Equal pieces of one ramp each climb a quarter of the way from half to half.
    sloping = (place > 0) & (place < 1) & (climb + 2 * doubt > 1 / 8)
    lengths = np.diff(edges)
    count = 0
    for first, stop in np.flatnonzero(np.diff(np.r_[False, sloping, False])).reshape(-1, 2):
        brief = 2 * lengths[first + 1 : stop + 1].sum() <= min(lengths[first], lengths[stop + 1])
        # Columns that step a sample or two apart leave a segment too short to show its climb beyond doubt.
        is_staggered = lengths[first + 1 : stop + 1].sum() <= 2 * SHORTEST
        if brief and climb[first:stop].sum() > (1 / 8 if is_staggered else 2 * np.linalg.norm(doubt[first:stop])):
            count += stop - first
    return int(count)


def discount_ramps(cells: Cells, level_cost: LevelCost, scores: np.ndarray, splits: list[np.ndarray]) -> np.ndarray:
    """A ramp between two levels is a transition, not a phase: the counts that only cut ramps save nothing."""
    best = int(np.argmax(scores))
    kept = best if level_cost.sloped.any() else best - _count_ramps(cells, splits[best], level_cost)
    if kept == best:
        return scores
    return np.r_[scores[:kept], scores[kept] - level_cost.penalty * np.arange(len(scores) - kept)]


def keep_corners(
    level_cost: LevelCost, scores: np.ndarray, splits: list[np.ndarray]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Add to the best split each corner that none of its edges is near, and make that split the best."""
    edges = splits[np.argmax(scores)]
    gaps = np.abs(level_cost.corners[:, None] - edges)
    missed = level_cost.corners[gaps.min(axis=1) > np.ptp(edges) / (10 * len(edges))]
    place = len(edges) - 2 + len(missed)
    if not len(missed) or place >= len(splits):
        return scores, splits
    scores = np.r_[scores[:place], scores.max() + level_cost.penalty, scores[place + 1 :]]
    return scores, [*splits[:place], np.union1d(edges, missed), *splits[place + 1 :]]
