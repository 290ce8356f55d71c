"""Keeps a share of the rows, chosen by their content, with repeats in proportion.

`sampling` gives distinct rows with weights, which suits a fit. Percentiles and scores need a plain sample, in
which a value that is half the data is half the sample.
"""

from collections.abc import Iterable

import numpy as np

from shoal.engine.blocks import Blocks, block_starts
from shoal.engine.threads import in_threads
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.sampling import uniform_draws

MOST_BUCKETS = 1 << 20  # Bounds the table of counts at 8 MB.


def _copies(hashes: np.ndarray, repeats: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """How many of a row's repeats to keep: their number times the rate, rounded up or down by its hash."""
    return np.floor(repeats * rates + 1 - uniform_draws(hashes))


def _ranks(ordered: np.ndarray) -> np.ndarray:
    """Each value's place among its equals."""
    places = np.arange(len(ordered))
    return places - np.maximum.accumulate(places * (ordered != np.roll(ordered, 1)))


@kernel
def _count(hashes: np.ndarray, buckets: np.ndarray) -> None:
    for value in hashes:
        buckets[value & np.uint64(len(buckets) - 1)] += 1


@kernel
def _may_be_kept(hashes: np.ndarray, labels: np.ndarray, buckets: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Marks at least the rows of which `_copies` keeps any."""
    marks = np.empty(len(hashes), np.bool_)
    for row in range(len(hashes)):
        most = buckets[hashes[row] & np.uint64(len(buckets) - 1)] * rates[labels[row]]
        marks[row] = np.int64(hashes[row] >> np.uint64(11)) * 2.0**-53 <= most + 1e-15
    return marks


def thin_rows(hashes: Blocks[np.ndarray], labels: Iterable[np.ndarray], rates: np.ndarray) -> np.ndarray:
    """Sorted row numbers: of the rows with each label, about the share that `rates` gives it.

    Rows with equal hashes are repeats, and have one label. Of those the first are kept.
    """
    # A bucket's count bounds its rows' repeats, so only a few rows need to be counted exactly.
    buckets = np.zeros(min(1 << hashes.n_rows.bit_length(), MOST_BUCKETS), np.int64)
    for block in hashes:
        _count(read_only(block), buckets)

    def shortlist(given: tuple[int, np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
        start, block, own_labels = given
        rows = np.flatnonzero(_may_be_kept(read_only(block), read_only(own_labels), buckets, read_only(rates)))
        rows = rows[np.argsort(block[rows], kind="stable")]
        ordered, own_rates = block[rows], rates[own_labels[rows]]
        ranks = _ranks(ordered)
        stands_for = np.where(ranks == 0, ordered.searchsorted(ordered, "right") - np.arange(len(rows)), 0)
        kept = ranks < _copies(ordered, buckets[ordered % len(buckets)], own_rates)
        return start + rows[kept], ordered[kept], stands_for[kept], own_rates[kept]

    candidates = in_threads(shortlist, zip(block_starts(hashes), hashes, labels, strict=True))
    rows, found, stands_for, own_rates = map(np.concatenate, zip(*candidates, strict=True))
    order = np.argsort(found, kind="stable")
    found, ranks = found[order], _ranks(found[order])
    firsts = np.arange(len(order)) - ranks
    repeats = np.bincount(firsts, stands_for[order], len(order))[firsts]
    return np.sort(rows[order][ranks < _copies(found, repeats, own_rates[order])])
