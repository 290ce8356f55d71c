"""Weighted k-means for samples: seeded, the same on any number of threads, and cheap to call often."""

import numpy as np

from shoal.engine.records import record
from shoal.engine.threads import in_threads, slices
from shoal.numerics.jit import kernel, read_only, summing_kernel
from shoal.numerics.products import product_error

CHUNK_CELLS = 1 << 17  # A chunk's products with the centres stay in the processor's cache.
TOLERANCE = 1e-4  # Lloyd's algorithm stops once the inertia changes by less than this share.
TILE_ROWS = 256  # k-means++ sums its chances tile by tile, so that a draw searches one tile only.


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
        bound = np.float32(lowest + 5 * error * (norm + lowest))
        size = np.uint64(0)
        for centre in range(len(halves)):
            finalists[size] = centre
            size += np.uint64(halves[centre] - products[row, centre] <= bound)
        labels[row] = 0
        distances[row] = np.inf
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
    """`points` is (n, d), `weights` and `labels` (n,), and the result (count, d)."""
    sums = np.zeros((count, points.shape[1]))
    for row in range(len(points)):
        total, weight = sums[labels[row]], weights[row]
        for column in range(points.shape[1]):
            total[column] += weight * points[row, column]
    return sums


def sum_by_label(points: np.ndarray, weights: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """(count, d) float64: the weighted sum of the rows with each int32 label."""
    return _sum_by_label(read_only(points), read_only(weights), read_only(labels), count)


def move_centres(
    points: np.ndarray, weights: np.ndarray, labels: np.ndarray, centres: np.ndarray, *, spherical: bool = False
) -> np.ndarray:
    """Lloyd's update: move (k, d) `centres` to their rows' means, in place. Returns which of them have rows."""
    sums = sum_by_label(points, weights, labels, len(centres))
    divisors = np.linalg.norm(sums, axis=1) if spherical else np.bincount(labels, weights, len(centres))
    alive = divisors > 0
    centres[alive] = sums[alive] / divisors[alive, None]
    return alive


def lloyd(
    points: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    *,
    iterations: int = 50,
    tolerance: float = TOLERANCE,
    spherical: bool = False,
) -> Partition:
    """Lloyd's algorithm (1982): improve (k, d) `centres` for (n, d) `points` until the inertia settles.

    `spherical` keeps them at unit length (Dhillon and Modha, 2001). An empty cluster restarts at the worst row.
    """
    points = np.require(points, np.float32, ["C", "W"])
    weights = np.require(weights, np.float64, ["C", "W"])
    centres = centres.astype(np.float32)
    labels, distances = nearest_centre(points, centres)
    inertia = float(weights @ distances)
    for _ in range(iterations):
        alive = move_centres(points, weights, labels, centres, spherical=spherical)
        if not alive.all():
            worst = np.argsort(-distances * weights, kind="stable")[: np.count_nonzero(~alive)]
            centres[np.flatnonzero(~alive)[: len(worst)]] = points[worst]
        labels, distances = nearest_centre(points, centres)
        previous = inertia
        inertia = float(weights @ distances)
        if alive.all() and abs(previous - inertia) <= tolerance * inertia:
            break
    return Partition(centres, labels, distances, inertia)


@kernel
def _draw_row(gaps: np.ndarray, weights: np.ndarray, totals: np.ndarray, draw: float) -> int:
    """The row at the share `draw` of the running sum of (n,) `gaps * weights`, whose (tiles,) `totals` are given."""
    left = 0.0
    for total in totals:
        left += total * draw
    tile = 0
    while tile < len(totals) - 1 and left >= totals[tile]:
        left -= totals[tile]
        tile += 1
    row = tile * TILE_ROWS
    while row < len(gaps) - 1 and left >= gaps[row] * weights[row]:
        left -= gaps[row] * weights[row]
        row += 1
    return row


@summing_kernel
def _try_seeds(
    columns: np.ndarray, weights: np.ndarray, gaps: np.ndarray, seeds: np.ndarray, tried: np.ndarray, totals: np.ndarray
) -> None:
    """What (n,) `gaps`, the squared distances to the nearest seed, would be with each of (tries,) more `seeds`.

    `columns` is (d, n) and `weights` (n,). Fills `tried` (tries, n), and its weighted `totals` (tries, tiles).
    """
    squares = np.empty(TILE_ROWS, np.float32)
    for tile in range(totals.shape[1]):
        start = tile * TILE_ROWS
        size = min(TILE_ROWS, len(gaps) - start)
        before, masses = gaps[start:], weights[start:]
        for attempt in range(len(seeds)):
            seed = seeds[attempt]
            for row in range(size):
                squares[row] = 0
            for column in range(len(columns)):
                values = columns[column, start:]
                own = columns[column, seed]
                for row in range(size):
                    squares[row] += (values[row] - own) * (values[row] - own)
            after = tried[attempt, start:]
            for row in range(size):
                # The floor lets rows that float32 cannot tell apart still be drawn, once each.
                after[row] = min(before[row], squares[row] + np.float32(1e-30))
            if start <= seed < start + size:
                after[seed - start] = 0
            total = 0.0
            for row in range(size):
                total += after[row] * masses[row]
            totals[attempt, tile] = total


@kernel
def _choose_seeds(
    columns: np.ndarray, weights: np.ndarray, draws: np.ndarray, gaps: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """(k,) rows of (d, n) `columns`, for (k, tries) `draws`. The other arrays are as for `_draw_row`."""
    count, tries = draws.shape
    chosen, seeds = np.empty(count, np.int64), np.empty(tries, np.int64)
    tried = np.empty((tries, len(gaps)), np.float32)
    tried_totals = np.empty((tries, len(totals)))
    for turn in range(count):
        for attempt in range(tries):
            seeds[attempt] = _draw_row(gaps, weights, totals, draws[turn, attempt])
        _try_seeds(columns, weights, gaps, seeds, tried, tried_totals)
        best = 0
        lowest = np.inf
        for attempt in range(tries):
            inertia = tried_totals[attempt].sum()
            if inertia < lowest:
                best, lowest = attempt, inertia
        chosen[turn] = seeds[best]
        for row in range(len(gaps)):
            gaps[row] = tried[best, row]
        for tile in range(len(totals)):
            totals[tile] = tried_totals[best, tile]
    return chosen


def kmeans_plus_plus(points: np.ndarray, weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The numbers of k rows of (n, d) float32 `points`, each drawn by its squared distance from those before.

    k-means++ (Arthur and Vassilvitskii, 2007). `draws` is (k, tries), uniform in [0, 1). With several tries it is
    the greedy form, which keeps the try that leaves the least inertia.
    """
    weights = (weights / weights.max()).astype(np.float64)
    # Before the first seed all rows are equally far, so it is drawn by weight alone.
    gaps = np.full(len(points), np.finfo(np.float32).max, np.float32)
    totals = np.add.reduceat(gaps * weights, np.arange(0, len(points), TILE_ROWS))
    return _choose_seeds(read_only(points.T), weights, draws, gaps, totals)


def kmeans_runs(
    points: np.ndarray, weights: np.ndarray, count: int, *, seed: int, restarts: int, spherical: bool = False
) -> list[Partition]:
    """Several runs, the best first. `points` is (n, d) and near the origin, since the work is in float32."""
    points = np.require(points, np.float32, ["C", "W"])
    tries = 2 + int(np.log(count))  # As in scikit-learn.

    def attempt(restart: int) -> Partition:
        draws = np.random.default_rng([seed, restart]).random((count, tries))
        return lloyd(points, weights, points[kmeans_plus_plus(points, weights, draws)], spherical=spherical)

    return sorted(in_threads(attempt, range(restarts)), key=lambda partition: partition.inertia)


def kmeans(
    points: np.ndarray, weights: np.ndarray, count: int, *, seed: int, restarts: int = 4, spherical: bool = False
) -> Partition:
    return kmeans_runs(points, weights, count, seed=seed, restarts=restarts, spherical=spherical)[0]
