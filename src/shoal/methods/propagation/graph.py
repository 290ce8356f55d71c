"""Refined propagation's graph: neighbours' affinities, carried along the best paths between landmarks."""

import numpy as np
from scipy.sparse import csr_array

from shoal.engine.records import record
from shoal.methods.propagation.bottleneck import bottleneck_distances
from shoal.methods.propagation.coarsening import coarsen
from shoal.numerics.density.hills import Hills
from shoal.numerics.density.potential import STEPS_PER_UNIT, Field
from shoal.numerics.quality import pairwise_distances

SIGMA = 1.0  # The default width for distances, in the smaller bandwidth of a link's ends.
EPSILON = 0.65  # Likewise for bottleneck distances.
LEAST_AFFINITY = 1e-11  # Of the strongest, so that no link underflows to 0.
LEAST_LINK = 1e-3  # Of a usual degree: the least that ties a landmark to each of its two nearest.
HILL_WEIGHT = 0.04  # Of a landmark's degree: its affinity to the whole of its hill.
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
class CoarseGraph:
    matrix: np.ndarray  # (g, g)
    groups: np.ndarray  # (p,) each landmark's node


def _symmetric(weights: np.ndarray, starts: np.ndarray, ends: np.ndarray, size: int) -> csr_array:
    one_way = csr_array((weights, (starts, ends)), shape=(size, size))
    return one_way + one_way.T


def _scale_nodes(graph: csr_array, factors: np.ndarray) -> None:
    graph.data *= np.repeat(factors, np.diff(graph.indptr)) * factors[graph.indices]


def _gaussian_links(field: Field, sigma: float | None, epsilon: float | None) -> csr_array:
    size, known = field.neighbours.shape
    starts = np.repeat(np.arange(size), known - 1)
    ends = field.neighbours[:, 1:].ravel()
    _, once = np.unique(np.minimum(starts, ends) * size + np.maximum(starts, ends), return_index=True)
    starts = starts[once]
    ends = ends[once]
    lengths = field.distances[:, 1:].ravel()[once]
    bandwidths = np.minimum(field.bandwidths[starts], field.bandwidths[ends])
    sigmas = SIGMA * bandwidths if sigma is None else sigma * STEPS_PER_UNIT
    epsilons = EPSILON * bandwidths if epsilon is None else epsilon * STEPS_PER_UNIT
    exponents = (lengths / sigmas) ** 2 / 2 + (bottleneck_distances(starts, ends, lengths) / epsilons) ** 2
    weights = np.maximum(np.exp(exponents.min(initial=np.inf) - exponents), LEAST_AFFINITY)
    return _symmetric(weights, starts, ends, size)


def link_neighbours(field: Field, hills: Hills, *, sigma: float | None, epsilon: float | None) -> Affinities:
    """A Gaussian of each two neighbours' distance, times one of their bottleneck distance.

    `sigma` and `epsilon` are the two widths, in the index's unit; by default they follow the local spacing.
    The bottleneck distance is that of path-based clustering (Fischer and Buhmann, 2003).
    """
    graph = _gaussian_links(field, sigma, epsilon)
    size = len(field.masses)
    # A small, tight group has strong links. Capping degrees keeps it from weighing as much as a large one.
    degrees = graph.sum(axis=1) + 1e-300
    _scale_nodes(graph, np.maximum(degrees, np.median(degrees)) ** -0.5)

    sizes = np.bincount(hills.labels)
    lone = np.flatnonzero(sizes[hills.labels] == 1)
    holders = np.flatnonzero(sizes[hills.labels] > 1)
    for held in field.neighbours[holders, 1:3].T:
        graph += _symmetric(np.full(len(held), LEAST_LINK), holders, held, size)
    # A hill of one landmark is a value repeated many times. A loop makes it as heavy as an average hill.
    graph += _symmetric(sizes.mean() / 2 / field.masses[lone], lone, lone, size)
    _scale_nodes(graph, np.sqrt(field.masses))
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
    sparse, groups = coarsen(affinities.matrix, hills.labels, size)
    matrix = sparse.toarray()
    members = np.unique(groups, return_index=True)[1]
    degrees = matrix.sum(axis=1)
    labels = hills.labels[members]
    shares = HILL_WEIGHT * degrees / np.bincount(labels, degrees)[labels]
    matrix += (labels == labels[:, None]) * np.outer(shares, degrees)
    if labels.any():
        matrix += _bridges(field.centroids[members] / STEPS_PER_UNIT, labels)
    return CoarseGraph(matrix, groups)
