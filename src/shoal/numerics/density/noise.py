"""Tells noise from a cluster's own thin edge. Noise is an even background, or a row far from all others.

The rules are Shoal's own.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from shoal.numerics.density.potential import CLIMB_NEIGHBOURS, FIELD_ROWS, Field

CORE_QUANTILE = 0.8  # Of a cluster's heights: its own level, even when it has swept up much noise.
CONTRAST = np.log(2.5)  # Noise lies at least this far below the level of the cluster that it surrounds.
BINS = 6  # Of the histogram of heights, for each factor of e in the potential.
TAIL_DECAY = 0.5  # A cluster's tail has at most this share of rows for each factor of e lower. 1/e if normal.
PLATEAU = 0.75  # A background has at least this share.
EVENNESS = np.log(4)  # Nine in ten of a background's rows lie less than this far below its median.
TAIL_SHARE = 0.05  # Of a cluster. A thin stretch that holds less is its tail.
OUTLIER_RATIO = 4.0  # An outlier's bandwidth is this many times its neighbours'.


def _cluster_levels(field: Field, clusters: np.ndarray) -> np.ndarray:
    order = np.lexsort((field.heights, clusters))
    totals = np.bincount(clusters, field.counts)
    targets = np.cumsum(totals) - (1 - CORE_QUANTILE) * totals
    return field.heights[order[np.searchsorted(np.cumsum(field.counts[order]), targets)]]


def background_ceiling(heights: np.ndarray, counts: np.ndarray) -> float:
    """The height that parts an even background from the clusters, or -inf if there is none.

    The histogram of heights dies away down a cluster's tail. A background makes a plateau or a bump in it
    instead, and the ceiling is where the histogram climbs again above that.
    """
    floor = heights.min()
    bins = ((heights - floor) * BINS).astype(np.int64)
    rows = np.bincount(bins, counts)
    spans, variances = (np.convolve(sums, np.ones(BINS)) for sums in (rows, np.bincount(bins, counts**2)))
    lower = spans[:-BINS]
    upper = spans[BINS:]
    errors = np.sqrt(variances[:-BINS] + variances[BINS:])
    plateaus = np.flatnonzero((lower > PLATEAU * upper) & (lower - TAIL_DECAY * upper > 2.5 * errors))
    if not len(plateaus):
        return -np.inf
    above = np.convolve(rows, np.ones(3), "same")[plateaus[0] :]
    lowest = np.minimum.accumulate(above)
    climbs = np.flatnonzero(above > 2.5 * lowest + 2 * np.sqrt(lowest) + 10)
    return float(floor + (plateaus[0] + climbs[0]) / BINS) if len(climbs) else -np.inf


def _find_background(field: Field, levels: np.ndarray) -> np.ndarray:
    counted = np.ones(len(levels), bool)
    while True:
        ceiling = background_ceiling(field.heights[counted], field.counts[counted])
        sparse = counted & (levels < ceiling)  # Clusters in their own right, which made that bump.
        if not sparse.any() or np.array_equal(sparse, counted):
            break
        counted &= ~sparse
    low = field.heights < np.minimum(ceiling, levels - CONTRAST)
    if not low.any():
        return low
    # A plateau with a long slope below it is a shoulder of skewed data.
    foot, middle = np.quantile(field.heights[low], [0.1, 0.5], weights=field.counts[low], method="inverted_cdf")
    return low & (middle - foot < EVENNESS)


def _surrounds(field: Field, background: np.ndarray) -> bool:
    spanned, others = field.centroids[background], field.centroids[~background]
    inside = ((others >= spanned.min(axis=0) - 1) & (others <= spanned.max(axis=0) + 1)).all(axis=1)
    return bool(np.average(inside, weights=field.counts[~background]) > 0.5)


def _connect(field: Field, kinds: np.ndarray, neighbours: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's connected piece among the cells of its kind, and whether that piece is large."""
    around = field.neighbours[:, : neighbours + 1]
    size = len(kinds)
    cells, ranks = np.nonzero(kinds[around] == kinds[:, None])
    links = csr_array((np.ones(len(cells)), (cells, around[cells, ranks])), shape=(size, size))
    pieces = connected_components(links, directed=False)[1]
    return pieces, np.bincount(pieces, field.counts)[pieces] > 2 * FIELD_ROWS


def _label_stretches(field: Field, clusters: np.ndarray, low: np.ndarray) -> np.ndarray:
    """A long stretch of `low` cells is noise if it runs between clusters, and otherwise a sparse cluster."""
    shares = np.bincount(clusters, field.counts * low) / np.bincount(clusters, field.counts)
    apart = low & _connect(field, low, CLIMB_NEIGHBOURS)[1] & (shares[clusters] > TAIL_SHARE)
    pieces, large = _connect(field, np.where(apart, -1, clusters), FIELD_ROWS)
    apart |= ~large & np.isin(clusters, clusters[apart])  # Bumps along a stretch belong to it.
    stretches, _ = _connect(field, apart, FIELD_ROWS)
    cells, ranks = np.nonzero(apart[:, None] & ~apart[field.neighbours])
    touched = np.unique(np.column_stack([stretches[cells], pieces[field.neighbours[cells, ranks]]]), axis=0)
    between = np.bincount(touched[:, 0], minlength=len(low))[stretches] > 1
    return np.where(between, -1, np.where(apart, len(low) + stretches, pieces))


def _find_outliers(field: Field) -> np.ndarray:
    """The cells that lie much farther from their neighbours than those do from theirs."""
    around = np.sort(field.bandwidths[field.neighbours[:, : FIELD_ROWS + 1]], axis=1)
    return field.bandwidths > OUTLIER_RATIO * around[:, around.shape[1] // 2]


def mark_noise(field: Field, clusters: np.ndarray) -> np.ndarray:
    """Each cell's cluster, or -1. The numbers may have gaps."""
    levels = _cluster_levels(field, clusters)[clusters]
    outliers = _find_outliers(field) & (field.heights < levels - CONTRAST)
    background = _find_background(field, levels) & ~outliers
    if background.any() and not _surrounds(field, background):
        labels = np.where(outliers, -1, _label_stretches(field, clusters, background))
    else:
        labels = np.where(outliers | background, -1, clusters)
    lone_atoms = np.flatnonzero(field.atoms & (labels < 0))
    labels[lone_atoms] = labels.max() + 1 + np.arange(len(lone_atoms))
    return labels
