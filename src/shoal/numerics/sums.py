"""Sums that do not depend on the order of their terms, or on how those are cut into blocks.

A sum is kept in two parts: its nearest float64, and the remainder (Knuth's two-sum). Together they hold about
100 bits, so the first part is the same in any order. Arrays of sums are (groups, 2, columns).
"""

import numpy as np

from shoal.numerics.jit import kernel, read_only


@kernel
def _two_sum(first: float, second: float) -> tuple[float, float]:
    """The rounded sum, and exactly what the rounding lost."""
    total = first + second
    taken = total - first
    return total, (first - (total - taken)) + (second - taken)


@kernel
def _add_terms(terms: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    """`terms` is (n, columns), `groups` (n,), and `sums` (groups, 2, columns) zeros."""
    for row in range(len(terms)):
        group = groups[row]
        for column in range(terms.shape[1]):
            sums[group, 0, column], lost = _two_sum(sums[group, 0, column], terms[row, column])
            sums[group, 1, column] += lost
    for group in range(len(sums)):
        for column in range(terms.shape[1]):
            sums[group, 0, column], sums[group, 1, column] = _two_sum(sums[group, 0, column], sums[group, 1, column])


def sum_terms(terms: np.ndarray, groups: np.ndarray | None = None, count: int = 1) -> np.ndarray:
    """The sums of (n, columns) float64 `terms` in each of `count` groups, by default all in one."""
    sums = np.zeros((count, 2, terms.shape[1]))
    groups = np.zeros(len(terms), np.int32) if groups is None else groups.astype(np.int32, copy=False)
    _add_terms(read_only(terms), read_only(groups), sums)
    return sums


def pool_sums(sums: np.ndarray, groups: np.ndarray | None = None, count: int = 1) -> np.ndarray:
    """As `sum_terms`, for terms that are sums themselves."""
    return sum_terms(sums.reshape(-1, sums.shape[2]), None if groups is None else groups.repeat(2), count)


def merge_sums(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The merge for `fold`, of sums with one group."""
    return pool_sums(np.concatenate([left, right]))


def rounded(sums: np.ndarray) -> np.ndarray:
    """The sums as plain numbers, (groups, columns)."""
    return sums[:, 0]
