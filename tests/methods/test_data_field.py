import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import f1_score

from references.data_field import data_field
from shoal import DataFieldClustering, InputError
from shoal.datasets.points import blobs, moons
from shoal.datasets.shapes import hard_shape
from shoal.engine.blocks import split_rows
from shoal.engine.runner import Runner


def fit_predict(points, **params):
    return DataFieldClustering(**params).fit_predict(points)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("columns", "parts"), [(1, 30), (2, 7), (2, 18), (3, 6)])
def test_patent_equals_the_literal_reference(columns, parts, seed):
    points, _ = blobs(400, columns, 3, gap=2 + seed, seed=seed)
    expected = np.array(data_field(points.tolist(), parts))
    model = DataFieldClustering(parts, variant="patent").fit(points)
    assert ari(expected, model.labels_) == 1
    np.testing.assert_array_equal(expected < 0, model.labels_ < 0)
    np.testing.assert_array_equal(model.predict(points), model.labels_)


@pytest.mark.parametrize("variant", ["refined", "patent"])
def test_blocks_merge_to_the_same_fit_and_weightless_rows_do_not_count(variant):
    points, _ = blobs(1500, 2, 3, gap=5)
    expected = fit_predict(points, variant=variant)
    extended = np.r_[np.random.default_rng(0).uniform(-99, 99, (140_000, 2)), points]
    weights = np.r_[np.zeros(140_000), np.ones(1500)]
    order = np.random.default_rng(1).permutation(len(weights))
    model = DataFieldClustering(variant=variant).fit(extended[order], sample_weight=weights[order])
    assert ari(expected, model.predict(points)) == 1


@pytest.mark.parametrize(
    "name",
    [
        "touching",
        "many-small",
        "few-points",
        "unequal-sizes",
        "unequal-densities",
        "dense-and-sparse",
        "bridged",
        "boxes",
        "links",
        "core-in-shell",
        "heavy-tails",
        "assorted",
        "rounded",
        "five-columns",
    ],
)
def test_hard_shapes_are_found_with_hardly_any_noise(name):
    points, truth = hard_shape(name)
    labels = fit_predict(points)
    assert ari(truth[truth >= 0], labels[truth >= 0]) > 0.9
    assert np.mean(labels < 0) < 0.02


@pytest.mark.parametrize("copies", [1, 20])
def test_an_even_background_is_noise(copies):
    rng = np.random.default_rng(0)
    points, truth = blobs(2000 * copies, 2, 4, gap=12)
    background = rng.uniform(points.min(axis=0) - 5, points.max(axis=0) + 5, (400 * copies, 2))
    labels = fit_predict(np.r_[points, background])
    assert ari(truth, labels[: len(truth)]) > 0.95
    assert f1_score(np.arange(len(labels)) >= len(truth), labels < 0) > 0.85


@pytest.mark.parametrize("columns", [1, 2, 3, 4])
@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal"])
def test_many_rows_without_structure_are_one_cluster(draw, columns):
    labels = fit_predict(getattr(np.random.default_rng(0), draw)(size=(60_000, columns)))
    assert labels.max() == 0 and np.mean(labels < 0) < 0.05


def test_many_rows_make_a_small_model_that_repeats_the_fit():
    points, truth = moons(300_000)
    model = DataFieldClustering().fit(points.astype(np.float32))
    assert ari(truth, model.labels_) > 0.99
    assert len(model.model_.model.cells.keys) < 10_000
    np.testing.assert_array_equal(model.predict(points.astype(np.float32)), model.labels_)


def test_many_clusters_get_a_finer_grid():
    points, truth = blobs(60_000, 2, 80, gap=7)
    assert ari(truth, fit_predict(points)) > 0.98


def test_weights_make_hills_of_even_rows():
    points = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    weights = 0.02 + np.exp(-(((np.abs(points[:, 0]) - 0.6) / 0.2) ** 2))
    labels = DataFieldClustering().fit(points, sample_weight=weights).labels_
    heavy = weights > 0.5
    assert ari(points[heavy, 0] > 0, labels[heavy]) > 0.95


def test_repeated_values_are_clusters_where_they_stand_alone():
    points, truth = blobs(400, 2, 2, gap=12)
    labels = fit_predict(np.r_[points, np.full((300, 2), 500.0)])
    assert ari(np.r_[truth, [2] * 300], labels) > 0.99 and labels[-1] >= 0
    assert fit_predict(np.repeat([[0.0], [1.0], [5.0]], 200, axis=0)).max() == 2


def test_constant_columns_change_nothing_and_do_not_count_towards_the_limit():
    points, _ = blobs(20_000, 2, 3, gap=8)
    assert ari(fit_predict(points), fit_predict(np.c_[points, np.full((20_000, 12), 7.0)])) > 0.999


def test_hot_spots_on_a_globe_survive_a_stray_fix():
    offsets, truth = blobs(3000, 2, 4, gap=12)
    latitude, longitude = np.r_[np.radians([40, 116]) + offsets * 1e-5, [[0, 0]]].T
    across = np.cos(latitude)
    metres = 6.371e6 * np.c_[across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)]
    labels = fit_predict(metres)
    assert ari(truth, labels[:-1]) > 0.99 and labels[-1] == -1


def test_new_rows_take_the_nearest_label_or_none_and_borders_are_less_sure():
    points, truth = blobs(4000, 2, 2, gap=4.5)
    model = DataFieldClustering().fit(points[:3000])
    fresh = np.r_[points[3000:], [[1e3, 1e3]]]
    verdict = model.predict_blocks(model.model_, split_rows(fresh), Runner())[0]
    assert ari(truth[3000:], verdict.labels[:-1]) > 0.9
    assert verdict.labels[-1] == -1 and verdict.misfit[-1] > 100 * np.median(verdict.misfit)
    right = model.labels_ == np.where(truth[:3000] == truth[0], model.labels_[0], 1 - model.labels_[0])
    assert model.confidence_[~right].mean() < model.confidence_[right].mean() - 0.15


def test_a_given_grid_sets_the_resolution():
    points, truth = blobs(3000, 2, 3, gap=12)
    assert ari(truth, fit_predict(points, grid=40)) > 0.99
    assert fit_predict(points, grid=1).max() == 0


def test_limits_are_named():
    rng = np.random.default_rng(0)
    for shape in ((100, 11), (20_000, 5)):
        with pytest.raises(InputError, match=f"at most 4 columns .* has {shape[1]}: use propagation"):
            fit_predict(rng.random(shape))
    with pytest.raises(InputError, match=r"at most 20,000 occupied cells.* refined"):
        fit_predict(rng.random((30_000, 2)), grid=5000, variant="patent")
