"""Weighted means, spreads and ranges per label, merged block by block."""

import numpy as np

from shoal.engine.records import record
from shoal.numerics.jit import kernel, read_only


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
    """`values` is (n, columns), `origin` (labels, columns), and `sums` five of those."""
    for row in range(len(values)):
        label, weight = labels[row], weights[row]
        if label < 0 or weight == 0:
            continue
        total, first, second, least, most = (
            sums[0, label],
            sums[1, label],
            sums[2, label],
            sums[3, label],
            sums[4, label],
        )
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
    sums[3], sums[4] = np.inf, -np.inf
    _accumulate(read_only(values), read_only(weights), read_only(labels), origin, sums)
    shift = _ratio(sums[1], sums[0])
    return Moments(sums[0], origin + shift, np.maximum(sums[2] - shift * sums[1], 0), sums[3], sums[4])


def merge_moments(left: Moments, right: Moments) -> Moments:
    weight, step = left.weight + right.weight, right.mean - left.mean
    share = _ratio(right.weight, weight)
    return Moments(
        weight,
        left.mean + step * share,
        left.squares + right.squares + step**2 * left.weight * share,
        np.minimum(left.minimum, right.minimum),
        np.maximum(left.maximum, right.maximum),
    )
