"""Measures the noise that a level split leaves over, so that drift and slow noise do not pass for changes."""

import numpy as np

from shoal.methods.base import MAX_CLUSTERS
from shoal.methods.ordered_fcm.cells import COUNT, MEAN, Cells, pool

PARTS = 4  # Slow noise is measured on this many parts of each segment.
# Evidence of a change in spread is divided by the noise's unrest, kept within these bounds.
LEAST_UNREST, MOST_UNREST = 1.25, 2.0
ABRUPT = 5.0  # In deviations of the usual move over the same width.
ABRUPT_WIDTHS = (4, 12, 36)  # In cells.
CROWD = 100
# In white Gaussian noise: the mean of the median of three squared moves, and the upper quartile of a move.
MIDDLE_MOVE, QUARTILE_MOVE = 0.74, 1.15


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each column, over all other axes."""
    weights = np.broadcast_to(weights, values.shape).reshape(-1, values.shape[-1])
    values = values.reshape(weights.shape)
    order, columns = values.argsort(axis=0), np.arange(values.shape[1])
    reach = weights[order, columns].cumsum(axis=0)
    return values[order[np.argmax(reach >= reach[-1] / 2, axis=0), columns], columns]


def _echoes(wander: np.ndarray, freedom: int) -> np.ndarray:
    """How many columns each one wanders along with, itself included. Together they are one witness."""
    wander = wander.reshape(-1, wander.shape[-1])
    wander = wander / np.maximum(np.linalg.norm(wander, axis=0), 1e-30)
    chance = 1 / max(freedom, 2)
    squared_correlations = (wander * np.linalg.multi_dot([wander, wander.T, wander])).sum(axis=0)
    return np.maximum((squared_correlations - chance * wander.shape[1]) / (1 - chance), 1)


def measure_leftover(cells: Cells, edges: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Per column, of the noise within the segments: its variance, memory and unrest.

    Memory is how many samples count as one for the level, and unrest the same for the spread. Both compare
    the parts of each segment with what white Gaussian noise would give, which is 1.
    """
    counts, means, scatters = pool(cells, edges).transpose(1, 0, 2)
    variances = scatters / np.maximum(counts - 1, 1)
    usual = np.maximum(_weighted_median(variances, counts), least)
    yardsticks = (variances + usual) / 2
    cuts = edges[:-1, None] + np.diff(edges)[:, None] * np.arange(PARTS) // PARTS
    parts = pool(cells, np.append(cuts, edges[-1])).reshape(len(counts), PARTS, 3, -1)
    sizes, levels, part_scatters = parts.transpose(2, 1, 0, 3)  # each (parts, segments, columns)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    freedom = np.maximum(np.count_nonzero(sizes, axis=0) - 1, 0)

    wander = np.sqrt(sizes / yardsticks) * (levels - means)
    spare = np.maximum(sizes - 1, 0)
    expected = spare * part_scatters.sum(axis=0) / np.maximum(spare.sum(axis=0), 1)
    flutter = (part_scatters - expected) / yardsticks / np.sqrt(2 * np.maximum(spare, 1))
    memory, unrest = (np.square([wander, flutter]) * shares / np.maximum(freedom, 1)).sum(axis=(1, 2))

    # A missed step moves one part against the next; slow noise moves them all. So the median caps the mean.
    paired = sizes[1:] * sizes[:-1] / np.maximum(sizes[1:] + sizes[:-1], 1)
    moves = paired * np.diff(levels, axis=0) ** 2 / yardsticks
    memory = np.minimum(memory, 2 * (np.median(moves, axis=0) * shares).sum(axis=0) / MIDDLE_MOVE)
    # Memory that fills a whole part surely reaches beyond it.
    part_length = np.maximum((shares * counts).sum(axis=0) / PARTS, 1)
    memory *= 1 + np.clip((memory - 1) / part_length, 0, 1)
    memory = np.maximum(memory, 1) * _echoes(wander, freedom.max(axis=1).sum())
    return np.array([usual, memory, np.minimum(unrest, MOST_UNREST)])


def abrupt_steps(cells: Cells, edges: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Those of the edges where a column moves further within a few cells than slow noise ever does."""
    counts, means = cells.values[:, COUNT], cells.values[:, MEAN]
    running = np.pad(np.cumsum([counts, counts * means], axis=1), ((0, 0), (1, 0), (0, 0)))
    marks, found = cells.edges.searchsorted(edges), np.zeros(len(edges), bool)
    for width in ABRUPT_WIDTHS:
        if len(counts) < 20 * width:
            break
        moves = []
        for bounds in (np.arange(0, len(counts), width), marks[:, None] + width * np.arange(-2, 3)):
            sizes, sums = np.diff(running[:, bounds.clip(0, len(counts))], axis=-2)
            known = (sizes[..., 1:, :] > 0) & (sizes[..., :-1, :] > 0)
            moves.append(np.abs(np.diff(sums / np.maximum(sizes, 1), axis=-2)) * known)
        anywhere, (before, across, after) = moves[0], moves[1].transpose(1, 0, 2)
        white = noise * np.sqrt(2 / (width * np.maximum(counts.mean(axis=0), 1)))
        usual = np.maximum(np.quantile(anywhere, 0.75, axis=0) / QUARTILE_MOVE, white)
        found |= (across > np.maximum(ABRUPT * usual, 2 * np.maximum(before, after))).any(axis=1)
    return edges[found]


def is_crowded(edges: np.ndarray, memory: np.ndarray) -> bool:
    """Whether the split traces slow noise, in segments too brief to measure that noise on."""
    brief = len(edges) > CROWD and np.quantile(np.diff(edges), 0.2) <= 2 * PARTS
    return bool(len(edges) > MAX_CLUSTERS + 1 or (brief and memory.max() > 1.5))
