"""Chooses a few landmarks to stand for many rows. `place_landmarks` runs all the steps."""

from typing import Literal, NamedTuple

import numpy as np

from shoal.numerics.blocks import Blocks, Rows
from shoal.numerics.kmeans import sum_by_label
from shoal.numerics.nearest import LandmarkIndex, Nearest, distances_from, find_nearest, index_landmarks
from shoal.numerics.records import record
from shoal.numerics.runner import Runner
from shoal.numerics.sampling import Sample, hash_rows

LandmarkChoice = Literal["kmeans", "random"]

ROWS_PER_LANDMARK = 20  # k-means sees no more of the sample than this.
KMEANS_ROUNDS = 4
STRANDED_RATIO = 2.5
MAX_STRANDED = 4000
MIN_GROUP = 10  # Fewer rows apart from the rest are outliers.
MOAT = 1.6  # A group is isolated when no row lies between its radius and this multiple of it.
MAX_ADDED_SHARE = 0.5


@record
class Stranded:
    """Distinct rows that the landmarks serve badly, the lowest priority first."""

    values: np.ndarray
    weights: np.ndarray
    hashes: np.ndarray
    priorities: np.ndarray


class Placement(NamedTuple):
    index: LandmarkIndex
    sample: Sample  # The sample given, after the rows of any small group that it had missed.
    sample_nearest: Nearest
    nearest: Blocks[Nearest]  # Of every row.


def choose_landmarks(sample: Sample, *, count: int, choice: LandmarkChoice) -> LandmarkIndex:
    """`count` random rows, or all there are; for `kmeans`, moved by a few of its rounds."""
    points = sample.values[: ROWS_PER_LANDMARK * count]
    weights = sample.weights[: len(points)]
    index = index_landmarks(points[:count])
    for _ in range(KMEANS_ROUNDS if choice == "kmeans" and len(points) > count else 0):
        owners = find_nearest(points, index, 1).indices[:, 0]
        masses = np.bincount(owners, weights, count)[:, None]
        sums = sum_by_label(points, weights, owners, count)
        index = index_landmarks(np.divide(sums, masses, out=index.landmarks.copy(), where=masses > 0))
    return index


def search_landmarks(block: Rows | Sample, index: LandmarkIndex, *, neighbors: int) -> Nearest:
    return find_nearest(block.values, index, neighbors)


def measure_reach(nearest: Nearest, index: LandmarkIndex) -> np.ndarray:
    """For each landmark, how far the rows nearest to it go, on average, to their last neighbour."""
    owners, count = nearest.indices[:, 0], len(index.landmarks)
    sizes = np.bincount(owners, minlength=count)
    totals = np.bincount(owners, nearest.distances[:, -1], count)
    return np.divide(totals, sizes, out=np.full(count, np.inf), where=sizes > 0).astype(np.float32)


def _most_urgent(*columns: np.ndarray) -> Stranded:
    values, weights, hashes, priorities = columns
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    kept = np.argsort(priorities[first], kind="stable")[:MAX_STRANDED]
    rows = first[kept]
    return Stranded(values[rows], np.bincount(group, weights)[kept], hashes[rows], priorities[rows])


def find_stranded(block: Rows, nearest: Nearest, reach: np.ndarray) -> Stranded:
    """The rows that go much farther to their last neighbour than that landmark's own rows do."""
    weights = block.weights_or_ones()
    gaps, usual = nearest.distances[:, -1], reach[nearest.indices[:, -1]]
    rows = np.flatnonzero((gaps > STRANDED_RATIO * usual) & (weights > 0))
    hashes = hash_rows(block.values[rows], 0)
    # Random, so that no one group fills the list, but favouring remote rows over the tails of large clusters.
    priorities = hashes * np.maximum(usual[rows] / gaps[rows], 0.1) ** 4
    return _most_urgent(block.values[rows], weights[rows], hashes, priorities)


def merge_stranded(first: Stranded, second: Stranded) -> Stranded:
    return _most_urgent(*map(np.concatenate, zip(vars(first).values(), vars(second).values(), strict=True)))


def _group_radius(distances: np.ndarray, gap: float) -> float | None:
    """The radius of a ball, ringed by empty space, round the row that these distances are taken from."""
    near = np.append(np.sort(distances[distances < gap]), gap)[MIN_GROUP - 1 :]
    jumps = np.flatnonzero(near[1:] > MOAT * near[:-1])
    return float(near[jumps[-1]]) if len(jumps) else None


def cover_small_groups(
    stranded: Stranded, sample: Sample, index: LandmarkIndex, *, neighbors: int
) -> LandmarkIndex | None:
    """Give each isolated group of stranded rows landmarks of its own. None if there is no such group."""
    if len(stranded.values) < MIN_GROUP:
        return None
    rows, own_index = add_stranded(sample, stranded).values, index_landmarks(stranded.values)
    gaps = find_nearest(stranded.values, index, neighbors).distances[:, -1].astype(np.float64)
    widths = find_nearest(stranded.values, own_index, MIN_GROUP).distances[:, -1].astype(np.float64)
    tightness = widths * (own_index.unit / index.unit) / gaps
    waiting, added = tightness < 1 / MOAT, np.zeros(len(rows), bool)
    while waiting.any() and np.count_nonzero(added) < MAX_ADDED_SHARE * len(index.landmarks):
        seed = int(np.argmin(np.where(waiting, tightness, np.inf)))
        distances = distances_from(rows, rows[seed], index.unit)
        radius = _group_radius(distances, gaps[seed])
        if radius is not None:
            added[np.flatnonzero(distances <= radius)[:neighbors]] = True
        waiting &= distances[: len(waiting)] > max(radius or 0, gaps[seed] / 2)
    return index_landmarks(np.concatenate([index.landmarks, rows[added]])) if added.any() else None


def add_stranded(sample: Sample, stranded: Stranded) -> Sample:
    """Put the stranded rows first in the sample, each standing for itself alone."""
    others = ~np.isin(hash_rows(sample.values, 0), stranded.hashes)
    values = np.concatenate([stranded.values, sample.values[others]])
    return Sample(values, np.concatenate([stranded.weights, sample.weights[others]]), sample.complete)


def place_landmarks(
    points: Blocks[Rows], sample: Sample, run: Runner, *, count: int, neighbors: int, choice: LandmarkChoice
) -> Placement:
    """About `count` landmarks for (n, d) blocks, and each row's `neighbors` nearest.

    A small group far from the rest, which a sample can miss, gets landmarks of its own on top of `count`.
    """
    index = run(choose_landmarks, sample, count=count, choice=choice)
    sample_nearest = run(search_landmarks, sample, index, neighbors=neighbors)
    nearest = run.map(search_landmarks, points, index, neighbors=neighbors)
    if len(sample.values) > count:
        reach = run(measure_reach, sample_nearest, index)
        stranded = run.fold(find_stranded, merge_stranded, points, nearest, reach)
        wider = run(cover_small_groups, stranded, sample, index, neighbors=neighbors)
        if wider is not None:
            del nearest  # Two copies would double the peak of memory.
            index, sample = wider, sample if sample.complete else run(add_stranded, sample, stranded)
            sample_nearest = run(search_landmarks, sample, index, neighbors=neighbors)
            nearest = run.map(search_landmarks, points, index, neighbors=neighbors)
    return Placement(index, sample, sample_nearest, nearest)
