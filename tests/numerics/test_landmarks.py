import numpy as np
import pytest

from shoal.datasets.points import blobs
from shoal.engine.blocks import split_rows
from shoal.engine.runner import Runner
from shoal.numerics.neighbours.landmarks import place_landmarks, seed_landmarks
from shoal.numerics.sampling import draw_sample


def place(points, weights=None, choice="kmeans"):
    blocks, run = split_rows(points, weights), Runner()
    sample = draw_sample(blocks, run, size=2000, seed=0)
    return place_landmarks(blocks, sample, run, count=100, neighbors=5, choice=choice)


def test_seeds_are_distinct_and_reach_every_cluster():
    points, truth = blobs(600, 2, 30, gap=50)
    chosen = seed_landmarks(points, 60)
    assert len(np.unique(chosen, axis=0)) == 60
    assert len(set(truth[np.isin(points[:, 0], chosen[:, 0])])) == 30
    assert len(np.unique(seed_landmarks(points, 600), axis=0)) == 600


@pytest.mark.parametrize("choice", ["kmeans", "random"])
@pytest.mark.parametrize("columns", [2, 16])
def test_small_groups_that_the_sample_misses_get_landmarks_and_outliers_do_not(columns, choice):
    points, _ = blobs(40_000, columns, 1)
    points[:15] += 100
    points[15:30] -= 100
    points[30] = 1e4
    index, sample, _, nearest, groups = place(points, choice=choice)
    assert len(groups) == 2
    assert len(index.landmarks) == 110
    assert nearest[0].distances[:30].max() * index.unit < 20
    assert np.count_nonzero(np.abs(sample.values[:, 0]) > 50) >= 30


@pytest.mark.parametrize("seed", range(3))
def test_a_clusters_tail_is_no_group(seed):
    assert len(place(blobs(60_000, 2, 1, seed=seed)[0]).landmarks.landmarks) == 100


def test_rows_of_weight_0_get_no_landmarks():
    points, _ = blobs(10_000, 2, 1)
    points[:500] += 100
    assert place(points, (np.arange(10_000) >= 500) * 1.0).landmarks.landmarks.max() < 50
