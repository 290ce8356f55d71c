"""Ticks, numbers and colours."""

from datetime import datetime
from itertools import combinations

import numpy as np
import pytest

from shoal.report.chart import Chart
from shoal.report.palette import style_of
from shoal.report.ticks import EPOCH, Ruler, date_ticks, hour_ticks, number_ticks
from shoal.wording import number, percent


def labels(ticks):
    return [label for _, label in ticks]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (-3, 11, ["0", "5", "10"]),
        (1.1, 1.4, ["1.1", "1.2", "1.3", "1.4"]),
        (1e6, 1e6 + 0.011, ["1,000,000.000", "1,000,000.005", "1,000,000.010"]),
        (0, 3e-12, ["0", "1e-12", "2e-12", "3e-12"]),
    ],
)
def test_number_ticks_are_round_and_distinct(low, high, expected):
    assert labels(number_ticks(low, high, 4)) == expected


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("2024-02-28 17:00", "2024-02-29 07:00", ["18:00", "29 Feb", "06:00"]),
        ("2024-01-02", "2024-01-24", ["8 Jan", "15 Jan", "22 Jan"]),
        ("2023-10-15", "2024-08-01", ["Jan 2024", "Apr 2024", "Jul 2024"]),
        ("1958-06-01", "1971-01-01", ["1960", "1965", "1970"]),
    ],
)
def test_date_ticks_fall_on_the_calendar(first, last, expected):
    low, high = ((datetime.fromisoformat(text) - EPOCH).total_seconds() for text in (first, last))
    assert labels(date_ticks(low, high, 4)) == expected


def test_hours_run_past_midnight():
    assert labels(hour_ticks(21, 30, 4)) == ["21:00", "00:00", "03:00", "06:00"]


def test_numbers_keep_what_matters():
    assert [number(value) for value in (1234567, 0.012345, 12.345, np.nan)] == [
        "1,234,567",
        "0.0123",
        "12.3",
        "\N{EN DASH}",
    ]
    assert number(-0.001, 0.1) == "0.0"
    assert [percent(share) for share in (1e-7, 0.25, 1 - 1e-7)] == ["<0.1%", "25.0%", ">99.9%"]


def test_a_thinned_line_keeps_its_spike():
    chart, values = Chart("", Ruler(0, 1e5), Ruler(0, 1), (300, 100)), np.zeros(100_000)
    values[54_321] = 1
    chart.line(np.arange(len(values)), values, "#000", 1)
    [path] = chart.parts
    assert f"{chart.across(54_321):.1f} {chart.top}" in path
    assert len(path) < 3000


def test_a_line_breaks_at_missing_readings():
    chart = Chart("", Ruler(0, 5), Ruler(0, 1), (300, 100))
    chart.line(np.arange(6), np.array([0, 1, np.nan, np.nan, 1, np.nan]), "#000", 1)
    assert chart.parts[0].count("M") == 2


def test_clusters_that_share_a_colour_differ_in_marker():
    for one, other in combinations(map(style_of, range(126)), 2):
        assert (one.fill, one.marker) != (other.fill, other.marker)
    assert len({style_of(cluster).fill for cluster in [*range(18), None]}) == 19
