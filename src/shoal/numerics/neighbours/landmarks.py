"""Chooses a few landmarks to stand for many rows. `place_landmarks` runs all the steps."""

from typing import Literal, NamedTuple

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.numerics.jit import summing_kernel
from shoal.numerics.kmeans import sum_by_label
from shoal.numerics.neighbours.nearest import LandmarkIndex, Nearest, find_nearest, index_landmarks, narrow_index
from shoal.numerics.neighbours.small_groups import find_small_groups
from shoal.numerics.offsets import offsets_from, typical_extent
from shoal.numerics.sampling import Sample, hash_rows

LandmarkChoice = Literal["kmeans", "random"]

ROWS_PER_LANDMARK = 20  # k-means sees no more of the sample than this.
SEED_ROWS_PER_LANDMARK = 8
KMEANS_ROUNDS = 4
SPAN = 256


class Placement(NamedTuple):
    landmarks: LandmarkIndex
    sample: Sample  # The sample given, and the rows of any small group that it had missed.
    sample_nearest: Nearest
    nearest: Blocks[Nearest]  # Of every row.


@summing_kernel
def _spread(columns: np.ndarray, draws: np.ndarray, chosen: np.ndarray) -> None:
    """k-means++: each row is drawn by its squared distance from those before. `columns` is (d, n)."""
    size = columns.shape[1]
    gaps, squares = np.full(size, np.inf, np.float32), np.empty(size, np.float32)
    totals, row = np.empty((size + SPAN - 1) // SPAN), 0
    for turn in range(len(chosen)):
        chosen[turn] = row
        for other in range(size):
            squares[other] = 0
        for column in range(len(columns)):
            values, own = columns[column], columns[column, row]
            for other in range(size):
                squares[other] += (values[other] - own) * (values[other] - own)
        for other in range(size):
            # The floor lets rows that float32 cannot tell apart still be drawn, once each.
            gaps[other] = min(gaps[other], squares[other] + np.float32(1e-30))
        gaps[row], left = 0, 0.0
        for span in range(len(totals)):
            part, total = gaps[span * SPAN : (span + 1) * SPAN], 0.0
            for other in range(len(part)):
                total += part[other]
            totals[span] = total
            left += total * draws[turn]
        span = 0
        while span < len(totals) - 1 and left >= totals[span]:
            left -= totals[span]
            span += 1
        row = span * SPAN
        while row < size - 1 and left >= gaps[row]:
            left -= gaps[row]
            row += 1


def spread_rows(points: np.ndarray, count: int) -> np.ndarray:
    """`count` rows spread evenly over `points`, which come in a random order."""
    offsets, _ = offsets_from(points, *typical_extent(points))
    chosen = np.empty(count, np.int64)
    _spread(np.ascontiguousarray(offsets.T), np.random.default_rng(0).random(count), chosen)
    return points[chosen]


def choose_landmarks(sample: Sample, *, count: int, choice: LandmarkChoice) -> LandmarkIndex:
    """`count` random rows, or centres after a few rounds of k-means; all rows if there are no more."""
    points = sample.values[: ROWS_PER_LANDMARK * count]
    weights = sample.weights[: len(points)]
    if choice == "random" or len(points) <= count:
        return index_landmarks(points[:count])
    # Evenly spread landmarks make the links between them follow the data's density, not their own.
    index = index_landmarks(spread_rows(points[: SEED_ROWS_PER_LANDMARK * count], count))
    for _ in range(KMEANS_ROUNDS):
        owners = find_nearest(points, index, 1).indices[:, 0]
        masses = np.bincount(owners, weights, count)[:, None]
        sums = sum_by_label(points, weights, owners, count)
        index = index_landmarks(np.divide(sums, masses, out=index.landmarks.copy(), where=masses > 0))
    return index


def search_landmarks(block: Rows | Sample, index: LandmarkIndex, *, neighbors: int) -> Nearest:
    return find_nearest(block.values, index, neighbors)


def add_landmarks(index: LandmarkIndex, groups: list[np.ndarray], *, each: int) -> LandmarkIndex:
    return index_landmarks(np.concatenate([index.landmarks, *(group[:each] for group in groups)]))


def add_to_sample(sample: Sample, groups: list[np.ndarray]) -> Sample:
    """Each added row weighs as much as a typical sampled one: it is as much evidence of its group."""
    rows = np.concatenate(groups)
    hashes, first = np.unique(hash_rows(rows, 0), return_index=True)
    rows = rows[first[~np.isin(hashes, hash_rows(sample.values, 0))]]
    weights = np.concatenate([sample.weights, np.full(len(rows), np.median(sample.weights))])
    return Sample(np.concatenate([sample.values, rows]), weights, sample.complete)


def _search_all(
    points: Blocks[Rows], sample: Sample, index: LandmarkIndex, run: Runner, neighbors: int, exact: bool
) -> Placement:
    sample_nearest = run(search_landmarks, sample, index, neighbors=neighbors)
    if not exact and not sample.complete and points.n_rows > 2 * len(sample.values):
        index = run(narrow_index, index, sample.values, sample_nearest)
    return Placement(index, sample, sample_nearest, run.map(search_landmarks, points, index, neighbors=neighbors))


def place_landmarks(
    points: Blocks[Rows],
    sample: Sample,
    run: Runner,
    *,
    count: int,
    neighbors: int,
    choice: LandmarkChoice,
    exact: bool = True,
) -> Placement:
    """About `count` landmarks for (n, d) blocks, and each row's `neighbors` nearest.

    A small group far from the rest, which a sample can miss, gets landmarks of its own on top of `count`.
    Unless `exact`, a large input is searched through a narrowed index: keep that index to repeat the search.
    """
    index = run(choose_landmarks, sample, count=count, choice=choice)
    placement = _search_all(points, sample, index, run, neighbors, exact)
    groups = find_small_groups(points, *placement, run) if len(sample.values) > count else []
    if not groups:
        return placement
    del placement  # Two searches' results would double the peak of memory.
    index, sample = run(add_landmarks, index, groups, each=neighbors), run(add_to_sample, sample, groups)
    return _search_all(points, sample, index, run, neighbors, exact)
