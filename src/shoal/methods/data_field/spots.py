"""The steps from positions on a map to their hot-spots."""

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.methods.results import Assignment, Fit, Metric
from shoal.notes import Note
from shoal.numerics.spots.discs import Discs, PlacedCells, place_cells, place_rows
from shoal.numerics.spots.lattice import LEAST_SIDES, Lattice, count_in_cells
from shoal.numerics.spots.linking import link_dense_cells, link_outstanding_cells
from shoal.numerics.spots.scan import LEAST_RADIUS, scan_for_spots
from shoal.wording import distance, number

MOST_SCANNED = 200_000  # Cells. More are made coarser.
FEW_ROWS = 200_000
CELLS_A_RADIUS, FOR_FEW_ROWS = 4.5, 16.5  # With a half, as many cells' centres lie within the radius as should.


def assign_to_discs(block: Rows, cells: PlacedCells) -> Assignment:
    labels, distances = place_rows(block, cells)
    return Assignment(labels, np.maximum(1 - distances**2, 0), np.maximum(distances, 1))


def assign_to_spots(
    points: Blocks[Rows], discs: Discs, run: Runner, cells: Lattice | None = None
) -> Blocks[Assignment]:
    cells = cells or run(count_in_cells, points, side=discs.side)
    return run.map(assign_to_discs, points, run(place_cells, cells, discs))


def fit_spots(points: Blocks[Rows], radius: float | None, min_points: float | None, run: Runner) -> Fit[Discs] | None:
    """None if no scale was named and nothing stands out."""
    if (axes := points[0].values.shape[1]) not in LEAST_SIDES:
        raise InputError(f"hot-spots are found among positions of 2 or 3 columns, and the input has {axes}")
    least = LEAST_SIDES[axes]
    if radius is None:
        cells = run(count_in_cells, points, side=max(LEAST_RADIUS / 4, least), most=MOST_SCANNED)
        discs = run(scan_for_spots, cells, min_points=min_points)
        if not len(discs.radii) and min_points is None:
            return None
        said = "Each hot-spot ends where it meets the background around it, which is noise. --radius names a scale."
    elif radius < 4 * least:
        raise InputError(f"over so wide an area the radius must be at least {distance(4 * least)}")
    else:
        parts = FOR_FEW_ROWS if points.n_rows <= FEW_ROWS else CELLS_A_RADIUS
        cells = run(count_in_cells, points, side=max(radius / parts, least))
        if min_points is None:
            discs, rule = run(link_outstanding_cells, cells, radius=radius), "far more points than its surroundings"
        else:
            discs = run(link_dense_cells, cells, radius=radius, min_points=min_points)
            rule = f"at least {number(min_points)} points"
        said = f"A hot-spot's core has {rule} within {distance(radius)}. The rest is noise."
    metrics = [Metric("occupied_cells", len(cells.keys)), Metric("cell_side", cells.side)]
    return Fit(discs, assign_to_spots(points, discs, run, cells), metrics, [Note("method", said)])
