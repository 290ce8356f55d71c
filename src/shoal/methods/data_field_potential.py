"""The refined data field: each cell's potential, at a reach fitted to its surroundings, and the peaks."""

import numpy as np
from scipy.spatial import KDTree

from shoal.numerics.cells import Cells, Grid, cell_sides, heaviest_cells
from shoal.numerics.records import record
from shoal.numerics.threads import in_threads, slices

MAX_CELLS = 50_000  # Keeps a model to a few MB. Rows of lighter cells go to the nearest cell kept.
FIELD_ROWS = 16  # A cell's reach, the field's sigma, spans this many distinct rows.
NEIGHBOURS = 20
CLIMB_NEIGHBOURS = 6
FREE_REPEATS = 4  # Up to this many copies of every row are taken for an accident, and are no evidence.


@record
class Field:
    """One entry per occupied cell. Lengths are in the grid's steps."""

    keys: np.ndarray
    centroids: np.ndarray  # (c, d)
    masses: np.ndarray
    counts: np.ndarray  # How many independent rows stand behind the mass.
    sides: np.ndarray  # Nothing finer than this is known near the cell; 0 for a lone row.
    neighbours: np.ndarray  # (c, k) int32, the nearest first, starting with the cell itself
    distances: np.ndarray  # (c, k)
    reaches: np.ndarray
    heights: np.ndarray  # The logarithm of the potential.
    dimension: float  # Of the shapes, not the table: 2 for places on a globe, whatever the columns.


def _nearest_cells(centroids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    tree, ranks = KDTree(centroids, balanced_tree=False), np.arange(min(NEIGHBOURS + 1, len(centroids))) + 1
    distances, neighbours = np.empty((tree.n, len(ranks))), np.empty((tree.n, len(ranks)), np.int32)

    def search(part: slice) -> None:
        rows = tree.indices[part]  # In the tree's order, consecutive searches visit the same leaves.
        distances[rows], neighbours[rows] = tree.query(centroids[rows], ranks)

    in_threads(search, slices(tree.n, 1024))
    return distances, neighbours


def _intrinsic_dimension(distances: np.ndarray, columns: int) -> float:
    """Levina and Bickel's estimate, from how fast the neighbours' distances grow."""
    if distances.shape[1] < 4:
        return 1.0
    some = np.maximum(distances[:: 1 + len(distances) // 1000], 1)
    growth = np.median(np.log(some[:, -1:] / some[:, 1:-1]).mean(axis=1))
    return float(np.clip(1 / max(growth, 1e-9), 1, columns))


def _counts_and_sides(cells: Cells, grid: Grid, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct = cells.distinct
    sides = np.where(distinct > 1.5, cell_sides(cells.keys, grid), 0)
    repeats = np.median(cells.rows[sides == 0]) / FREE_REPEATS if (sides == 0).mean() > 0.5 else 1
    if repeats <= 1 or len(sides) == 1:
        return distinct, sides
    # Most values recur. Many such values are rounded ones, and the gaps between them mean nothing.
    rounding = np.median(distances[:, 1]) if len(sides) > FIELD_ROWS else distances[:, 1].min() / 8
    return distinct * np.clip(cells.rows / distinct / FREE_REPEATS, 1, repeats), np.maximum(sides, rounding)


def _fit_reaches(squares: np.ndarray, counts: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The root mean square distance to the nearest cells; less for a cell with rows enough of its own."""
    wanted = int(np.clip(counts[:, 0].sum() / 3, 1, FIELD_ROWS))
    by_cells = squares[:, 1 : wanted + 1].mean(axis=1) if len(squares) > 1 else np.inf
    before = np.cumsum(counts, axis=1) - counts
    taken = np.clip(wanted + 1 - before, 0, counts)
    by_rows = np.einsum("ij,ij->i", taken, squares) / wanted + sides**2
    return np.sqrt(np.minimum(by_cells, 4 * by_rows) + 1)


def _close_neighbours(distances: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """Which of its first neighbours a cell may borrow from or climb to: none across a gap."""
    return distances[:, : 1 + min(CLIMB_NEIGHBOURS, len(distances) // 4)] <= 2 * reaches[:, None]


def compute_field(cells: Cells, grid: Grid) -> Field:
    """The potential at each centroid: the sum of m exp(-d²/σ²) over the cells nearby, per unit of volume."""
    cells = heaviest_cells(cells, MAX_CELLS)
    centroids, masses = cells.moments / cells.masses[:, None], cells.masses / cells.masses.mean()
    distances, neighbours = _nearest_cells(centroids)
    dimension = _intrinsic_dimension(distances, centroids.shape[1])
    counts, sides = _counts_and_sides(cells, grid, distances)

    squares = distances**2
    reaches = _fit_reaches(squares, counts[neighbours], sides)
    potentials = np.einsum("ij,ij->i", masses[neighbours], np.exp(squares / -(reaches[:, None] ** 2)))
    heights = np.log(potentials) - dimension * np.log(reaches)

    close = _close_neighbours(distances, reaches)
    heights = (heights[neighbours[:, : close.shape[1]]] * close).sum(axis=1) / close.sum(axis=1)
    return Field(
        cells.keys, centroids, masses, counts, sides, neighbours, distances, reaches, heights, dimension
    )


def find_centres(field: Field) -> np.ndarray:
    """For each cell, the peak that it reaches by always taking the steepest way up."""
    close = _close_neighbours(field.distances, field.reaches)
    neighbours, distances = field.neighbours[:, : close.shape[1]], field.distances[:, : close.shape[1]]
    slopes = close * (field.heights[neighbours] - field.heights[:, None]) / np.maximum(distances, 1)
    peaks = neighbours[np.arange(len(slopes)), slopes.argmax(axis=1)]
    while not np.array_equal(higher := peaks[peaks], peaks):
        peaks = higher
    return peaks
