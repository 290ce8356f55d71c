"""Condenses each sequence to a bounded number of cells, on which splits are searched."""

from collections.abc import Iterator

import numpy as np

from shoal.engine.blocks import Blocks, block_starts
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.methods.ordered_fcm.context import MARGIN
from shoal.methods.ordered_fcm.readings import Readings
from shoal.numerics.jit import kernel, read_only

COUNT, MEAN, SCATTER = range(3)
JUMP = 7.0  # In units of the noise: five deviations of the difference between two samples.
JUMPS_PER_CELL = 4


@record
class Cells:
    """Consecutive stretches of samples, and something about each."""

    edges: np.ndarray  # (cells + 1,) among all samples
    # Moments, (cells, 3, columns): each column's count, mean and sum of squared deviations. Or costs.
    values: np.ndarray


def cells_per_sequence(sequences: int) -> int:
    return int(np.clip((1 << 17) // sequences, 256, 2048))


def cell_widths(offsets: np.ndarray, cells: int) -> np.ndarray:
    return np.maximum(-(-np.diff(offsets) // cells), 1)


@kernel
def _summarise(padded: np.ndarray, edges: np.ndarray, moments: np.ndarray) -> None:
    for column in range(len(padded)):
        values = padded[column, MARGIN:]
        for cell in range(len(moments)):
            count, origin, total, squares = 0, 0.0, 0.0, 0.0
            for row in range(edges[cell], edges[cell + 1]):
                if not np.isnan(values[row]):
                    origin = origin if count else values[row]
                    count += 1
                    total += values[row] - origin
                    squares += (values[row] - origin) ** 2
            if count:
                moments[cell, COUNT, column] = count
                moments[cell, MEAN, column] = origin + total / count
                moments[cell, SCATTER, column] = max(squares - total * total / count, 0.0)


@kernel
def _best_cuts(
    padded: np.ndarray, edges: np.ndarray, moments: np.ndarray, strays: np.ndarray, cuts: np.ndarray
) -> None:
    """In each cell, the row at which the running sums of deviations and of their squares stray furthest."""
    for cell in range(len(moments)):
        start, size = edges[cell], edges[cell + 1] - edges[cell]
        for row in range(size):
            strays[row] = 0
        for column in range(len(padded)):
            variance = moments[cell, SCATTER, column] / moments[cell, COUNT, column]
            if variance > 0:
                values, mean, unit = (padded[column, MARGIN + start :], moments[cell, MEAN, column], variance**-0.5)
                level = spread = 0.0
                for row in range(size - 1):
                    deviation = (values[row] - mean) * unit
                    if not np.isnan(deviation):
                        level += deviation
                        spread += deviation * deviation - 1
                    strays[row + 1] += level * level + spread * spread / 4
        best, highest = size // 2, 0.0
        for row in range(1, size):
            if strays[row] > highest * row * (size - row):
                best, highest = row, strays[row] / (row * (size - row))
        cuts[cell] = start + best


def _moments(padded: np.ndarray, edges: np.ndarray) -> np.ndarray:
    moments = np.zeros((len(edges) - 1, 3, len(padded)))
    _summarise(padded, edges, moments)
    return moments


def _jumps(readings: Readings, noise: np.ndarray, grid: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The rows of the largest leaps within each cell of `grid`."""
    leaps = np.abs(np.diff(readings.padded[:, MARGIN - 1 : -MARGIN], axis=1))
    leaps /= noise[:, None].astype(np.float32)
    sizes = np.fmax.reduce(leaps, axis=0)
    rows = np.setdiff1d(np.flatnonzero(sizes > JUMP), offsets, assume_unique=True)  # Not from the sequence before.
    cells = np.searchsorted(grid, rows, side="right")
    order = np.lexsort((-sizes[rows], cells))
    return rows[order][np.arange(len(rows)) - np.searchsorted(cells, cells) < JUMPS_PER_CELL]


def summarise_cells(readings: Readings, offsets: np.ndarray, noise: np.ndarray, *, cells: int) -> Cells:
    """Cut evenly, then again at each cell's likeliest change and at leaps.

    A cell that straddles a change would otherwise pass for a segment, and a brief segment for nothing.
    """
    first = np.searchsorted(offsets, readings.start, side="right") - 1
    offsets = offsets[first : np.searchsorted(offsets, readings.stop) + 1] - readings.start
    size, widths = readings.values.shape[1], cell_widths(offsets, cells)
    counts = -(-np.diff(offsets) // widths)
    ranks = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    grid = np.repeat(offsets[:-1], counts) + ranks * np.repeat(widths, counts)
    edges = np.r_[0, grid[(grid > 0) & (grid < size)], size]
    padded = read_only(readings.padded)
    if len(edges) <= size:
        cuts = np.empty(len(edges) - 1, np.int64)
        _best_cuts(padded, edges, _moments(padded, edges), np.empty(widths.max()), cuts)
        edges = np.unique(np.r_[edges, cuts, _jumps(readings, noise, edges, np.unique(offsets))])
    return Cells(edges + readings.start, _moments(padded, edges))


def pick_head(readings: Readings, size: int) -> np.ndarray:
    return readings.values[:, :size].copy()


def summarise_block(
    readings: Readings, head: int, tail: np.ndarray, offsets: np.ndarray, noise: np.ndarray, *, cells: int
) -> Cells:
    """The cells that start in this block. Its `head` rows end an earlier cell, and `tail` ends its last."""
    if head >= readings.values.shape[1]:
        return Cells(np.array([readings.stop]), np.empty((0, 3, len(noise))))
    if head or tail.size:
        margin = np.full((len(noise), MARGIN), np.nan, np.float32)
        readings = Readings(readings.start + head, np.hstack([readings.padded[:, head:-MARGIN], tail, margin]))
    return summarise_cells(readings, offsets, noise, cells=cells)


def summarise_sequences(
    readings: Blocks[Readings], offsets: np.ndarray, noise: np.ndarray, run: Runner, *, cells: int
) -> Blocks[Cells]:
    """A cell that runs into the next block stays whole, since the sequences' order decides where blocks end."""
    starts = np.array(list(block_starts(readings)))
    owners = offsets.searchsorted(starts, side="right") - 1
    to_next_cell = (offsets[owners] - starts) % cell_widths(offsets, cells)[owners]
    head_sizes = Blocks(np.minimum(to_next_cell, offsets[owners + 1] - starts).tolist(), readings.sizes)
    heads = run.map(pick_head, readings, head_sizes)
    tails = [np.empty((len(noise), 0), np.float32)]
    for later in range(len(readings) - 1, 0, -1):
        tails.append(np.hstack([heads[later], tails[-1]])[:, : head_sizes[later]].copy())
    return run.map(
        summarise_block, readings, head_sizes, Blocks(tails[::-1], readings.sizes), offsets, noise, cells=cells
    )


def each_sequence(blocks: Blocks[Cells], offsets: np.ndarray, chosen: np.ndarray) -> Iterator[Cells]:
    """The cells of the chosen sequences, which are not empty. It holds one block at a time."""
    stops, loaded, block = np.cumsum(blocks.sizes), -1, None
    starts, ends = offsets[chosen], offsets[chosen + 1]
    spans = np.searchsorted(stops, starts, side="right"), np.searchsorted(stops, ends)
    for start, end, first, last in zip(starts, ends, *spans, strict=True):
        edges, values = [], []
        for index in range(first, last + 1):
            if block is None or index != loaded:
                loaded, block = index, blocks[index]
            part = slice(*block.edges[:-1].searchsorted((start, end)))
            edges.append(block.edges[part])
            values.append(block.values[part])
        yield Cells(np.concatenate([*edges, [end]]), np.concatenate(values))


def pool(cells: Cells, bounds: np.ndarray) -> np.ndarray:
    """The moments of the stretches between `bounds`, which span the cells. A cell goes where it starts."""
    firsts = np.searchsorted(cells.edges, bounds)
    sizes = np.diff(firsts)
    starts = firsts[:-1][sizes > 0]
    counts, means, scatters = cells.values.transpose(1, 0, 2)
    total = np.add.reduceat(counts, starts)
    mean = np.add.reduceat(counts * means, starts) / np.maximum(total, 1)
    scatter = np.add.reduceat(scatters + counts * (means - mean.repeat(sizes[sizes > 0], axis=0)) ** 2, starts)
    pooled = np.zeros((len(sizes), *cells.values.shape[1:]))
    pooled[sizes > 0] = np.stack([total, mean, scatter], axis=1)
    return pooled
