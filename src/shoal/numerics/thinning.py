"""Keeps a share of the rows, chosen by their content, with repeats in proportion.

`sampling` gives distinct rows with weights, which suits a fit. Percentiles and scores need a plain sample, in
which a value that is half the data is half the sample.
"""

from collections.abc import Iterable

import numpy as np

from shoal.engine.blocks import Blocks, block_starts
from shoal.numerics.sampling import uniform_draws

MOST_BUCKETS = 1 << 20  # Bounds the table of counts at 8 MB.


def _copies(hashes: np.ndarray, repeats: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """How many of a row's repeats to keep: their number times the rate, rounded up or down by its hash."""
    return np.floor(repeats * rates + 1 - uniform_draws(hashes))


def _ranks(ordered: np.ndarray) -> np.ndarray:
    """Each value's place among its equals."""
    return np.arange(len(ordered)) - ordered.searchsorted(ordered)


def thin_rows(hashes: Blocks[np.ndarray], labels: Iterable[np.ndarray], rates: np.ndarray) -> np.ndarray:
    """Sorted row numbers: of the rows with each label, about the share that `rates` gives it.

    Rows with equal hashes are repeats, and have one label. Of those the first are kept.
    """
    # A bucket's count bounds its rows' repeats, so only a few rows need to be counted exactly.
    buckets = np.zeros(min(hashes.n_rows, MOST_BUCKETS), np.int64)
    for block in hashes:
        np.add.at(buckets, block % len(buckets), 1)
    candidates = []
    for start, block, own_labels in zip(block_starts(hashes), hashes, labels, strict=True):
        most = _copies(block, buckets[block % len(buckets)], rates[own_labels])
        rows = np.flatnonzero(most)
        rows = rows[np.argsort(block[rows], kind="stable")]
        ordered = block[rows]
        ranks = _ranks(block[rows])
        stands_for = np.where(ranks == 0, ordered.searchsorted(ordered, "right") - np.arange(len(rows)), 0)
        kept = ranks < most[rows]
        candidates.append((start + rows[kept], ordered[kept], stands_for[kept], rates[own_labels[rows[kept]]]))
    rows, found, stands_for, own_rates = map(np.concatenate, zip(*candidates, strict=True))
    order = np.argsort(found, kind="stable")
    firsts = found[order].searchsorted(found[order])
    repeats = np.bincount(firsts, stands_for[order], len(order))[firsts]
    return np.sort(rows[order][_ranks(found[order]) < _copies(found[order], repeats, own_rates[order])])
