"""States, deviations and historians' tags, through the command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from helpers import column, labels, query, write_points, write_table
from shoal.datasets.sequences import batches, episodes, ramps

LEVELS = [[0, 0], [5, 1], [9, 9]]
START = pd.Timestamp("2024-03-01")


def test_states_keep_their_numbers_in_predictions_refits_and_the_report(shoal):
    values, truth = episodes(30, LEVELS)
    write_points("log.csv", values)
    assert "3 states and 30 segments" in shoal("segment", "log.csv", "--states", "auto", "--direct").out
    first = labels()
    fresh, later = episodes(45, LEVELS, seed=3)
    write_points("log.csv", fresh)
    shoal("predict", "log", "log.csv", "--direct")
    shoal("segment", "log.csv", "--states", "auto", "--direct")
    assert ari(np.r_[truth, later, later], np.r_[first, labels("latest_predictions"), labels()]) > 0.999
    shoal("report", "log")
    assert "Time in each state" in (page := Path("log.html").read_text()) and "Which state follows which" in page


def test_thousands_of_episodes_are_stored_refitted_and_reported(shoal):
    write_points("log.parquet", episodes(3500, [[0], [1]], noise=0.05)[0])
    for seed in (0, 1):
        shoal("segment", "log.parquet", "--seed", seed, "--direct")
    assert query("SELECT count(*), max(cluster) FROM segments GROUP BY run_id") == [(3500, 3499)] * 2
    shoal("report", "log")
    assert "first 3,000 segments" in Path("log.html").read_text()


def write_batches(runs):
    write_points(
        "runs.csv", np.concatenate(runs), batch=np.repeat([f"B{n}" for n in range(len(runs))], list(map(len, runs)))
    )


def test_the_batches_that_went_wrong_lead_the_deviations(shoal):
    runs, phases = batches(40)
    write_batches(runs[:30])
    assert "No phase is far from" in shoal("segment", "runs.csv", "--direct").out
    fresh, phases = runs[30:], phases[30:]
    fresh[2][phases[2] == 1, 2] += 0.7
    fresh[5] = fresh[5].repeat(1 + 4 * (phases[5] == 2), axis=0)
    write_batches(fresh)
    out = shoal("predict", "runs", "runs.csv", "--direct").out
    worst = query("SELECT item_id, cluster, feature FROM deviations WHERE run_id = 2 AND abs(z) > 5 ORDER BY 1")
    assert worst == [("B2", 1, "x2"), ("B5", 2, "duration")] and "B2, phase 1: x2 was" in out
    [(value, usual)] = query("SELECT value, usual FROM deviations WHERE run_id = 2 AND item_id = 'B2' AND abs(z) > 5")
    assert value == pytest.approx(fresh[2][phases[2] == 1, 2].mean(), abs=0.02) == pytest.approx(usual + 0.7, abs=0.1)


def test_a_running_batch_is_not_blamed_for_its_unfinished_ramp(shoal):
    runs = [ramps((80 + seed, 60, 70), (20, 80, 80, 20), seed=seed)[0] for seed in range(12)]
    write_batches(runs)
    shoal("segment", "runs.csv", "--direct")
    write_batches([runs[0][:15], runs[1][:100], runs[2][:160]])
    shoal("predict", "runs", "runs.csv", "--direct")
    assert column("SELECT max(abs(z)) FROM deviations WHERE run_id = 2")[0] < 3


def historian(name="Tag", offsets=(0, 0, 0), paces=(60, 60, 60)):
    rng, tables = np.random.default_rng(0), []
    for tag, offset, pace, levels in zip(
        ["TI1", "PI2", "FI3"], offsets, paces, [[20, 80, 40], [1, 1, 3], [9, 2, 2]], strict=True
    ):
        seconds = np.arange(offset, 36_000, pace)
        values = np.take(levels, seconds // 12_000) * rng.normal(1, 0.02, len(seconds))
        tables.append(
            pd.DataFrame({name: tag, "Time": START + pd.to_timedelta(seconds, "s"), "Value": values, "Unit": tag[0]})
        )
    return pd.concat(tables)


def minutes():
    starts = column("SELECT start_at FROM segments JOIN latest_runs USING (run_id) ORDER BY phase")
    return [(start - START).total_seconds() / 60 for start in starts]


@pytest.mark.parametrize(("offsets", "paces"), [((0, 0, 0), (60, 60, 60)), ((0, 17, 41), (60, 10, 120))])
def test_tags_are_recognised_and_put_on_one_clock(shoal, offsets, paces):
    write_table("log.csv", historian("TagName", offsets, paces).assign(Quality=192).sort_values("Time"))
    assert "3 tags in TagName on one clock" in shoal("segment", "log.csv", "--direct").out
    assert minutes() == pytest.approx([0, 200, 400], abs=1.5)
    shoal("predict", "log", "log.csv", "--direct")
    np.testing.assert_array_equal(labels("latest_predictions"), labels())


def test_a_tag_that_is_logged_on_change_holds_its_value(shoal):
    valve = pd.DataFrame({"Tag": "XV4", "Time": START + pd.to_timedelta([0, 100], "min"), "Value": [0, 1], "Unit": "-"})
    write_table("log.csv", pd.concat([historian(), valve]))
    shoal("segment", "log.csv", "--tag", "tag", "--ignore", "PI2", "--direct")
    assert minutes() == [0, 100, 200, 400] and column("SELECT features FROM runs") == [["TI1", "FI3", "XV4"]]


def test_series_side_by_side_under_a_vague_name_are_refused_with_advice(shoal):
    write_table("log.csv", historian("Name").drop(columns="Unit"))
    assert "give --tag Name if each is a channel" in shoal("segment", "log.csv", "--direct", expect=2).err
    assert "600 samples" in shoal("segment", "log.csv", "--tag", "Name", "--direct").out
    assert "1,800 samples" in shoal("segment", "log.csv", "--id", "Name", "--job", "apart", "--direct").out
    assert (
        "no tag or column 'TI9'"
        in shoal("segment", "log.csv", "--tag", "Name", "--values", "TI9", "--direct", expect=2).err
    )


def test_tags_give_curves_their_channels_and_batches_their_columns(shoal):
    days = [
        historian().assign(batch=f"B{day}", Time=lambda log, day=day: log["Time"] + pd.Timedelta(days=day))
        for day in range(4)
    ]
    write_table("log.parquet", pd.concat(days))
    shoal("segment", "log.parquet", "--direct")
    assert query("SELECT count(DISTINCT item_id), count(*) FROM segments") == [(4, 12)]
    shoal("curves", "log.parquet", "--tag", "Tag", "--id", "batch", "--job", "whole", "--direct")
    shoal("curves", "log.parquet", "--tag", "Tag", "--period", "day", "--job", "days", "--direct")
    assert query("SELECT n_items, len(features) FROM runs WHERE kind = 'curves'") == [(4, 3), (4, 3)]
