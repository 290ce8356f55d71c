"""Straight lines through the cells of a segment, for the columns that ramp."""

import numpy as np

from shoal.methods.ordered_fcm.cells import Cells, pool
from shoal.numerics.moments import COUNT, MEAN

# After a column's three moments: the mean time of its readings, the times' scatter, and their co-scatter with it.
TIME, TIME_SCATTER, CO_SCATTER = 3, 4, 5


def _times(cells: Cells, sloped: np.ndarray) -> np.ndarray:
    """(cells, columns). In a column that is not `sloped` time stands still, so no line can explain anything."""
    return ((cells.edges[:-1] + cells.edges[1:]) / 2 - cells.edges[0])[:, None] * sloped


def _owners(cells: Cells, bounds: np.ndarray) -> np.ndarray:
    return bounds[1:-1].searchsorted(cells.edges[:-1], side="right")


def with_times(cells: Cells, sloped: np.ndarray) -> np.ndarray:
    """A copy of the cells' moments: all six of them if any column is sloped."""
    if not sloped.any():
        return cells.values.copy()
    moments = np.pad(cells.values, ((0, 0), (0, 3), (0, 0)))
    moments[:, TIME] = _times(cells, sloped)
    return moments


def pool_with_times(cells: Cells, sloped: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(segments, 6, columns): as `pool`, with the moments of time."""
    pooled, owners = np.pad(pool(cells, bounds), ((0, 0), (0, 3), (0, 0))), _owners(cells, bounds)
    if sloped.any():
        counts, times = cells.values[:, COUNT], _times(cells, sloped)
        np.add.at(pooled[:, TIME], owners, counts * times / np.maximum(pooled[owners, COUNT], 1))
        times -= pooled[owners, TIME]
        np.add.at(pooled[:, TIME_SCATTER], owners, counts * times**2)
        np.add.at(pooled[:, CO_SCATTER], owners, counts * times * (cells.values[:, MEAN] - pooled[owners, MEAN]))
    return pooled


def slopes_of(pooled: np.ndarray) -> np.ndarray:
    """(segments, columns) by least squares, per sample."""
    return pooled[:, CO_SCATTER] / np.maximum(pooled[:, TIME_SCATTER], 1e-9)


def detrend(cells: Cells, sloped: np.ndarray, bounds: np.ndarray) -> Cells:
    """Each segment with its slope taken out, and its mean left."""
    if not sloped.any():
        return cells
    pooled, owners, values = pool_with_times(cells, sloped, bounds), _owners(cells, bounds), cells.values.copy()
    values[:, MEAN] -= slopes_of(pooled)[owners] * (_times(cells, sloped) - pooled[owners, TIME])
    return Cells(cells.edges, values)
