"""Matrix products in which a row's result depends on that row alone.

BLAS rounds a row by its place in the matrix. That is harmless on a sample, whose order is fixed by content,
but a block's rows come in the input's order, and samples are drawn by a hash of what they are turned into.
"""

import numpy as np

from shoal.numerics.jit import read_only, summing_kernel

TILE_ROWS = 32  # These stay in the processor's cache while the vectors pass by.
AT_ONCE = 4  # Vectors that share one pass along a row.


@summing_kernel
def _dot_rows(rows: np.ndarray, vectors: np.ndarray, products: np.ndarray) -> None:
    """`rows` is (n, d), `vectors` (m, d) with m a multiple of AT_ONCE, and `products` (n, m) zeros."""
    for tile in range(0, len(rows), TILE_ROWS):
        for first in range(0, len(vectors), AT_ONCE):
            for row in range(tile, min(tile + TILE_ROWS, len(rows))):
                a = b = c = d = products[row, first]
                for column in range(rows.shape[1]):
                    value = rows[row, column]
                    a += value * vectors[first, column]
                    b += value * vectors[first + 1, column]
                    c += value * vectors[first + 2, column]
                    d += value * vectors[first + 3, column]
                products[row, first], products[row, first + 1] = a, b
                products[row, first + 2], products[row, first + 3] = c, d


def dot_rows(rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """`rows @ vectors.T` for (n, d) and (m, d), in the rows' precision."""
    padded = np.zeros((len(vectors) + -len(vectors) % AT_ONCE, vectors.shape[1]), rows.dtype)
    padded[: len(vectors)] = vectors
    products = np.zeros((len(rows), len(padded)), rows.dtype)
    _dot_rows(read_only(rows), padded, products)
    return products[:, : len(vectors)]


def product_error(columns: int) -> float:
    """A bound on the rounding of a float32 squared distance taken from products, over (|x| + |y|)²."""
    return (columns + 8) * float(np.finfo(np.float32).eps)
