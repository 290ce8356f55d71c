"""Finds a file's last row to be its total or its mean by the numbers in it."""

import numpy as np

from shoal.engine.records import record

LEAST_ROWS = 4  # Of fewer, one is often the sum of the others by chance.
ROUNDING = 0.002


@record
class ColumnSums:
    """Of the rows of a file so far. Each array has an entry per column."""

    sums: np.ndarray  # These three leave out the last row.
    counts: np.ndarray
    peaks: np.ndarray  # The largest absolute value
    last: np.ndarray
    last_line: int
    may_be_mean: bool  # Whether the last row is labelled so. Unlabelled, a row like the mean is just typical.

    def is_complete(self, rows: int, largest: float) -> bool:
        """Whether each column has a number in each of its `rows`, and none beyond `largest`."""
        extremes = np.maximum(self.peaks, np.abs(self.last))
        return bool((self.counts == rows - 1).all() and (extremes <= largest).all())

    def followed_by(self, later: "ColumnSums") -> "ColumnSums":
        present = np.isfinite(self.last)
        last = np.where(present, self.last, 0)
        return ColumnSums(
            self.sums + last + later.sums,
            self.counts + present + later.counts,
            np.maximum.reduce([self.peaks, np.abs(last), later.peaks]),
            later.last,
            later.last_line,
            later.may_be_mean,
        )

    def ends_in_summary(self) -> bool:
        given = np.isfinite(self.last) & (self.counts > 0)
        if not given.any():
            return False
        last, sums, counts, peaks = (array[given] for array in (self.last, self.sums, self.counts, self.peaks))

        def equals(expected: np.ndarray) -> bool:
            # A sheet shows as few as two decimals, and adds up the numbers that it does not show.
            slack = ROUNDING * np.abs(expected) + np.minimum(0.005 * np.sqrt(counts), 0.02 * peaks)
            return bool((np.abs(last - expected) <= slack).all())

        if self.may_be_mean:
            return equals(sums) or equals(sums / counts)
        return bool(counts.max() >= LEAST_ROWS and (np.abs(last) > 1.5 * peaks).any() and equals(sums))


def sum_columns(values: np.ndarray, last_line: int, may_be_mean: bool) -> ColumnSums:
    """`values` is (columns, rows), with at least one row."""
    above = values[:, :-1]
    with np.errstate(invalid="ignore", over="ignore"):
        sums = above.sum(axis=1).astype(np.float64)
    counts = np.full(len(values), above.shape[1])
    if not np.isfinite(sums).all():
        finite = np.isfinite(above)
        above = np.where(finite, above, 0)
        sums, counts = above.sum(axis=1, dtype=np.float64), finite.sum(axis=1)
    peaks = np.maximum(above.max(axis=1, initial=0), -above.min(axis=1, initial=0))
    return ColumnSums(sums, counts, peaks, values[:, -1].astype(np.float64), last_line, may_be_mean)
