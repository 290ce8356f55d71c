import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score as ari

from benchmarks.suites.hot_spots import found_and_false
from shoal import DataFieldClustering
from shoal.datasets.cities import city, in_degrees
from shoal.engine.blocks import Blocks, Rows, split_rows
from shoal.numerics.prepare.globe import to_space
from shoal.numerics.spots import lattice
from shoal.numerics.spots.linking import link_dense_cells

SCALES = [{"spots": True}, {"radius": 200}]


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_cells_are_summed_and_linked_as_dbscan_does_on_their_centres(axes, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(0, 1500 / axes**2, (800, axes))
    cells = lattice.count_in_cells(split_rows(points, rng.integers(1, 4, 800) * 1.0), side=10.0)
    assert np.array_equal(cells.centres, np.unique(np.floor(points / 10), axis=0) * 10 + 5)
    assert np.array_equal(lattice.mass_within(cells, 45), (cdist(cells.centres, cells.centres) <= 45) @ cells.masses)
    slow = DBSCAN(45, min_samples=6).fit(cells.centres, sample_weight=cells.masses)
    discs = link_dense_cells(cells, radius=45, min_points=6)
    assert np.array_equal(discs.centres, slow.components_)
    assert discs.labels.max() > 3 and ari(discs.labels, slow.labels_[slow.core_sample_indices_]) == 1


@pytest.mark.invariance
def test_coarsened_cells_do_not_depend_on_the_order_or_the_blocks(monkeypatch):
    points = city(5000)[0]
    whole = lattice.count_in_cells(split_rows(points), side=5.0, most=900)
    monkeypatch.setattr(lattice, "PENDING_ROWS", 100)
    parts = np.array_split(points[points[:, 0].argsort()], 20)
    cut = lattice.count_in_cells(Blocks([Rows(part) for part in parts], list(map(len, parts))), side=5.0, most=900)
    assert cut.side == whole.side > 5 and len(whole.keys) <= 900
    assert np.array_equal(cut.keys, whole.keys) and np.array_equal(cut.masses, whole.masses)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("addresses", [None, 3000])
def test_planted_spots_are_found_on_an_uneven_background(scale, addresses):
    cities = [city(10_000, addresses=addresses, seed=seed) for seed in range(20, 24)]
    found, false = sum(found_and_false(truth, DataFieldClustering(**scale).fit_predict(x)) for x, truth in cities)
    assert found >= 44 and false <= 1


@pytest.mark.parametrize("scale", SCALES)
def test_cities_far_apart_on_the_globe_keep_their_spots(scale):
    (near, first), (far, second) = city(5000, seed=30), city(5000, seed=31)
    space = to_space(np.r_[in_degrees(near), in_degrees(far, -40, 180)])
    truth = np.r_[first, np.where(second < 0, -1, second + 12)]
    assert found_and_false(truth, DataFieldClustering(**scale).fit_predict(space)).tolist() == [24, 0]


@pytest.mark.parametrize("scale", SCALES)
def test_a_weight_counts_as_repeats_in_any_unit_and_predict_agrees(scale):
    points = city(5000, seed=32)[0]
    model = DataFieldClustering(**scale).fit(points)
    assert np.array_equal(model.predict(points[::7]), model.labels_[::7])
    distinct, owners, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    for unit in (1, 1e-3, 1e6):
        weighted = DataFieldClustering(**scale).fit(distinct, sample_weight=unit * counts)
        assert ari(weighted.labels_[owners], model.labels_) == 1


@pytest.mark.parametrize("angle", [0, 0.2, 0.4, np.pi / 4])
def test_a_stop_on_a_road_is_a_spot_and_the_road_is_not(angle):
    rng, way = np.random.default_rng(0), np.array([np.cos(angle), np.sin(angle)])
    road = rng.uniform(0, 20_000, (6000, 1)) * way + rng.normal(0, 5, (6000, 2))
    stops = np.repeat([5000 * way, 15_000 * way], 300, axis=0) + rng.normal(0, 15, (600, 2))
    labels = DataFieldClustering(spots=True).fit_predict(np.r_[road, stops])
    assert found_and_false(np.repeat([-1, 0, 1], [6000, 300, 300]), labels)[0] == 2
    assert np.mean(labels[:6000] < 0) > 0.98


@pytest.mark.parametrize("scale", [*SCALES, {"radius": 200, "min_points": 3}, {"min_points": 3}])
@pytest.mark.parametrize("points", [[[0, 0], [0, 0]], [[0, 0], [1e5, 0]], [[5, 5]] * 50 + [[9e3, 0]]])
def test_a_few_positions_are_labelled(scale, points):
    model = DataFieldClustering(**scale).fit(np.array(points, float))
    assert np.array_equal(model.predict(np.array(points, float)), model.labels_)
