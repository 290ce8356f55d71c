"""The steps that make results independent of row order, each beside the obvious way."""

import math
from collections import Counter

import numpy as np
import pytest

from shoal.engine.blocks import Blocks
from shoal.numerics.kmeans import nearest_centre
from shoal.numerics.neighbours.nearest import find_nearest, index_landmarks
from shoal.numerics.products import dot_rows
from shoal.numerics.sums import pool_sums, rounded, sum_terms
from shoal.numerics.thinning import thin_rows

pytestmark = pytest.mark.invariance


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("columns", "count"), [(1, 1), (3, 3), (37, 8), (300, 23)])
def test_a_rows_products_are_right_and_the_same_in_any_place(dtype, columns, count):
    rng = np.random.default_rng(0)
    rows, vectors = rng.normal(size=(203, columns)).astype(dtype), rng.normal(size=(count, columns))
    products = dot_rows(rows, vectors)
    np.testing.assert_allclose(products, rows @ vectors.T, atol=1000 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(products, np.concatenate([dot_rows(row[None], vectors) for row in rows]))


@pytest.mark.parametrize("seed", range(3))
def test_sums_are_correctly_rounded_wherever_blocks_are_cut(seed):
    rng = np.random.default_rng(seed)
    terms, groups = rng.normal(size=(2000, 2)) * 10.0 ** rng.integers(-4, 5, (2000, 2)), rng.integers(5, size=2000)
    parts = np.split(rng.permutation(2000), [1, 700])
    sums = np.concatenate([sum_terms(terms[rows], groups[rows], 5) for rows in parts])
    expected = [[math.fsum(column) for column in terms[groups == group].T] for group in range(5)]
    np.testing.assert_array_equal(rounded(pool_sums(sums, np.tile(np.arange(5), 3), 5)), expected)


def near_ties():
    """Rows and landmarks on a lattice, moved by less than products can resolve this far from the middle."""
    rng = np.random.default_rng(0)
    return [rng.integers(-3, 4, (count, 20)) + rng.normal(0, 1e-6, (count, 20)) for count in (1001, 150)]


def test_nearly_tied_landmarks_are_ranked_alike_in_any_place():
    points, landmarks = near_ties()
    index, order = index_landmarks(landmarks), np.random.default_rng(0).permutation(len(points))[:333]
    whole, some = find_nearest(points, index, 7), find_nearest(points[order], index, 7)
    np.testing.assert_array_equal(some.indices, whole.indices[order])
    np.testing.assert_array_equal(some.distances, whole.distances[order])


def test_the_nearest_centre_is_found_where_products_cannot_tell():
    points, centres = (np.float32(part + 1000) for part in map(np.rint, near_ties()))
    squares = ((points[:, None].astype(float) - centres) ** 2).sum(axis=2)
    labels, distances = nearest_centre(points, centres)
    np.testing.assert_array_equal(labels, squares.argmin(axis=1))
    np.testing.assert_array_equal(distances, squares.min(axis=1))


@pytest.mark.parametrize("cuts", [[], [1, 900, 901, 4000]])
def test_thinning_keeps_each_value_in_proportion_to_its_repeats(cuts):
    rng, rates = np.random.default_rng(0), np.array([0.02, 0.3, 2.0])
    distinct = rng.integers(1 << 64, size=1500, dtype=np.uint64)
    hashes = rng.permutation(np.repeat(distinct, np.r_[2000, 500, rng.integers(1, 5, 1498)]))
    labels, parts = (hashes % 3).astype(int), np.split(hashes, cuts)
    repeats, seen, expected = Counter(hashes.tolist()), Counter(), []
    for row, value in enumerate(hashes.tolist()):
        seen[value] += 1
        if seen[value] <= repeats[value] * rates[value % 3] + 1 - value / 2**64:
            expected.append(row)
    kept = thin_rows(Blocks(parts, list(map(len, parts))), np.split(labels, cuts), rates)
    assert kept.tolist() == expected
    np.testing.assert_allclose(np.bincount(labels[kept]) / np.bincount(labels), [0.02, 0.3, 1], rtol=0.25)
