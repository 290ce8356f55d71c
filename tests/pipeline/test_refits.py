"""Prediction, novelty, and cluster numbers that last."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from helpers import column, labels, query, write_curves, write_points, write_table
from shoal.datasets.curves import from_templates, peak_templates, peaks
from shoal.datasets.points import blobs

CENTRES = np.array([[0, 0], [14, 0], [0, 14], [14, 14], [30, 7]])
CASES = [
    *(("curves", method) for method in ("shape", "inner-product", "landmark", "propagation")),
    *(("points", method) for method in ("landmark", "propagation", "data-field")),
]


def write_night(kind, sizes, seed):
    """Items of five kinds, shuffled, under ids that every night reuses. Returns their kinds."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(5), sizes))
    if kind == "points":
        write_points("night.parquet", CENTRES[truth] + rng.normal(0.02 * seed, 1, (len(truth), 2)))
    else:
        shapes = peak_templates(np.array([3, 8, 12, 16, 21]) + 0.005 * seed, 48)[truth]
        write_curves("night.parquet", (shapes + rng.normal(0, 0.04, shapes.shape)) * rng.uniform(1, 3, (len(truth), 1)))
    return truth


@pytest.mark.parametrize(("kind", "method"), CASES)
def test_numbers_last_while_sizes_change_rank_and_shapes_come_and_go(shoal, kind, method):
    nights = 9 if method in ("shape", "data-field") else 6
    appears, vanishes = nights // 3, 2 * nights // 3
    numbers = {}
    for night in range(nights):
        sizes = np.roll([60, 90, 120, 150, 180], night) * [1, night < vanishes, 1, 1, night >= appears]
        truth = write_night(kind, sizes, night)
        shoal(kind, "night.parquet", "--method", method, "--direct")
        found = labels()
        for shape in np.unique(truth):
            number = np.bincount(found[(truth == shape) & (found >= 0)]).argmax()
            assert numbers.setdefault(shape, number) == number
    assert sorted(numbers.values()) == [0, 1, 2, 3, 4]
    events = query(
        "SELECT run_id - 1, cluster, change FROM cluster_changes WHERE change <> 'kept' AND run_id > 1 ORDER BY 1"
    )
    assert events == [(appears, 4, "new"), (vanishes, numbers[1], "gone")]


@pytest.mark.parametrize(("kind", "method"), CASES)
def test_predict_repeats_the_fit_and_flags_only_what_is_unlike_it(shoal, kind, method):
    write_night(kind, [100, 200, 150, 0, 0], 0)
    shoal(kind, "night.parquet", "--method", method, "--direct")
    write_night(kind, [0, 200, 150, 100, 0], 1)  # So that lasting numbers differ from the model's labels.
    shoal(kind, "night.parquet", "--method", method, "--direct")
    shoal("predict", "night", "night.parquet", "--direct")
    np.testing.assert_array_equal(labels("latest_predictions"), labels())

    truth = write_night(kind, [0, 100, 100, 100, 20], 2)
    shoal("predict", "night", "night.parquet", "--direct")
    novel = np.array(column("SELECT novelty >= 1 FROM latest_predictions ORDER BY item"))
    assert novel[truth == 4].all() and novel[truth < 4].mean() < 0.05
    assert ari(truth[~novel], labels("latest_predictions")[~novel]) > 0.99
    assert column("SELECT run_id FROM latest_runs") == [2]


@pytest.mark.parametrize(("kind", "method"), [case for case in CASES if case[1] != "shape"])
def test_a_stored_patent_model_repeats_its_fit(shoal, kind, method):
    write_night(kind, [40, 50, 60, 0, 0], 0)
    shoal(kind, "night.parquet", "--method", method, "--variant", "patent", "--direct")
    shoal("predict", "night", "night.parquet", "--direct")
    np.testing.assert_array_equal(labels("latest_predictions"), labels())


def test_one_shape_replacing_another_overnight_gets_a_number_never_used(shoal):
    for sizes in ([90, 80, 70, 0, 0], [90, 80, 0, 0, 0], [90, 0, 0, 80, 0]):
        write_night("curves", sizes, sum(sizes) % 7)
        shoal("curves", "night.parquet", "--direct")
        shoal("prune", "--keep", 1)
    assert query("SELECT cluster, change FROM cluster_changes ORDER BY 1") == [(0, "kept"), (1, "gone"), (3, "new")]


def test_splits_merges_and_moved_ids_are_recorded(shoal):
    curves, truth = from_templates(peak_templates([5, 18, 19], 48), 300)
    write_curves("days.csv", curves)
    for count in (2, 3, 2):
        shoal("curves", "days.csv", "--method", "inner-product", "--clusters", count, "--direct")
        if count == 3:
            assert set(column("SELECT item_id FROM moved_items")) == {
                f"c{row}" for row in np.flatnonzero(labels() == 2)
            }
    changes = query("SELECT * FROM cluster_changes WHERE change NOT IN ('kept', 'new') ORDER BY 1")
    assert changes == [(2, 2, "split", 0), (3, 0, "merged", 2)]
    assert ari(truth > 0, labels()) == 1


def test_numbering_starts_afresh_with_other_columns_or_method_but_not_their_order(shoal):
    points, _ = blobs(300, 3)
    write_points("rows.csv", points)
    command = ("points", "rows.csv", "--direct", "--clusters", 3, "--method")
    shoal(*command, "landmark")
    before = labels()
    write_table("rows.csv", pd.read_csv("rows.csv").iloc[:, ::-1])
    assert "every cluster kept its number" in shoal(*command, "landmark").out
    np.testing.assert_array_equal(labels(), before)
    assert "afresh" in shoal(*command, "landmark", "--ignore", "x2").out
    assert "afresh" in shoal(*command, "propagation", "--ignore", "x2").out
    assert set(labels()) == {0, 1, 2}


def test_predict_takes_one_item_and_names_what_is_missing(shoal):
    curves, _ = peaks(90, length=24)
    write_curves("days.csv", curves)
    shoal("curves", "days.csv", "--direct")
    write_curves("one.csv", [np.interp(np.linspace(0, 23, 60), np.arange(24), curves[5])])
    shoal("predict", "days", "one.csv", "--direct")
    assert labels("latest_predictions").tolist() == [labels()[5]]
    assert "its jobs are: days" in shoal("predict", "nights", "one.csv", "--direct", expect=2).err
    write_table("other.csv", pd.read_csv("one.csv").rename(columns={"value": "watts"}))
    assert "value" in shoal("predict", "days", "other.csv", "--direct", expect=2).err


def test_numbers_last_when_shoal_itself_chooses_another_method(shoal):
    write_points("rows.csv", blobs(300)[0])
    shoal("points", "rows.csv", "--direct")
    assert "every cluster kept its number" in shoal("points", "rows.csv", "--clusters", 3, "--direct").out
    assert column("SELECT count(DISTINCT method) FROM runs") == [2]
