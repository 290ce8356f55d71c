import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
import shapely
from sklearn.metrics import adjusted_rand_score as ari

from benchmarks.suites.hot_spots import found_and_false
from helpers import column, labels, query, write_table
from shoal.datasets.cities import city, in_degrees

MAP = ("--lat", "lat", "--lon", "lon", "--direct")
DISC = 100 * np.random.default_rng(0).uniform(-1, 1, (4000, 2))


def write_fixes(path, metres, *centre, **more):
    return write_table(path, pd.DataFrame(in_degrees(metres, *centre), columns=["lat", "lon"]).assign(**more))


@pytest.mark.parametrize("scale", [(), ("--radius", "0.2 KM"), ("--radius", "100m", "--min-points", 30)])
def test_a_citys_spots_keep_their_numbers_and_label_the_next_month(shoal, scale):
    metres, truth = city(10_000, size=400, seed=40)
    shoal("points", write_fixes("city.csv", metres[::2]), *MAP, *scale)
    first = labels()
    assert found_and_false(truth[::2], first).tolist() == [12, 0]
    assert column("SELECT avg((novelty >= 1)::INT) FROM assignments WHERE cluster IS NOT NULL") == [0]
    shoal("predict", "city", write_fixes("next.csv", metres[1::2]), "--direct")
    predicted = np.array(column("SELECT coalesce(cluster, -1) FROM latest_predictions ORDER BY item"))
    assert found_and_false(truth[1::2], predicted).tolist() == [12, 0]
    shoal("check", "city")
    shoal("points", "next.csv", "--job", "city", *MAP, *scale)
    both = (labels() >= 0) & (predicted >= 0)
    assert np.array_equal(labels()[both], predicted[both])


def test_min_points_counts_weight_and_predict_follows_the_radius(shoal):
    shops = write_fixes("shops.csv", np.array([[0, 0], [150, 0], [5000, 0], [9000, 0]]), w=[6, 6, 10, 9])
    shoal("points", shops, *MAP, "--radius", "200m", "--min-points", 10, "--weight", "w")
    assert labels().tolist() == [0, 0, 1, -1]
    shoal("predict", "shops", write_fixes("new.csv", np.array([[5000, 180], [5000, 220]])), "--direct")
    assert column("SELECT cluster FROM latest_predictions ORDER BY item") == [1, None]


@pytest.mark.parametrize("centre", [(51.5, 0), (-17, 180), (89.99, 30)])
def test_a_gis_library_reads_outlines_that_hold_their_clusters(shoal, centre):
    metres = np.r_[DISC, DISC / 3 + [3000, 0], np.full((200, 2), [-2000, -1000])]
    shoal("points", write_fixes("fixes.csv", metres, *centre), *MAP, "--radius", "500m", "--min-points", 5)
    shoal("sql", """SELECT *, '=1+"é' AS "a b", 'inf'::DOUBLE AS far FROM places ORDER BY cluster""", "-o", "p.geojson")
    about, _, geometries, fields = pyogrio.raw.read("p.geojson")
    outlines, fields = shapely.from_wkb(geometries), dict(zip(about["fields"], fields, strict=True))
    assert len(outlines) == 3 and shapely.is_valid(outlines).all() and fields["a b"][0] == '=1+"é'
    assert shapely.covers(shapely.box(-180, -90, 180, 90), outlines).all()
    lat, lon = in_degrees(metres, *centre).T
    assert shapely.intersects_xy(outlines[labels()], lon, lat).all()
    square = labels()[0]
    assert fields["area_km2"][square] == pytest.approx(0.04, rel=0.15)
    assert fields["density"][square] == pytest.approx(4000 / fields["area_km2"][square])
    assert outlines[square].geom_type == ("MultiPolygon" if centre[1] == 180 else "Polygon")
    assert all(shapely.is_ccw(part.exterior) for part in shapely.get_parts(outlines))
    assert json.loads(Path("p.geojson").read_text())["features"][0]["properties"]["far"] is None
    shoal("report", "fixes", "-o", "map.html")
    assert Path("map.html").read_text().count('class="outline"') >= 3


def test_geojson_needs_an_outline_and_a_map_may_have_no_spot(shoal):
    shoal("points", write_fixes("fixes.csv", 100 * DISC[:50]), *MAP, "--radius", "10m", "--min-points", 5)
    assert set(labels()) == {-1}
    shoal("report", "fixes", "-o", "map.html")
    shoal("sql", "FROM places", "-o", "p.geojson")
    assert json.loads(Path("p.geojson").read_text())["features"] == []
    assert "named outline" in shoal("sql", "FROM runs", "-o", "q.geojson", expect=2).err
    assert not Path("q.geojson").exists()


@pytest.mark.parametrize("form", ["{},{}", "({}, {})", "{} {}", "{}; {}", "POINT ({1} {0})"])
def test_a_position_in_one_cell_reads_as_two_columns(shoal, form):
    degrees = in_degrees(np.r_[DISC[:100], DISC[100:200] + 4000], -33.9, 151.2).round(6)
    cells = [form.format(*row) for row in degrees.tolist()]
    cells = [cell.replace(".", ",") for cell in cells] if ";" in form else cells
    table = pd.DataFrame({"id": range(201), "Where": [*cells, "unknown"]})
    shoal("points", write_table("fixes.csv", table), "--lat", "where", "--lon", "where", "--direct")
    centres = query("SELECT lat, lon FROM places ORDER BY lat")
    assert np.allclose(centres, degrees.reshape(2, 100, 2).mean(axis=1), atol=1e-5, rtol=0)
    assert column("SELECT item FROM rejects") == [200]
    case = shoal("explain", "fixes", "--sql").out
    assert np.array_equal(duckdb.from_df(table[:200]).project(case).df().iloc[:, 0], labels())
    shoal("predict", "fixes", "fixes.csv", "--direct")
    assert column("SELECT cluster FROM latest_predictions ORDER BY item") == labels().tolist()


@pytest.mark.parametrize("seed", range(6))
def test_eight_fixes_in_two_towns_are_two_places(shoal, seed):
    towns = np.arange(8) // 4
    metres = np.random.default_rng(seed).normal(0, 30 * 2**seed, (8, 2)) + 60_000 * towns[:, None]
    shoal("points", write_fixes("fixes.csv", metres), *MAP)
    assert ari(towns, labels()) == 1 and labels().min() == 0


def test_columns_named_as_a_position_are_pointed_out(shoal):
    table = pd.DataFrame(in_degrees(DISC[:50]), columns=["Pickup Lat", "pickup_lng"])
    assert "--lat 'Pickup Lat' --lon pickup_lng" in shoal("points", write_table("t.csv", table), "--direct").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--radius", "200m"), "--radius needs --lat and --lon"),
        ((*MAP, "--radius", "1,500m"), "a distance like 200m"),
        ((*MAP, "--radius", "0"), "radius is"),
        ((*MAP, "--min-points", 5, "--clusters", 3), "leave out --clusters"),
        (("--lat", "lat", "--lon", "lat", "--direct"), "holds no positions"),
    ],
)
def test_a_scale_or_position_that_cannot_be_used_is_refused(shoal, options, message):
    assert message in shoal("points", write_fixes("fixes.csv", DISC[:50]), *options, expect=2).err


@pytest.mark.parametrize("scale", [(), ("--radius", "200m")])
def test_a_flow_finds_the_same_places(shoal, prefect, scale):
    write_fixes("city.csv", city(3000, seed=41)[0])
    shoal("points", "city.csv", *MAP, *scale, "--db", "direct.duckdb")
    shoal("points", "city.csv", *MAP[:-1], *scale)
    assert query("FROM places") == query("FROM places", db="direct.duckdb") != []
