"""Weighted k-means for samples: seeded, the same on any number of threads, and cheap to call often."""

import numpy as np

from shoal.engine.records import record
from shoal.engine.threads import in_threads, slices
from shoal.numerics.jit import kernel, read_only, summing_kernel
from shoal.numerics.products import product_error

CHUNK_CELLS = 1 << 17  # A chunk's products with the centres stay in the processor's cache.


@record
class Partition:
    centres: np.ndarray  # (k, d) float32
    labels: np.ndarray  # (n,) int32
    distances: np.ndarray  # (n,) float32, squared, to the row's own centre
    inertia: float


@summing_kernel
def _closest(
    points: np.ndarray,
    centres: np.ndarray,
    products: np.ndarray,
    halves: np.ndarray,
    error: float,
    labels: np.ndarray,
    distances: np.ndarray,
) -> None:
    """`points` is (n, d), `centres` (k, d), `products` (n, k), and `halves` half the centres' squared lengths.

    The products' rounding depends on a row's place, so they only pick the finalists, and differences decide.
    """
    finalists = np.empty(len(halves) + 1, np.uint32)
    for row in range(len(points)):
        lowest, norm = np.float32(np.inf), np.float32(0)
        for centre in range(len(halves)):
            lowest = min(lowest, halves[centre] - products[row, centre])
        for column in range(points.shape[1]):
            norm += points[row, column] * points[row, column]
        # A winner at distance d is within |x| + d of the origin, and (2|x| + d)² is at most 5(|x|² + d²).
        bound, size = np.float32(lowest + 5 * error * (norm + lowest)), np.uint64(0)
        for centre in range(len(halves)):
            finalists[size] = centre
            size += np.uint64(halves[centre] - products[row, centre] <= bound)
        labels[row], distances[row] = 0, np.inf
        for finalist in finalists[:size]:
            square = np.float32(0)
            for column in range(points.shape[1]):
                square += (points[row, column] - centres[finalist, column]) ** 2
            if square < distances[row]:
                labels[row], distances[row] = finalist, square


def nearest_centre(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest centre and squared distance to it. Both are float32, and near the origin."""
    labels, distances = np.empty(len(points), np.int32), np.empty(len(points), np.float32)
    halves = np.einsum("ij,ij->i", centres, centres) / 2
    centres, transposed = read_only(centres), np.ascontiguousarray(centres.T)
    points, error = read_only(points), product_error(points.shape[1])
    parts = slices(len(points), max(64, CHUNK_CELLS // len(centres)))

    def search(group: slice) -> None:
        for part in parts[group]:
            _closest(points[part], centres, points[part] @ transposed, halves, error, labels[part], distances[part])

    in_threads(search, slices(len(parts), 8))
    return labels, distances


@kernel
def _sum_by_label(points: np.ndarray, weights: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, points.shape[1]))
    for row in range(len(points)):
        total, weight = sums[labels[row]], weights[row]
        for column in range(points.shape[1]):
            total[column] += weight * points[row, column]
    return sums


def sum_by_label(points: np.ndarray, weights: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """(count, d) float64: the weighted sum of the rows with each int32 label."""
    return _sum_by_label(read_only(points), read_only(weights), read_only(labels), count)


def lloyd(
    points: np.ndarray, weights: np.ndarray, centres: np.ndarray, *, iterations: int = 50, spherical: bool = False
) -> Partition:
    """Improve `centres` until the inertia settles. `spherical` keeps them at unit length."""
    points, weights = np.require(points, np.float32, ["C", "W"]), np.require(weights, np.float64, ["C", "W"])
    centres = centres.astype(np.float32)
    labels, distances = nearest_centre(points, centres)
    inertia = float(weights @ distances)
    for _ in range(iterations):
        sums = sum_by_label(points, weights, labels, len(centres))
        divisors = np.linalg.norm(sums, axis=1) if spherical else np.bincount(labels, weights, len(centres))
        alive = divisors > 0
        centres[alive] = sums[alive] / divisors[alive, None]
        if not alive.all():
            worst = np.argsort(-distances * weights, kind="stable")[: np.count_nonzero(~alive)]
            centres[np.flatnonzero(~alive)[: len(worst)]] = points[worst]
        labels, distances = nearest_centre(points, centres)
        previous, inertia = inertia, float(weights @ distances)
        if alive.all() and abs(previous - inertia) <= 1e-4 * inertia:
            break
    return Partition(centres, labels, distances, inertia)


def spread_seeds(points: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: each seed is the best of a few rows drawn far from the earlier ones."""
    norms = np.einsum("ij,ij->i", points, points)
    nearest = np.full(len(points), np.inf, np.float32)
    chances, chosen = weights, []
    for _ in range(count):
        reach = np.cumsum(chances)
        tries = np.searchsorted(reach, rng.random(2 + int(np.log(count))) * reach[-1]).clip(max=len(points) - 1)
        distances = (norms[tries, None] - 2 * (points[tries] @ points.T) + norms).clip(0, nearest)
        best = int(np.argmin(distances @ weights))
        chosen.append(tries[best])
        nearest = distances[best]
        chances = weights * nearest
    return points[chosen]


def kmeans(
    points: np.ndarray, weights: np.ndarray, count: int, *, seed: int, restarts: int = 4, spherical: bool = False
) -> Partition:
    """The best of several runs. `points` is (n, d) and near the origin, since the work is in float32."""
    points = np.require(points, np.float32, ["C", "W"])

    def attempt(restart: int) -> Partition:
        seeds = spread_seeds(points, weights, count, np.random.default_rng([seed, restart]))
        return lloyd(points, weights, seeds, spherical=spherical)

    return min(in_threads(attempt, range(restarts)), key=lambda partition: partition.inertia)
