"""The readings on each side of a block, so that cleaning it leaves no trace of where blocks were cut."""

import numpy as np

from shoal.engine.blocks import Blocks, Rows, block_starts
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.numerics.jit import kernel, read_only

MARGIN = 16  # Readings carry this many samples of their neighbours on each side.
KNOWN = 2 * MARGIN  # Readings of each column. Cleaning a sample looks at up to MARGIN on each side, gaps aside.
CONTEXT = MARGIN + KNOWN


@record
class Side:
    """Each column's readings nearest to a cut, the nearest first. Both are (KNOWN, columns)."""

    values: np.ndarray
    distances: np.ndarray  # in rows, from 0; infinite where the readings have run out


@kernel
def _find_known(matrix: np.ndarray, backwards: bool, values: np.ndarray, distances: np.ndarray) -> None:
    """Fill the (KNOWN, columns) arrays of a `Side` from one end of (n, columns) `matrix`."""
    for column in range(matrix.shape[1]):
        count = 0
        for distance in range(len(matrix)):
            value = matrix[len(matrix) - 1 - distance if backwards else distance, column]
            if np.isfinite(value):
                values[count, column], distances[count, column] = value, distance
                count += 1
                if count == KNOWN:
                    break


def _no_readings(columns: int) -> Side:
    return Side(np.full((KNOWN, columns), np.nan), np.full((KNOWN, columns), np.inf))


def pick_ends(block: Rows) -> tuple[Side, Side]:
    head, tail = _no_readings(block.matrix.shape[1]), _no_readings(block.matrix.shape[1])
    _find_known(read_only(block.matrix), False, head.values, head.distances)
    _find_known(read_only(block.matrix), True, tail.values, tail.distances)
    return head, tail


def _extend(near: Side, size: int, far: Side) -> Side:
    """The readings of a block of `size` rows, and then those beyond it."""
    values = np.r_[near.values, far.values]
    distances = np.r_[near.distances, far.distances + size]
    nearest = np.argsort(distances, axis=0)[:KNOWN]
    return Side(np.take_along_axis(values, nearest, 0), np.take_along_axis(distances, nearest, 0))


def _lay_out(side: Side, limit: int) -> np.ndarray:
    """(CONTEXT, columns) rows of the readings nearer than `limit`, the nearest first. Past MARGIN, gaps close up."""
    ranks, columns = np.nonzero(side.distances < limit)
    rows = np.full((CONTEXT, side.values.shape[1]), np.nan)
    rows[np.minimum(side.distances[ranks, columns], MARGIN + ranks).astype(int), columns] = side.values[ranks, columns]
    return rows


def gather_contexts(samples: Blocks[Rows], offsets: np.ndarray, run: Runner) -> Blocks[tuple[np.ndarray, np.ndarray]]:
    """The CONTEXT rows before each block, and those after it. The MARGIN nearest of each are in their places."""
    heads, tails = zip(*run.map(pick_ends, samples), strict=True)
    before = [_no_readings(heads[0].values.shape[1])]
    after = [_no_readings(heads[0].values.shape[1])]
    for index in range(len(samples) - 1):
        before.append(_extend(tails[index], samples.sizes[index], before[-1]))
        after.append(_extend(heads[-1 - index], samples.sizes[-1 - index], after[-1]))
    contexts = []
    for start, size, left, right in zip(block_starts(samples), samples.sizes, before, after[::-1], strict=True):
        # Closing the gaps must not bring in another sequence's readings.
        first = offsets[offsets.searchsorted(max(start - MARGIN, 0), "right") - 1]
        stop = offsets[offsets.searchsorted(min(start + size + MARGIN, offsets[-1]))]
        contexts.append((_lay_out(left, start - first)[::-1].copy(), _lay_out(right, stop - start - size)))
    return Blocks(contexts, samples.sizes)
