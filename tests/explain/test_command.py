from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from helpers import INNER, labels, query, write_table

LANDMARK = ("--method", "landmark", "--direct")
SIDE = np.arange(120) % 2
NOISE = np.random.default_rng(0).normal(size=(120, 8))
SHOPS = pd.DataFrame({"spend": 100 + 50 * SIDE + NOISE[:, 0], "visits": 30 - 20 * SIDE + NOISE[:, 1]})


def sentences(outcome):
    return [line.split("%  ", 1)[1] for line in outcome.out.splitlines() if "%  " in line]


def test_a_refit_is_explained_under_its_lasting_numbers_without_the_input(shoal):
    gone = pd.DataFrame({"spend": 10 + NOISE[:, 2], "visits": 60 + NOISE[:, 3]})
    shoal("points", write_table("shops.csv", pd.concat([gone, SHOPS])), "--clusters", 3, *LANDMARK)
    summary = shoal("points", write_table("shops.csv", SHOPS), "--clusters", 2, *LANDMARK)
    Path("shops.csv").unlink()
    assert set(labels()) == {1, 2}

    told = sentences(shoal("explain", "shops"))
    shoal("report", "shops")
    assert sorted(told) == sorted(sentences(summary))
    assert all(sentence in Path("shops.html").read_text() for sentence in told)
    assert told[labels()[1] - 1].startswith(("High spend (typically 150)", "Low visits (typically 10"))

    sql = shoal("explain", "shops", "--sql")
    assert np.ravel(duckdb.connect().from_df(SHOPS).project(sql.out).fetchall()).tolist() == labels().tolist()
    assert sql.err == "This agrees with the fit on 100.0% of its rows, in 1 condition. On new rows, expect 100.0%.\n"


def test_groups_are_explained_one_at_a_time(shoal):
    shops = pd.concat([SHOPS.assign(land="north"), (SHOPS[:60] * 10).assign(land="south")])
    shoal("points", write_table("shops.csv", shops), "--by", "land", "--clusters", 2, *LANDMARK)
    assert "the largest of 2 groups, 'north'" in shoal("explain", "shops").err
    assert "1,500" in shoal("explain", "shops", "--group", "south").out
    assert "give --group" in shoal("explain", "shops", "--sql", expect=2).err
    assert "no fit of the job" in shoal("explain", "shop", expect=2).err


def test_places_are_told_by_their_centres(shoal):
    fixes = pd.DataFrame({"lat": 51 + SIDE + NOISE[:, 0] / 1e4, "lon": NOISE[:, 1] / 1e4 - 3})
    shoal("points", write_table("fixes.csv", fixes), "--lat", "lat", "--lon", "lon", "--clusters", 2, *LANDMARK)
    places = query("SELECT lat, lon, radius_m FROM places ORDER BY cluster")
    expected = [f"Around {lat:.5f}, {lon:.5f} (radius {radius:.0f} m)." for lat, lon, radius in places]
    assert sentences(shoal("explain", "fixes")) == expected


def test_an_embedding_is_told_by_its_items_and_has_no_expression(shoal):
    vectors = (np.eye(8)[SIDE] + NOISE / 20).astype(np.float32)
    texts = pd.DataFrame({"id": [f"{'ab'[side]}{row}" for row, side in enumerate(SIDE)], "v": list(vectors)})
    summary = shoal("points", write_table("texts.parquet", texts), "--clusters", 2, *LANDMARK)
    assert sorted(sentence[:16] for sentence in sentences(summary)) == ["Typical items: a", "Typical items: b"]
    shoal("predict", "texts", "texts.parquet", "--direct")
    assert labels("latest_predictions").tolist() == labels().tolist()
    shoal("report", "texts")
    assert "v[1]" not in summary.out + Path("texts.html").read_text()
    assert "shoal predict" in shoal("explain", "texts", "--sql", expect=2).err


def test_curves_are_told_by_their_peaks(shoal):
    times = pd.date_range("2024-01-01", periods=24 * 20, freq="h")
    peak = np.where(times.day % 2, 8, 19)
    load = 3 + 2 * np.cos((times.hour - peak) * np.pi / 12)
    path = write_table("meter.csv", pd.DataFrame({"time": times, "kwh": load}))
    shoal("curves", path, "--period", "day", "--clusters", 2, *INNER, "--direct")
    assert sorted(sentences(shoal("explain", "meter"))) == [
        "On average, kwh peaks at 08:00 (5) and is lowest at 20:00 (1).",
        "On average, kwh peaks at 19:00 (5) and is lowest at 07:00 (1).",
    ]
    assert "--sql is for points" in shoal("explain", "meter", "--sql", expect=2).err


def test_phases_are_told_by_their_levels(shoal):
    heat = np.repeat([20.0, 80.0], 60) + NOISE[:, 0] / 10
    summary = shoal("segment", write_table("oven.csv", pd.DataFrame({"heat": heat})), "--clusters", 2, "--direct")
    expected = ["Low heat (typically 20).", "High heat (typically 80)."]
    assert sentences(shoal("explain", "oven")) == sentences(summary) == expected
