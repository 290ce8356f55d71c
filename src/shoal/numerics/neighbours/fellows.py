"""Each row's nearest other rows, sought among those that share its landmarks: an inverted file (Jégou et al., 2011)."""

import numpy as np

from shoal.engine.threads import in_threads, slices
from shoal.numerics.jit import read_only, summing_kernel
from shoal.numerics.neighbours.nearest import JOB_ROWS, LandmarkIndex
from shoal.numerics.offsets import offsets_from


@summing_kernel
def _search_cells(
    points: np.ndarray, starts: np.ndarray, probes: np.ndarray, first: int, found: np.ndarray, squares: np.ndarray
) -> None:
    """(n, d) `points` are sorted by cell, and cell c holds those from `starts[c]` up to `starts[c + 1]`.

    For the m points from `first`, fill (m, count) `found` and `squares` from their (m, r) cells in `probes`.
    """
    last = found.shape[1] - 1
    for row in range(len(probes)):
        own = points[first + row]
        for cell in probes[row]:
            for other in range(starts[cell], starts[cell + 1]):
                values = points[other]
                square = np.float32(0)
                for column in range(len(own)):
                    square += (own[column] - values[column]) ** 2
                if square < squares[row, last] and other != first + row:
                    rank = last
                    while rank > 0 and squares[row, rank - 1] > square:
                        found[row, rank], squares[row, rank] = found[row, rank - 1], squares[row, rank - 1]
                        rank -= 1
                    found[row, rank], squares[row, rank] = other, square


def find_fellows(points: np.ndarray, index: LandmarkIndex, cells: np.ndarray, count: int) -> np.ndarray:
    """(n, count) rows, for (n, d) `points` and their (n, r) nearest landmarks. A row fills its own shortfall."""
    order = np.argsort(cells[:, 0], kind="stable").astype(np.int32)
    probes = cells[order]
    starts = np.searchsorted(probes[:, 0], np.arange(len(index.landmarks) + 1))
    offsets = read_only(offsets_from(points[order], index.middle, index.unit)[0])
    found = np.repeat(np.arange(len(order), dtype=np.int32)[:, None], count, axis=1)
    squares = np.full(found.shape, np.inf, np.float32)
    in_threads(
        lambda part: _search_cells(offsets, starts, probes[part], part.start, found[part], squares[part]),
        slices(len(order), JOB_ROWS),
    )
    return order[found[np.argsort(order)]]
