"""Tells noise from a cluster's own thin edge. Noise is an even background, or a row far from all others."""

import numpy as np

from shoal.methods.data_field_potential import FIELD_ROWS, Field

CORE_QUANTILE = 0.8  # Of a cluster's heights: its own level, even when it has swept up much noise.
CONTRAST = np.log(3)  # Noise lies at least this far below the level of the cluster that it surrounds.
BIN = np.log(2) / 4
STRAY_RATIO = 4.0  # A stray's reach is this many times its neighbours'.


def _cluster_levels(field: Field, clusters: np.ndarray) -> np.ndarray:
    order = np.lexsort((field.heights, clusters))
    totals = np.bincount(clusters, field.counts)
    targets = np.cumsum(totals) - (1 - CORE_QUANTILE) * totals
    return field.heights[order[np.searchsorted(np.cumsum(field.counts[order]), targets)]]


def background_ceiling(heights: np.ndarray, counts: np.ndarray) -> float:
    """The height that parts an even background from the clusters, or -inf if there is none.

    Down a cluster's tail, each halving of the potential holds fewer rows than the last. A background piles
    rows up at its own level instead, and the trough above that pile is its ceiling.
    """
    floor = heights.min()
    rows = np.convolve(np.bincount(((heights - floor) / BIN).astype(np.int64), counts), np.ones(4))
    pile = np.maximum.accumulate(rows)
    beyond = np.maximum.accumulate(rows[::-1])[::-1]
    rim = np.minimum(pile, beyond)
    # Neighbours' heights come from the same rows, so the histogram is noisier than its counts suggest.
    troughs = (rim - rows > 2 * np.sqrt(2 * (rim + rows))) & (rows < 0.8 * rim)
    if not troughs.any():
        return -np.inf
    start = int(troughs.argmax())
    stop = start + int((rows[start:] >= rim[start]).argmax())
    return float(floor + (start + int(rows[start:stop].argmin()) - 1) * BIN)


def mark_noise(field: Field, clusters: np.ndarray) -> np.ndarray:
    """Each cell's cluster, or -1."""
    levels = _cluster_levels(field, clusters)[clusters]
    surrounded = np.ones(len(clusters), bool)
    while True:
        ceiling = background_ceiling(field.heights[surrounded], field.counts[surrounded])
        sparse = surrounded & (levels < ceiling)  # Clusters in their own right, which made that pile.
        if not sparse.any() or np.array_equal(sparse, surrounded):
            break
        surrounded &= ~sparse
    around = np.sort(field.reaches[field.neighbours[:, : FIELD_ROWS + 1]], axis=1)
    stray = field.reaches > STRAY_RATIO * around[:, around.shape[1] // 2]
    return np.where((stray | (field.heights < ceiling)) & (field.heights < levels - CONTRAST), -1, clusters)
