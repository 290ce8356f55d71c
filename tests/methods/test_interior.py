"""Rows deep inside a cluster skip the search among the landmarks, and lose nothing by it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from shoal import LandmarkSpectralClustering
from shoal.datasets.points import blobs, moons
from shoal.engine.blocks import split_rows
from shoal.engine.codec import encode
from shoal.engine.runner import Runner
from shoal.kinds.job_model import build_method
from shoal.methods.chooser import chosen_candidate
from shoal.methods.competition import Competition
from shoal.methods.landmark import refined
from shoal.numerics.neighbours.cover import Cover, locate


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(refined, "SAMPLE_ROWS", 8000)


@pytest.mark.parametrize("columns", [1, 7, 16])
def test_each_row_finds_its_ball_and_the_nearest_of_another_side(columns):
    random = np.random.default_rng(columns)
    rows, centres, sides = (
        random.normal(size=(700, columns)),
        random.normal(size=(9, columns)),
        random.integers(3, size=9),
    )
    cover = Cover(np.full(columns, 1e6), 2.0, centres.astype(np.float32), np.ones(9, np.float32))
    found, distances = locate(1e6 + 2 * rows, cover, sides.astype(np.int32)), cdist(rows, centres)
    np.testing.assert_array_equal(found.balls, distances.argmin(axis=1))
    np.testing.assert_allclose(found.distances, distances.min(axis=1), atol=1e-5)
    rivals = np.where(sides != sides[found.balls, None], distances, np.inf).min(axis=1)
    np.testing.assert_allclose(found.rivals, rivals, atol=1e-5)


@pytest.mark.parametrize("gap", [4, 10])
def test_the_verdicts_are_those_of_the_search(gap):
    points = blobs(31_000, 12, 4, gap=gap)[0]
    model = LandmarkSpectralClustering(4).fit(points[:30_000])
    graph = model.model_.model.graph
    assert graph.interior is not None
    np.testing.assert_array_equal(model.predict(points[29_999::-1])[::-1], model.labels_)
    [block] = split_rows(points)
    quick, full = refined.label_block(block, graph), refined.label_block(block, replace(graph, interior=None))
    assert (quick.misfit != full.misfit).mean() > 0.8 and (quick.labels == full.labels).mean() > 0.999
    assert np.abs(quick.confidence - full.confidence).mean() < 0.01
    np.testing.assert_allclose(*(np.quantile(own.misfit, [0.5, 0.95]) for own in (quick, full)), rtol=0.03)
    assert (model.score_samples(points[30_000:]) < -1).mean() < 0.01
    assert (model.score_samples(points[30_000:] + 30) < -1).all()


def test_a_tiny_far_group_is_still_found_and_the_winners_model_repeats_its_labels():
    points, truth = blobs(30_000, 12, 3)
    points[:25], truth[:25] = points[:25] / 50 + 40, 3
    fit = Competition(4).fit_blocks(split_rows(points), Runner())
    assert adjusted_rand_score(truth, fit.assignments[0].labels) == 1
    method = build_method("points", chosen_candidate(fit).method, {})
    stored = method.write_model(fit.model)
    assert "interior/1" in encode(stored).tree
    again = method.predict_blocks(method.read_model(stored), split_rows(points), Runner())
    assert encode(again[0]).digest() == encode(fit.assignments[0]).digest()


def test_shapes_in_few_dimensions_get_no_interior():
    assert LandmarkSpectralClustering(2).fit(moons(30_000)[0]).model_.model.graph.interior is None
