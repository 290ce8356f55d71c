"""Refined propagation's graph: neighbours' affinities, carried along the best paths between landmarks."""

import numpy as np
from scipy.sparse import csr_array

from shoal.numerics.bottleneck import bottleneck_distances
from shoal.numerics.coarsening import coarsen
from shoal.numerics.field import NEIGHBOURS, Field, Neighbours, find_centres, fit_field
from shoal.numerics.field_noise import find_strays, mark_noise
from shoal.numerics.field_valleys import grow_clusters
from shoal.numerics.nearest import LandmarkIndex, find_nearest
from shoal.numerics.quality import pairwise_distances
from shoal.numerics.records import record
from shoal.numerics.sampling import Sample

STEPS_PER_UNIT = 2.0**40  # The field wants lengths in which 1 is next to nothing.
SIGMA, EPSILON = 1.0, 0.65  # Of the shorter reach of a link's ends.
CORE_RANK = 3  # No step is shorter than the way to this neighbour, so a thin chain of rows is a poor path.
FAINTEST = 1e-11
HOLD = 1e-3  # Of a usual degree: the least that ties a landmark to each of its two nearest.
NOISE_WEIGHT = 0.1
HILL_WEIGHT = 0.1  # Of a landmark's degree: its affinity to the whole of its hill.
CAUTIONS = (1.0,)
BRIDGE = 0.01  # Of a usual degree: what ties each hill to those nearest, whatever its size.


@record
class Affinities:
    """A symmetric sparse matrix over the landmarks, in which a usual row sums to 1."""

    weights: np.ndarray
    columns: np.ndarray
    offsets: np.ndarray

    @property
    def matrix(self) -> csr_array:
        size = len(self.offsets) - 1
        return csr_array((self.weights, self.columns, self.offsets), shape=(size, size), copy=True)


@record
class Hills:
    """Sets of landmarks whose best paths to each other cross no valley in the density."""

    labels: np.ndarray  # (levels, p), from the surest valleys to more doubtful ones
    noise: np.ndarray  # (p,) bool


@record
class CoarseGraph:
    matrix: np.ndarray  # (g, g)
    groups: np.ndarray  # (p,) each landmark's node


def measure_distances(index: LandmarkIndex) -> Neighbours:
    nearest = find_nearest(index.landmarks, index, NEIGHBOURS + 1)
    # Landmarks that float32 cannot tell apart must still come first in their own lists.
    nearest.indices[:, 0] = np.arange(len(index.landmarks))
    return Neighbours(nearest.indices, nearest.distances.astype(np.float64) * STEPS_PER_UNIT)


def scale_neighbourhoods(near: Neighbours, index: LandmarkIndex, sample: Sample) -> Field:
    """Each landmark's reach and density. The landmarks are the sample's first rows, then any added."""
    count = len(index.landmarks)
    weights = np.pad(sample.weights[:count], (0, max(count - len(sample.weights), 0)), "median")
    positions = ((index.landmarks - index.middle) / index.unit).clip(-1e15, 1e15) * STEPS_PER_UNIT
    return fit_field(positions, near, weights, np.ones(count), np.zeros(count))


def find_hills(field: Field) -> Hills:
    peaks = find_centres(field)
    levels = [grow_clusters(field, peaks, caution=caution) for caution in CAUTIONS]
    marked = mark_noise(field, levels[0])
    levels[0] = np.unique(np.where(marked < 0, levels[0], marked), return_inverse=True)[1]
    return Hills(np.array(levels), (marked < 0) | (find_strays(field) & ~field.heaps))


def _symmetric(weights: np.ndarray, starts: np.ndarray, ends: np.ndarray, size: int) -> csr_array:
    one_way = csr_array((weights, (starts, ends)), shape=(size, size))
    return one_way + one_way.T


def link_neighbours(field: Field, hills: Hills, *, sigma: float | None, epsilon: float | None) -> Affinities:
    """A Gaussian of each two neighbours' distance, times one of their bottleneck distance.

    `sigma` and `epsilon` are the two widths, in the index's unit; by default they follow the local spacing.
    """
    size, known = field.neighbours.shape
    starts, ends = np.repeat(np.arange(size), known - 1), field.neighbours[:, 1:].ravel()
    lengths = field.distances[:, 1:].ravel()
    # A pair listed from both its ends is taken from one.
    once = np.flatnonzero((starts < ends) | (lengths >= field.distances[ends, -1] * (1 + 1e-5)))
    starts, ends, lengths = starts[once], ends[once], lengths[once]
    cores = field.distances[:, min(CORE_RANK, known - 1)]
    bottlenecks = bottleneck_distances(
        starts, ends, np.maximum(lengths, np.maximum(cores[starts], cores[ends]))
    )
    reaches = np.minimum(field.reaches[starts], field.reaches[ends])
    direct = lengths / (SIGMA * reaches if sigma is None else sigma * STEPS_PER_UNIT)
    along_path = bottlenecks / (EPSILON * reaches if epsilon is None else epsilon * STEPS_PER_UNIT)
    exponents = (direct**2) / 2 + along_path**2
    weights = np.maximum(np.exp(exponents.min(initial=np.inf) - exponents), FAINTEST)
    graph = _symmetric(weights, starts, ends, size)
    graph /= np.median(graph.sum(axis=1)) or 1

    held = field.neighbours[:, 1:3]
    graph += _symmetric(
        np.full(held.size, HOLD), np.repeat(np.arange(size), held.shape[1]), held.ravel(), size
    )
    heaps = np.flatnonzero(field.heaps | (size == 1))
    graph += _symmetric(np.ones(len(heaps)), heaps, heaps, size)
    factors = np.sqrt(field.masses) * np.where(hills.noise, NOISE_WEIGHT, 1)
    graph.data *= np.repeat(factors, np.diff(graph.indptr)) * factors[graph.indices]
    return Affinities(graph.data, graph.indices, graph.indptr)


def _bridges(positions: np.ndarray, hills: np.ndarray) -> np.ndarray:
    """Faint links between hills, so that of too many unlinked ones the small and near join first."""
    sizes = np.bincount(hills)
    gaps = pairwise_distances(positions).astype(np.float64) + 1e-12
    gaps[hills == hills[:, None]] = np.inf
    nearest = np.full(len(sizes), np.inf)
    np.minimum.at(nearest, hills, gaps.min(axis=1))
    pulls = (nearest[hills, None] / gaps) ** 4
    pulls *= BRIDGE / np.bincount(hills, pulls.sum(axis=1))[hills, None]
    return pulls + pulls.T


def propagate_affinity(field: Field, affinities: Affinities, hills: Hills, *, size: int) -> CoarseGraph:
    """Make all landmarks of a hill neighbours, in a graph whose tightly linked landmarks are merged."""
    regions = np.unique(hills.labels, axis=1, return_inverse=True)[1]
    sparse, groups = coarsen(affinities.matrix, regions, size)
    matrix, members = sparse.toarray(), np.unique(groups, return_index=True)[1]
    degrees = matrix.sum(axis=1)
    for level in hills.labels[:, members]:
        shares = HILL_WEIGHT / len(hills.labels) * degrees / np.bincount(level, degrees)[level]
        matrix += (level == level[:, None]) * np.outer(shares, degrees)
    if hills.labels[0].any():
        matrix += _bridges(field.centroids[members] / STEPS_PER_UNIT, hills.labels[0, members])
    return CoarseGraph(matrix, groups)
