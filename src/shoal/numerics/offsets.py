"""Turns rows of any offset and scale into small float32 offsets from an origin, without losing precision."""

import numpy as np

from shoal.numerics.jit import read_only, summing_kernel

FARTHEST = 1e15  # In units. Coordinates are cut off here, so that their squares fit in float32.
LEAST_UNIT = 1e-300  # Its inverse is finite.


@summing_kernel
def _shift(points: np.ndarray, rows: np.ndarray, origin: np.ndarray, factor: float) -> tuple:
    """(m, d) float32 offsets of the (m,) `rows` of (n, d) `points` from (d,) `origin`, and their (m,) lengths."""
    shifted = np.empty((len(rows), points.shape[1]), np.float32)
    lengths = np.empty(len(rows), np.float32)
    for place in range(len(rows)):
        point = points[rows[place]]
        target = shifted[place]
        total = 0.0
        for column in range(len(origin)):
            value = min(max((point[column] - origin[column]) * factor, -FARTHEST), FARTHEST)
            target[column] = value
            total += value * value
        lengths[place] = np.sqrt(total)
    return shifted, lengths


def offsets_of_rows(
    points: np.ndarray, rows: np.ndarray, origin: np.ndarray, unit: float
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen rows as float32 offsets from `origin`, and the offsets' lengths."""
    return _shift(read_only(points), rows.astype(np.int64), origin.astype(np.float64), 1 / unit)


def offsets_from(points: np.ndarray, origin: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's float32 offset from `origin` in multiples of `unit`, and that offset's length."""
    return offsets_of_rows(points, np.arange(len(points)), origin, unit)


def typical_extent(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The rows' middle, and how far from it they typically lie along their farthest axis."""
    some = points[:: 1 + len(points) // 64].astype(np.float64)
    middle = np.median(some, axis=0)
    extents = np.abs(some - middle).max(axis=1)
    if not extents.any():
        return middle, 1.0
    return middle, max(float(np.quantile(extents[extents > 0], 0.5, method="lower")), LEAST_UNIT)


def distances_from(points: np.ndarray, origin: np.ndarray, unit: float) -> np.ndarray:
    """Each row's float32 distance from `origin`, in multiples of `unit`."""
    return offsets_from(points, origin, unit)[1]
