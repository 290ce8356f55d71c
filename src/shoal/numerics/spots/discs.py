"""Hot-spots as labelled discs, and the rows that fall in them."""

import numpy as np
from scipy.spatial import KDTree

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.engine.threads import in_threads, slices
from shoal.numerics.key_tables import look_up, tabulate
from shoal.numerics.spots.lattice import Lattice, scrambled_keys

RIVALS = 8  # A cell outside the nearest disc may be in a wider one among this many.


@record
class Discs:
    side: float  # A row is judged by the centre of its cell.
    centres: np.ndarray
    radii: np.ndarray
    labels: np.ndarray


@record
class PlacedCells:
    side: float
    table: np.ndarray  # A hash table of the cells' keys,
    numbers: np.ndarray  # and the cell in each slot.
    labels: np.ndarray
    distances: np.ndarray  # From the disc's centre, in radii.


def place_cells(cells: Lattice, discs: Discs) -> PlacedCells:
    centres, count = cells.centres, len(discs.radii)
    labels, distances = np.full(len(centres), -1, np.int32), np.ones(len(centres), np.float32)
    tree = KDTree(discs.centres, balanced_tree=False)

    def place(part: slice) -> None:
        gaps, nearest = tree.query(centres[part])
        unsure = np.flatnonzero((gaps > discs.radii[nearest]) & (gaps <= discs.radii.max()))
        gaps /= discs.radii[nearest]
        others, rivals = tree.query(centres[part][unsure], np.arange(min(RIVALS, count)) + 1)
        best = np.arange(len(unsure)), (others / discs.radii[rivals]).argmin(axis=1)
        nearest[unsure], gaps[unsure] = rivals[best], others[best] / discs.radii[rivals[best]]
        labels[part], distances[part] = np.where(gaps <= 1 + 1e-9, discs.labels[nearest], -1), gaps

    if count:
        in_threads(place, slices(len(centres), 1 << 14))
    table, numbers, _ = tabulate(cells.scrambled_keys)
    return PlacedCells(cells.side, table, numbers, labels, distances)


def place_rows(block: Rows, cells: PlacedCells) -> tuple[np.ndarray, np.ndarray]:
    """Each row's label and distance."""
    found = look_up(scrambled_keys(block.values, cells.side), cells.table, cells.numbers)
    return cells.labels.take(found), cells.distances.take(found)
