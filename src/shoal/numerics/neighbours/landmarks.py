"""Chooses a few landmarks to stand for many rows. `place_landmarks` runs all the steps."""

from typing import Literal, NamedTuple

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.numerics.kmeans import kmeans_plus_plus, move_centres
from shoal.numerics.neighbours.cover import Cover, cover_sample
from shoal.numerics.neighbours.nearest import LandmarkIndex, Nearest, find_nearest, index_landmarks, narrow_index
from shoal.numerics.neighbours.small_groups import OUTLIER_RATIO, find_small_groups, measure_usual_gaps
from shoal.numerics.offsets import offsets_from, typical_extent
from shoal.numerics.sampling import Sample, hash_rows

LandmarkChoice = Literal["kmeans", "random"]

ROWS_PER_LANDMARK = 20  # k-means sees no more of the sample than this.
SEED_ROWS_PER_LANDMARK = 8  # Nor k-means++ more than this: it passes over them once for each landmark.
KMEANS_ROUNDS = 4  # Landmarks need to cover the rows, not to converge.
BALLS = (8, 16, 32)
NEARLY_ALL, LEAST_HELD = 0.98, 0.7  # Of the rows. A cover that holds fewer would not repay its cost.


class Placement(NamedTuple):
    landmarks: LandmarkIndex
    sample: Sample  # The sample given, and the rows of any small group that it had missed.
    sample_nearest: Nearest
    nearest: Blocks[Nearest] | Cover  # Of every row, or else a cover that spares most rows the search.
    small_groups: list[np.ndarray]  # Some rows of each.


def seed_landmarks(points: np.ndarray, count: int) -> np.ndarray:
    """`count` rows spread evenly over `points`, by k-means++. The rows come in a random order, so the first starts."""
    offsets, _ = offsets_from(points, *typical_extent(points))
    draws = np.append(0, np.random.default_rng(0).random(count - 1))
    return points[kmeans_plus_plus(offsets, np.ones(len(points)), draws[:, None])]


def choose_landmarks(sample: Sample, *, count: int, choice: LandmarkChoice) -> LandmarkIndex:
    """`count` random rows, or centres after a few rounds of k-means; all rows if there are no more."""
    points = sample.values[: ROWS_PER_LANDMARK * count]
    weights = sample.weights[: len(points)]
    if choice == "random" or len(points) <= count:
        return index_landmarks(points[:count])
    # Evenly spread landmarks make the links between them follow the data's density, not their own.
    index = index_landmarks(seed_landmarks(points[: SEED_ROWS_PER_LANDMARK * count], count))
    # Not `lloyd`: with this many centres the index is the faster search, and it stays exact at any scale.
    for _ in range(KMEANS_ROUNDS):
        centres = index.landmarks.copy()
        move_centres(points, weights, find_nearest(points, index, 1).indices[:, 0], centres)
        index = index_landmarks(centres)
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


def find_cover(sample: Sample, nearest: Nearest, index: LandmarkIndex) -> Cover | None:
    """The fewest balls that hold nearly all the sample, or else the most, if those hold enough."""
    widest_gaps = OUTLIER_RATIO * measure_usual_gaps(nearest, index)
    for count in BALLS:
        centres = choose_landmarks(sample, count=count, choice="kmeans").landmarks
        cover, held = cover_sample(sample.values, nearest, index, centres, widest_gaps)
        if held >= NEARLY_ALL:
            break
    return cover if held >= LEAST_HELD else None


def _search_all(
    points: Blocks[Rows], sample: Sample, index: LandmarkIndex, run: Runner, neighbors: int, exact: bool
) -> tuple[LandmarkIndex, Sample, Nearest, Blocks[Nearest] | Cover]:
    sample_nearest = run(search_landmarks, sample, index, neighbors=neighbors)
    if not exact and not sample.complete and points.n_rows > 2 * len(sample.values):
        cover = run(find_cover, sample, sample_nearest, index)
        index = run(narrow_index, index, sample.values, sample_nearest)
        if cover:
            return index, sample, sample_nearest, cover
    return index, sample, sample_nearest, run.map(search_landmarks, points, index, neighbors=neighbors)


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
    Where a cover holds most of its rows, only the others are searched.
    """
    index = run(choose_landmarks, sample, count=count, choice=choice)
    searched = _search_all(points, sample, index, run, neighbors, exact)
    groups = find_small_groups(points, *searched, run) if len(sample.values) > count else []
    if not groups:
        return Placement(*searched, [])
    del searched  # Two searches' results would double the peak of memory.
    index = run(add_landmarks, index, groups, each=neighbors)
    sample = run(add_to_sample, sample, groups)
    return Placement(*_search_all(points, sample, index, run, neighbors, exact), groups)
