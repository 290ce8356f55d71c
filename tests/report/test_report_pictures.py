"""The pictures show the right values. Positions are read back through each chart's own axes."""

import re

import numpy as np
import pytest

from helpers import query
from shoal.report.palette import style_of

DOTS = "path[@class='dots']"
DAYS = "g[@class='days']/rect/title"


def read_axis(ticks, pixels):
    values = [float(label.replace(",", "")) for label in ticks]
    return np.polyval(np.polyfit(list(ticks.values()), values, 1), pixels)


def test_typical_curves_peak_at_the_right_hour_and_height(report):
    page = report("days")
    assert page.texts("shapes", "h3") == ["0 286 daily curves (71.5%)", "1 114 daily curves (28.5%)"]
    for chart, hour in enumerate((8, 19)):
        [mean] = page.points("shapes", "path[@stroke-width='2.6']", chart)
        across, down = mean[mean[:, 1].argmin()]
        clock = {label[:2]: at for label, at in page.ticks("shapes", "x", chart).items()}
        assert read_axis(clock, across) == pytest.approx(hour, abs=0.05)
        assert read_axis(page.ticks("shapes", "y", chart), down) == pytest.approx(3, abs=0.02)
        assert len(page.points("shapes", "path[@stroke-width='0.7']", chart)) == 4


def test_calendar_gives_each_day_its_shape(report):
    page = report("days")
    days = page.texts("calendar", DAYS)
    assert len(days) == 400
    assert days[4:8] == [f"2024-01-0{day}: cluster {cluster}" for day, cluster in zip("5678", "0110", strict=True)]
    assert page.texts("calendar", "text[@class='heading']") == ["2024", "2025"]
    assert page.texts("shapes", "figcaption") == [
        "Usually 29.0 a day, 71.5% of the total. Peaks at 08:00. 100% on weekdays",
        "Usually 29.0 a day, 28.5% of the total. Peaks at 19:00. 100% at weekends",
    ]
    squares = page.find("calendar", "rect")
    assert squares[0].get("x") == squares[6].get("x") != squares[7].get("x")


def test_a_season_may_span_the_new_year(report):
    edit = "UPDATE assignments SET cluster = (month(observed_at) IN (12, 1))::INT WHERE run_id = $run"
    assert report("days", edit=edit).texts("shapes", "figcaption")[-1].endswith(" 100% from Dec to Jan")


def test_a_fleet_shows_the_clusters_shares_over_time(report):
    page = report("meters", edit="UPDATE assignments SET cluster = 1 WHERE run_id = $run AND item_id = 'm1'")
    assert "shares over time" in page.text("calendar") and not page.texts("calendar", DAYS)
    [band] = page.points("calendar", f"path[@fill='{style_of(0).fill}']")
    percents = {label.rstrip("%"): at for label, at in page.ticks("calendar", "y").items()}
    assert set(read_axis(percents, band[:, 1]).round()) == {0, 67}


def test_a_century_of_days_shows_its_last_years(report):
    edit = """INSERT INTO assignments SELECT $run, 0, NULL, range, 0, 1, 0
        FROM range(TIMESTAMP '1926-01-01', TIMESTAMP '2024-01-01', INTERVAL 1 DAY)"""
    page = report("days", edit=edit)
    assert "leaves out the first 75 years" in page.text("calendar")
    assert len(page.html) < 2e6


def test_weekly_curves_and_a_single_cluster(report):
    page = report("weeks")
    assert list(page.ticks("shapes", "x")) == ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    assert "share of a week's curves" in page.text("calendar") and "a week, 100.0% of" in page.text("shapes")
    assert "no separation to score" in page.text("quality")


def test_each_channel_gets_a_chart(report):
    assert report("channels").texts("shapes", "text[@class='heading']")[:2] == ["a", "b"]


def test_scatter_is_in_the_users_units(report):
    page = report("birds")
    assert page.texts("scatter", "text[@class='title']")[:2] == ["mass_g", "bill_mm"]
    light, heavy = page.points("scatter", DOTS)
    assert (len(light), len(heavy)) == (198, 100)
    assert read_axis(page.ticks("scatter", "x"), heavy[:, 0]).mean() == pytest.approx(5000, abs=10)
    assert read_axis(page.ticks("scatter", "y"), light[:, 1]).mean() == pytest.approx(40, abs=0.3)


def test_traits_name_the_columns_that_differ(report, fitted):
    [(light,), _] = query(
        """SELECT median FROM profiles JOIN runs USING (run_id)
        WHERE job = 'birds' AND feature = 'mass_g' ORDER BY cluster""",
        fitted,
    )
    first, second = (row[1] for row in report("birds").rows("traits")[:2])
    assert re.search(rf"^Low .*mass_g \((typically )?{round(light, -1):,.0f}\)", first)
    assert re.search(r"^High .*bill_mm", second)
    assert not re.search(r"\bage", first + second)


def test_rows_with_blanks_are_drawn(report):
    edit = "UPDATE examples SET readings = [NULL] || readings[2:] WHERE run_id = $run AND item % 7 = 0"
    whole, blanked = (page.points("scatter", DOTS) for page in (report("birds"), report("birds", edit=edit)))
    assert list(map(len, blanked)) == list(map(len, whole))


def test_a_flag_is_not_an_axis_of_the_scatter(report):
    edit = "UPDATE examples SET readings = [cluster] || readings[2:] WHERE run_id = $run"
    assert report("birds", edit=edit).find("scatter", "svg[@role='img']")[0].get("aria-label") == "age against bill_mm"


def test_a_page_does_without_the_model(report):
    page = report("birds", edit="DELETE FROM models WHERE run_id = $run")
    assert page.texts("traits", "h2") == ["Usual values"]


def test_a_far_stray_does_not_squash_one_column(report):
    edit = "INSERT INTO examples (run_id, item, readings) VALUES ($run, 300, [1e9])"
    page = report("masses", edit=edit)
    assert "Too far out to draw: 1 point" in page.text("scatter")
    assert "5,000" in page.ticks("scatter", "x")


def span_on_map(page):
    """The kilometres between the two clusters, measured with the scale bar."""
    one, other = (dots.mean(axis=0) for dots in page.points("scatter", DOTS))
    bar = page.find("scatter", "path[@class='scale-bar']")[0].get("d")
    length, unit = page.texts("scatter", "text[@class='title halo']")[0].split()
    assert unit == "km"
    return (other - one) * float(length.replace(",", "")) / float(bar.split("h")[1].split("v")[0])


def test_map_is_true_to_scale_across_the_date_line(report):
    page = report("islands")
    # At 60 degrees north, 0.2 degrees of longitude are as long as 0.1 of latitude: 11.1 km.
    assert span_on_map(page) == pytest.approx([11.1, -11.1], rel=0.01)
    assert {label[-1] for label in page.ticks("scatter", "x")} == {"E", "W"}
    centres = [row[3].split("°") for row in page.rows("places")]
    assert [(round(float(degrees), 2), side) for degrees, side in centres] == [(179.9, "E"), (179.9, "W")]


def moved_to(first, second):
    return f"UPDATE examples SET readings = if(cluster = 0, {first}, {second}) WHERE run_id = $run"


def test_map_is_true_to_scale_across_the_pole(report):
    page = report("islands", edit=moved_to([88.0, 0.0], [89.0, 180.0]))
    assert np.hypot(*span_on_map(page)) == pytest.approx(3 * 111.2, rel=0.01)


def test_world_map_owns_up_to_its_distortion(report):
    page = report("islands", edit=moved_to([60.0, 10.0], [-30.0, 150.0]))
    assert "from east to west at 15°N" in page.text("scatter")


def test_signal_is_cut_where_the_phases_begin(report):
    page = report("log")
    assert [row[:4] for row in page.rows("signal")] == [
        ["0", "Fri 2024-03-01", "Fri 2024-03-01 01:59", "120"],
        ["1", "Fri 2024-03-01 02:00", "Fri 2024-03-01 05:59", "240"],
        ["2", "Fri 2024-03-01 06:00", "Fri 2024-03-01 08:59", "180"],
    ]
    [middle] = page.find("signal", f"rect[@fill='{style_of(1).fill}'][@fill-opacity]")
    ticks, left = page.ticks("signal", "x", 1), float(middle.get("x"))
    assert (left, left + float(middle.get("width"))) == pytest.approx((ticks["02:00"], ticks["06:00"]), abs=0.2)
    assert "Each phase differs clearly in level" in page.text("summary")


def test_transitions_are_hatched(report):
    edit = """UPDATE segments SET transition_first_item = if(phase = 1, 3, NULL),
        transition_last_item = if(phase = 1, 12, NULL) WHERE run_id = $run AND item_id LIKE '%}0'"""
    page = report("lots", edit=edit)
    assert [row[4] for row in page.rows("signal")[:3]] == ["", "3 to 12", "sharp"]
    hatch = page.find("signal", "rect[@fill='url(#shared)']")[0]
    ends = float(hatch.get("x")) + np.array([0, float(hatch.get("width"))])
    assert read_axis(page.ticks("signal", "x", 3), ends) == pytest.approx([3, 12], abs=0.05)


def test_many_sequences_are_summed_up(report, fitted):
    page = report("lots")
    assert "the first 60 of 70" in page.text("timeline")
    lengths = query(
        """SELECT min(s.n_items), max(s.n_items) FROM segments s JOIN runs USING (run_id)
        WHERE job = 'lots' GROUP BY phase ORDER BY phase""",
        fitted,
    )
    assert [(row[1], int(row[3]), int(row[4])) for row in page.rows("timeline")] == [
        ("70 of 70", *ends) for ends in lengths
    ]
