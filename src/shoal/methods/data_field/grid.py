"""A grid that is finer where the rows are dense. Cells are known by a hash, so only occupied ones cost."""

import numpy as np

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.key_tables import distinct_keys, look_up, tabulate
from shoal.numerics.offsets import LEAST_UNIT
from shoal.numerics.sampling import Sample
from shoal.numerics.sums import pool_sums, rounded, sum_terms

DEPTH = 30  # The finest cell's side is the data's extent halved this often.
COARSEST_HALVINGS = 12  # The data's box starts as 2**12 cells.
HALVINGS_PER_LEVEL = 2  # So a cell splits in four, however many columns there are.
SAMPLE_ROWS_PER_CELL = 8  # A cell that holds more is split.
MAX_OWN_CELLS = 1 << 14  # Up to this many distinct rows get a cell each.
LEVEL_BITS = 0xFF  # A key's low bits are its cell's level, counted from 1, so no key is 0.
FARTHEST = 2.0**62  # In finest cells. Rows beyond share the outermost cell.


@record
class Grid:
    origin: np.ndarray  # (d,)
    step: float  # The finest cell's side. Positions are multiples of it, from the origin.
    shifts: np.ndarray  # (levels, d) int64: a level's cells are 2**shift steps long on each axis
    split: np.ndarray  # uint64 keys of the cells that are replaced by those of the next level


@record
class CellSums:
    """The occupied cells of some rows."""

    keys: np.ndarray  # (c,) uint64
    sums: np.ndarray  # (c, 2, d + 2) of the rows' weighted positions, of their weights, and of their number
    marks: np.ndarray  # (c,) uint64: each row sets one bit, by its hash, so repeats set no more

    @property
    def moments(self) -> np.ndarray:
        return rounded(self.sums)[:, :-2]

    @property
    def masses(self) -> np.ndarray:
        return rounded(self.sums)[:, -2]

    @property
    def rows(self) -> np.ndarray:
        return rounded(self.sums)[:, -1]

    @property
    def distinct(self) -> np.ndarray:
        """About how many distinct rows each cell holds, up to a few hundred: linear counting (Whang et al., 1990)."""
        unset = np.maximum(64.0 - np.bitwise_count(self.marks), 0.5)
        return np.log(unset / 64) / np.log(63 / 64)


@kernel
def _mix(state: np.uint64, value: np.int64) -> np.uint64:
    """Fold one value into a hash, by the multiply and xor-shift rounds of splitmix64's kind."""
    state = (state ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return state ^ (state >> np.uint64(29))


def find_cells(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each key's place among the distinct keys `known`, or -1."""
    return look_up(keys, *tabulate(known, room=8)[:2])


@kernel
def _locate(
    points: np.ndarray, origin: np.ndarray, step: float, shifts: np.ndarray, split: np.ndarray, keys: np.ndarray
) -> None:
    """Fill (n,) `keys` with the cells of (n, d) `points`, going down a level while the cell is split.

    `origin` is (d,), `shifts` (levels, d), and `split` a (slots,) hash table of the split cells' keys.
    """
    place = np.empty(len(origin), np.int64)
    factor, mask = 1 / step, np.uint64(len(split) - 1)
    for row in range(len(points)):
        for axis in range(len(origin)):
            place[axis] = np.floor(min(max((points[row, axis] - origin[axis]) * factor, -FARTHEST), FARTHEST))
        for level in range(len(shifts)):
            key = np.uint64(0x94D049BB133111EB)
            for axis in range(len(origin)):
                key = _mix(key, place[axis] >> shifts[level, axis])
            key = (key & ~np.uint64(LEVEL_BITS)) | np.uint64(level + 1)
            slot = (key >> np.uint64(32)) & mask  # As `key_tables` probes, whose kernels are out of reach here.
            while split[slot] != key and split[slot] != 0:
                slot = (slot + np.uint64(1)) & mask
            if split[slot] == 0:
                break
        keys[row] = key


def locate_cells(block: Rows, grid: Grid) -> np.ndarray:
    """The key of each row's cell."""
    keys = np.empty(len(block.values), np.uint64)
    split = tabulate(grid.split, room=8)[0]
    _locate(read_only(block.values), read_only(grid.origin), grid.step, read_only(grid.shifts), split, keys)
    return keys


def _level_shifts(extents: np.ndarray) -> np.ndarray:
    """Halve the axes in turn. Halving one along which the data has no such extent is free."""
    rounds, axes = np.divmod(np.arange(DEPTH * len(extents)), len(extents))
    spent = np.cumsum(extents[axes] > extents.max() / 2.0 ** (rounds + 1))
    budgets = np.arange(COARSEST_HALVINGS, spent[-1] + 1, HALVINGS_PER_LEVEL)[:LEVEL_BITS]
    done = np.searchsorted(spent, budgets, side="right")
    return DEPTH - (done[:, None] + np.arange(len(extents))[::-1]) // len(extents)


def plan_grid(sample: Sample, *, parts: int | None) -> Grid:
    """Cut the data's longest side into `parts`; by default, split cells until they hold few sample rows.

    If there are few distinct rows in all, each gets a cell of its own.
    """
    values = sample.values.astype(np.float64)
    no_keys = np.empty(0, np.uint64)
    ordered = np.sort(values, axis=0)
    trimmed = len(values) // 1000 + (len(values) > 20)
    low = ordered[trimmed]
    extents = ordered[-1 - trimmed] - ordered[trimmed]
    # A hair wider than the data, so that rounded values do not sit on the cells' walls.
    side = max(1.0003 * float(extents.max()) or 1.0, LEAST_UNIT * 2**DEPTH)
    origin, step = low - 0.0001 * side, side / 2**DEPTH
    if parts is not None:
        return Grid(origin, step / parts, np.full((1, len(low)), DEPTH), no_keys)
    if sample.complete and len(values) <= MAX_OWN_CELLS:
        return Grid(origin, step / 1024, np.zeros((1, len(low)), np.int64), no_keys)
    shifts = _level_shifts(extents)
    split = no_keys
    for _ in shifts[1:]:
        keys = locate_cells(Rows(values), Grid(origin, step, shifts, split))
        numbers = tabulate(keys)[2]
        crowded = np.bincount(numbers)[numbers] > SAMPLE_ROWS_PER_CELL
        if not crowded.any():
            break
        values = values[crowded]
        split = np.concatenate([split, np.unique(keys[crowded])])
    return Grid(origin, step, shifts, split)


def cell_sides(keys: np.ndarray, grid: Grid) -> np.ndarray:
    """Each cell's longest side, in steps."""
    return 2.0 ** grid.shifts.max(axis=1)[(keys & np.uint64(LEVEL_BITS)).astype(np.int64) - 1]


def grid_positions(values: np.ndarray, grid: Grid) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.clip((values - grid.origin) / grid.step, -FARTHEST, FARTHEST)


@kernel
def _weigh_rows(
    points: np.ndarray,
    weights: np.ndarray,
    numbers: np.ndarray,
    origin: np.ndarray,
    step: float,
    terms: np.ndarray,
    marks: np.ndarray,
) -> None:
    """Fill (n, d + 2) zeros with the terms of `CellSums.sums` for (n, d) `points`, and set (c,) `marks`.

    `weights` and `numbers`, the rows' cells, are (n,), and `origin` is (d,).
    """
    width = len(origin)
    factor = 1 / step
    for row in range(len(points)):
        cell = numbers[row]
        weight = weights[row]
        state = np.uint64(1)
        if weight > 0:
            for axis in range(width):
                position = min(max((points[row, axis] - origin[axis]) * factor, -FARTHEST), FARTHEST)
                terms[row, axis] = weight * position
                state = _mix(state, np.int64(position))
            terms[row, width] = weight
            terms[row, width + 1] = 1
            marks[cell] |= np.uint64(1) << (state >> np.uint64(58))


def count_cells(block: Rows, keys: np.ndarray, grid: Grid) -> CellSums:
    keys, numbers = distinct_keys(keys)
    terms = np.zeros((len(numbers), len(grid.origin) + 2))
    marks = np.zeros(len(keys), np.uint64)
    values, weights = read_only(block.values), read_only(block.weights_or_ones())
    _weigh_rows(values, weights, numbers, read_only(grid.origin), grid.step, terms, marks)
    return CellSums(keys, sum_terms(terms, numbers, len(keys)), marks)


def merge_cells(first: CellSums, second: CellSums) -> CellSums:
    keys, numbers = distinct_keys(np.concatenate([first.keys, second.keys]))
    marks = np.pad(first.marks, (0, len(keys) - len(first.keys)))
    marks[numbers[len(first.keys) :]] |= second.marks
    return CellSums(keys, pool_sums(np.concatenate([first.sums, second.sums]), numbers, len(keys)), marks)


def keep_heaviest_cells(cells: CellSums, *, limit: int) -> CellSums:
    """At most `limit` cells that have mass, in an order that the rows' order cannot change."""
    order = np.argsort(cells.keys)
    order = order[cells.masses[order] > 0]
    if len(order) > limit:
        order = order[np.sort(np.argsort(-cells.masses[order], kind="stable")[:limit])]
    return CellSums(*(column[order] for column in vars(cells).values()))
