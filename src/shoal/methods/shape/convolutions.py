"""Counts how often random dilated convolutions of a curve pass thresholds.

The counts say which patterns a curve holds, not where. The filters are MiniRocket's (Dempster, Schmidt and
Webb, 2021): nine taps, three of weight 2 and six of weight -1.
"""

from itertools import combinations

import numpy as np

from shoal.engine.records import record
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.prepare.projection import CHUNK_ROWS

TAPS = 9  # MiniRocket's filter length.
THRESHOLDS = 3  # For each filter.
DILATIONS = (8, 16)  # For each channel, spaced geometrically: the fewest, and the most for long curves.
FILTERS = 10  # For each dilation; half as many above four channels.
MAX_CHANNELS = 32  # Of more, a random few are looked at.
EXAMPLES = 4  # Curves behind each filter's thresholds.
BITS = 10  # A filter's three counts share one 32-bit integer.
MOST = (1 << BITS) - 1  # The most that one packed count can hold.
TRIPLES = np.array(list(combinations(range(TAPS), 3)))  # The 84 ways to place the taps of weight 2.


@record
class FilterBank:
    """Groups of filters. Those of a group share a channel and a dilation."""

    channels: np.ndarray  # (groups,)
    dilations: np.ndarray  # (groups,)
    taps: np.ndarray  # (groups, filters, 3): the taps of weight 2
    thresholds: np.ndarray  # (groups, filters, THRESHOLDS) float32, for a third of the convolution


def draw_filters(curves: np.ndarray, seed: int) -> FilterBank:
    """Filters from 9 points to a whole curve wide. Thresholds are quantiles of their output on `curves`."""
    rng = np.random.default_rng(seed)
    count, channel_count, length = curves.shape
    chosen = np.sort(rng.permutation(channel_count)[:MAX_CHANNELS])
    widest = max(1, (length - 1) / (TAPS - 1))
    spacings = np.geomspace(1, widest, int(np.clip(widest, *DILATIONS))).round(6).astype(np.int64)
    channels = np.repeat(chosen, len(spacings))
    dilations = np.tile(spacings, len(chosen))
    shape = len(channels), FILTERS if len(chosen) <= 4 else FILTERS // 2
    taps = TRIPLES[np.resize(rng.permutation(len(TRIPLES)), shape)]
    # Multiples of the golden ratio spread the quantiles evenly.
    quantiles = (np.arange(1, taps.size + 1) * (np.sqrt(5) - 1) / 2 % 1).reshape(*shape, THRESHOLDS)
    thresholds = np.empty(quantiles.shape, np.float32)
    for group, (channel, dilation) in enumerate(zip(channels, dilations, strict=True)):
        padded = np.zeros((shape[1], EXAMPLES, length + (TAPS - 1) * dilation), np.float32)
        padded[..., TAPS // 2 * dilation :][..., :length] = curves[rng.integers(count, size=padded.shape[:2]), channel]
        windows = np.stack([padded[..., tap * dilation :][..., :length] for tap in range(TAPS)], axis=1)
        heavy = windows[np.arange(shape[1])[:, None], taps[group]]
        outputs = np.sort((heavy.sum(axis=1) - windows.sum(axis=1) / 3).reshape(shape[1], -1))
        thresholds[group] = np.take_along_axis(outputs, (quantiles[group] * outputs.shape[1]).astype(int), 1)
    # Level stretches give outputs that differ by rounding alone: keep the thresholds clear of those.
    return FilterBank(channels, dilations, taps, thresholds + np.float32(1e-4 / np.sqrt(length * channel_count)))


@kernel
def _count_passes(
    curves: np.ndarray,
    channels: np.ndarray,
    dilations: np.ndarray,
    taps: np.ndarray,
    thresholds: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add to `counts` (thresholds, CHUNK_ROWS) for (n, channels, length) `curves`. The rest is a `FilterBank`.

    The innermost loops run across curves, so they vectorise at any length and dilation.
    """
    length, filters = curves.shape[2], taps.shape[1]
    readings = np.zeros((length + 1, CHUNK_ROWS), np.float32)  # The last row is the padding.
    third = np.empty(CHUNK_ROWS, np.float32)
    packed = np.zeros((filters, CHUNK_ROWS), np.int32)
    rows = np.empty(TAPS, np.uint32)
    for group in range(len(channels)):
        if group == 0 or channels[group] != channels[group - 1]:
            for lane in range(len(curves)):
                curve = curves[lane, channels[group]]
                for point in range(length):
                    readings[point, lane] = curve[point]
        for point in range(length):
            for tap in range(TAPS):
                row = point + (tap - TAPS // 2) * dilations[group]
                rows[tap] = row if 0 <= row < length else length
            r0, r1, r2, r3, r4, r5, r6, r7, r8 = rows
            for lane in range(CHUNK_ROWS):
                total = readings[r0, lane] + readings[r1, lane] + readings[r2, lane]
                total += readings[r3, lane] + readings[r4, lane] + readings[r5, lane]
                total += readings[r6, lane] + readings[r7, lane] + readings[r8, lane]
                third[lane] = total * np.float32(1 / 3)
            for place in range(filters):
                a = rows[taps[group, place, 0]]
                b = rows[taps[group, place, 1]]
                c = rows[taps[group, place, 2]]
                low = thresholds[group, place, 0]
                mid = thresholds[group, place, 1]
                high = thresholds[group, place, 2]
                for lane in range(CHUNK_ROWS):
                    output = readings[a, lane] + readings[b, lane] + readings[c, lane] - third[lane]
                    packed[place, lane] += (output > low) + ((output > mid) << BITS) + ((output > high) << 2 * BITS)
            if (point + 1) % MOST == 0 or point + 1 == length:
                for place in range(filters):
                    for level in range(THRESHOLDS):
                        feature = (group * filters + place) * THRESHOLDS + level
                        for lane in range(CHUNK_ROWS):
                            counts[feature, lane] += np.float32(np.int32((packed[place, lane] >> BITS * level) & MOST))
                    for lane in range(CHUNK_ROWS):
                        packed[place, lane] = 0


def count_passes(curves: np.ndarray, bank: FilterBank) -> np.ndarray:
    """(n, thresholds) float32 counts for up to CHUNK_ROWS float32 curves, (n, channels, length)."""
    counts = np.zeros((bank.thresholds.size, CHUNK_ROWS), np.float32)
    channels, dilations, taps, thresholds = map(read_only, vars(bank).values())
    _count_passes(read_only(curves), channels, dilations, taps, thresholds, counts)
    return counts.T[: len(curves)]
