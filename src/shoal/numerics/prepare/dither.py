"""Undoes coarse rounding. Enough rows with a whole-number column fall into sheets, each like a cluster."""

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.numerics.neighbours.nearest import find_nearest, index_landmarks
from shoal.numerics.sampling import Sample, hash_rows

MIN_LEVELS = 5  # A column with fewer values holds categories, whose gaps are real.
ROWS_SEEN = 2000  # For finding a column's step.
ROWS_MEASURED = 64  # For finding the rows' spacing.
NEIGHBOUR = 10  # The spacing is the distance to this neighbour.
VISIBLE = 0.8  # Of the way to that neighbour. A smaller step parts no rows.


def _even_step(column: np.ndarray, codes_too: bool) -> float:
    gaps = np.diff(np.unique(column))
    if not 2 <= len(gaps) + 1 <= len(column) / 4:
        return 0.0
    if len(gaps) + 1 < MIN_LEVELS:
        return float(gaps.max()) if codes_too else 0.0
    step = float(np.median(gaps))
    return step if np.mean(np.abs(gaps - step) < 0.01 * step) > 0.6 else 0.0


def find_rounding(sample: Sample, *, codes_too: bool = False) -> np.ndarray | None:
    """The step of each column that is rounded coarsely beside the rows' spacing, and 0 for the others."""
    steps = np.array([_even_step(column, codes_too) for column in sample.values[:ROWS_SEEN].T.astype(np.float64)])
    if not steps.any():
        return None
    index = index_landmarks(sample.values, few_rows=True)
    ways = index.unit * find_nearest(sample.values[:ROWS_MEASURED], index, 1 + NEIGHBOUR).distances[:, -1].astype(float)
    steps[steps < VISIBLE * np.quantile(ways, 0.25)] = 0
    return steps if steps.any() else None


def dither_rows(block: Rows, steps: np.ndarray) -> Rows:
    """Move each row within its rounding, by its hash: equal rows stay equal, in any block and on any day."""
    values = block.values.astype(np.float64)
    multipliers = np.random.default_rng(0).integers(1 << 64, size=len(steps), dtype=np.uint64) | np.uint64(1)
    draws = (hash_rows(values + 0.0, 1)[:, None] * multipliers).view(np.int64) / 2.0**64
    return Rows(values + draws * steps, block.weights)


def dither(points: Blocks[Rows], steps: np.ndarray | None, run: Runner) -> Blocks[Rows]:
    return points if steps is None else run.map(dither_rows, points, steps)
