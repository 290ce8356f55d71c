import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from references import landmark as reference
from shoal.datasets.points import blobs
from shoal.numerics.kmeans import kmeans, lloyd


@pytest.mark.parametrize("seed", range(4))
def test_lloyd_equals_the_reference(seed):
    points, truth = blobs(300, 3, 4, gap=5, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.1, 3, 300)
    start = points[np.unique(truth, return_index=True)[1]]
    partition = lloyd(points, weights, start)
    np.testing.assert_array_equal(partition.labels, reference.lloyd(points, start, weights))
    squares = np.sum((points - partition.centres[partition.labels]) ** 2, axis=1)
    assert partition.inertia == pytest.approx(weights @ squares, rel=1e-3)


def test_an_empty_cluster_is_restarted():
    points, truth = blobs(300, 2, 2)
    assert ari(truth, lloyd(points, np.ones(300), np.array([[0, 0], [1e3, 1e3]])).labels) == 1


def test_many_clusters_are_found_alike_on_any_number_of_threads(monkeypatch):
    points, truth = blobs(2000, 5, 25)
    partitions = []
    for threads in "13":
        monkeypatch.setenv("SHOAL_THREADS", threads)
        partitions.append(kmeans(points, np.ones(2000), 25, seed=0))
    np.testing.assert_array_equal(partitions[0].centres, partitions[1].centres)
    assert ari(truth, partitions[0].labels) == 1


def test_spherical_centres_have_length_1():
    points, _ = blobs(300, 4, 3)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    centres = kmeans(points, np.ones(300), 3, seed=0, spherical=True).centres
    np.testing.assert_allclose(np.linalg.norm(centres, axis=1), 1, rtol=1e-5)
