"""Awkward input that users of clustering tools report, once over every method for points and curves.

Sequences have their own rows in test_ordered_fcm*.py, and reading has its own in tests/readers.
"""

import pickle

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.utils.estimator_checks import check_estimator

from benchmarks.estimators import estimator_for
from shoal import InputError
from shoal.datasets.curves import from_templates, peak_templates, peaks, ramps
from shoal.datasets.points import blobs
from shoal.estimators.curves import CurveEstimator
from shoal.methods.curves import PointsOfCurves
from shoal.methods.registry import METHODS, methods_for

pytestmark = pytest.mark.filterwarnings("error")


class OnCurves(PointsOfCurves, CurveEstimator):
    """A point method as `shoal curves` runs it."""


class Case:
    def __init__(self, kind, method):
        self.kind, self.method = kind, method
        self.counts = [None] if method == "data-field" else [None, 3]

    def __repr__(self):
        return f"{self.method}-{self.kind}"

    def make(self, count=None, **params):
        given = {"n_clusters": count} if count and self.method != "data-field" else {}
        estimator = estimator_for(self.method, **params | given)
        return estimator if self.kind == METHODS[self.method].kinds[0] else OnCurves(estimator)

    def clear(self, count=450, clusters=3, seed=0):
        if self.kind == "points":
            return blobs(count, 2, clusters, gap=14, seed=seed)
        return peaks(count, (6, 12, 19)[:clusters], 32, noise=0.03, seed=seed)


POINTS, CURVES = ([Case(kind, method) for method in methods_for(kind)] for kind in ("points", "curves"))
every_method = pytest.mark.parametrize("case", POINTS + CURVES, ids=repr)
curve_methods = pytest.mark.parametrize("case", CURVES, ids=repr)


def assert_finds(case, items, truth, rows=slice(None)):
    for count in case.counts:
        model = case.make(count and len(set(truth))).fit(items)
        assert ari(truth, model.labels_[rows]) > 0.99, f"with the count {count or 'on auto'}"
        assert np.isfinite(model.confidence_).all()


@pytest.mark.invariance
@every_method
def test_order_threads_and_repetition_change_nothing_even_on_unclear_data(case, monkeypatch):
    items = blobs(5000, 2, 4, gap=3.5)[0] if case.kind == "points" else peaks(5000, (9, 10, 11), 24, noise=0.3)[0]
    first = case.make(3).fit_predict(items)
    monkeypatch.setenv("SHOAL_THREADS", "3")
    np.testing.assert_array_equal(first, case.make(3).fit_predict(items))
    order = np.random.default_rng(0).permutation(len(items))
    assert ari(first[order], case.make(3).fit_predict(items[order])) == 1


@every_method
@pytest.mark.parametrize(("factor", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e9)])
def test_scale_and_offset_change_nothing(case, factor, offset):
    items, truth = case.clear()
    assert_finds(case, items * factor + offset, truth)


@every_method
def test_repeats_change_nothing(case):
    items, truth = case.clear()
    assert_finds(case, np.repeat(items, 2, axis=0), np.repeat(truth, 2))
    rows = np.r_[np.arange(len(items)), np.zeros(4000, int)]
    assert_finds(case, items[rows], truth[rows])


@every_method
def test_one_far_outlier_changes_nothing_else(case):
    items, truth = case.clear()
    outlier = np.full((1, 2), 1e6) if case.kind == "points" else 1e6 * np.cos(np.pi * np.arange(32))[None]
    assert_finds(case, np.vstack([items, outlier]), truth, slice(-1))


@pytest.mark.parametrize("case", POINTS, ids=repr)
def test_far_apart_groups_are_found(case):
    assert_finds(case, *blobs(600, 3, 5, gap=1e4))


@every_method
@pytest.mark.parametrize("count", [200, 3000])
def test_no_structure_is_one_cluster(case, count):
    assert case.make().fit(case.clear(count, 1)[0]).n_clusters_ == 1
    assert (
        case.make().fit(np.random.default_rng(0).normal(size=(count, 3 if case.kind == "points" else 32))).n_clusters_
        == 1
    )


@every_method
def test_a_cluster_of_50_is_found_beside_one_of_50_000(case):
    items, truth = case.clear(101_000, 2)
    rows = np.r_[np.flatnonzero(truth == 0)[:50_000], np.flatnonzero(truth == 1)[:50]]
    for count in case.counts:
        labels = case.make(count and 2).fit_predict(items[rows])
        assert (labels[50_000:] == 1).all() and (labels[:50_000] == 0).mean() > 0.999 and labels.max() == 1


@every_method
@pytest.mark.parametrize("variant", ["refined", "patent"])
def test_too_few_items_are_refused_with_both_numbers_and_a_few_are_not(case, variant):
    if (case.method, variant) == ("shape", "patent"):
        pytest.skip("shape is from no patent")
    params = {"variant": variant} if variant == "patent" else {}
    items, _ = case.clear()
    for count in (0, 1):
        with pytest.raises(ValueError, match=f"{count} sample.* minimum of 2"):
            case.make(**params).fit(items[:count])
    if case.method != "data-field":
        with pytest.raises(InputError, match=r"5 clusters .* only 4 distinct"):
            case.make(5, **params).fit(np.tile(items[:4], (10, 1)))
    for few in (items[:2], items[:5], items[[0] * 50]):
        model = case.make(**params).fit(few)
        assert np.isfinite(model.confidence_).all()
        assert set(model.labels_) - {-1} == set(range(model.n_clusters_))


@curve_methods
def test_flat_curves_form_a_group_and_single_readings_none(case):
    items, truth = case.clear(300, 2)
    flat = np.arange(20)[:, None] * np.full((20, 32), 0.1)
    assert_finds(case, np.vstack([items, flat]), np.r_[truth, [2] * 20])
    assert case.make().fit_predict([*items, [1.0], [np.nan, 2.0]])[-2:].tolist() == [-1, -1]
    assert case.make().fit(flat).n_clusters_ == case.make(1).fit(np.vstack([items, flat])).n_clusters_ == 1


@curve_methods
def test_lengths_padding_gaps_and_infinity_do_not_mislead(case):
    rng = np.random.default_rng(0)
    truth, lengths = rng.integers(3, size=240), rng.integers(40, 90, 240)
    curves = [
        peak_templates([6, 12, 19], length)[kind] + rng.normal(0, 0.03, length)
        for kind, length in zip(truth, lengths, strict=True)
    ]
    for curve in curves[::3]:
        curve[rng.integers(1, 39, 2)] = np.nan, np.inf
    assert_finds(case, curves, truth)
    padded = np.array([np.pad(curve, (0, 90 - len(curve)), constant_values=np.nan) for curve in curves])
    assert_finds(case, padded, truth)


@curve_methods
def test_mirror_images_and_morning_and_evening_peaks_differ(case):
    assert_finds(case, *ramps(200))
    assert_finds(case, *peaks(200, (7, 17)))
    assert_finds(case, *from_templates(peak_templates([12]) * [[1], [-1]], 200))


@pytest.mark.invariance
@every_method
def test_a_saved_model_repeats_the_fit_on_its_training_data(case):
    items = blobs(3000, 2, 4, gap=4)[0] if case.kind == "points" else peaks(3000, (9, 10, 11), 24, noise=0.3)[0]
    items.flags.writeable = False
    model = case.make().fit(items)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(items), model.labels_)


EXCEPTIONS = {
    "points": {
        "check_sample_weight_equivalence_on_dense_data": "it compares cluster numbers, which go by rows, not weight"
    },
    "curves": {
        "check_clustering": "its items have two columns, and two-point curves can only rise or fall",
        "check_n_features_in_after_fitting": "new curves may have another length, since they are resampled",
    },
}


@pytest.mark.parametrize("method", [name for name, entry in METHODS.items() if entry.kinds != ("segment",)])
def test_scikit_learns_estimator_checks(method):
    entry = METHODS[method]
    check_estimator(estimator_for(method), expected_failed_checks=EXCEPTIONS[entry.kinds[0]], on_skip=None)
