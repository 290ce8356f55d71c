"""Finds changes of level and spread in one sequence's cells.

A segment costs the sum over its columns of weight * count * log(variance + floor): a Gaussian likelihood in
which a column counts for as many independent samples as it holds.
"""

import numpy as np

from shoal.methods.base import MAX_CLUSTERS
from shoal.methods.ordered_fcm_cells import COUNT, MEAN, SCATTER, Cells, pool
from shoal.methods.ordered_fcm_readings import LEAST_NOISE, SPIKE
from shoal.numerics.jit import kernel
from shoal.numerics.ordered import best_splits
from shoal.numerics.records import record

SHORTEST = 3  # Anything briefer is a spike, unless the caller says otherwise.
PARTS = 4  # Slow noise is measured on this many parts of each segment.
SPARE_PIECES = 128
CROWD = 100
CHI_SQUARE_MEDIAN = 0.455
# Evidence of a change in spread is divided by its unrest, kept within these bounds.
LEAST_UNREST, MOST_UNREST = 1.25, 2.0


@record
class Weighing:
    weights: np.ndarray  # (columns,)
    floors: np.ndarray  # (columns,) a variance; it damps the evidence of spread, which heavy tails would fake
    penalty: float  # what a boundary must save
    edges: np.ndarray  # a greedy split under these weights
    # The last weights that found a boundary. Where none is left, steps have been counted as slow noise.
    keen_weights: np.ndarray


@kernel
def _join(into: np.ndarray, other: np.ndarray, weights: np.ndarray, floors: np.ndarray, keep: bool) -> float:
    """The cost of two stretches as one. With `keep`, `into` becomes that one."""
    cost = 0.0
    for column in range(len(weights)):
        count = into[COUNT, column] + other[COUNT, column]
        if count:
            gap, share = other[MEAN, column] - into[MEAN, column], other[COUNT, column] / count
            scatter = into[SCATTER, column] + other[SCATTER, column] + gap * gap * share * into[COUNT, column]
            cost += weights[column] * count * np.log(1 + scatter / (count * floors[column]))
            if keep:
                into[COUNT, column], into[SCATTER, column] = count, scatter
                into[MEAN, column] += gap * share
    return cost


@kernel
def _merge_greedily(
    moments: np.ndarray, edges: np.ndarray, weights: np.ndarray, floors: np.ndarray, shortest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Remove the cheapest inner edge until none is left. Gives the edges in that order, and each one's cost."""
    cells = len(moments)
    before, after = np.arange(-1, cells), np.arange(1, cells + 2)
    own, rises, nothing = np.empty(cells), np.zeros(cells), np.zeros(moments.shape[1:])
    for cell in range(cells):
        own[cell] = _join(moments[cell], nothing, weights, floors, False)
    # A tournament: each node holds the cheaper edge of its two children. Edge 0 is never removed.
    prices, winners = np.full(cells, np.inf), np.zeros(2 * cells, np.int64)
    removed, costs = np.empty(cells - 1, np.int64), np.empty(cells - 1)
    changed, count = np.arange(cells + 2), cells
    for step in range(cells - 1):
        for edge in changed[:count]:
            if edge == 0 or edge == cells:
                continue
            left = before[edge]
            if left >= 0:
                rises[edge] = (
                    _join(moments[left], moments[edge], weights, floors, False) - own[left] - own[edge]
                )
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
        removed[step], costs[step] = edge, rises[edge] if prices[edge] >= 0 else -1.0
        own[left] = _join(moments[left], moments[edge], weights, floors, True)
        after[left], before[right], before[edge], prices[edge] = right, left, -1, np.inf
        changed[0], changed[1], changed[2], count = edge, left, right, 3
    return removed, costs


@kernel
def _span_costs(moments: np.ndarray, weights: np.ndarray, floors: np.ndarray, costs: np.ndarray) -> None:
    for stop in range(1, len(costs)):
        span = np.zeros(moments.shape[1:])
        for start in range(stop - 1, -1, -1):
            costs[stop, start] = _join(span, moments[start], weights, floors, True)


def rank_edges(
    cells: Cells, weights: np.ndarray, floors: np.ndarray, shortest: int
) -> tuple[np.ndarray, np.ndarray]:
    """The inner edges from the most telling to the least, and what each saves; -1 if it parts off too little."""
    removed, costs = _merge_greedily(
        cells.values.copy(), cells.edges.copy(), weights.copy(), floors.copy(), shortest
    )
    return cells.edges[removed[::-1]], costs[::-1]


def _with_ends(cells: Cells, inner: np.ndarray) -> np.ndarray:
    return np.r_[cells.edges[0], np.sort(inner), cells.edges[-1]]


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each column, over all other axes."""
    weights = np.broadcast_to(weights, values.shape).reshape(-1, values.shape[-1])
    values = values.reshape(weights.shape)
    order, columns = values.argsort(axis=0), np.arange(values.shape[1])
    reach = weights[order, columns].cumsum(axis=0)
    return values[order[np.argmax(reach >= reach[-1] / 2, axis=0), columns], columns]


def _echoes(wander: np.ndarray, freedom: int) -> np.ndarray:
    """How many columns each one wanders along with, itself included. Together they are one witness."""
    wander = wander.reshape(-1, wander.shape[-1])
    wander = wander / np.maximum(np.linalg.norm(wander, axis=0), 1e-30)
    chance = 1 / max(freedom, 2)
    squared_correlations = (wander * np.linalg.multi_dot([wander, wander.T, wander])).sum(axis=0)
    return np.maximum((squared_correlations - chance * wander.shape[1]) / (1 - chance), 1)


def _leftover(cells: Cells, edges: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Per column, of the noise within the segments: its variance, memory and unrest.

    Memory is how many samples count as one for the level, and unrest the same for the spread. Both compare
    the parts of each segment with what white Gaussian noise would give, which is 1.
    """
    counts, means, scatters = pool(cells, edges).transpose(1, 0, 2)
    variances = scatters / np.maximum(counts - 1, 1)
    usual = np.maximum(_weighted_median(variances, counts), least)
    yardsticks = (variances + usual) / 2
    cuts = edges[:-1, None] + np.diff(edges)[:, None] * np.arange(PARTS) // PARTS
    parts = pool(cells, np.append(cuts, edges[-1])).reshape(len(counts), PARTS, 3, -1)
    sizes, levels, part_scatters = parts.transpose(2, 1, 0, 3)  # each (parts, segments, columns)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    freedom = np.maximum(np.count_nonzero(sizes, axis=0) - 1, 0)

    wander = np.sqrt(sizes / yardsticks) * (levels - means)
    spare = np.maximum(sizes - 1, 0)
    expected = spare * part_scatters.sum(axis=0) / np.maximum(spare.sum(axis=0), 1)
    flutter = (part_scatters - expected) / yardsticks / np.sqrt(2 * np.maximum(spare, 1))
    memory, unrest = (np.square([wander, flutter]) * shares / np.maximum(freedom, 1)).sum(axis=(1, 2))

    # A missed step moves one part against the next; slow noise moves them all. So the median caps the mean.
    paired = sizes[1:] * sizes[:-1] / np.maximum(sizes[1:] + sizes[:-1], 1)
    moves = paired * np.diff(levels, axis=0) ** 2 / yardsticks
    memory = np.minimum(memory, 2 * _weighted_median(moves, shares) / CHI_SQUARE_MEDIAN)
    # Memory that fills a whole part surely reaches beyond it.
    part_length = np.maximum((shares * counts).sum(axis=0) / PARTS, 1)
    memory *= 1 + 2 * np.clip((memory - 1) / part_length, 0, 1)
    memory = np.maximum(memory, 1) * _echoes(wander, freedom.max(axis=1).sum())
    return np.array([usual, memory, np.minimum(unrest, MOST_UNREST)])


def _crowded(edges: np.ndarray, memory: np.ndarray) -> bool:
    """Whether the split traces slow noise, in segments too brief to measure that noise on."""
    brief = len(edges) > CROWD and np.quantile(np.diff(edges), 0.2) <= 2 * PARTS
    return bool(len(edges) > MAX_CLUSTERS + 1 or (brief and memory.max() > 1.5))


def weigh(cells: Cells, noise: np.ndarray, shortest: int) -> Weighing:
    """Split as if the noise were white, measure what is left over, and repeat until that settles."""
    whole = pool(cells, cells.edges[[0, -1]])[0]
    freedom = 2 * max(np.count_nonzero(whole[SCATTER]), 1)
    # A chi-squared tail bound (Laurent and Massart), for the best of all places.
    places = np.log(cells.edges[-1] - cells.edges[0]) + 1
    penalty = float(freedom + 2 * np.sqrt(freedom * places) + 2 * places)
    leftover = np.ones((3, len(noise)))
    leftover[0] = np.maximum(noise, SPIKE * LEAST_NOISE) ** 2
    leftover[2] = LEAST_UNREST
    keen = np.ones(len(noise))
    for _ in range(30):
        variance, memory, unrest = leftover
        weights, floors = unrest / memory, (unrest - 1) * variance
        inner, savings = rank_edges(cells, weights, floors, shortest)
        edges = _with_ends(cells, inner[: np.argmax(np.r_[0, (savings - penalty).cumsum()])])
        keen = weights if len(edges) > 2 else keen
        measured = _leftover(cells, edges, variance)
        if _crowded(edges, measured[1]):
            measured[1] = np.maximum(measured[1], 2 * memory)
        if (measured < 1.1 * leftover).all():
            break
        leftover = np.maximum(leftover, measured)
    return Weighing(weights, floors, penalty, edges, keen)


def split_levels(
    cells: Cells, weighing: Weighing, most: int, shortest: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """For each count up to `most`: the saving net of the penalty, and the best split's edges."""
    weights, floors = weighing.weights.copy(), weighing.floors.copy()
    inner, _ = rank_edges(cells, weights, floors, 1)
    edges = np.union1d(weighing.edges, inner[: most + SPARE_PIECES])
    costs = np.zeros((len(edges), len(edges)))
    _span_costs(pool(cells, edges), weights, floors, costs)
    # Short parts are made dear rather than impossible, so that every count has an answer.
    costs += (edges[:, None] - edges < shortest) * (costs[-1, 0] + 1)
    totals, splits = best_splits(costs, most)
    return totals[0] - totals - weighing.penalty * np.arange(len(totals)), [edges[split] for split in splits]


def _count_ramps(cells: Cells, edges: np.ndarray, weighing: Weighing) -> int:
    """How many segments only lead from one level to the next, and briefly beside both."""
    counts, means, scatters = pool(cells, edges).transpose(1, 0, 2)
    halves = pool(cells, np.sort(np.r_[edges, (edges[:-1] + edges[1:]) // 2]))
    heads, tails = halves[2:-2:2], halves[3:-2:2]
    known = (heads[:, COUNT] > 0) & (tails[:, COUNT] > 0) & (counts[:-2] > 0) & (counts[2:] > 0)
    # All is measured along the way from the level before to the level after, as a share of it.
    way = (means[2:] - means[:-2]) * known
    along = way * weighing.weights / weighing.floors
    along /= np.maximum((along * way).sum(axis=1, keepdims=True), 1e-30)
    place = (along * (means[1:-1] - means[:-2])).sum(axis=1)
    climb = (along * (tails[:, MEAN] - heads[:, MEAN])).sum(axis=1)
    doubt = np.sqrt((along**2 * 4 * scatters[1:-1] / np.maximum(counts[1:-1], 1) ** 2).sum(axis=1))
    # Equal pieces of one ramp each climb a quarter of the way from half to half.
    sloping = (place > 0) & (place < 1) & (climb + 2 * doubt > 1 / 8)
    lengths, count = np.diff(edges), 0
    for first, stop in np.flatnonzero(np.diff(np.r_[False, sloping, False])).reshape(-1, 2):
        brief = 2 * lengths[first + 1 : stop + 1].sum() <= min(lengths[first], lengths[stop + 1])
        if brief and climb[first:stop].sum() > 2 * np.linalg.norm(doubt[first:stop]):
            count += stop - first
    return int(count)


def discount_ramps(
    cells: Cells, weighing: Weighing, scores: np.ndarray, splits: list[np.ndarray]
) -> np.ndarray:
    """A ramp between two levels is a transition, not a phase: the counts that only cut ramps save nothing."""
    best = int(np.argmax(scores))
    kept = best - _count_ramps(cells, splits[best], weighing)
    if kept == best:
        return scores
    return np.r_[scores[:kept], scores[kept] - weighing.penalty * np.arange(len(scores) - kept)]
