from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import roc_auc_score

from references.choice import score_parts
from shoal import InnerProductClustering, InputError, LandmarkSpectralClustering, ShapeClustering
from shoal import PropagationSpectralClustering as Propagation
from shoal.datasets.curves import peaks
from shoal.datasets.points import blobs, moons
from shoal.engine.blocks import split_rows
from shoal.engine.runner import Runner
from shoal.methods.chooser import chosen_candidate
from shoal.methods.competition import Competition
from shoal.numerics.choice.counts import first_counts, next_counts
from shoal.numerics.choice.panel import build_panel
from shoal.numerics.choice.scores import score_partitions


def compete(points, count="auto"):
    fit = Competition(count).fit_blocks(split_rows(points), Runner())
    labels, confidence = (
        np.concatenate([getattr(block, name) for block in fit.assignments]) for name in ("labels", "confidence")
    )
    return fit, labels, confidence


def verdict(fit):
    return next(note.text for note in fit.notes if note.topic == "verdict")


@pytest.mark.parametrize("seed", range(4))
def test_the_scores_parts_match_the_reference(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(300, 2 + seed))
    labels, hills = np.digitize(points[:, 0], [-0.5, 0.5]), np.digitize(points[:, :2].sum(axis=1), [-1, 0, 1])
    [score] = score_partitions(replace(build_panel(points), hills=hills), [(labels, 3)])
    expected = score_parts(points, labels, hills)
    assert {name: score.parts()[name] for name in expected} == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("best", [2, 7, 11, 12, 37, 150, 200])
def test_the_search_reaches_the_top_of_a_single_peak_in_few_tries(best):
    allowed, tried = range(1, 201), set()
    counts = first_counts(allowed, 1)
    while counts:
        tried.update(counts)
        counts = next_counts(allowed, tried, min(tried, key=lambda count: abs(count - best)))
    assert best in tried and len(tried) <= 50


def test_shapes_with_gaps_are_followed_and_called_separate():
    points, truth = moons(3000)
    fit, labels, _ = compete(points)
    assert ari(truth, labels) > 0.99 and "are separate groups, with" in verdict(fit)
    assert chosen_candidate(fit).score == pytest.approx(max(candidate.score for candidate in fit.candidates), abs=1e-6)
    assert {candidate.method for candidate in fit.candidates} == {"landmark", "propagation", "data-field"}


def test_overlapping_groups_in_many_columns_are_found_and_doubtful_rows_have_low_confidence():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=2000)
    fit, labels, confidence = compete(rng.normal(size=(2000, 8)) + 3.2 * np.eye(8)[truth])
    assert chosen_candidate(fit).n_clusters == 4 and ari(truth, labels) > 0.85
    meant = np.array([np.bincount(truth[labels == label]).argmax() for label in range(4)])
    assert roc_auc_score(meant[labels] == truth, confidence) > 0.9


def test_a_long_cloud_is_sliced_and_called_a_continuum():
    rng = np.random.default_rng(0)
    fit, labels, _ = compete(rng.normal(size=(2000, 1)) + 0.4 * rng.normal(size=(2000, 5)))
    assert 2 <= labels.max() + 1 <= 8 and np.bincount(labels).max() < 1400 and "continuum" in verdict(fit)


@pytest.mark.parametrize("columns", [1, 2, 5, 30])
def test_a_round_cloud_is_one_cluster(columns):
    fit, labels, _ = compete(np.random.default_rng(columns).normal(size=(1500, columns)))
    assert set(labels) <= {-1, 0} and "No structure" in verdict(fit)


def test_odd_rows_do_not_use_up_the_count():
    points, truth = blobs(1500, 6, 5)
    odd = np.random.default_rng(0).normal(size=(3, 6)).repeat(3, axis=0) * 200 + np.arange(9)[:, None]
    assert ari(truth, compete(np.vstack([points, odd]), 5)[1][:1500]) > 0.99


@pytest.mark.parametrize(
    "estimator", [LandmarkSpectralClustering, Propagation, ShapeClustering, InnerProductClustering]
)
def test_a_range_takes_its_best_count(estimator):
    of_curves = estimator in (ShapeClustering, InnerProductClustering)
    data = (peaks(400, (3, 9, 15, 21)) if of_curves else blobs(600, 3, 4))[0]
    assert estimator("2-6").fit(data).n_clusters_ == 4
    assert estimator("2-3").fit(data).n_clusters_ == 3
    assert estimator("6-9").fit(data).n_clusters_ in range(6, 10)


@pytest.mark.parametrize("text", ["8-4", "0-3", "3-3", "2-1001", "4-", "a-b"])
def test_a_bad_range_is_refused(text):
    with pytest.raises(InputError, match="a rising range such as 4-8"):
        LandmarkSpectralClustering(text).fit(blobs(60)[0])


def test_slices_of_a_continuum_are_repeated_by_subsamples():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(500, 1)) * [1, 1, 1, 0, 0] + rng.normal(size=(500, 5)) * 0.4
    (fit, first, _), (_, second, _) = compete(points[:450], 3), compete(points[50:], 3)
    assert chosen_candidate(fit).proposal == "k-means" and ari(first[50:], second[:400]) > 0.85
    assert all(one.parts["steadiness"] < 0 for one in fit.candidates if one.proposal == "graph cut")
