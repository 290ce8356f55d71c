import numpy as np
import pytest

from references.landmark import nearest_landmarks
from shoal.datasets.points import blobs
from shoal.numerics.neighbours.fellows import find_fellows
from shoal.numerics.neighbours.nearest import find_nearest, index_landmarks, narrow_index


def assert_exact(points, landmarks, count):
    index = index_landmarks(landmarks)
    found = find_nearest(points, index, count)
    expected = nearest_landmarks(points, landmarks, count)[1]
    tolerance = {"rtol": 1e-3, "atol": 1e-3 * np.median(expected)}
    np.testing.assert_allclose(found.distances.astype(float) * index.unit, expected, **tolerance)
    named = np.linalg.norm(points[:, None].astype(float) - landmarks[found.indices], axis=2)
    np.testing.assert_allclose(named, expected, **tolerance)
    assert (np.diff(np.sort(found.indices), axis=1) > 0).all()


@pytest.mark.parametrize("seed", range(20))
def test_search_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    columns, size = rng.choice([1, 2, 5, 20]), rng.choice([1, 3, 40, 400])
    points, _ = blobs(700, columns, rng.integers(1, 6), seed=seed, dtype=[np.float32, np.float64][seed % 2])
    assert_exact(points[200:], points[:size], rng.integers(1, 12))


@pytest.mark.parametrize(("factor", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_scale_offset_and_remote_groups_cost_no_precision(factor, offset):
    points = np.random.default_rng(0).normal(size=(900, 3))
    points[::4] += 1e6
    points[3] = 1e12
    points = points * factor + offset
    assert_exact(points, points[:300], 5)


def test_ties_and_repeated_landmarks_give_distinct_neighbours():
    points = np.random.default_rng(0).integers(6, size=(3000, 2)).astype(float)
    assert_exact(points + 0.5, points[:250], 9)


def test_no_rows_have_no_neighbours():
    assert find_nearest(np.empty((0, 2)), index_landmarks(np.eye(2)), 2).indices.shape == (0, 2)


def test_a_narrowed_index_rules_out_most_landmarks_and_few_neighbours():
    points, _ = blobs(22_000, 24, 8)
    index, seen, new = index_landmarks(points[:500]), points[:20_000], points[20_000:]
    narrow = narrow_index(index, seen, find_nearest(seen, index, 7))
    assert np.median(np.isfinite(narrow.spans).sum(axis=1)) < 150
    assert np.mean(find_nearest(new, narrow, 7).indices == find_nearest(new, index, 7).indices) > 0.99


def test_fellows_are_the_nearest_rows_of_the_cells_probed():
    points = np.random.default_rng(0).normal(size=(400, 6))
    index = index_landmarks(points[:20])
    cells = find_nearest(points, index, 3).indices
    found = find_fellows(points, index, cells, 5)
    for row, own in enumerate(points):
        others = [other for other in range(400) if other != row and cells[other, 0] in cells[row]]
        expected = sorted(others, key=lambda other: np.linalg.norm(points[other] - own))[:5]
        assert found[row].tolist() == expected + [row] * (5 - len(expected))
