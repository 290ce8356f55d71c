"""Adds a curve's size to the description of its shape."""

import numpy as np

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.numerics.sampling import Sample

SMALLEST = 1e-3  # Of the usual size. Sizes count by their ratios down to this, and as nothing below.
LEAST_SPREAD = 0.05  # Sizes that differ by less are not magnified further.
# One column that varied as much as all those of the shape together would decide nearly alone.
EVEN_SPREAD = 0.7


@record
class SizeView:
    floor: np.ndarray  # (channels,)
    centre: np.ndarray  # Of the logarithms.
    factor: np.ndarray
    shape_factor: float


def _sizes(curves: np.ndarray) -> np.ndarray:
    """(n, channels). For readings of one sign, this is the total over the length."""
    return np.abs(curves).mean(axis=2, dtype=np.float64)


def learn_sizes(curves: Sample, *, weight: float) -> SizeView:
    """`weight` is the share of the size, from 0 to 1."""
    sizes = _sizes(curves.values)
    floor = SMALLEST * np.array([np.median(own[own > 0]) if own.any() else 1.0 for own in sizes.T])
    logarithms = np.log(sizes + floor)
    spread = np.maximum(logarithms.std(axis=0), LEAST_SPREAD) * np.sqrt(len(floor))
    return SizeView(floor, logarithms.mean(axis=0), EVEN_SPREAD * weight**0.5 / spread, (1 - weight) ** 0.5)


def add_sizes(described: Rows, curves: Rows, view: SizeView) -> Rows:
    """`curves` are in the user's units."""
    sizes = (np.log(_sizes(curves.values) + view.floor) - view.centre) * view.factor
    return Rows(np.hstack([described.values * view.shape_factor, sizes], dtype=np.float32), described.weights)
