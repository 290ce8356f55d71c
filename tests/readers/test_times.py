"""Dates in their usual spellings, periods, and clock changes."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

TIMES = pd.date_range("2024-01-11", periods=12, freq="7h")
LEVELS = np.arange(12) * 1.5


def _log(**columns):
    return pd.DataFrame({**columns, "level": LEVELS})


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H.%M.%S"),
        *("%m/%d/%y %H:%M", "%d-%b-%y %H:%M", "%a, %B %d, %Y %H:%M", "%Y%m%d %H:%M", "%Y-%m-%d %H:%M:%S.000+02:00"),
    ],
)
def test_spellings(read, form):
    assert read("segment", _log(when=TIMES.strftime(form))).observed == list(TIMES)


@pytest.mark.parametrize(
    "columns",
    [
        {"Date": TIMES.strftime("%d/%m/%Y"), "Time": TIMES.strftime("%H.%M.%S")},
        {"day": TIMES.date, "at": TIMES.time},
        {"date": TIMES.date, "hour": TIMES.hour},
        {"year": TIMES.year, "month": TIMES.month, "day": TIMES.day, "hour": TIMES.hour},
        {"timestamp": TIMES.as_unit("s").asi8},
        {"timestamp": TIMES.as_unit("ms").asi8},
        {"date": (TIMES - datetime(1899, 12, 30)) / pd.Timedelta(days=1)},
    ],
    ids=lambda columns: "+".join(columns),
)
@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
def test_times_in_several_columns_or_as_numbers(read, columns, name):
    result = read("segment", _log(**columns), name)
    assert (result.observed, result.columns) == (list(TIMES), ["level"])


def test_day_and_month_are_never_guessed(read, refusal):
    content = "date,a\n03/04/2024,1\n04/04/2024,5\n05/04/2024,2\n"
    assert "--date-order dmy" in refusal("segment", content)
    assert read("segment", content, date_order="mdy").observed[0] == datetime(2024, 3, 4)
    assert "line 5" in refusal("segment", content + "13/04/2024,1\n", date_order="mdy")
    fitted = read("segment", content + "13/04/2024,1\n").recipe
    assert read("segment", content, recipe=fitted).observed[0] == datetime(2024, 4, 3)


def test_a_late_date_settles_the_order(read):
    times = pd.date_range("2024-04-01", "2024-04-13", freq="min")
    frame = pd.DataFrame({"time": times.strftime("%d/%m/%Y %H:%M"), "a": 1.5})
    assert read("segment", frame).observed == list(times)


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2024-10-27", 25)])
@pytest.mark.parametrize("written", ["local", "offsets", "utc", "stored zone", "naive utc"])
def test_days_of_23_and_25_hours(read, day, hours, written):
    start = pd.Timestamp(day) - pd.Timedelta(days=1)
    local = pd.date_range(start, periods=48 + hours, freq="h", tz="Europe/Paris")
    times, name, options = {
        "local": (local.tz_localize(None), "a.csv", {}),
        "offsets": (local, "a.csv", {}),
        "utc": (local.tz_convert("UTC"), "a.csv", {"timezone": "Europe/Paris"}),
        "stored zone": (local, "a.parquet", {}),
        "naive utc": (local.tz_convert(None), "a.csv", {"timezone": "Europe/Paris", "source_timezone": "UTC"}),
    }[written]
    load = local.hour + 0.5
    result = read("curves", pd.DataFrame({"time": times, "load": load}), name, period="day", **options)
    assert result.observed == list(pd.date_range(start, periods=3))
    for curve, positions in zip(result.curves, result.positions, strict=True):
        np.testing.assert_allclose(curve, 23 * positions + 0.5)
    assert [len(curve) for curve in result.curves] == [24, min(hours, 24), 24]
    assert ("Averaged 1 repeated" if hours == 25 else "Interpolated 1 missing") in result.notes
    assert vars(result.reading.axis) == {"unit": "hour", "start": 0, "end": 23, "length": 24}


def test_a_sequence_keeps_both_of_a_repeated_hour(read):
    local = pd.date_range("2024-10-27 01:00", periods=12, freq="20min", tz="Europe/Paris")
    result = read("segment", _log(time=local)[::-1])
    assert result.matrix.ravel().tolist() == LEVELS.tolist()
    assert result.observed == list(local.tz_localize(None))


def test_weeks_start_on_monday_and_span_the_days_with_readings(read):
    days = pd.bdate_range("2024-01-04", periods=12)
    result = read("curves", _log(date=days), period="week")
    assert result.observed == [datetime(2024, 1, 8), datetime(2024, 1, 15)]
    assert result.curves == [LEVELS[2:7].tolist(), LEVELS[7:].tolist()]
    assert [reject["observed_at"] for reject in result.rejects] == [datetime(2024, 1, 1)]


def test_hours_1_to_24_belong_to_their_day(read):
    frame = pd.DataFrame({"date": np.repeat(["2024-01-01", "2024-01-02"], 24), "hour": [*range(1, 25)] * 2, "mw": 1.5})
    assert [len(curve) for curve in read("curves", frame, period="day").curves] == [24, 24]


def test_refusals(refusal):
    assert "--period needs dates" in refusal("curves", _log(t=range(12)), period="day")
    assert "neither a date nor a number" in refusal("segment", _log(when=list("abcdefghijkl")), time="when")
    assert "runs backwards" in refusal("segment", _log(time=TIMES.time))
