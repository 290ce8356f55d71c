"""A potential field over masses, with a bandwidth fitted to each one's surroundings, and its peaks.

The masses, called cells here, are a grid's occupied cells or single rows. Lengths are in a unit so small
that 1 is next to nothing. The field is a kernel density estimate whose bandwidth varies with the place where it
is taken: a balloon estimator (Terrell and Scott, 1992).
"""

import numpy as np

from shoal.engine.records import record
from shoal.numerics.graph.affinity import evidence_weights

STEPS_PER_UNIT = 2.0**40  # Brings ordinary lengths to that unit.
FIELD_ROWS = 16  # A cell's bandwidth, the field's sigma, spans this many distinct rows.
NEIGHBOURS = 20  # The cells that a potential is summed over.
CLIMB_NEIGHBOURS = 6  # The nearest of those, to which a cell may climb.


@record
class Neighbours:
    """Each cell's nearest cells, the nearest first, starting with itself."""

    indices: np.ndarray  # (c, k) int32
    distances: np.ndarray  # (c, k) float64


@record
class Field:
    """One entry per cell."""

    centroids: np.ndarray  # (c, d)
    masses: np.ndarray
    counts: np.ndarray  # How many independent rows stand behind the mass.
    atoms: np.ndarray  # Whether the cell is a point mass: one value that weighs as much as many rows.
    sides: np.ndarray  # Nothing finer than this is known near the cell; 0 for a lone row.
    neighbours: np.ndarray
    distances: np.ndarray
    bandwidths: np.ndarray
    heights: np.ndarray  # The logarithm of the potential.
    dimension: float  # Of the shapes, not the table: 2 for places on a globe, whatever the columns.


def intrinsic_dimension(distances: np.ndarray, columns: int) -> float:
    """Levina and Bickel's (2004) estimate, from how fast the neighbours' distances grow."""
    if distances.shape[1] < 4:
        return 1.0
    some = np.maximum(distances[:: 1 + len(distances) // 1000], 1)
    growth = np.median(np.log(some[:, -1:] / some[:, 1:-1]).mean(axis=1))
    return float(np.clip(1 / max(growth, 1e-9), 1, columns))


def _fit_bandwidths(squares: np.ndarray, counts: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The root mean square distance to the nearest cells; less for a cell with rows enough of its own."""
    wanted = int(np.clip(counts[:, 0].sum() / 3, 1, FIELD_ROWS))
    by_cells = squares[:, 1 : wanted + 1].mean(axis=1) if len(squares) > 1 else np.inf
    before = np.cumsum(counts, axis=1) - counts
    taken = np.clip(wanted + 1 - before, 0, counts)
    by_rows = np.einsum("ij,ij->i", taken, squares) / wanted + sides**2
    return np.sqrt(np.minimum(by_cells, 4 * by_rows) + 1)


def _close_neighbours(distances: np.ndarray, bandwidths: np.ndarray) -> np.ndarray:
    """Which of its first neighbours a cell may borrow from or climb to: none across a gap."""
    first = distances[:, : 1 + min(CLIMB_NEIGHBOURS, len(distances) // 3)]
    return first <= np.minimum(2 * bandwidths, 5 * first[:, :5][:, -1])[:, None]


def _weigh(weights: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masses in which an atom counts for a few rows only, and which cells are atoms."""
    each = weights / counts
    atoms = (counts < 1.5) & (each > FIELD_ROWS * np.quantile(each, 0.9, method="lower"))
    masses = counts * evidence_weights(each)
    return masses / masses.mean(), atoms


def fit_field(
    centroids: np.ndarray, near: Neighbours, weights: np.ndarray, counts: np.ndarray, sides: np.ndarray
) -> Field:
    """The potential at each centroid: the sum of m exp(-d²/σ²) over the cells nearby, per unit of volume."""
    masses, atoms = _weigh(weights, counts)
    squares = near.distances**2
    dimension = intrinsic_dimension(near.distances, centroids.shape[1])
    bandwidths = _fit_bandwidths(squares, counts[near.indices], sides)
    potentials = np.einsum("ij,ij->i", masses[near.indices], np.exp(squares / -(bandwidths[:, None] ** 2)))
    heights = np.log(potentials) - dimension * np.log(bandwidths)

    close = _close_neighbours(near.distances, bandwidths)
    heights = (heights[near.indices[:, : close.shape[1]]] * close).sum(axis=1) / close.sum(axis=1)
    return Field(centroids, masses, counts, atoms, sides, near.indices, near.distances, bandwidths, heights, dimension)


def find_centres(field: Field) -> np.ndarray:
    """For each cell, the peak that the steepest way up leads to (Koontz, Narendra and Fukunaga, 1976)."""
    close = _close_neighbours(field.distances, field.bandwidths)
    neighbours = field.neighbours[:, : close.shape[1]]
    distances = field.distances[:, : close.shape[1]]
    slopes = close * (field.heights[neighbours] - field.heights[:, None]) / np.maximum(distances, 1)
    peaks = neighbours[np.arange(len(slopes)), slopes.argmax(axis=1)]
    while not np.array_equal(higher := peaks[peaks], peaks):
        peaks = higher
    return peaks


def label_support(field: Field, labels: np.ndarray) -> np.ndarray:
    """The chance that two random steps from each cell stay on its label, less the chance that they leave."""
    around = field.neighbours[:, : NEIGHBOURS // 2 + 1]
    distances = field.distances[:, : NEIGHBOURS // 2 + 1]
    steps = np.exp(-((distances / (2 * field.bandwidths[:, None])) ** 2))
    staying = steps / steps.sum(axis=1, keepdims=True) * (labels[around] == labels[:, None])
    chances = np.einsum("ij,ij->i", staying, staying.sum(axis=1)[around])
    return (2 * chances - 1).clip(0, 1).astype(np.float32)
