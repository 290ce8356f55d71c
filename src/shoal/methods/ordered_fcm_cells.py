"""Condenses each sequence to a bounded number of cells, on which splits are searched."""

from collections.abc import Iterator

import numpy as np

from shoal.methods.ordered_fcm_readings import MARGIN, Readings
from shoal.numerics.blocks import Blocks
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.records import record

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
    return int(np.clip((1 << 18) // sequences, 256, 4096))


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


def _jumps(readings: Readings, noise: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The rows of the largest leaps within each cell of `grid`."""
    leaps = np.abs(np.diff(readings.padded[:, MARGIN - 1 : -MARGIN], axis=1))
    leaps /= noise[:, None].astype(np.float32)
    sizes = np.fmax.reduce(leaps, axis=0)
    rows = np.flatnonzero(sizes > JUMP)
    cells = np.searchsorted(grid, rows, side="right")
    order = np.lexsort((-sizes[rows], cells))
    return rows[order][np.arange(len(rows)) - np.searchsorted(cells, cells) < JUMPS_PER_CELL]


def summarise_cells(readings: Readings, offsets: np.ndarray, noise: np.ndarray, *, cells: int) -> Cells:
    """Cut evenly, and at leaps too, so that a few samples at another level keep a cell of their own."""
    first = np.searchsorted(offsets, readings.start, side="right") - 1
    offsets = offsets[first : np.searchsorted(offsets, readings.stop) + 1] - readings.start
    size, widths = readings.values.shape[1], cell_widths(offsets, cells)
    counts = -(-np.diff(offsets) // widths)
    ranks = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    grid = np.repeat(offsets[:-1], counts) + ranks * np.repeat(widths, counts)
    edges = np.r_[0, grid[(grid > 0) & (grid < size)], size]
    if len(edges) <= size:
        edges = np.union1d(edges, _jumps(readings, noise, edges))
    moments = np.zeros((len(edges) - 1, 3, len(noise)))
    _summarise(read_only(readings.padded), edges, moments)
    return Cells(edges + readings.start, moments)


def each_sequence(blocks: Blocks[Cells], offsets: np.ndarray, chosen: np.ndarray) -> Iterator[Cells]:
    """The cells of the chosen sequences, which are in order and not empty. It holds one block at a time."""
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
    scatter = np.add.reduceat(
        scatters + counts * (means - mean.repeat(sizes[sizes > 0], axis=0)) ** 2, starts
    )
    pooled = np.zeros((len(sizes), *cells.values.shape[1:]))
    pooled[sizes > 0] = np.stack([total, mean, scatter], axis=1)
    return pooled
