import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from references import landmark as reference
from shoal import InputError, LandmarkSpectralClustering
from shoal.datasets.points import blobs, moons
from shoal.engine.blocks import split_rows
from shoal.engine.runner import Runner

pytestmark = pytest.mark.filterwarnings("error")


def metric(model, name):
    return np.array([row.value for row in model.metrics_ if row.name == name])


def misfits(model, points):
    return model.predict_blocks(model.model_, split_rows(points), Runner())[0].misfit


@pytest.mark.parametrize("choice", ["kmeans", "random"])
@pytest.mark.parametrize("seed", range(4))
def test_patent_equals_the_literal_reference(choice, seed):
    count = 2 + seed
    points, _ = blobs(500, 2 + seed, count, gap=4, seed=seed)
    model = LandmarkSpectralClustering(count, 60, landmarks=choice, variant="patent", random_state=seed)
    labels = model.fit_predict(points)
    landmarks = model.model_.model.index.landmarks
    assert len(landmarks) == 60 and np.isin(landmarks, points).all() == (choice == "random")
    embedding, eigenvalues = reference.patent_embedding(points, landmarks, 5, count)
    np.testing.assert_allclose(metric(model, "eigenvalue")[:count], eigenvalues, rtol=1e-5)
    centres = np.array([embedding[labels == label].mean(axis=0) for label in range(count)])
    assert ari(reference.lloyd(embedding, centres), labels) == 1
    np.testing.assert_array_equal(model.predict(points), labels)


@pytest.mark.parametrize("choice", ["kmeans", "random"])
@pytest.mark.parametrize("variant", ["refined", "patent"])
def test_two_moons_are_found_on_auto(variant, choice):
    points, truth = moons(4000)
    model = LandmarkSpectralClustering(n_landmarks=200, landmarks=choice, variant=variant).fit(points)
    assert ari(truth, model.labels_) > 0.99


@pytest.mark.parametrize(("count", "columns", "clusters"), [(18, 2, 2), (900, 1, 3), (900, 200, 6), (6000, 6, 80)])
def test_auto_finds_the_count_and_gives_its_evidence(count, columns, clusters):
    points, truth = blobs(count, columns, clusters, gap=14)
    model = LandmarkSpectralClustering().fit(points)
    assert ari(truth, model.labels_) > 0.99
    scores = {row.position: row.value for row in model.metrics_ if row.name == "count_score"}
    assert max(scores, key=scores.get) == model.n_clusters_ == clusters
    assert metric(model, "eigenvalue")[clusters - 1] > 0.9


@pytest.mark.parametrize("columns", [2, 8, 100])
@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_auto_finds_one_cluster_in_noise(draw, columns):
    points = getattr(np.random.default_rng(0), draw)(size=(800, columns))
    assert LandmarkSpectralClustering().fit(points).n_clusters_ == 1


def test_a_few_values_repeated_often_are_the_clusters():
    truth = np.arange(400) % 4
    assert ari(truth, LandmarkSpectralClustering().fit_predict(np.eye(4)[truth])) == 1


@pytest.mark.parametrize("rows", [2, 3, 5, 8, 10, 40])
def test_every_count_up_to_the_number_of_rows_is_delivered(rows):
    points = np.random.default_rng(rows).normal(size=(rows, 3))
    for count in {1, 2, rows // 2, rows - 1, rows}:
        assert LandmarkSpectralClustering(count).fit(points).n_clusters_ == count


def test_a_large_input_is_labelled_alike_by_fit_and_predict_in_any_order():
    points, truth = blobs(110_000, 8, 5, gap=6, dtype=np.float32)
    model = LandmarkSpectralClustering(5, 200).fit(points)
    assert ari(truth, model.labels_) > 0.97
    np.testing.assert_array_equal(model.predict(points[::-1])[::-1], model.labels_)


@pytest.mark.parametrize("variant", ["refined", "patent"])
def test_rows_of_weight_0_change_nothing(variant):
    points, _ = blobs(1200, 2, 3, gap=4)
    weights = np.r_[np.ones(1200), np.zeros(700)]
    padded = np.vstack([points, blobs(700, 2, 1)[0] * 5 + 20])
    model = LandmarkSpectralClustering(3, 200, variant=variant)
    assert ari(model.fit_predict(points), model.fit_predict(padded, sample_weight=weights)[:1200]) == 1


def test_weights_make_clusters_in_an_even_grid():
    points = np.stack(np.meshgrid(np.arange(80.0), np.arange(30.0)), axis=-1).reshape(-1, 2)
    weights = np.where(np.abs(points[:, 0] - 22) < 5, 0.02, 1)
    labels = LandmarkSpectralClustering().fit_predict(points, sample_weight=weights)
    assert ari(points[weights == 1, 0] < 22, labels[weights == 1]) == 1


def test_confidence_is_low_at_a_border():
    points, truth = blobs(3000, 2, 2, gap=4)
    model = LandmarkSpectralClustering(2).fit(points)
    wrong = (model.labels_ != truth) ^ (np.mean(model.labels_ != truth) > 0.5)
    assert model.confidence_[wrong].mean() < 0.5 * model.confidence_[~wrong].mean() and model.confidence_.max() <= 1


@pytest.mark.parametrize(("count", "columns"), [(24, 2), (600, 4), (600, 100)])
def test_misfit_is_alike_for_seen_and_fresh_rows_and_high_for_strange_ones(count, columns):
    points, _ = blobs(2 * count, columns, 2)
    model = LandmarkSpectralClustering(2).fit(points[:count])
    seen, fresh, strange = (
        np.median(misfits(model, rows)) for rows in (points[:count], points[count:], points[count:] + 20)
    )
    assert 0.6 < fresh / seen < 1.6 and strange > 5 * seen


def test_impossible_work_is_refused():
    with pytest.raises(InputError, match=r"8 clusters .* n_landmarks is 5"):
        LandmarkSpectralClustering(8, 5).fit(blobs(100)[0])
    with pytest.raises(InputError, match="5000"):
        LandmarkSpectralClustering(n_landmarks=100_000).fit(blobs(100)[0])
    with pytest.raises(InputError, match=r"limit of 8,388,608 .* refined"):
        LandmarkSpectralClustering(2, variant="patent").fit(np.eye(1000, 9000, dtype=np.float32))
