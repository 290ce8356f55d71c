"""What `refined` adds to the inner-product method: signed representatives, free to leave the axes."""

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.engine.threads import in_threads
from shoal.methods.results import Metric
from shoal.numerics.kmeans import Partition, kmeans, lloyd, nearest_centre
from shoal.numerics.neighbours.small_groups import MIN_GROUP
from shoal.numerics.products import dot_rows
from shoal.numerics.quality import pairwise_distances, silhouettes
from shoal.numerics.sampling import Sample, hash_rows

SAMPLE_SIZE = 4000  # Curves that the representatives are fitted on.
COUNTING_SIZE = 800  # Of the sample, for scoring candidate counts.
MAX_AUTO_COUNT = 60
PATIENCE = 6  # Candidates tried beyond the best so far.
PLAIN_TO_SEE = 0.8  # A silhouette that needs no other evidence.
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
    if len(sample.values) <= COUNTING_SIZE:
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


def _one_blob_like(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same spread and tails, with every direction drawn afresh."""
    whitened, spreads, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    directions = rng.standard_normal(whitened.shape)
    directions *= (np.linalg.norm(whitened, axis=1) / np.linalg.norm(directions, axis=1))[:, None]
    return (directions * spreads).astype(np.float32)


def _only_noise_differs(curves: np.ndarray) -> bool:
    """Whether curves leave their mean in no favoured direction. How far is ignored: some are noisier."""
    offsets = curves - curves.mean(axis=0)
    offsets /= np.linalg.norm(offsets, axis=1, keepdims=True).clip(1e-30)
    gram = offsets.T @ offsets if len(offsets) > offsets.shape[1] else offsets @ offsets.T
    return _signal_rank(np.linalg.eigvalsh(gram)[::-1], *offsets.shape) == 0


def _score_counts(points: np.ndarray, seed: int) -> dict[int, float]:
    """Each count's mean silhouette. One cluster scores what chance would: one blob of the same spread."""
    ones = np.ones(len(points))
    distances = pairwise_distances(points)

    def score(rows: np.ndarray, between: np.ndarray, count: int) -> float:
        return float(silhouettes(between, kmeans(rows, ones, count, seed=seed, restarts=2).labels).mean())

    scores: dict[int, float] = {}
    best = 2
    most = min(MAX_AUTO_COUNT, len(points) // 2)
    while counts := range(len(scores) + 2, min(best + max(PATIENCE, best // 2), most) + 1):
        scores |= zip(counts, in_threads(lambda count: score(points, distances, count), counts), strict=True)
        best = max(scores, key=scores.__getitem__)
    if not scores:
        return {1: 0.0}
    blobs = [_one_blob_like(points, np.random.default_rng([seed, draw])) for draw in range(2)]
    chance = max(in_threads(lambda blob: score(blob, pairwise_distances(blob), best), blobs))
    return {1: min(chance + 0.02 + 0.5 / np.sqrt(len(points)), PLAIN_TO_SEE)} | scores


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


def refine_representatives(
    sample: Sample,
    rare: np.ndarray,
    centring: Centring | None,
    eigenvalues: np.ndarray,
    axes: np.ndarray,
    *,
    count: int | None,
    energy: float,
    n_curves: int,
    seed: int,
) -> tuple[Representatives, list[Metric]]:
    """k-means in the leading eigen-subspace, spherical for unit curves."""
    spherical = centring is None
    curves = np.concatenate([rare, _placed(sample.values, centring)])
    weights = np.r_[np.full(len(rare), np.median(sample.weights)), sample.weights]
    outlying = np.linalg.norm(curves, axis=1) > OUTLYING
    signal = _signal_rank(eigenvalues, n_curves, curves.shape[1])
    least = max((count or 0) + 1, 3)
    if 0 < np.count_nonzero(outlying) < min(MIN_GROUP, len(curves) - (count or 2)):
        # Only unnormalised curves can lie so far out. Each would take a cluster, and has taken an axis.
        curves = curves[~outlying]
        weights = weights[~outlying]
        least = len(axes)
    leading = axes[: max(signal, least)]
    if len(rare):  # Their own directions may be too faint to be among the axes.
        own = np.linalg.svd(rare - rare @ leading.T @ leading, full_matrices=False)[2][:4]
        leading = np.vstack([leading, own])
    scores = {} if count else _score_counts((curves[:COUNTING_SIZE] @ leading.T).astype(np.float32), seed)
    if scores and _only_noise_differs(curves[:COUNTING_SIZE]):
        scores[1] = max(scores[1], PLAIN_TO_SEE)
    count = count or max(scores, key=scores.__getitem__)

    whitened = spherical and not len(rare)
    basis = _subspace(curves, eigenvalues, axes, signal, count + 1, energy) if whitened else leading
    points = project(curves, basis, spherical)
    partition = _partition(points, weights, count, seed, 6, spherical)
    found = np.unique(partition.labels)
    members = (partition.labels == found[:, None]) * weights
    means = members @ curves / members.sum(axis=1, keepdims=True)
    evidence = [Metric("count_score", value, candidate) for candidate, value in scores.items()]
    return Representatives(centring, basis, partition.centres[found], means), evidence
