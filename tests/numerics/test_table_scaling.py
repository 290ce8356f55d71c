import numpy as np
import pytest
from scipy.stats import skew

from references.choice import filled
from shoal.engine.blocks import Rows
from shoal.numerics.prepare.auto_scaling import learn_auto_scaling, scale_automatically
from shoal.numerics.prepare.blanks import fill_blanks


def scaled(values):
    scaling, choices = learn_auto_scaling(values, np.arange(values.shape[1]))
    return scale_automatically(Rows(values), scaling).values, choices


@pytest.mark.parametrize("seed", range(5))
def test_skewed_amounts_become_symmetric_in_the_same_order_whatever_their_unit(seed):
    rng = np.random.default_rng(seed)
    values = np.c_[rng.lognormal(0, 1 + seed / 2, 2000) * (rng.random(2000) > 0.05), rng.normal(size=2000)]
    scores, choices = scaled(values)
    assert choices.logarithmic.tolist() == [0] and abs(skew(scores[:, 0])) < 0.7
    assert (np.diff(np.take_along_axis(scores, values.argsort(axis=0), axis=0), axis=0) >= 0).all()
    np.testing.assert_allclose(scores.std(axis=0), 1, atol=0.06)
    np.testing.assert_allclose(scaled(values * 10.0 ** rng.integers(-80, 80, 2))[0], scores, atol=1e-4)


def test_far_values_neither_squeeze_the_rest_nor_stay_far():
    values = np.random.default_rng(0).normal(size=(1000, 2))
    scores, _ = scaled(np.vstack([values, [[1e9, 0], [0, -1e6]]]))
    np.testing.assert_allclose(scores[:1000], scaled(values)[0], atol=0.05)
    assert 10 < np.abs(scores).max() < 30


def test_a_code_counts_as_far_as_other_columns_bear_it_out():
    rng = np.random.default_rng(0)
    group, year, rare = rng.random(1000) < 0.3, rng.integers(2007, 2010, 1000), rng.random(1000) < 0.02
    scores, choices = scaled(np.c_[rng.normal(4 * group), 1.0 * group, year, rare])
    assert choices.unrelated.tolist() == [2, 3] and not len(choices.logarithmic)
    np.testing.assert_allclose(scores.std(axis=0), [1, 0.9], atol=0.05)


def test_many_columns_of_one_unit_stay_in_proportion():
    rng = np.random.default_rng(0)
    values = rng.uniform(0, 255, (1000, 40)) * np.r_[np.ones(35), np.full(5, 0.01)]
    scores, choices = scaled(values)
    ratios = scores.std(axis=0) / values.std(axis=0)
    assert len(choices.in_proportion) == 40 and np.ptp(ratios) < 1e-4 * ratios[0]


@pytest.mark.parametrize("seed", range(3))
def test_blanks_are_filled_as_the_reference_does(seed):
    rng = np.random.default_rng(seed)
    rows, donors = rng.normal(size=(2, 60, 5))
    rows[:, 1:][rng.random((60, 4)) < 0.3] = np.nan
    np.testing.assert_array_equal(fill_blanks(Rows(rows), donors).values, filled(rows, donors))
