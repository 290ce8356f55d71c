"""What `refined` adds to the inner-product method: signed representatives, free to leave the axes."""

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.engine.threads import in_threads
from shoal.numerics.kmeans import Partition, kmeans, lloyd, nearest_centre
from shoal.numerics.neighbours.small_groups import MIN_GROUP
from shoal.numerics.products import dot_rows
from shoal.numerics.quality import pairwise_distances
from shoal.numerics.sampling import Sample, hash_rows

SAMPLE_SIZE = 4000  # Curves that the representatives are fitted on.
SMALL_INPUT = 800  # No group can hide among so few curves.
RESTARTS = 6  # Of k-means, and half as many for each of several counts.
MAX_WHITENING = 5.0  # No axis is weighted up by more.
COARSE_CENTRES = 16  # Enough to tell common shapes from rare ones.
MAX_OUTLIERS = 200  # All pairs of them are compared.
OUTLYING = 20.0  # Times the usual distance from the middle.
FARTHEST = 1e8  # In the same unit. Values stop here, so that float32 can square them.


@record
class Centring:
    """Brings curves that are not normalised near the origin, where float32 is exact enough."""

    origin: np.ndarray
    unit: float
    limit: float = FARTHEST

    def place(self, matrix: np.ndarray) -> np.ndarray:
        offsets, limit = matrix - self.origin, self.limit * self.unit
        return (np.clip(offsets, -limit, limit, out=offsets) / self.unit).astype(np.float32)


@record
class Representatives:
    centring: Centring | None  # None for unit curves, which are used as they come.
    basis: np.ndarray  # (rank, width)
    centres: np.ndarray  # (k, rank)
    means: np.ndarray  # (k, width): each cluster's mean curve


def project(curves: np.ndarray, basis: np.ndarray, spherical: bool) -> np.ndarray:
    points = np.ascontiguousarray(dot_rows(curves, basis))
    if spherical:
        points /= np.sqrt(np.einsum("ij,ij->i", points, points)).clip(1e-20)[:, None]
    return points


def choose_centring(sample: Sample) -> Centring:
    matrix = Rows(sample.values).matrix
    origin = np.median(matrix, axis=0).astype(np.float64)
    distances = np.linalg.norm(matrix - origin, axis=1)
    return Centring(origin, float(np.median(distances) or distances.max() or 1))


def _placed(values: np.ndarray, centring: Centring | None) -> np.ndarray:
    matrix = Rows(values).matrix
    return matrix if centring is None else centring.place(matrix)


def quantise_sample(sample: Sample, centring: Centring | None) -> tuple[np.ndarray, float]:
    """A few centres of the common shapes, and the squared distance beyond which a curve is none of them."""
    points = _placed(sample.values, centring)
    coarse = lloyd(points, sample.weights, points[:COARSE_CENTRES], iterations=2)
    return coarse.centres, 2 * float(np.quantile(coarse.distances, 0.98))


def _farthest(points: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.lexsort((hash_rows(points, 0), -distances))[:MAX_OUTLIERS]
    return points[order], distances[order]


def find_distant_curves(
    curves: Rows, centring: Centring | None, centres: np.ndarray, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    points = _placed(curves.values, centring)
    _, distances = nearest_centre(points, centres)
    rows = np.flatnonzero((distances > limit) & (curves.weights_or_ones() > 0))
    return _farthest(points[rows], distances[rows])


def merge_distant_curves(left: tuple[np.ndarray, ...], right: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    return _farthest(*map(np.concatenate, zip(left, right, strict=True)))


def find_rare_groups(curves: Blocks[Rows], sample: Sample, centring: Centring | None, run: Runner) -> np.ndarray:
    """Curves unlike the sample but like each other: a cluster too small for the sample to show.

    The rule is Shoal's own. `find_small_groups` needs every row's nearest landmarks, which this method never seeks.
    """
    none = _placed(sample.values[:0], centring)
    if len(sample.values) <= SMALL_INPUT:
        return none
    outliers, distances = run.fold(
        find_distant_curves, merge_distant_curves, curves, centring, *run(quantise_sample, sample, centring)
    )
    if len(outliers) < MIN_GROUP:
        return none
    return outliers[np.sort(pairwise_distances(outliers), axis=1)[:, MIN_GROUP - 1] < np.sqrt(distances) / 2]


def _signal_rank(eigenvalues: np.ndarray, n_curves: int, width: int) -> int:
    """How many eigenvalues stand above those of noise, which fill the middle of the spectrum.

    The noise ends at the upper edge of the law of Marchenko and Pastur (1967), here with a margin of one half.
    """
    side = min(n_curves, width)
    ratio = min(n_curves, width) / max(n_curves, width)
    typical = eigenvalues[side // 2] if side // 2 < len(eigenvalues) else 0
    return int(np.count_nonzero(eigenvalues > 1.5 * (1 + np.sqrt(ratio)) ** 2 * typical))


def _from_axes(points: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The patent's classes with their signs kept: the means of the `count` fullest."""
    classes = np.argmax(np.hstack([points, -points]), axis=1)
    masses = np.bincount(classes, weights)
    fullest = np.argsort(-masses, kind="stable")[: min(count, np.count_nonzero(masses))]
    return np.array([np.average(points[classes == kept], axis=0, weights=weights[classes == kept]) for kept in fullest])


def _partition(
    points: np.ndarray, weights: np.ndarray, count: int, seed: int, restarts: int, spherical: bool
) -> Partition:
    tried = [kmeans(points, weights, count, seed=seed, restarts=restarts, spherical=spherical)]
    if len(seeds := _from_axes(points, weights, count)) == count:
        tried.append(lloyd(points, weights, seeds, spherical=spherical))
    return min(tried, key=lambda partition: partition.inertia)


def _subspace(
    curves: np.ndarray, eigenvalues: np.ndarray, axes: np.ndarray, signal: int, least: int, energy: float
) -> np.ndarray:
    """The leading axes that hold `energy` of the variation, weighted so that the first cannot drown the rest."""
    variances = (curves @ axes.T).var(axis=0)
    holding = int(np.searchsorted(np.cumsum(variances), energy * curves.var(axis=0).sum())) + 1
    rank = min(max(min(signal, holding), least), len(axes))
    # Halfway to whitening, on the signal's axes only: noise is not turned up.
    weights = np.where(np.arange(rank) < signal, (eigenvalues[0] / eigenvalues[:rank]) ** 0.25, 1)
    return axes[:rank] * np.minimum(weights, MAX_WHITENING)[:, None]


@record
class Eigenspace:
    """A sample of curves, and the axes along which they are compared."""

    centring: Centring | None
    curves: np.ndarray  # (n, width): those of rare groups, then the sample
    weights: np.ndarray
    rare: int  # How many come first.
    eigenvalues: np.ndarray
    axes: np.ndarray  # (rank, width)
    signal: int  # How many of the axes stand above the noise.
    distorted: bool  # Whether outliers, now left out, may have taken the first axes.

    def leading(self, least: int) -> np.ndarray:
        axes = self.axes if self.distorted else self.axes[: max(self.signal, least)]
        if not self.rare:
            return axes
        rare = self.curves[: self.rare]  # Their own directions may be too faint to be among the axes.
        return np.vstack([axes, np.linalg.svd(rare - rare @ axes.T @ axes, full_matrices=False)[2][:4]])


def span_sample(
    sample: Sample,
    rare: np.ndarray,
    centring: Centring | None,
    eigenvalues: np.ndarray,
    axes: np.ndarray,
    *,
    least_count: int,
    n_curves: int,
) -> Eigenspace:
    curves = np.concatenate([rare, _placed(sample.values, centring)])
    weights = np.r_[np.full(len(rare), np.median(sample.weights)), sample.weights]
    # Only unnormalised curves can lie so far out. Each would take a cluster, and has taken an axis.
    outlying = np.linalg.norm(curves, axis=1) > OUTLYING
    distorted = bool(0 < np.count_nonzero(outlying) < min(MIN_GROUP, len(curves) - max(least_count, 2)))
    if distorted:
        curves, weights = curves[~outlying], weights[~outlying]
    signal = _signal_rank(eigenvalues, n_curves, curves.shape[1])
    return Eigenspace(centring, curves, weights, len(rare), eigenvalues, axes, signal, distorted)


def refine_representatives(
    space: Eigenspace, *, count: int, energy: float, restarts: int, seed: int
) -> Representatives:
    """k-means in the leading eigen-subspace, spherical for unit curves."""
    curves, weights, spherical = space.curves, space.weights, space.centring is None
    if spherical and not space.rare:
        basis = _subspace(curves, space.eigenvalues, space.axes, space.signal, count + 1, energy)
    else:
        basis = space.leading(max(count + 1, 3))
    partition = _partition(project(curves, basis, spherical), weights, count, seed, restarts, spherical)
    found = np.unique(partition.labels)
    members = (partition.labels == found[:, None]) * weights
    means = members @ curves / members.sum(axis=1, keepdims=True)
    return Representatives(space.centring, basis, partition.centres[found], means)


def project_sample(space: Eigenspace) -> Sample:
    """The curves on the leading axes, for the chooser's panel."""
    return Sample(project(space.curves, space.leading(3), spherical=False), space.weights, complete=False)


def try_representatives(
    space: Eigenspace, *, counts: list[int], rows: int, energy: float, seed: int
) -> list[tuple[Representatives, np.ndarray]]:
    """For each count, the representatives and their labels of the first `rows` curves."""

    def attempt(count: int) -> tuple[Representatives, np.ndarray]:
        found = refine_representatives(space, count=count, energy=energy, restarts=RESTARTS // 2, seed=seed)
        points = project(space.curves[:rows], found.basis, space.centring is None)
        return found, nearest_centre(points, found.centres)[0]

    return in_threads(attempt, counts)
