"""Rows counted in square cells, and sums over the cells within a distance."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.threads import in_threads, iterate_in_threads, slices
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.key_tables import distinct_keys

KEY_BITS = 63  # Shared among the axes.
LEAST_SIDES = {2: 0.05, 3: 6.25}  # By the number of axes: with smaller cells, the keys would not span the Earth.
PENDING_ROWS = 1 << 21  # Gathered before they are added to the cells.
# Keys are multiplied by an odd number, which spreads them over a hash table and can be undone.
SCRAMBLE = 0x9E3779B97F4A7C15
UNSCRAMBLE = pow(SCRAMBLE, -1, 1 << 64)


@record
class Lattice:
    side: float
    axes: int
    keys: np.ndarray  # (c,) int64, sorted: each occupied cell's place on every axis, packed
    masses: np.ndarray
    rows: np.ndarray  # (c,) how many rows of positive weight stand behind the mass

    @property
    def strides(self) -> np.ndarray:
        return 1 << (KEY_BITS // self.axes * np.arange(self.axes, dtype=np.int64)[::-1])

    @property
    def scrambled_keys(self) -> np.ndarray:
        """As `scrambled_keys` gives them for the cells' rows."""
        return self.keys.view(np.uint64) * np.uint64(SCRAMBLE)

    @property
    def centres(self) -> np.ndarray:
        span = 1 << KEY_BITS // self.axes
        return ((self.keys[:, None] // self.strides & span - 1) - span // 2 + 0.5) * self.side


@kernel
def _pack(points: np.ndarray, side: float, keys: np.ndarray) -> None:
    """Fill (n,) uint64 `keys` with the scrambled keys of (n, d) `points`."""
    bits = KEY_BITS // points.shape[1]
    half = 1 << bits - 1
    for row in range(len(points)):
        key = 0
        for axis in range(points.shape[1]):
            place = min(max(np.floor(points[row, axis] / side), 1024.0 - half), half - 1024.0)
            key = key << bits | int(place) + half
        keys[row] = np.uint64(key) * np.uint64(SCRAMBLE)


def scrambled_keys(points: np.ndarray, side: float) -> np.ndarray:
    keys = np.empty(len(points), np.uint64)
    _pack(read_only(points.astype(np.float64, copy=False)), side, keys)
    return keys


def _sorted_cells(scrambled: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct keys in order, that order, and each entry's number before it."""
    distinct, numbers = distinct_keys(scrambled)
    keys = (distinct * np.uint64(UNSCRAMBLE)).view(np.int64)
    order = np.argsort(keys)
    return keys[order], order, numbers


def _pool(parts: list[Lattice], side: float) -> tuple[Lattice, np.ndarray]:
    """As one lattice of that side. Also gives the cell that each of theirs fell in."""
    keys, order, numbers = _sorted_cells(np.concatenate([scrambled_keys(part.centres, side) for part in parts]))
    masses = np.bincount(numbers, np.concatenate([part.masses for part in parts]))[order]
    rows = np.bincount(numbers, np.concatenate([part.rows for part in parts]))[order]
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    return Lattice(side, parts[0].axes, keys, masses, rows), ranks.take(numbers)


def coarsen(cells: Lattice, side: float) -> tuple[Lattice, np.ndarray]:
    """The lattice of larger cells, and which of them each cell fell in."""
    return _pool([cells], side)


def _count_rows(blocks: list[Rows], side: float) -> Lattice:
    keys, order, numbers = _sorted_cells(np.concatenate([scrambled_keys(block.values, side) for block in blocks]))
    if all(block.weights is None for block in blocks):
        masses = rows = np.bincount(numbers)[order].astype(float)
    else:
        weights = np.concatenate([block.weights_or_ones() for block in blocks])
        masses, rows = np.bincount(numbers, weights)[order], np.bincount(numbers, weights > 0)[order]
    return Lattice(side, blocks[0].values.shape[1], keys, masses, rows)


def _merge(parts: list[Lattice], most: int | None) -> Lattice:
    cells = _pool(parts, max(part.side for part in parts))[0] if len(parts) > 1 else parts[0]
    while most is not None and len(cells.keys) > most:
        cells = coarsen(cells, 2 * cells.side)[0]
    return cells


def count_in_cells(points: Blocks[Rows], *, side: float, most: int | None = None) -> Lattice:
    """The side is doubled until there are no more than `most` cells."""

    def count(part: slice) -> Lattice:
        return _merge([_count_rows([points[index] for index in range(part.start, part.stop)], side)], most)

    held: list[Lattice] = []
    for part in iterate_in_threads(count, slices(len(points), max(PENDING_ROWS // max(points.sizes), 1))):
        held.append(part)
        if sum(len(one.keys) for one in held[1:]) > max(PENDING_ROWS, len(held[0].keys)):
            held = [_merge(held, most)]
    cells = _merge(held, most)
    # Single precision hides the order in which weights were added.
    mantissas, exponents = np.frexp(cells.masses)
    return Lattice(
        cells.side, cells.axes, cells.keys, np.ldexp(mantissas.astype(np.float32), exponents, dtype=float), cells.rows
    )


def lines_within(cells: Lattice, distance: float) -> Iterator[tuple[int, int]]:
    """A ball as lines along the last axis: each one's offset in keys, and how many cells it runs either way."""
    reach = distance / cells.side
    for steps in product(range(-int(reach), int(reach) + 1), repeat=cells.axes - 1):
        if (left := reach**2 - sum(step**2 for step in steps)) >= 0:
            yield int(cells.strides[:-1] @ steps), int(left**0.5)


@kernel
def _add_line(keys: np.ndarray, totals: np.ndarray, asked: np.ndarray, low: int, high: int, sums: np.ndarray) -> None:
    """Add to `sums` the mass from `low` to `high` beyond each of the sorted keys `asked`. `totals` is cumulative."""
    start = stop = np.searchsorted(keys, asked[0] + low)
    for row in range(len(asked)):
        while start < len(keys) and keys[start] < asked[row] + low:
            start += 1
        while stop < len(keys) and keys[stop] <= asked[row] + high:
            stop += 1
        sums[row] += totals[stop] - totals[start]


def mass_within(cells: Lattice, distance: float) -> np.ndarray:
    """Of each cell's centre."""
    keys, totals = read_only(cells.keys), read_only(np.r_[0, np.cumsum(cells.masses)])
    lines, sums = list(lines_within(cells, distance)), np.zeros(len(keys))

    def add(part: slice) -> None:
        for offset, run in lines:
            _add_line(keys, totals, keys[part], offset - run, offset + run, sums[part])

    in_threads(add, slices(len(keys), 1 << 16))
    return sums
