import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from references.inner_product import inner_product
from shoal import InnerProductClustering, InputError
from shoal.datasets.curves import from_templates, peaks, ramps


@pytest.mark.parametrize("normalize", ["none", "unit", "center-unit"])
@pytest.mark.parametrize(("count", "longest"), [(15, 60), (120, 25), (700, 12)])
@pytest.mark.parametrize("asked", [None, 4])
def test_patent_equals_the_literal_reference(normalize, count, longest, asked):
    rng = np.random.default_rng(count)
    curves = [rng.normal(0.3, 1, rng.integers(5, longest)) for _ in range(count)]
    expected, eigenvalues = inner_product(curves, normalize, count=asked)
    model = InnerProductClustering(asked or "auto", normalize=normalize, variant="patent").fit(curves)
    assert ari(expected, model.labels_) == 1
    found = [metric.value for metric in model.metrics_ if metric.name == "eigenvalue"]
    np.testing.assert_allclose(found[:8], eigenvalues[:8], rtol=1e-9)


def test_patent_joins_mirror_images_and_refined_does_not():
    curves, truth = ramps(300)
    assert InnerProductClustering(variant="patent").fit(curves).n_clusters_ == 1
    assert ari(truth, InnerProductClustering().fit_predict(curves)) == 1


@pytest.mark.parametrize("count", [30, 300, 30_000])
@pytest.mark.parametrize("hours", [(8, 13, 19), (10, 12, 14), tuple(range(2, 23, 2))])
def test_refined_finds_the_peak_hours_and_their_count(hours, count):
    curves, truth = peaks(count * len(hours) // 3, hours, noise=0.1)
    model = InnerProductClustering().fit(curves)
    assert ari(truth, model.labels_) == 1
    scores = {metric.position: metric.value for metric in model.metrics_ if metric.name == "count_score"}
    assert max(scores, key=scores.get) == len(hours)


def test_each_normalisation_ignores_what_it_says():
    rng = np.random.default_rng(0)
    wave = np.sin(np.linspace(0, 6, 40))
    kinds = rng.integers(3, size=300)
    curves = np.array([wave + 2, 3 * (wave + 2), wave + 6])[kinds] + rng.normal(0, 0.02, (300, 40))
    assert ari(kinds, InnerProductClustering(3, normalize="none").fit_predict(curves + 1e9)) == 1
    assert ari(kinds == 2, InnerProductClustering(2, normalize="unit").fit_predict(curves)) == 1
    assert InnerProductClustering().fit(curves).n_clusters_ == 1


def test_one_huge_curve_takes_no_cluster_when_sizes_count():
    curves = np.repeat(np.eye(3), 20, axis=1).repeat(100, axis=0) + np.random.default_rng(0).normal(0, 0.05, (300, 60))
    labels = InnerProductClustering(3, normalize="none").fit_predict(np.vstack([curves, 1e6 * curves[:1]]))
    assert ari(np.arange(300) // 100, labels[:-1]) == 1


def test_channels_weigh_alike_whatever_their_units():
    telling, truth = peaks(200, (8, 16), 48)
    loud, _ = from_templates(np.sin(np.arange(48.0))[None], 200, seed=1)
    assert ari(truth, InnerProductClustering(2).fit_predict(np.stack([1e6 * loud, telling], axis=2))) == 1


@pytest.mark.parametrize(
    ("params", "message"),
    [({"energy": 2}, "energy is 2"), ({"normalize": "z"}, "normalize is 'z'"), ({"n_clusters": 0}, "n_clusters is 0")],
)
def test_a_bad_parameter_is_named(params, message):
    with pytest.raises(InputError, match=message):
        InnerProductClustering(**params).fit(ramps(10)[0])
