import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from references.propagation import propagated_affinities, spectral_clusters
from shoal import InputError, PropagationSpectralClustering
from shoal.datasets.points import blobs, moons
from shoal.datasets.shapes import hard_shape
from shoal.engine.blocks import Rows
from shoal.methods.propagation import patent


def fit_predict(points, *args, **params):
    return PropagationSpectralClustering(*args, **params).fit_predict(points)


def metric(model, name):
    return {found.position: found.value for found in model.metrics_ if found.name == name}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("sigma", "epsilon"), [(None, None), (1.5, 0.6), (None, 1.2)])
def test_patent_equals_the_literal_reference(sigma, epsilon, seed):
    points, _ = blobs(70 + 25 * seed, 2, 3, gap=3 + seed, seed=seed)
    expected = propagated_affinities(points.tolist(), sigma, epsilon)
    neighbourhood = patent.find_neighbours(patent.measure_all_distances(Rows(points)), sigma=sigma, epsilon=epsilon)
    np.testing.assert_allclose(patent.propagate_in_row_order(neighbourhood, Rows(points)), expected, rtol=1e-9)

    labels, eigenvalues = spectral_clusters(expected, 3)
    model = PropagationSpectralClustering(3, sigma, epsilon, variant="patent").fit(points)
    assert ari(labels, model.labels_) == 1
    np.testing.assert_allclose(list(metric(model, "eigenvalue").values()), eigenvalues[:4].clip(0), atol=1e-9)
    np.testing.assert_array_equal(model.predict(points), model.labels_)


def test_patent_refuses_many_rows_and_borrows_the_count():
    with pytest.raises(InputError, match=r"at most 4,000 items, and the input has 4,001: use the refined"):
        fit_predict(blobs(4001)[0], 2, variant="patent")
    points, truth = blobs(200, 2, 4, gap=15)
    assert ari(truth, fit_predict(points, variant="patent")) == 1


def test_one_outlier_spoils_the_patent_and_not_refined():
    points, truth = moons(400, noise=0.04)
    assert ari(truth, fit_predict(points, 2, variant="patent")) == 1
    points = np.r_[points, [[4, 4]]]
    assert ari(truth, fit_predict(points, 2, variant="patent")[:-1]) < 0.5
    assert ari(truth, fit_predict(points, 2)[:-1]) == 1


@pytest.mark.parametrize(
    "name",
    [
        "touching",
        "many-small",
        "touching-balls",
        "unequal-sizes",
        "unequal-densities",
        "dense-and-sparse",
        "bridged",
        "rings",
        "spirals",
        "line-and-blob",
        "links",
        "core-in-shell",
        "heavy-tails",
        "assorted-in-noise",
        "rounded",
        "twenty-columns",
    ],
)
def test_hard_shapes_are_found_with_the_count_given(name):
    points, truth = hard_shape(name)
    assert ari(truth[truth >= 0], fit_predict(points, truth.max() + 1)[truth >= 0]) > 0.9


@pytest.mark.parametrize(("count", "columns"), [(1, 2), (1, 10), (2, 1), (7, 20), (100, 2)])
def test_auto_finds_the_count_and_shows_its_evidence(count, columns):
    points, truth = blobs(60 * count + 300, columns, count, gap=10)
    model = PropagationSpectralClustering().fit(points)
    scores = metric(model, "count_score")
    assert max(scores, key=scores.get) == model.n_clusters_ == count
    assert ari(truth, model.labels_) > 0.99 and metric(model, "eigenvalue")[1] == pytest.approx(1)


def test_too_many_separate_groups_join_the_nearest_and_too_few_are_split():
    rng = np.random.default_rng(0)
    centres = np.repeat([[0, 0], [30, 0], [500, 0], [530, 0]], 100, axis=0)
    points = centres + rng.normal(size=(400, 2))
    assert ari(centres[:, 0] > 100, fit_predict(points, 2)) == 1
    for count in (6, 70, 400):
        assert fit_predict(points, count).max() + 1 == count


def test_many_rows_go_through_landmarks():
    points, truth = moons(150_000)
    model = PropagationSpectralClustering(2).fit(points)
    assert ari(truth, model.labels_) > 0.99
    assert model.model_.model.landmarks.nbytes < 1e6
    np.testing.assert_array_equal(model.predict(points[:20_000]), model.labels_[:20_000])


def test_many_touching_clusters_get_more_landmarks():
    rng = np.random.default_rng(0)
    cells = rng.integers(8, size=(30_000, 2))
    model = PropagationSpectralClustering().fit(4.5 * cells + rng.normal(size=cells.shape))
    assert ari(cells @ [8, 1], model.labels_) > 0.85 and len(model.model_.model.landmarks) > 8000


def test_wide_rows_are_projected():
    points, truth = blobs(600, 300, 4, gap=25)
    model = PropagationSpectralClustering().fit(points)
    assert ari(truth, model.labels_) == 1 and model.model_.model.landmarks.shape[1] < 64
    np.testing.assert_array_equal(model.predict(points), model.labels_)


@pytest.mark.parametrize("variant", ["refined", "patent"])
def test_weightless_rows_are_labelled_and_no_more(variant):
    points, _ = blobs(300, 2, 3, gap=4)
    extended = np.r_[np.random.default_rng(0).uniform(-20, 20, (300, 2)), points]
    model = PropagationSpectralClustering(3, variant=variant).fit(extended, sample_weight=np.arange(600) >= 300)
    assert ari(fit_predict(points, 3, variant=variant), model.labels_[300:]) == 1
    assert model.labels_.min() == 0


def test_weights_move_the_cut():
    points = np.random.default_rng(0).random((1500, 2))
    for axis in (0, 1):
        weights = 0.01 + np.abs(points[:, axis] - 0.5) ** 2
        labels = PropagationSpectralClustering(2).fit(points, sample_weight=weights).labels_
        assert ari(points[:, axis] > 0.5, labels) > 0.7


def test_given_widths_are_in_the_datas_units():
    points, truth = moons(600, noise=0.05)
    for scale in (1, 1000):
        assert ari(truth, fit_predict(scale * points, 2, sigma=0.2 * scale, epsilon=0.1 * scale)) == 1
    for extreme in (1e-12, 1e12):
        assert fit_predict(points, 2, sigma=extreme, epsilon=extreme).max() == 1


def test_tiny_groups_and_a_repeated_value_are_clusters():
    points = np.random.default_rng(0).normal(size=(10, 2))
    for each in (3, 5):
        truth = np.repeat([0, 1], each)
        assert ari(truth, fit_predict(points[: 2 * each] + 1000 * truth[:, None], 2)) == 1
    points, truth = blobs(400, 2, 2, gap=12)
    assert ari(np.r_[truth, [2] * 300], fit_predict(np.r_[points, np.full((300, 2), 500.0)])) == 1


def test_borders_are_less_sure():
    points, truth = blobs(3000, 2, 2, gap=4)
    model = PropagationSpectralClustering(2).fit(points)
    gaps = [np.linalg.norm(points - points[truth == cluster].mean(axis=0), axis=1) for cluster in (0, 1)]
    border = np.abs(gaps[0] - gaps[1]) < 0.3
    assert model.confidence_[border].mean() < 0.8 < 0.95 < model.confidence_[~border].mean()


@pytest.mark.parametrize("rows", range(2, 11))
def test_tiny_inputs_give_every_count(rows):
    points = np.random.default_rng(rows).normal(size=(rows, 2))
    assert fit_predict(points).min() == 0
    for count in range(1, rows + 1):
        assert fit_predict(points, count).max() + 1 == count
