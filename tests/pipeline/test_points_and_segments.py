import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from helpers import column, labels, query, write_points, write_table
from shoal.datasets.points import blobs
from shoal.engine import blocks, job_runner
from shoal.engine.blocks import Rows
from shoal.tasks.scores import sample_scores

POINT_METHODS = ["landmark", "propagation", "data-field"]


@pytest.mark.parametrize("method", POINT_METHODS)
def test_units_and_constant_columns_change_nothing_and_profiles_keep_the_units(shoal, method):
    points, truth = blobs(900, 2, 3)
    write_points("plain.parquet", points)
    shoal("points", "plain.parquet", "--method", method, "--direct", "--db", "plain.duckdb")
    write_points("grams.parquet", points * [1000, 1] + [0, 1e9], site=7.5)
    shoal("points", "grams.parquet", "--method", method, "--direct")
    assert ari(labels(), labels(db="plain.duckdb")) == 1 and ari(truth, labels()) > 0.98
    own = 1000 * points[labels() == 0, 0]
    np.testing.assert_allclose(
        query("SELECT mean, spread FROM profiles WHERE cluster = 0 AND feature = 'x0'"), [[own.mean(), own.std()]]
    )


def test_the_default_method_is_named_and_data_field_refuses_a_count(shoal):
    write_points("rows.csv", blobs(300)[0])
    out = shoal("points", "rows.csv", "--direct").out
    assert f"Chose --method {column('SELECT method FROM runs')[0]}" in out
    assert (
        "leave out --clusters"
        in shoal("points", "rows.csv", "--method", "data-field", "--clusters", 2, "--direct", expect=2).err
    )


def test_clean_clusters_score_well_however_few_of_each_are_sampled():
    points, truth = blobs(300, 8, 100, gap=200)
    scores = {score.name: score.value for score in sample_scores(Rows(points), truth, np.full(100, 1000))}
    assert scores["neighbour_agreement"] == pytest.approx(1) and scores["silhouette"] > 0.95


def test_weights_move_the_centres(shoal):
    points, _ = blobs(400, 2, 2)
    weights = np.random.default_rng(0).integers(1, 9, 400)
    write_points("rows.csv", points, n=weights)
    shoal("points", "rows.csv", "--weight", "n", "--clusters", 2, "--direct")
    own = labels() == 0
    assert column("SELECT weight FROM clusters WHERE cluster = 0") == [weights[own].sum()]
    expected = np.average(points[own], axis=0, weights=weights[own])
    np.testing.assert_allclose(column("SELECT mean FROM profiles WHERE cluster = 0 ORDER BY feature"), expected)


@pytest.mark.parametrize("method", POINT_METHODS)
def test_a_hot_spot_on_the_date_line_is_one_place(shoal, method):
    truth = np.arange(600) < 400
    degrees = np.random.default_rng(0).normal(0, [0.001, 0.002], (600, 2)) + np.where(
        truth[:, None], [60, 180], [60, 179.9]
    )
    table = pd.DataFrame({"lat": degrees[:, 0], "lon": (degrees[:, 1] + 180) % 360 - 180, "speed": np.arange(600) % 7})
    write_table("fixes.csv", table)
    shoal("points", "fixes.csv", "--lat", "lat", "--lon", "lon", "--method", method, "--direct")
    assert ari(truth, labels()) > 0.97
    [(lat, lon, west, east, radius)] = query("SELECT lat, lon, west, east, radius_m FROM places WHERE cluster = 0")
    assert (lat, abs(lon)) == pytest.approx((60, 180), abs=1e-3)
    assert 179.99 < west < 180 and -180 < east < -179.99
    assert radius == pytest.approx(111 * 2**0.5, rel=0.1)


def write_batches(path, lengths, levels=((20, 1), (80, 1), (80, 3)), seed=0):
    rng, tables = np.random.default_rng(seed), []
    for batch, own in lengths.items():
        values = np.repeat(levels, own, axis=0) + rng.normal(0, [0.5, 0.02], (sum(own), 2))
        times = pd.date_range("2026-05-01", periods=sum(own), freq="min")
        tables.append(pd.DataFrame({"batch": batch, "time": times, "heat": values[:, 0], "bar": values[:, 1]}))
    write_table(path, pd.concat(tables))


def test_batches_share_phases_with_their_own_boundaries_in_their_own_time(shoal):
    write_batches("runs.csv", {"A": (30, 50, 40), "B": (45, 20, 60)})
    assert "3 phases" in shoal("segment", "runs.csv", "--id", "batch", "--direct").out
    found = query(
        "SELECT item_id, cluster, first_item, last_item, "
        "strftime(start_at, '%H:%M'), strftime(end_at, '%H:%M') FROM segments"
    )
    assert found == [
        ("A", 0, 0, 29, "00:00", "00:29"),
        ("A", 1, 30, 79, "00:30", "01:19"),
        ("A", 2, 80, 119, "01:20", "01:59"),
        ("B", 0, 120, 164, "00:00", "00:44"),
        ("B", 1, 165, 184, "00:45", "01:04"),
        ("B", 2, 185, 244, "01:05", "02:04"),
    ]
    np.testing.assert_allclose(column("SELECT sum(membership) FROM memberships GROUP BY item"), np.ones(245), atol=1e-6)
    np.testing.assert_allclose(
        column("SELECT mean FROM profiles WHERE feature = 'heat' ORDER BY cluster"), [20, 80, 80], atol=0.3
    )

    shoal("predict", "runs", "runs.csv", "--direct")
    np.testing.assert_array_equal(labels("latest_predictions"), labels())
    write_batches("new.csv", {"C": (10, 70, 25)}, seed=1)
    shoal("predict", "runs", "new.csv", "--direct")
    assert np.bincount(labels("latest_predictions")).tolist() == [10, 70, 25]


def test_phases_keep_their_numbers_when_one_is_put_between_them(shoal):
    write_batches("runs.csv", {"A": (30, 50, 40)})
    shoal("segment", "runs.csv", "--direct")
    write_batches("runs.csv", {"A": (40, 30, 40, 40)}, levels=((20, 1), (50, 6), (80, 1), (80, 3)), seed=1)
    shoal("segment", "runs.csv", "--direct")
    assert column("SELECT cluster FROM segments WHERE run_id = 2 ORDER BY phase") == [0, 3, 1, 2]


def test_an_input_too_large_for_memory_gives_the_same_result_from_disk(shoal, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_BLOCK_ROWS", 700)
    write_points("rows.parquet", blobs(5000, 4, 3)[0])
    write_batches("runs.csv", {"A": (900, 1500, 400)})
    for db, budget in (("memory.duckdb", 1 << 30), ("disk.duckdb", 20_000)):
        monkeypatch.setattr(job_runner, "MEMORY_BUDGET", budget)
        shoal("points", "rows.parquet", "--direct", "--db", db)
        shoal("segment", "runs.csv", "--direct", "--db", db)
    assert query("FROM assignments", "memory.duckdb") == query("FROM assignments", "disk.duckdb")
    assert query("SELECT n_items, n_clusters FROM runs", "disk.duckdb") == [(5000, 3), (2800, 3)]


@pytest.mark.parametrize("kind", ["points", "segment"])
def test_fill_values_near_the_largest_float_harm_no_other_row(shoal, kind):
    truth = np.arange(300) // 100
    values = np.random.default_rng(0).normal(15 * truth[:, None], 1, (300, 2))
    values[7, 0], values[207, 1] = 1.7976e308, 9.97e36
    write_points("rows.parquet", values)
    shoal(kind, "rows.parquet", "--direct")
    assert column("SELECT item FROM rejects") == [7]
    assert ari(np.delete(truth, [7, 207]), np.delete(labels(), 206)) > 0.98
