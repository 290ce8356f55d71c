"""Removes curves' level and size, channel by channel."""

from typing import Literal

import numpy as np

from shoal.engine.blocks import Rows
from shoal.numerics.jit import read_only, summing_kernel

Normalisation = Literal["none", "unit", "center-unit"]


@summing_kernel
def _scale(values: np.ndarray, centre: bool, rounding: float, out: np.ndarray, shaped: np.ndarray) -> None:
    """Scale (n, channels, length) `values` into `out`, and set (n,) `shaped` to 1 for the curves that are not flat."""
    count, channels, length = values.shape
    for curve in range(count):
        for channel in range(channels):
            readings, scaled = values[curve, channel], out[curve, channel]
            mean = 0.0
            if centre:
                for point in range(length):
                    mean += readings[point]
                mean /= length
            energy = 0.0
            for point in range(length):
                energy += (readings[point] - mean) ** 2
            factor = 0.0
            if energy > length * (rounding * mean) ** 2:
                factor = 1 / np.sqrt(energy * channels)
                shaped[curve] = 1
            for point in range(length):
                scaled[point] = (readings[point] - mean) * factor


def normalise(curves: Rows, *, mode: Normalisation, precise: bool = False) -> Rows:
    """Scale each curve to length 1, in float32 unless `precise`. A flat curve becomes zeros of weight 0."""
    if mode == "none":
        return curves
    out = np.empty(curves.values.shape, np.float64 if precise else np.float32)
    shaped = np.zeros(len(out))
    # Variation within the rounding of the values, or of their mean, is no shape.
    rounding = max(float(np.finfo(curves.values.dtype).eps), 1e-14)
    _scale(read_only(curves.values), mode == "center-unit", rounding, out, shaped)
    return Rows(out, curves.weights if shaped.all() else shaped * curves.weights_or_ones())
