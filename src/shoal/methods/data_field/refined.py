"""The refined data field's steps from occupied cells to the field, and from labelled cells to rows."""

import numpy as np
from scipy.spatial import KDTree

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.engine.threads import in_threads, slices
from shoal.methods.data_field.grid import CellSums, Grid, cell_sides, find_cells, grid_positions
from shoal.methods.results import Assignment
from shoal.numerics.density.noise import OUTLIER_RATIO
from shoal.numerics.density.potential import FIELD_ROWS, NEIGHBOURS, Field, Neighbours, fit_field, label_support

FREE_REPEATS = 4  # Up to this many copies of every row are taken for an accident, and are no evidence.


@record
class LabelledCells:
    """The grid, and the verdict on each occupied cell."""

    grid: Grid
    keys: np.ndarray
    centroids: np.ndarray
    bandwidths: np.ndarray
    labels: np.ndarray
    confidence: np.ndarray
    outlier_ratio: float = OUTLIER_RATIO  # A row in an empty cell is noise beyond this many bandwidths.


def _nearest_cells(centroids: np.ndarray) -> Neighbours:
    tree = KDTree(centroids, balanced_tree=False)
    ranks = np.arange(min(NEIGHBOURS + 1, len(centroids))) + 1
    near = Neighbours(np.empty((tree.n, len(ranks)), np.int32), np.empty((tree.n, len(ranks))))

    def search(part: slice) -> None:
        rows = tree.indices[part]  # In the tree's order, consecutive searches visit the same leaves.
        near.distances[rows], near.indices[rows] = tree.query(centroids[rows], ranks)

    in_threads(search, slices(tree.n, 1024))
    return near


def _counts_and_sides(cells: CellSums, grid: Grid, near: Neighbours) -> tuple[np.ndarray, np.ndarray]:
    distinct = cells.distinct
    sides = np.where(distinct > 1.5, cell_sides(cells.keys, grid), 0)
    repeats = np.median(cells.rows[sides == 0]) / FREE_REPEATS if (sides == 0).mean() > 0.5 else 1
    if repeats <= 1 or len(sides) == 1:
        return distinct, sides
    # Most values recur. Many such values are rounded ones, and the gaps between them mean nothing.
    gaps = near.distances[:, 1]
    rounding = np.median(gaps) if len(sides) > FIELD_ROWS else gaps.min() / 8
    return distinct * np.clip(cells.rows / distinct / FREE_REPEATS, 1, repeats), np.maximum(sides, rounding)


def compute_field(cells: CellSums, grid: Grid) -> Field:
    centroids = cells.moments / cells.masses[:, None]
    near = _nearest_cells(centroids)
    return fit_field(centroids, near, cells.masses, *_counts_and_sides(cells, grid, near))


def grade_cells(grid: Grid, cells: CellSums, field: Field, labels: np.ndarray) -> LabelledCells:
    bandwidths = field.bandwidths.astype(np.float32)
    confidence = label_support(field, labels)
    return LabelledCells(grid, cells.keys, field.centroids, bandwidths, labels.astype(np.int32), confidence)


def assign_to_cells(block: Rows, keys: np.ndarray, model: LabelledCells) -> Assignment:
    """A row takes its cell's label. In an empty cell it takes the nearest one's, unless it is an outlier there."""
    cells = find_cells(keys, model.keys)
    outside = np.flatnonzero(cells < 0)
    distances = np.empty(0)
    if len(outside):
        tree = KDTree(model.centroids, balanced_tree=False)
        distances, cells[outside] = tree.query(grid_positions(block.values[outside], model.grid))
    labels, bandwidths = model.labels.take(cells), model.bandwidths.take(cells)
    labels[outside[distances > model.outlier_ratio * bandwidths[outside]]] = -1
    bandwidths[outside] = np.maximum(bandwidths[outside], distances)
    return Assignment(labels, model.confidence.take(cells), bandwidths / np.median(model.bandwidths))
