import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from shoal import DataFieldClustering, PropagationSpectralClustering
from shoal.datasets.points import blobs
from shoal.engine.blocks import Rows
from shoal.numerics.prepare.dither import dither_rows, find_rounding
from shoal.numerics.sampling import Sample


def rounding_of(*columns):
    return find_rounding(Sample(np.column_stack(columns), np.ones(len(columns[0])), complete=True))


def test_only_coarse_even_steps_are_rounding():
    first, second = np.random.default_rng(0).normal(size=(2, 5000))
    np.testing.assert_allclose(rounding_of(np.round(2 * first) / 2, second), [0.5, 0])
    assert rounding_of(first, second) is None
    assert rounding_of(first.round(2), second) is None
    assert rounding_of(np.sign(first), second) is None
    assert rounding_of(np.exp(first.round()), second) is None


def test_rows_move_evenly_within_their_step_whatever_their_block():
    values = np.random.default_rng(0).normal(size=(5000, 3))
    steps = np.array([2.0, 0, 2])
    moved = dither_rows(Rows(values), steps).values
    np.testing.assert_array_equal(dither_rows(Rows(values[::-7]), steps).values, moved[::-7])
    np.testing.assert_allclose(np.cov((moved - values).T), np.diag(steps**2 / 12), atol=0.02)
    assert (np.abs(moved - values) <= steps / 2).all()


@pytest.mark.parametrize("method", [DataFieldClustering, PropagationSpectralClustering])
def test_a_whole_number_column_makes_no_stripes(method):
    points, truth = blobs(4000, 2, 3, gap=9)
    points[:, 0] = points[:, 0].round()
    model = method().fit(points)
    assert ari(truth, model.labels_) > 0.99
    np.testing.assert_array_equal(model.predict(points), model.labels_)
