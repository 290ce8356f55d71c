"""What the plain command gives on synthetic tables that are as untidy as real ones."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from helpers import column, labels, query, write_points
from shoal.datasets.points import blobs


def spend(rows=1200):
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=rows)
    return np.exp(
        rng.normal(size=(rows, 6)) * 0.5 + 3 * np.eye(6)[truth] + np.outer(truth, [0, 0, 0, 0, 1, 0.5])
    ), truth


def test_skewed_spend_beside_an_unrelated_year_gives_the_segments(shoal):
    values, truth = spend()
    write_points("rows.csv", values, joined=np.random.default_rng(1).integers(2007, 2010, len(truth)))
    out = " ".join(shoal("points", "rows.csv", "--direct").out.split())
    assert ari(truth, labels()) > 0.98
    assert "logarithmic scale" in out and "no weight to the flags or codes joined" in out
    [mean] = column("SELECT mean FROM profiles WHERE cluster = 0 AND feature = 'x0'")
    assert mean == pytest.approx(values[labels() == 0, 0].mean())
    assert query("SELECT n_clusters, score = (SELECT max(score) FROM candidates) FROM candidates WHERE chosen") == [
        (4, True)
    ]


@pytest.mark.parametrize("scale", ["auto", "standard", "none", "cosine"])
def test_rows_with_a_few_blanks_are_labelled_by_fit_and_predict(shoal, scale):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=600)
    points = rng.normal(size=(600, 6)) + 10 * np.tile(np.eye(3), 2)[truth]
    points[np.arange(200), rng.integers(6, size=200)] = np.nan
    points[-1, :4] = np.nan
    write_points("rows.csv", points)
    assert "200 rows with blank" in shoal("points", "rows.csv", "--scale", scale, "--direct").out
    assert ari(truth[:-1], labels()) == 1 and query("SELECT item, reason FROM rejects") == [(599, "x0 is missing")]
    shoal("predict", "rows", "rows.csv", "--direct")
    np.testing.assert_array_equal(labels("latest_predictions"), labels())
    [mean] = column("SELECT mean FROM profiles JOIN latest_runs USING (run_id) WHERE cluster = 0 AND feature = 'x0'")
    assert mean == pytest.approx(np.nanmean(points[:-1][labels() == 0, 0]))


def test_a_range_bounds_the_count_and_the_candidates(shoal):
    write_points("rows.csv", blobs(600, 3, 4)[0])
    shoal("points", "rows.csv", "--clusters", "5-7", "--direct")
    assert query("SELECT min(n_clusters), max(n_clusters) FROM candidates") == [(5, 7)]
    assert column("SELECT n_clusters FROM runs")[0] in (5, 6, 7)
    assert "rising range" in shoal("points", "rows.csv", "--clusters", "7-5", "--direct", expect=2).err


def test_equal_partitions_get_equal_scores_whatever_made_them(shoal):
    write_points("rows.csv", blobs(3000, 3, 3, gap=30)[0] * [1, 2, 3])
    for options in (["--scale", "none"], ["--method", "landmark", "--seed", 4], ["--method", "propagation"]):
        shoal("points", "rows.csv", "--clusters", 3, "--direct", *options)
    scores = column("SELECT value FROM metrics WHERE name = 'silhouette'")
    assert len(scores) == 3 and np.ptp(scores) < 1e-6


@pytest.mark.parametrize("columns", [2, 8])
def test_a_dozen_far_rows_beside_one_cloud_are_a_cluster(shoal, columns):
    points = np.random.default_rng(0).normal(size=(3012, columns))
    points[3000:] = 0.5 * points[3000:] + 25
    write_points("rows.csv", points)
    shoal("points", "rows.csv", "--method", "landmark", "--direct")
    assert labels().tolist() == [0] * 3000 + [1] * 12
