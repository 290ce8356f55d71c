"""Condenses each sequence to a bounded number of cells, on which splits are searched."""

from collections.abc import Iterator

import numpy as np

from shoal.engine.blocks import Blocks, block_starts
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.methods.ordered_fcm.context import MARGIN
from shoal.methods.ordered_fcm.readings import Readings
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.moments import COUNT, MEAN, SCATTER, pool_moments


@record
class CellRule:
    """Where a sequence is cut into cells."""

    count: int  # Of even cells.
    widest: int = 1 << 62  # In samples. A longer sequence gets more cells.
    jump: float = 7.0  # In units of the noise: five deviations of the difference between two samples.
    jumps_per_cell: int = 4  # Bounds the cells that jumps add.


@record
class Cells:
    """Consecutive stretches of samples, and something about each."""

    edges: np.ndarray  # (cells + 1,) among all samples
    # Moments, (cells, 3, columns): each column's count, mean and sum of squared deviations. Or costs.
    values: np.ndarray


def cells_per_sequence(sequences: int) -> int:
    return int(np.clip((1 << 17) // sequences, 256, 2048))


def cell_widths(offsets: np.ndarray, rule: CellRule) -> np.ndarray:
    return np.clip(-(-np.diff(offsets) // rule.count), 1, rule.widest)


@kernel
def _summarise(padded: np.ndarray, edges: np.ndarray, moments: np.ndarray) -> None:
    """Fill (cells, 3, columns) zero `moments` between (cells + 1,) `edges`. `padded` is as in `Readings`."""
    for column in range(len(padded)):
        values = padded[column, MARGIN:]
        for cell in range(len(moments)):
            count, origin, total, squares = 0, 0.0, 0.0, 0.0
            for row in range(edges[cell], edges[cell + 1]):
                if not np.isnan(values[row]):
                    if count == 0:  # Sums run from the first value, so a large offset costs no digits.
                        origin = values[row]
                    count += 1
                    total += values[row] - origin
                    squares += (values[row] - origin) ** 2
            if count:
                moments[cell, COUNT, column] = count
                moments[cell, MEAN, column] = origin + total / count
                moments[cell, SCATTER, column] = max(squares - total * total / count, 0.0)


@kernel
def _best_cuts(
    padded: np.ndarray, edges: np.ndarray, moments: np.ndarray, cusums: np.ndarray, cuts: np.ndarray
) -> None:
    """Fill (cells,) `cuts` with each cell's likeliest change of level or spread.

    That is the peak of the CUSUM statistics of the deviations and of their squares (Inclán and Tiao, 1994); their
    sum is Shoal's own. `cusums` is work space as long as the widest cell, and the rest is as for `_summarise`.
    """
    for cell in range(len(moments)):
        start = edges[cell]
        size = edges[cell + 1] - edges[cell]
        for row in range(size):
            cusums[row] = 0
        for column in range(len(padded)):
            variance = moments[cell, SCATTER, column] / moments[cell, COUNT, column]
            if variance > 0:
                values = padded[column, MARGIN + start :]
                mean = moments[cell, MEAN, column]
                unit = variance**-0.5
                level = spread = 0.0
                for row in range(size - 1):
                    deviation = (values[row] - mean) * unit
                    if not np.isnan(deviation):
                        level += deviation
                        spread += deviation * deviation - 1
                    cusums[row + 1] += level * level + spread * spread / 4
        best = size // 2
        highest = 0.0
        for row in range(1, size):
            if cusums[row] > highest * row * (size - row):
                best = row
                highest = cusums[row] / (row * (size - row))
        cuts[cell] = start + best


def _moments(padded: np.ndarray, edges: np.ndarray) -> np.ndarray:
    moments = np.zeros((len(edges) - 1, 3, len(padded)))
    _summarise(padded, edges, moments)
    return moments


def _jumps(readings: Readings, noise: np.ndarray, grid: np.ndarray, offsets: np.ndarray, rule: CellRule) -> np.ndarray:
    """The rows of the largest jumps within each cell of `grid`."""
    jumps = np.abs(np.diff(readings.padded[:, MARGIN - 1 : -MARGIN], axis=1))
    jumps /= noise[:, None].astype(np.float32)
    sizes = np.fmax.reduce(jumps, axis=0)
    rows = np.setdiff1d(np.flatnonzero(sizes > rule.jump), offsets, assume_unique=True)  # Not from the sequence before.
    cells = np.searchsorted(grid, rows, side="right")
    order = np.lexsort((-sizes[rows], cells))
    return rows[order][np.arange(len(rows)) - np.searchsorted(cells, cells) < rule.jumps_per_cell]


def summarise_cells(readings: Readings, offsets: np.ndarray, noise: np.ndarray, *, rule: CellRule) -> Cells:
    """Cut evenly, then again at each cell's likeliest change and at jumps.

    A cell that straddles a change would otherwise pass for a segment, and a brief segment for nothing.
    """
    first = np.searchsorted(offsets, readings.start, side="right") - 1
    offsets = offsets[first : np.searchsorted(offsets, readings.stop) + 1] - readings.start
    size = readings.values.shape[1]
    widths = cell_widths(offsets, rule)
    counts = -(-np.diff(offsets) // widths)
    ranks = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    grid = np.repeat(offsets[:-1], counts) + ranks * np.repeat(widths, counts)
    edges = np.r_[0, grid[(grid > 0) & (grid < size)], size]
    padded = read_only(readings.padded)
    if len(edges) <= size:
        cuts = np.empty(len(edges) - 1, np.int64)
        _best_cuts(padded, edges, _moments(padded, edges), np.empty(widths.max()), cuts)
        edges = np.unique(np.r_[edges, cuts, _jumps(readings, noise, edges, np.unique(offsets), rule)])
    return Cells(edges + readings.start, _moments(padded, edges))


def pick_head(readings: Readings, size: int) -> np.ndarray:
    return readings.values[:, :size].copy()


def summarise_block(
    readings: Readings, head: int, tail: np.ndarray, offsets: np.ndarray, noise: np.ndarray, *, rule: CellRule
) -> Cells:
    """The cells that start in this block. Its `head` rows end an earlier cell, and `tail` ends its last."""
    if head >= readings.values.shape[1]:
        return Cells(np.array([readings.stop]), np.empty((0, 3, len(noise))))
    if head or tail.size:
        margin = np.full((len(noise), MARGIN), np.nan, np.float32)
        readings = Readings(readings.start + head, np.hstack([readings.padded[:, head:-MARGIN], tail, margin]))
    return summarise_cells(readings, offsets, noise, rule=rule)


def summarise_sequences(
    readings: Blocks[Readings], offsets: np.ndarray, noise: np.ndarray, run: Runner, *, rule: CellRule
) -> Blocks[Cells]:
    """A cell that runs into the next block stays whole, since the sequences' order decides where blocks end."""
    starts = np.array(list(block_starts(readings)))
    owners = offsets.searchsorted(starts, side="right") - 1
    to_next_cell = (offsets[owners] - starts) % cell_widths(offsets, rule)[owners]
    head_sizes = Blocks(np.minimum(to_next_cell, offsets[owners + 1] - starts).tolist(), readings.sizes)
    heads = run.map(pick_head, readings, head_sizes)
    tails = [np.empty((len(noise), 0), np.float32)]
    for later in range(len(readings) - 1, 0, -1):
        tails.append(np.hstack([heads[later], tails[-1]])[:, : head_sizes[later]].copy())
    return run.map(
        summarise_block, readings, head_sizes, Blocks(tails[::-1], readings.sizes), offsets, noise, rule=rule
    )


def each_sequence(blocks: Blocks[Cells], offsets: np.ndarray, chosen: np.ndarray) -> Iterator[Cells]:
    """The cells of the chosen sequences, which are not empty. It holds one block at a time."""
    stops = np.cumsum(blocks.sizes)
    loaded = -1
    block = None
    starts, ends = offsets[chosen], offsets[chosen + 1]
    spans = np.searchsorted(stops, starts, side="right"), np.searchsorted(stops, ends)
    for start, end, first, last in zip(starts, ends, *spans, strict=True):
        edges, values = [], []
        for index in range(first, last + 1):
            if block is None or index != loaded:
                loaded = index
                block = blocks[index]
            part = slice(*block.edges[:-1].searchsorted((start, end)))
            edges.append(block.edges[part])
            values.append(block.values[part])
        yield Cells(np.concatenate([*edges, [end]]), np.concatenate(values))


def pool(cells: Cells, bounds: np.ndarray) -> np.ndarray:
    """The moments of the stretches between `bounds`, which span the cells. A cell goes where it starts."""
    return pool_moments(cells.values, np.searchsorted(cells.edges, bounds))
