"""Shuffling the items changes nothing: no label, cluster number, confidence, novelty, score or percentile."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.estimators import estimator_for
from helpers import query, write_curves, write_points, write_table
from shoal import OrderedFuzzyCMeans
from shoal.datasets.curves import peaks
from shoal.datasets.points import blobs
from shoal.datasets.sequences import batches, pattern_changes
from shoal.engine.blocks import split_rows
from shoal.engine.runner import Runner
from shoal.estimators.curves import curve_blocks
from shoal.kinds.job_model import build_method
from shoal.methods.registry import methods_for
from shoal.methods.sequences import Sequences
from shoal.numerics.prepare.resample import resample_blocks
from shoal.numerics.prepare.scaling import learn_scaling, scale

pytestmark = pytest.mark.invariance


@pytest.fixture(params=[1 << 17, 701], ids=["one-block", "many-blocks"])
def any_blocks(request, monkeypatch):
    monkeypatch.setattr("shoal.engine.blocks.MAX_BLOCK_ROWS", request.param)


@pytest.fixture
def many_blocks(monkeypatch):
    monkeypatch.setattr("shoal.engine.blocks.MAX_BLOCK_ROWS", 701)


def shuffle(count):
    return np.random.default_rng(1).permutation(count)


def with_repeats(items):
    """A fifth more items, all copies, and half of them of one item."""
    extra = len(items) // 10
    return np.concatenate([items, items[:extra], items[[7] * extra]])


def curves_without_gaps(count):
    rng, hours = np.random.default_rng(0), np.linspace(0, 24, 48)
    heights, places = rng.uniform(0.2, 1, (2, count, 1)), rng.normal([[[8]], [[18]]], 1.5, (2, count, 1))
    return (heights * np.exp(-((hours - places) ** 2) / 6)).sum(axis=0) + rng.normal(0, 0.05, (count, 48))


def verdicts(fit):
    """(items, 3): the label, confidence and misfit of each."""
    return np.concatenate([np.c_[block.labels, block.confidence, block.misfit] for block in fit.assignments])


def assert_same(found, expected):
    np.testing.assert_array_equal(found[:, 0], expected[:, 0])
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


POINTS = {
    "overlapping": lambda: with_repeats(blobs(2500, 3, 4, gap=3.5)[0]),
    "lattice": lambda: np.rint(blobs(3000, 3, 3, gap=4)[0]),
    "wide": lambda: with_repeats(blobs(1500, 70, 4, gap=3)[0]),
}
POINT_CASES = [
    (method, variant, data)
    for method in methods_for("points")
    for variant in ("refined", "patent")
    for data in POINTS
    # The patent's propagation is defined in row order, and data-field takes few columns.
    if (method, variant) != ("propagation", "patent") and (data != "wide" or method != "data-field")
]


@pytest.mark.parametrize(("method", "variant", "data"), POINT_CASES)
def test_weighted_points(method, variant, data, any_blocks):
    points = POINTS[data]()
    weights, order = np.random.default_rng(0).choice([0, 0.1, 0.2, 0.3, 0.7], len(points)), shuffle(len(points))
    params = {"variant": variant} | ({} if method == "data-field" else {"n_clusters": 4})
    chosen = build_method("points", method, params | ({"n_landmarks": 300} if method == "landmark" else {}))
    first, second = (
        verdicts(chosen.fit_blocks(split_rows(points[rows], weights[rows]), Runner())) for rows in (slice(None), order)
    )
    assert_same(second, first[order])


CURVE_CASES = [
    *((method, {}) for method in methods_for("curves")),
    ("shape", {"view": "form", "n_clusters": 4}),
    ("inner-product", {"normalize": "none", "n_clusters": 5}),
    ("inner-product", {"variant": "patent"}),
]


@pytest.mark.parametrize(("method", "params"), CURVE_CASES, ids=str)
def test_curves_without_gaps(method, params, any_blocks):
    curves, chosen = with_repeats(curves_without_gaps(2500)), build_method("curves", method, params)

    def fit(items):
        blocks = resample_blocks(curve_blocks(None, items, reset=False), Runner(), length=72)
        return verdicts(chosen.fit_blocks(blocks, Runner()))

    order = shuffle(len(curves))
    assert_same(fit(curves[order]), fit(curves)[order])


@pytest.mark.parametrize("method", sorted({*methods_for("points"), *methods_for("curves")}))
def test_clusters_of_equal_size_keep_their_numbers(method):
    items, truth = blobs(600, 2, 3, gap=14) if method in methods_for("points") else peaks(600, (6, 12, 19), 32)
    items = np.concatenate([items[truth == cluster][:150] for cluster in range(3)])
    labels = estimator_for(method).fit_predict(items)
    assert np.bincount(labels).tolist() == [150] * 3
    np.testing.assert_array_equal(estimator_for(method).fit_predict(items[::-1]), labels[::-1])


@pytest.mark.parametrize("geographic", [False, True])
def test_scaled_points_are_the_same_to_the_last_bit(geographic, any_blocks):
    rng = np.random.default_rng(0)
    points, weights, order = rng.normal(50, 0.3, (3000, 4)), rng.uniform(0, 3, 3000), shuffle(3000)

    def scaled(rows):
        blocks = split_rows(points[rows], weights[rows])
        scaling = learn_scaling(blocks, Runner(), standard=True, geographic=geographic)
        return np.concatenate([scale(block, scaling).values for block in blocks])

    np.testing.assert_array_equal(scaled(order), scaled(slice(None))[order])


def unclear_batches():
    runs = batches(40, (200, 450, 250, 300), noise=2.5)[0]
    return [*runs, runs[0], runs[1][:300]]


def batches_with_a_sparse_sensor():
    runs, rng = batches(30, noise=1)[0], np.random.default_rng(0)
    for run in runs:
        run[:, 0] += (rng.random(len(run)) < 0.1) * 30
        run[rng.random(len(run)) < 0.9, 0] = np.nan
    return runs


def patterned_batches():
    """Some stop just after a change, where predicting from later samples would reach into the next batch."""
    clean, rng = pattern_changes([300, 350, 300], noise=0)[0], np.random.default_rng(0)
    return [clean[:stop] + rng.normal(0, 0.3, (stop, 1)) for stop in (950, 940, 930, 920, 910, 680, 320, 20)]


@pytest.mark.parametrize(
    ("make", "params"),
    [
        (unclear_batches, {}),
        (unclear_batches, {"n_clusters": 4, "variant": "patent"}),
        (batches_with_a_sparse_sensor, {"n_clusters": 4}),
        (patterned_batches, {"features": "pattern", "n_clusters": 3}),
    ],
)
def test_sequences(make, params, any_blocks):
    runs = make()

    def fit(order):
        offsets = np.cumsum([0, *(len(runs[index]) for index in order)])
        samples = split_rows(np.concatenate([runs[index] for index in order]))
        found = verdicts(OrderedFuzzyCMeans(**params).fit_blocks(Sequences(samples, offsets), Runner()))
        return np.concatenate([found[offsets[place] : offsets[place + 1]] for place in np.argsort(order)])

    assert_same(fit(shuffle(len(runs))), fit(np.arange(len(runs))))


def assert_same_tables(shoal, command, *options):
    """Run the command on first.parquet and second.parquet, each into its own database."""
    for name in ("first", "second"):
        shoal(command, f"{name}.parquet", "--id", "id", *options, "--db", f"{name}.duckdb", "--direct")
    for sql in (
        "SELECT cluster, confidence, novelty FROM assignments ORDER BY item_id, observed_at",
        "SELECT cluster, n_items, weight FROM clusters ORDER BY cluster",
        "SELECT cluster, mean, spread, low, median, high FROM profiles ORDER BY cluster, feature, position",
        "SELECT position, value FROM metrics ORDER BY name, position",
    ):
        first, second = (np.array(query(sql, f"{name}.duckdb"), float) for name in ("first", "second"))
        assert len(first) > 1
        np.testing.assert_allclose(second, first, rtol=1e-6, atol=1e-9, err_msg=sql)


@pytest.mark.parametrize("places", [False, True])
def test_the_tables_of_points(shoal, places, many_blocks):
    points = with_repeats(blobs(4000, 2, 4, gap=5)[0] / 100 + 50)
    weights = np.random.default_rng(0).uniform(0, 3, len(points))
    for name, rows in (("first", np.arange(len(points))), ("second", shuffle(len(points)))):
        write_points(f"{name}.parquet", points[rows], id=rows, w=weights[rows])
    assert_same_tables(shoal, "points", "--weight", "w", *(["--lat", "x0", "--lon", "x1"] if places else []))


def test_the_tables_of_curves(shoal, many_blocks):
    curves = with_repeats(curves_without_gaps(3000))
    for name, rows in (("first", np.arange(len(curves))), ("second", shuffle(len(curves)))):
        write_curves(f"{name}.parquet", curves[rows], ids=rows)
    assert_same_tables(shoal, "curves")


def test_the_tables_of_sequences(shoal, many_blocks):
    runs = [np.rint(run) for run in batches(60, noise=1.5)[0]]
    times = pd.date_range("2024-01-01", periods=max(map(len, runs)), freq="min")
    table = pd.concat(
        pd.DataFrame(run).add_prefix("x").assign(id=f"b{index}", time=times[: len(run)])
        for index, run in enumerate(runs)
    ).reset_index(drop=True)
    write_table("first.parquet", table)
    write_table("second.parquet", table.iloc[shuffle(len(table))].reset_index(drop=True))
    assert_same_tables(shoal, "segment")
