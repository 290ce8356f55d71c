"""The steps around every method, each against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import silhouette_samples
from sklearn.metrics.pairwise import haversine_distances

from shoal.engine.blocks import Blocks, Curves, Rows, split_rows
from shoal.engine.runner import Runner
from shoal.numerics.moments import measure, merge_moments
from shoal.numerics.prepare.normalise import normalise
from shoal.numerics.prepare.resample import resample
from shoal.numerics.prepare.scaling import learn_scaling, scale
from shoal.numerics.quality import pairwise_distances, silhouettes
from shoal.numerics.sampling import draw_sample
from shoal.store.matching import Evidence, continue_numbering

seeded = settings(max_examples=25, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 10_000)


def cut(values, size, weights=None):
    parts = [slice(start, start + size) for start in range(0, len(values), size)]
    blocks = [Rows(values[part], None if weights is None else weights[part]) for part in parts]
    return Blocks(blocks, [len(block.values) for block in blocks])


@seeded
@given(seeds, st.integers(2, 40), st.booleans())
def test_resampling_is_linear_interpolation_over_the_readings(seed, length, timed):
    rng = np.random.default_rng(seed)
    curves = [np.where(rng.random(size) < 0.2, np.nan, rng.normal(size=size)) for size in rng.integers(1, 30, 12)]
    times = [np.sort(rng.random(len(curve))) if timed else np.arange(len(curve)) for curve in curves]
    offsets = np.cumsum([0, *map(len, curves)])
    found = resample(
        Curves(np.concatenate(curves)[:, None], offsets, np.concatenate(times) if timed else None), length=length
    )
    for curve, time, row, weight in zip(curves, times, found.matrix, found.weights_or_ones(), strict=True):
        known = np.isfinite(curve)
        assert weight == (known.sum() >= 2)
        if weight:
            axis = np.linspace(0, 1, length) if timed else np.linspace(time[known][0], time[known][-1], length)
            np.testing.assert_allclose(row, np.interp(axis, time[known], curve[known]), atol=1e-9)


def test_normalising_matches_numpy_and_marks_flat_curves():
    curves = np.random.default_rng(0).normal(5, 2, (20, 1, 30))
    curves[3], curves[4] = 0.1, 0
    found = normalise(Rows(curves), mode="center-unit")
    shaped = np.delete(curves[:, 0], [3, 4], axis=0)
    shaped -= shaped.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(
        found.matrix[found.weights > 0], shaped / np.linalg.norm(shaped, axis=1)[:, None], atol=1e-6
    )
    assert not found.matrix[[3, 4]].any()


@seeded
@given(seeds, st.integers(1, 3))
def test_a_sample_ignores_order_blocks_and_repeats(seed, copies):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(1000, 3))
    plain = draw_sample(split_rows(rows), Runner(), size=100, seed=1)
    mixed = draw_sample(cut(rng.permutation(np.tile(rows, (copies, 1))), 170), Runner(), size=100, seed=1)
    np.testing.assert_array_equal(plain.values, mixed.values)
    np.testing.assert_allclose(mixed.weights, 10 * copies)


def test_a_weighted_sample_estimates_weighted_shares():
    rows = np.random.default_rng(0).random((50_000, 1))
    weights = np.select([rows[:, 0] < 0.1, rows[:, 0] > 0.9], [20.0, 0.0], 1.0)
    sample = draw_sample(cut(rows, 7000, weights), Runner(), size=3000, seed=0)
    assert sample.values.max() <= 0.9
    assert np.average(sample.values[:, 0] < 0.1, weights=sample.weights) == pytest.approx(2 / 2.8, abs=0.03)


@seeded
@given(seeds, st.integers(1, 99))
def test_merged_moments_equal_those_of_the_whole(seed, split):
    rng = np.random.default_rng(seed)
    values, weights = rng.normal(1e9, 1, (100, 2)), rng.random(100)
    labels = rng.permutation(np.arange(100, dtype=np.int32) % 4 - 1)
    found = merge_moments(
        *(measure(values[part], weights[part], labels[part], 3) for part in (slice(split), slice(split, 100)))
    )
    for label in range(3):
        own, mass = values[labels == label] - 1e9, weights[labels == label]
        mean = np.average(own, axis=0, weights=mass)
        np.testing.assert_allclose(found.mean[label] - 1e9, mean, atol=1e-5)
        np.testing.assert_allclose(
            found.spread[label], np.average((own - mean) ** 2, axis=0, weights=mass) ** 0.5, rtol=1e-5
        )
        np.testing.assert_array_equal(found.maximum[label] - 1e9, own.max(axis=0))


def test_silhouettes_equal_scikit_learns():
    rng = np.random.default_rng(0)
    points, labels = rng.normal(size=(80, 4)), np.r_[rng.integers(3, size=79), 7]
    np.testing.assert_allclose(
        silhouettes(pairwise_distances(points), labels), silhouette_samples(points, labels), atol=1e-5
    )


def scaled(values, **options):
    scaling = learn_scaling(cut(values, 64), Runner(), **{"standard": True, "geographic": False} | options)
    return scale(Rows(values), scaling).values


def test_scaling_gives_standard_scores_whatever_one_wild_value_or_constant_column_does():
    plain = np.random.default_rng(0).normal([5, 1e9], [1e-3, 40], (300, 2))
    expected = (plain - plain.mean(axis=0)) / plain.std(axis=0)
    np.testing.assert_allclose(scaled(plain), expected, atol=1e-5)
    awkward = np.column_stack([np.vstack([plain, [1e12, -1e12]]), np.full(301, 0.1)])
    np.testing.assert_allclose(scaled(awkward)[:-1], expected, atol=1e-5)


@pytest.mark.parametrize("centre", [(40, 116), (-17, 180), (89.5, 0)])
def test_places_become_metres_anywhere_and_despite_a_stray(centre):
    degrees = np.random.default_rng(0).normal(centre, 0.1, (200, 2))
    degrees[:, 1] = (degrees[:, 1] + 180) % 360 - 180
    metres = scaled(np.vstack([degrees, [0, 0]]), geographic=True)[:-1]
    assert metres.shape[1] == 2
    found = np.linalg.norm(metres[:, None] - metres, axis=2)
    np.testing.assert_allclose(found, 6_371_008.8 * haversine_distances(np.radians(degrees)), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    ("overlap", "shares", "numbers", "changes"),
    [
        ([[0, 0.7], [0.3, 0]], [0.7, 0.3], [7, 4], {(7, "kept", 7), (4, "kept", 4)}),
        ([[0.5, 0], [0, 0.001]], [0.5, 0.5], [4, 9], {(4, "kept", 4), (9, "new", None), (7, "gone", 7)}),
        ([[0.32, 0.28], [0.21, 0.19]], [0.6, 0.4], [4, 7], {(4, "kept", 4), (7, "kept", 7)}),
        ([[0.6, 0.4]], [1.0], [4], {(4, "kept", 4), (4, "merged", 7)}),
        ([[0.2, 0], [0.3, 0], [0, 0.5]], [0.2, 0.3, 0.5], [9, 4, 7], {(9, "split", 4), (4, "kept", 4), (7, "kept", 7)}),
    ],
)
def test_numbers_follow_the_clusters(overlap, shares, numbers, changes):
    forward = {(new, (4, 7)[old]): share for (new, old), share in np.ndenumerate(overlap) if share}
    found = continue_numbering(Evidence(forward, {}, {}), np.array(shares), {4: 0.5, 7: 0.5}, 9)
    assert found.numbers.tolist() == numbers
    assert set(found.changes) == changes
