"""Weighted means, spreads and ranges per label, merged block by block."""

import numpy as np

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.numerics.jit import kernel, read_only

# Along the middle axis of an array of moments: the weight, the mean and the sum of squared deviations.
COUNT, MEAN, SCATTER = range(3)
LEAST_WEIGHT = 1e-100  # A cluster whose every item weighs nothing still has a centre.


@record
class Moments:
    """Each array is (labels, columns)."""

    weight: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # The weighted sum of squared deviations from the mean.
    minimum: np.ndarray
    maximum: np.ndarray

    @property
    def spread(self) -> np.ndarray:
        return np.sqrt(_ratio(self.squares, self.weight))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


@kernel
def _accumulate(
    values: np.ndarray, weights: np.ndarray, labels: np.ndarray, origin: np.ndarray, sums: np.ndarray
) -> None:
    """`values` is (n, columns), `weights` and `labels` (n,), `origin` (labels, columns), and `sums` five of those."""
    for row in range(len(values)):
        label, weight = labels[row], weights[row]
        if label < 0 or weight == 0:
            continue
        total = sums[0, label]
        first = sums[1, label]
        second = sums[2, label]
        least = sums[3, label]
        most = sums[4, label]
        for column in range(values.shape[1]):
            value = values[row, column]
            if not np.isnan(value):
                if total[column] == 0:  # Sums run from the first value, so a large offset costs no digits.
                    origin[label, column] = value
                offset = value - origin[label, column]
                total[column] += weight
                first[column] += weight * offset
                second[column] += weight * offset * offset
                least[column] = min(least[column], value)
                most[column] = max(most[column], value)


def measure(values: np.ndarray, weights: np.ndarray, labels: np.ndarray, count: int) -> Moments:
    """Skips NaN and negative labels."""
    columns = values.shape[1]
    origin, sums = np.zeros((count, columns)), np.zeros((5, count, columns))
    sums[3] = np.inf
    sums[4] = -np.inf
    _accumulate(read_only(values), read_only(weights), read_only(labels), origin, sums)
    shift = _ratio(sums[1], sums[0])
    return Moments(sums[0], origin + shift, np.maximum(sums[2] - shift * sums[1], 0), sums[3], sums[4])


@kernel
def _add_by_label(values: np.ndarray, weights: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    """`values` is (n, columns), `weights` and `labels` (n,), and `sums` (2, labels, columns)."""
    for row in range(len(values)):
        if labels[row] >= 0:
            weight = max(weights[row], LEAST_WEIGHT)
            totals, counts = sums[0, labels[row]], sums[1, labels[row]]
            for column in range(values.shape[1]):
                known = np.isfinite(values[row, column])
                totals[column] += weight * values[row, column] if known else 0.0
                counts[column] += weight if known else 0.0


def label_sums(rows: Rows, labels: np.ndarray, count: int) -> np.ndarray:
    """(2, count, columns): each label's weighted sums, and their weights. It is all that a mean needs."""
    sums = np.zeros((2, count, rows.matrix.shape[1]))
    _add_by_label(read_only(rows.matrix), read_only(rows.weights_or_ones()), read_only(labels), sums)
    return sums


@kernel
def _pool(parts: np.ndarray, bounds: np.ndarray, pooled: np.ndarray) -> None:
    """`parts` is (n, 3, columns), `bounds` (groups + 1,), and `pooled` (groups, 3, columns) zeros."""
    for group in range(len(pooled)):
        whole = pooled[group]
        for part in range(bounds[group], bounds[group + 1]):
            for column in range(parts.shape[2]):
                added = parts[part, COUNT, column]
                if added > 0:
                    before = whole[COUNT, column]
                    share = added / (before + added)
                    step = parts[part, MEAN, column] - whole[MEAN, column]
                    whole[COUNT, column] += added
                    whole[MEAN, column] += step * share
                    whole[SCATTER, column] += parts[part, SCATTER, column]
                    whole[SCATTER, column] += step * step * before * share


def pool_moments(parts: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The moments of each run of (n, 3, columns) `parts` between `bounds` (Chan, Golub and LeVeque, 1979)."""
    pooled = np.zeros((len(bounds) - 1, *parts.shape[1:]))
    _pool(read_only(parts), bounds, pooled)
    return pooled


def merge_moments(left: Moments, right: Moments) -> Moments:
    parts = np.array([[side.weight, side.mean, side.squares] for side in (left, right)])
    pooled = pool_moments(parts.reshape(2, 3, left.weight.size), np.array([0, 2]))
    weight, mean, squares = pooled.reshape(3, *left.weight.shape)
    minimum = np.minimum(left.minimum, right.minimum)
    maximum = np.maximum(left.maximum, right.maximum)
    return Moments(weight, mean, squares, minimum, maximum)


def quantiles_by_label(values: np.ndarray, labels: np.ndarray, count: int, shares: list[float]) -> np.ndarray:
    """(shares, count, columns): the nearest of each label's (n, columns) `values`. Skips NaN and negative labels."""
    found = np.full((len(shares), count, values.shape[1]), np.nan)
    order = np.argsort(labels, kind="stable")
    starts = labels[order].searchsorted(np.arange(count + 1))
    sizes = np.diff(starts)
    for size in np.unique(sizes[sizes > 0]):  # Labels of one size are sorted together, since there may be very many.
        own = np.flatnonzero(sizes == size)
        ordered = np.sort(values[order[starts[own, None] + np.arange(size)]], axis=1)
        last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True) - 1, 0)
        ranks = np.rint(np.array(shares)[:, None] * last).astype(int)
        found[:, own] = np.take_along_axis(ordered, ranks, axis=1).swapaxes(0, 1)
    return found
