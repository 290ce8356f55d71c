import numpy as np
import pytest
from scipy.spatial import KDTree

from shoal.numerics.density.noise import background_ceiling
from shoal.numerics.density.potential import NEIGHBOURS, Neighbours, find_centres, fit_field
from shoal.numerics.density.saddles import SaddleComparer

STEP = 1e-9


def field_of(points):
    distances, indices = KDTree(points / STEP).query(points / STEP, NEIGHBOURS + 1)
    ones = np.ones(len(points))
    return fit_field(points / STEP, Neighbours(indices, distances), ones, ones, 0 * ones)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_the_dimension_is_the_shapes_own_and_heights_follow_density(dimension):
    points = np.random.default_rng(0).normal(size=(3000, dimension))
    field = field_of(np.pad(points, ((0, 0), (0, 2))))
    assert field.dimension == pytest.approx(dimension, rel=0.15)
    assert np.corrcoef(field.heights, -(points**2).sum(axis=1))[0, 1] > 0.9


def test_every_cell_climbs_to_a_peak_no_lower_than_itself():
    field = field_of(np.random.default_rng(0).random((1000, 2)))
    peaks = find_centres(field)
    assert (field.heights[peaks] >= field.heights).all() and (peaks[peaks] == peaks).all()
    assert 1 < len(set(peaks)) < 100


def test_the_probe_equals_a_sum_over_all_rows():
    field = field_of(np.random.default_rng(0).normal(size=(2000, 2)))
    peak, saddle = int(field.heights.argmax()), np.array([[1.5, 0]]) / STEP
    readings = list(SaddleComparer(field).compare([peak], saddle, 0.8 / STEP, 0))
    assert len(readings) > 4
    for sigma, ratio, errors, rows in readings:
        places = field.centroids[peak], saddle
        high, low = (np.exp(-(((field.centroids - place) / sigma) ** 2).sum(axis=1)) for place in places)
        expected = low.sum() / high.sum(), (high - low).sum() / np.linalg.norm(high - low), high.sum()
        assert (ratio, errors, rows) == pytest.approx(expected, rel=0.02, abs=0.002)


def test_a_background_makes_a_ceiling_and_a_tail_does_not():
    rng = np.random.default_rng(0)
    tail = np.log(rng.random(5000))  # The log density at the rows of a normal blob in two columns.
    assert background_ceiling(tail, np.ones(5000)) == -np.inf
    assert -5.5 < background_ceiling(np.r_[tail, rng.normal(-6, 0.3, 500)], np.ones(5500)) < -3
