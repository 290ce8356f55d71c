"""Brings curves of any length and timing onto one axis."""

import numpy as np

from shoal.engine.blocks import Blocks, Curves, Rows
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.numerics.jit import kernel, read_only

FREE_VALUES = 1 << 25  # Resampling may give this many values from any input.
MAX_GROWTH = 32  # Beyond that, at most this many times the input's.


@kernel
def _interpolate(
    times: np.ndarray, readings: np.ndarray, count: int, start: float, span: float, out: np.ndarray
) -> None:
    """Fill (length,) `out` evenly over `span` from `start`, from the first `count` of 1-D `times` and `readings`."""
    left = 0
    step = span / (len(out) - 1)
    for point in range(len(out)):
        time = start + point * step
        while left + 2 < count and times[left + 1] <= time:
            left += 1
        width = times[left + 1] - times[left]
        share = min(max((time - times[left]) / width, 0.0), 1.0) if width > 0 else 0.0
        out[point] = readings[left] + share * (readings[left + 1] - readings[left])


@kernel
def _resample(
    values: np.ndarray, offsets: np.ndarray, positions: np.ndarray, out: np.ndarray, usable: np.ndarray
) -> None:
    """Fill `out` (n, channels, length), and clear `usable` (n,) for curves with under two readings in a channel.

    `values` is (samples, channels) and `offsets` (n + 1,). `positions` is (samples,) from 0 to 1, or empty if the
    samples are evenly spaced.
    """
    longest = 0
    for curve in range(len(out)):
        longest = max(longest, offsets[curve + 1] - offsets[curve])
    channels = values.shape[1]
    times, readings = np.empty((channels, longest)), np.empty((channels, longest))
    counts = np.empty(channels, np.int64)
    for curve in range(len(out)):
        first = np.inf
        last = -np.inf
        fewest = longest
        for channel in range(channels):
            count = 0
            for sample in range(offsets[curve], offsets[curve + 1]):
                if np.isfinite(values[sample, channel]):
                    times[channel, count] = positions[sample] if len(positions) else sample - offsets[curve]
                    readings[channel, count] = values[sample, channel]
                    count += 1
            counts[channel] = count
            fewest = min(fewest, count)
            if count:
                first = min(first, times[channel, 0])
                last = max(last, times[channel, count - 1])
        if fewest < 2:
            usable[curve] = 0
            continue
        if len(positions):
            first, last = 0.0, 1.0
        for channel in range(channels):
            _interpolate(times[channel], readings[channel], counts[channel], first, last - first, out[curve, channel])


def resample(curves: Curves, *, length: int) -> Rows:
    """Interpolate linearly to (n, channels, length). A curve with under two readings gets weight 0."""
    count = len(curves.offsets) - 1
    channels = curves.values.shape[1]
    if curves.positions is None and (np.diff(curves.offsets) == length).all() and np.isfinite(curves.values).all():
        return Rows(np.ascontiguousarray(curves.values.reshape(count, length, channels).transpose(0, 2, 1)))
    out, usable = np.zeros((count, channels, length), curves.values.dtype), np.ones(count)
    positions = np.empty(0) if curves.positions is None else curves.positions
    _resample(read_only(curves.values), read_only(curves.offsets), read_only(positions), out, usable)
    return Rows(out, None if usable.all() else usable)


def resample_blocks(curves: Blocks[Curves], run: Runner, *, length: int) -> Blocks[Rows]:
    """Resample every block, or refuse before any work if that would blow the data up."""
    per_point = curves.n_rows * curves[0].values.shape[1]
    if per_point * length > FREE_VALUES:
        given = sum(block.values.size for block in curves)
        limit = max(FREE_VALUES, MAX_GROWTH * given)
        if per_point * length > limit:
            raise InputError(
                f"resampling {curves.n_rows:,} curves to {length:,} points would turn {given:,} values into "
                f"{per_point * length:,}, and the limit for this input is {limit:,}: "
                f"fit with length set to {limit // per_point:,} or less, or give fewer curves at a time"
            )
    return run.map(resample, curves, length=length)
