"""Finds the columns that ramp, and the corners where a ramp begins or ends."""

import numpy as np

from shoal.methods.ordered_fcm.cells import Cells
from shoal.methods.ordered_fcm.levels import LevelCost, fit_level_cost
from shoal.methods.ordered_fcm.noise import ABRUPT, ABRUPT_WIDTHS, QUARTILE_MOVE
from shoal.methods.ordered_fcm.trends import CO_SCATTER, TIME_SCATTER, pool_with_times, slopes_of
from shoal.numerics.jit import kernel
from shoal.numerics.moments import COUNT, MEAN, SCATTER

DRIFT = 4.0  # A column whose leftover noise is inflated by more may ramp.
GAIN = 30.0  # It does if lines cut that noise this many times, or need fewer segments for about as much.
PLAIN_RISE = 3.0  # In deviations.
JUMP_COST = 16.0  # Lines are taken to meet unless the samples favour a jump by this deviance.
STRAIGHT, MOSTLY = 16, 0.95  # Lines of this many samples or more must cover this share of a sequence.


def rises(cells: Cells, level_cost: LevelCost, edges: np.ndarray) -> np.ndarray:
    """(segments, columns): how far each segment's line climbs, in deviations of the noise."""
    pooled = pool_with_times(cells, level_cost.sloped, edges)
    slopes = slopes_of(pooled)
    left = (pooled[:, SCATTER] - slopes * pooled[:, CO_SCATTER]) / np.maximum(pooled[:, COUNT], 1)
    return slopes * np.diff(edges)[:, None] / np.sqrt(np.maximum(left, level_cost.variances))


def _climbs_within(cells: Cells, flat: LevelCost) -> np.ndarray:
    """Marks the columns whose level segments slope by more than chance, as the stairs on a ramp do."""
    pooled = pool_with_times(cells, np.ones(len(flat.sloped), bool), flat.edges)
    climbs = (slopes_of(pooled) * pooled[:, CO_SCATTER]).sum(axis=0) / flat.variances  # Chi-squared, if none slopes.
    together = (
        pooled[:, CO_SCATTER].sum(axis=0) ** 2 > PLAIN_RISE**2 * pooled[:, TIME_SCATTER].sum(axis=0) * flat.variances
    )
    return together | (climbs > len(pooled) + PLAIN_RISE * np.sqrt(2 * len(pooled)))


def find_ramps(cells: Cells, flat: LevelCost, noise: np.ndarray, shortest: int) -> np.ndarray:
    """Marks the columns that straight lines describe better than levels do."""
    doubtful = (flat.inflations > DRIFT) | _climbs_within(cells, flat)
    if not doubtful.any():
        return doubtful
    tried = fit_level_cost(cells, noise, doubtful, shortest)
    lengths = np.diff(tried.edges)
    if lengths[lengths >= STRAIGHT].sum() < MOSTLY * lengths.sum():  # Short lines trace any curve.
        return np.zeros(len(noise), bool)
    # A brief ramp between two levels is a transition, not a phase.
    lasting = 2 * lengths > np.minimum(np.r_[0, lengths[:-1]], np.r_[lengths[1:], 0])
    plain = (np.abs(rises(cells, tried, tried.edges)[lasting]) > PLAIN_RISE).any(axis=0)
    gain = flat.variances * flat.inflations / (tried.variances * tried.inflations)
    return plain & (gain > (1 / DRIFT if len(tried.edges) < len(flat.edges) - 1 else GAIN))


def find_corners(cells: Cells, flat: LevelCost, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a drifting column's slope turns far more sharply than anywhere near, and in which columns.

    Lines miss these when the ramps are curved, as when a vessel nears its set temperature. They are sought only in a
    sequence that has no steps: in one that has, drifting columns turn in their wake.
    """
    counts, drifting = cells.values[:, COUNT], (flat.inflations > DRIFT) & (len(flat.edges) == 2)
    running = np.pad(np.cumsum([counts, counts * cells.values[:, MEAN]], axis=1), ((0, 0), (1, 0), (0, 0)))
    found, columns = flat.edges, np.zeros(len(noise), bool)
    for width in (width for width in ABRUPT_WIDTHS if drifting.any() and len(counts) >= 20 * width):
        sizes, sums = running[:, width:] - running[:, :-width]
        means = np.where(sizes > 0, sums / np.maximum(sizes, 1), np.nan)
        slopes = means[width:] - means[:-width]
        bends = np.abs(np.nan_to_num(slopes[2 * width :] - slopes[: -2 * width])) * drifting
        white = 2 * noise / np.sqrt(np.maximum(sizes.mean(axis=0), 1))
        bends /= np.maximum(np.quantile(bends, 0.75, axis=0) / QUARTILE_MOVE, white)
        sharpest, around = bends.max(axis=1), np.pad(bends.max(axis=1), 2 * width, mode="edge")
        # A step bends one way and then the other.
        marks = np.flatnonzero(
            (sharpest > ABRUPT) & (sharpest > 2 * np.maximum(around[4 * width :], around[: -4 * width]))
        )
        for mark in marks[np.argsort(-sharpest[marks], kind="stable")]:
            if np.abs(cells.edges.searchsorted(found) - mark - 2 * width).min() > 4 * width:
                found, columns[bends[mark].argmax()] = np.union1d(found, cells.edges[mark + 2 * width]), True
    return np.setdiff1d(found, flat.edges), columns


@kernel
def _fit_line(times: np.ndarray, counts: np.ndarray, means: np.ndarray, sloped: bool) -> tuple[float, float, float]:
    """The mean time, the level there, and the slope. The arrays are (cells,)."""
    total = max(counts.sum(), 1.0)
    time, level = (counts * times).sum() / total, (counts * means).sum() / total
    scatter = (counts * (times - time) ** 2).sum()
    return time, level, (counts * (times - time) * (means - level)).sum() / scatter if sloped and scatter > 0 else 0.0


@kernel
def meet_lines(
    moments: np.ndarray, times: np.ndarray, marks: np.ndarray, ramps: np.ndarray, weights: np.ndarray
) -> None:
    """Move each inner mark beside a ramp to the cell where the lines of its two sides fit best.

    `moments` is (cells, 3, columns), `times` (cells,), `marks` (segments + 1,), `ramps` (segments,) and `weights`
    (segments, columns). Each line is fitted near the corner, but clear of it.
    """
    for right in range(1, len(marks) - 1):
        if not (ramps[right - 1] or ramps[right]):
            continue
        for _ in range(2):
            mark = marks[right]
            before, after = mark - marks[right - 1], marks[right + 1] - mark
            first, stop = mark - before // 3, mark + after // 3
            leads, breaks = np.zeros(stop - first + 1), np.zeros(stop - first + 1)
            earlier, later = (
                slice(mark - before // 2 - 1, mark - before // 20),
                slice(mark + after // 20, mark + after // 2 + 1),
            )
            for column in range(moments.shape[2]):
                counts, means = moments[:, COUNT, column], moments[:, MEAN, column]
                if counts[earlier].sum() > 0 and counts[later].sum() > 0:
                    left_time, left, left_slope = _fit_line(
                        times[earlier], counts[earlier], means[earlier], ramps[right - 1]
                    )
                    time, level, slope = _fit_line(times[later], counts[later], means[later], ramps[right])
                    weight = min(weights[right - 1, column], weights[right, column])
                    sureness = weight * min(counts[earlier].sum(), counts[later].sum()) / 8  # Of the gap between them.
                    for cell in range(first, stop):
                        own = left + left_slope * (times[cell] - left_time)
                        other = level + slope * (times[cell] - time)
                        errors = (means[cell] - own) ** 2 - (means[cell] - other) ** 2
                        leads[cell - first + 1] += weight * counts[cell] * errors
                        breaks[cell - first] += min(sureness * (own - other) ** 2, JUMP_COST)
                    breaks[-1] += JUMP_COST
            if leads.any():
                marks[right] = first + (leads.cumsum() + breaks).argmin()
