"""Dynamic programs that cut an ordered row of cells into consecutive parts."""

import numpy as np

from shoal.numerics.jit import kernel

STAIR_SKIP_COST = 2.0  # Or a ramp would be met at any height. The stairs that a sequence has yet to reach are free.


@kernel
def _fill_splits(costs: np.ndarray, totals: np.ndarray, starts: np.ndarray) -> None:
    """The segment neighbourhood search (Auger and Lawrence, 1989) over (edges, edges) `costs[stop, start]`.

    `totals` and `starts` are (most + 1, edges): the least cost of so many parts up to an edge, and where the last
    of them starts.
    """
    for parts in range(1, len(totals)):
        before = totals[parts - 1]
        for stop in range(parts, len(costs)):
            best = parts - 1
            lowest = np.inf
            for start in range(parts - 1, stop):
                total = before[start] + costs[stop, start]
                if total < lowest:
                    best, lowest = start, total
            totals[parts, stop], starts[parts, stop] = lowest, best


def best_splits(costs: np.ndarray, most: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """The lowest total cost, and its edges from 0 to the end, for each number of parts from 1 to `most`.

    `costs[stop, start]` is the cost of one part between those edges.
    """
    most = min(most, len(costs) - 1)
    totals = np.full((most + 1, len(costs)), np.inf)
    starts = np.zeros((most + 1, len(costs)), np.int64)
    totals[0, 0] = 0
    _fill_splits(np.ascontiguousarray(costs, np.float64), totals, starts)
    edges = np.full((most + 1, most + 1), len(costs) - 1)
    for parts in range(most, 0, -1):
        edges[parts:, parts - 1] = starts[parts, edges[parts:, parts]]
    return totals[1:, -1], [edges[parts, : parts + 1] for parts in range(1, most + 1)]


@kernel
def _align(
    costs: np.ndarray, edges: np.ndarray, shortest: np.ndarray, skip_costs: np.ndarray, bounds: np.ndarray
) -> None:
    """Viterbi's (1967) recursion through the phases in order, with a least duration and a cost of skipping.

    `costs` is (cells, phases), `edges` (cells + 1,), `shortest` (phases,), and `skip_costs` (phases, 2): before
    the sequence ends, and after. Fills (phases + 1,) `bounds`.
    """
    cells, phases = costs.shape
    totals = np.full(cells + 1, np.inf)
    following = np.empty(cells + 1)
    starts, running = np.zeros((phases, cells + 1), np.int32), np.zeros(cells + 1)
    totals[0] = 0
    for phase in range(phases):
        best = 0
        lowest = np.inf
        start = 0
        skip_cost = skip_costs[phase, 0]
        following[0] = totals[0] + skip_cost
        for stop in range(1, cells + 1):
            running[stop] = running[stop - 1] + costs[stop - 1, phase]
            while start < stop and edges[stop] - edges[start] >= shortest[phase]:
                if totals[start] - running[start] < lowest:
                    best = start
                    lowest = totals[start] - running[start]
                start += 1
            following[stop] = lowest + running[stop]
            starts[phase, stop] = best
            if stop == cells:
                skip_cost = skip_costs[phase, 1]
            if totals[stop] + skip_cost < following[stop]:
                following[stop] = totals[stop] + skip_cost
                starts[phase, stop] = stop
        totals, following = following, totals
    stop = cells
    for phase in range(phases - 1, -1, -1):
        bounds[phase + 1] = edges[stop]
        stop = starts[phase, stop]
    bounds[0] = edges[0]


def align(costs: np.ndarray, edges: np.ndarray, owners: np.ndarray, *, shortest: int, skip_cost: float) -> np.ndarray:
    """The cheapest way to give the cells to the pieces in order: where each piece starts, then the end.

    `costs` is (cells, pieces), `edges` the cells' bounds in samples, and `owners` each piece's phase. A phase lasts
    `shortest` samples or more, or is left out at `skip_cost`. Of a phase of several pieces, the middle one pays that.
    """
    sizes = np.bincount(owners)
    skip_costs = np.tile([STAIR_SKIP_COST, 0], (len(owners), 1))
    skip_costs[sizes.cumsum() - 1 - sizes // 2] = skip_cost
    least = np.where(sizes[owners] == 1, int(min(shortest, edges[-1] - edges[0])), 1)
    bounds = np.empty(costs.shape[1] + 1, np.int64)
    _align(np.array(costs, np.float64, order="C"), np.array(edges, np.int64), least, skip_costs, bounds)
    return bounds


@kernel
def _follow(costs: np.ndarray, owners: np.ndarray, change_cost: float, origins: np.ndarray, path: np.ndarray) -> None:
    """Viterbi's recursion over (cells, pieces) `costs`, which fills (cells,) `path`. `origins` is work space."""
    totals, following = np.zeros(len(owners)), np.empty(len(owners))
    for cell in range(len(costs)):
        best = totals.argmin()
        earlier = 0
        for piece in range(len(owners)):
            if owners[piece] != owners[earlier] or totals[piece] <= totals[earlier]:
                earlier = piece
            if totals[best] + change_cost < totals[earlier]:
                origins[cell, piece], following[piece] = best, totals[best] + change_cost + costs[cell, piece]
            else:
                origins[cell, piece], following[piece] = earlier, totals[earlier] + costs[cell, piece]
        totals, following = following, totals
    path[-1] = totals.argmin()
    for cell in range(len(costs) - 1, 0, -1):
        path[cell - 1] = origins[cell, path[cell]]


def follow(costs: np.ndarray, owners: np.ndarray, *, change_cost: float) -> np.ndarray:
    """Each cell's piece, when states may follow each other in any order at `change_cost`.

    `owners` is each piece's state. Within a state, the pieces keep their order.
    """
    path, origins = np.empty(len(costs), np.int64), np.empty(costs.shape, np.int32)
    _follow(np.array(costs, np.float64, order="C"), np.array(owners, np.int64), float(change_cost), origins, path)
    return path


def space_out(edges: np.ndarray, shortest: int) -> np.ndarray:
    """Move the inner edges just enough to leave `shortest` between neighbours. There must be room."""
    room = np.arange(len(edges)) * shortest
    spaced = room + np.minimum(np.maximum.accumulate(edges - room), max(edges[-1] - room[-1], edges[0]))
    spaced[-1] = edges[-1]
    return spaced
