"""Measures the noise that a level split leaves over, so that drift and slow noise do not pass for changes."""

import numpy as np

from shoal.methods.ordered_fcm.cells import Cells, pool
from shoal.numerics.moments import COUNT, MEAN

PARTS = 4  # Slow noise is measured on this many parts of each segment.
LEAST_SPREAD_INFLATION = 1.25  # Above 1, so that every variance has a floor.
MOST_SPREAD_INFLATION = 2.0  # More would hide real changes of spread.
ABRUPT = 5.0  # In deviations of the usual move over the same width.
ABRUPT_WIDTHS = (4, 12, 36)  # In cells.
MANY_EDGES = 100  # With more, a split may only be tracing slow noise.
MIDDLE_MOVE = 0.74  # In white Gaussian noise, the mean of the median of three squared moves.
QUARTILE_MOVE = 1.15  # In the same, the upper quartile of a move.


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each column, over all other axes."""
    weights = np.broadcast_to(weights, values.shape).reshape(-1, values.shape[-1])
    values = values.reshape(weights.shape)
    order = values.argsort(axis=0)
    columns = np.arange(values.shape[1])
    cumulative = weights[order, columns].cumsum(axis=0)
    return values[order[np.argmax(cumulative >= cumulative[-1] / 2, axis=0), columns], columns]


def _redundancy(errors: np.ndarray, freedom: int) -> np.ndarray:
    """How many columns each one drifts along with, itself included. Together they count as one."""
    errors = errors.reshape(-1, errors.shape[-1])
    errors = errors / np.maximum(np.linalg.norm(errors, axis=0), 1e-30)
    chance = 1 / max(freedom, 2)
    squared_correlations = (errors * np.linalg.multi_dot([errors, errors.T, errors])).sum(axis=0)
    return np.maximum((squared_correlations - chance * errors.shape[1]) / (1 - chance), 1)


def measure_leftover(cells: Cells, edges: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Per column, of the noise within the segments: its variance, and its inflation of level and of spread.

    A variance inflation factor is how many samples count as one, so that dividing by it gives the effective sample
    size. Both are estimated by the method of batch means, on the parts of each segment, and are 1 for white
    Gaussian noise. The corrections that follow are Shoal's own.
    """
    counts, means, scatters = pool(cells, edges).transpose(1, 0, 2)
    variances = scatters / np.maximum(counts - 1, 1)
    usual = np.maximum(_weighted_median(variances, counts), least)
    references = (variances + usual) / 2
    cuts = edges[:-1, None] + np.diff(edges)[:, None] * np.arange(PARTS) // PARTS
    parts = pool(cells, np.append(cuts, edges[-1])).reshape(len(counts), PARTS, 3, -1)
    sizes, levels, part_scatters = parts.transpose(2, 1, 0, 3)  # each (parts, segments, columns)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    freedom = np.maximum(np.count_nonzero(sizes, axis=0) - 1, 0)

    level_errors = np.sqrt(sizes / references) * (levels - means)
    spare = np.maximum(sizes - 1, 0)
    expected = spare * part_scatters.sum(axis=0) / np.maximum(spare.sum(axis=0), 1)
    spread_errors = (part_scatters - expected) / references / np.sqrt(2 * np.maximum(spare, 1))
    terms = np.square([level_errors, spread_errors]) * shares / np.maximum(freedom, 1)
    level_inflation, spread_inflation = terms.sum(axis=(1, 2))

    # A missed step moves one part against the next; slow noise moves them all. So the median caps the mean.
    paired = sizes[1:] * sizes[:-1] / np.maximum(sizes[1:] + sizes[:-1], 1)
    moves = paired * np.diff(levels, axis=0) ** 2 / references
    level_inflation = np.minimum(level_inflation, 2 * (np.median(moves, axis=0) * shares).sum(axis=0) / MIDDLE_MOVE)
    # Correlation that spans a whole part surely lasts beyond it.
    part_length = np.maximum((shares * counts).sum(axis=0) / PARTS, 1)
    level_inflation *= 1 + np.clip((level_inflation - 1) / part_length, 0, 1)
    level_inflation = np.maximum(level_inflation, 1) * _redundancy(level_errors, freedom.max(axis=1).sum())
    return np.array([usual, level_inflation, np.minimum(spread_inflation, MOST_SPREAD_INFLATION)])


def abrupt_steps(cells: Cells, edges: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Those of the edges where a column moves further within a few cells than slow noise ever does."""
    counts, means = cells.values[:, COUNT], cells.values[:, MEAN]
    running = np.pad(np.cumsum([counts, counts * means], axis=1), ((0, 0), (1, 0), (0, 0)))
    marks = cells.edges.searchsorted(edges)
    found = np.zeros(len(edges), bool)
    for width in ABRUPT_WIDTHS:
        if len(counts) < 20 * width:
            break
        moves = []
        for bounds in (np.arange(0, len(counts), width), marks[:, None] + width * np.arange(-2, 3)):
            sizes, sums = np.diff(running[:, bounds.clip(0, len(counts))], axis=-2)
            known = (sizes[..., 1:, :] > 0) & (sizes[..., :-1, :] > 0)
            moves.append(np.abs(np.diff(sums / np.maximum(sizes, 1), axis=-2)) * known)
        anywhere = moves[0]
        before, across, after = moves[1].transpose(1, 0, 2)
        white = noise * np.sqrt(2 / (width * np.maximum(counts.mean(axis=0), 1)))
        usual = np.maximum(np.quantile(anywhere, 0.75, axis=0) / QUARTILE_MOVE, white)
        found |= (across > np.maximum(ABRUPT * usual, 2 * np.maximum(before, after))).any(axis=1)
    return edges[found]


def is_crowded(cells: Cells, edges: np.ndarray) -> bool:
    """Whether many segments trace slow noise or a wave, though they are too brief to measure that as noise."""
    if len(edges) <= MANY_EDGES:
        return False
    # The halves that meet at a step differ as much as their segments do. Along a slope they differ by half of that.
    steps = np.diff(pool(cells, edges)[:, MEAN], axis=0)
    halves = pool(cells, np.sort(np.r_[edges, (edges[:-1] + edges[1:]) // 2]))
    known = (halves[2::2, COUNT] > 0) & (halves[1:-1:2, COUNT] > 0)
    across = halves[2::2, MEAN] - halves[1:-1:2, MEAN]
    return bool((across * steps * known).sum() < 0.75 * (steps * steps * known).sum())
