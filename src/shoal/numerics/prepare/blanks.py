"""Fills a row's blank cells from the known row that is nearest in its other columns (hot-deck imputation).

A mean would put the row between clusters.
"""

import numpy as np

from shoal.engine.blocks import Rows
from shoal.numerics.jit import kernel, read_only


def with_medians(values: np.ndarray) -> np.ndarray:
    """(n, d) with each blank replaced by its column's median."""
    blank = np.isnan(values)
    if not blank.any():
        return values
    known = np.where(blank.all(axis=0), 0, values)
    return np.where(blank, np.nanmedian(known, axis=0), values)


@kernel
def _fill(values: np.ndarray, rows: np.ndarray, donors: np.ndarray) -> None:
    """Fill these `rows` of (n, d) `values` from (m, d) `donors`."""
    for row in rows:
        nearest, least = 0, np.inf
        for donor in range(len(donors)):
            total = 0.0
            for column in range(values.shape[1]):
                if not np.isnan(values[row, column]):
                    total += (values[row, column] - donors[donor, column]) ** 2
            if total < least:
                nearest, least = donor, total
        for column in range(values.shape[1]):
            if np.isnan(values[row, column]):
                values[row, column] = donors[nearest, column]


def fill_blanks(block: Rows, donors: np.ndarray) -> Rows:
    blank = np.isnan(block.values)
    if not blank.any():
        return block
    values = block.values.copy()
    _fill(values, np.flatnonzero(blank.any(axis=1)), read_only(donors.astype(np.float64)))
    return Rows(values, block.weights)
