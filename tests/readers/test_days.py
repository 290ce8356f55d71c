"""Readings cut into days, with their times written as meters, markets and spreadsheets write them."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from openpyxl import Workbook


def readings(per_day=48, days=3, meters=2):
    times = pd.date_range("2025-01-13", periods=per_day * days, freq=pd.Timedelta(days=1) / per_day)
    values = np.random.default_rng(0).random(meters * len(times)).round(3)
    frame = pd.DataFrame({"meter": np.repeat([f"m{n}" for n in range(meters)], len(times)), "kwh": values})
    return frame.assign(time=np.tile(times, meters)), values.reshape(-1, per_day).tolist()


def with_slots(frame, name, per_day, first=1):
    slots = (frame["time"] - frame["time"].dt.normalize()) // (pd.Timedelta(days=1) / per_day) + first
    return frame.assign(date=frame["time"].dt.date, **{name: slots}).drop(columns="time")


@pytest.mark.parametrize(("per_day", "first"), [(24, 1), (48, 1), (48, 0), (96, 1), (288, 1)])
@pytest.mark.parametrize("options", [{}, {"time": "date"}, {"time": "date,settlement_period"}])
def test_numbered_periods_divide_the_day(read, per_day, first, options):
    frame, days = readings(per_day)
    result = read("curves", with_slots(frame, "settlement_period", per_day, first), period="day", **options)
    assert result.curves == days
    assert result.reading.axis.end == pytest.approx(24 - 24 / per_day)


def test_periods_are_judged_on_the_whole_input_and_new_data_by_the_fit(read, refusal, monkeypatch):
    monkeypatch.setattr("shoal.readers.infer.sample.SAMPLE_ROWS", 40)
    frame, days = readings()
    frame = with_slots(frame.sort_values("time", kind="stable"), "period", 48)
    fitted = read("curves", frame, period="day", time="date,period")
    assert fitted.curves == days
    morning = read("segment", frame[:48], recipe=read("segment", frame, time="date,period").recipe)
    assert morning.observed[23] == datetime(2025, 1, 13, 11, 30)
    assert "from 1 to 30" in refusal("curves", frame[:60], period="day", time="date,period")


def test_the_two_extra_periods_of_autumn_stay_in_their_day(read):
    frame, days = readings(meters=1)
    frame = with_slots(frame, "period", 48)
    frame = pd.concat([frame, frame[47:48].assign(period=49), frame[47:48].assign(period=50)])
    np.testing.assert_allclose(read("curves", frame, period="day").curves, days)


def test_times_of_day_like_1330(read):
    frame, days = readings()
    frame = frame.assign(date=frame["time"].dt.date, time=frame["time"].dt.hour * 100 + frame["time"].dt.minute)
    assert read("curves", frame, period="day", time="date,time").curves == days


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("%d.%m.%Y %H:%M", " - %d.%m.%Y %H:%M (CET/CEST)"),
        ("%Y-%m-%d %H:%M", " to %H:%M"),
        ("%Y-%m-%dT%H:%MZ", "/%Y-%m-%dT%H:%MZ"),
        ("%H:%M", "-%H:%M"),
        ("%H:%M", " \N{EN DASH} %H:%M"),
    ],
)
def test_an_interval_is_read_by_its_start(read, start, end):
    frame, days = readings()
    if "%Y" not in start:
        frame.insert(0, "date", frame["time"].dt.date)
    frame["time"] = frame["time"].dt.strftime(start) + (frame["time"] + pd.Timedelta(minutes=30)).dt.strftime(end)
    assert read("curves", frame, period="day").curves == days


@pytest.mark.parametrize(("stray", "rejects"), [("1970-01-01 00:00", 1), ("2025-01-14 00:00", 0)])
def test_a_stray_time_moves_no_other_day(read, stray, rejects):
    frame, _ = readings(24, days=5, meters=1)
    frame = frame[frame["time"].dt.hour.between(7, 19)]
    result = read("curves", pd.concat([frame, frame[:1].assign(time=pd.Timestamp(stray))]), period="day")
    values = result.matrix[np.isfinite(result.matrix)]
    assert (values.tolist(), len(result.ids), len(result.rejects)) == (frame["kwh"].tolist(), 5, rejects)
    assert (result.reading.axis.start, result.reading.axis.end, result.reading.axis.length) == (7, 19, 13)
    assert "Left out 1 reading" in result.notes


def test_days_are_said_to_be_in_utc_only_if_all_are(read):
    times = pd.date_range("2024-03-20", periods=480, freq="h", tz="Europe/London")
    frame = pd.DataFrame({"time": [time.isoformat() for time in times], "kwh": np.arange(480) % 7})
    assert "UTC" not in read("curves", frame, period="day").notes
    assert "in UTC" in read("curves", frame[:240], period="day").notes


def test_readings_that_share_a_time_and_differ_stop_the_run(read, refusal):
    frame, days = readings(meters=10)
    second_register = frame[frame["meter"] == "m7"].assign(kwh=lambda rows: rows["kwh"] + 2)
    both, options = pd.concat([frame, second_register]), {"period": "day", "id": "meter", "time": "time"}
    message = refusal("curves", both, **options)
    assert "144 of the 288 readings of meter 'm7'" in message and "--repeats average" in message
    averaged = read("curves", both, repeats="average", **options)
    np.testing.assert_allclose(averaged.curves[21], np.add(days[21], 1))
    assert len(read("curves", both, recipe=averaged.recipe).curves) == 30
    assert read("curves", pd.concat([frame, frame]), **options).curves == days
    twelve_hours = frame.assign(time=frame["time"].dt.strftime("%Y-%m-%d %I:%M"))
    assert "--repeats average" in refusal("curves", twelve_hours, **options)


@pytest.mark.parametrize("kind", ["curves", "segment"])
def test_a_column_that_no_series_changes_is_not_a_channel(read, tiny_blocks, kind):
    frame, _ = readings()
    frame = frame.assign(volts=230.0, capacity=frame["meter"].map({"m0": 4.5, "m1": 9.0}), late=0.5)
    frame.loc[len(frame) - 1, "late"] = 1.5
    result = read(kind, frame)
    assert result.columns == ["kwh", "late"] and "volts, capacity (constant)" in result.notes
    assert read(kind, frame, values="kwh,volts").columns == ["kwh", "volts"]


@pytest.mark.parametrize("dated", [True, False])
def test_a_constant_is_not_the_id(read, dated):
    names = ["North", "North", "South", "South"] if dated else list("abcd")
    frame = pd.DataFrame(np.arange(96).reshape(4, 24) ** 2, columns=[f"{hour:02}:00" for hour in range(24)])
    frame.insert(0, "Unit", "MW")
    frame.insert(0, "Substation", names)
    if dated:
        frame.insert(1, "Date", ["2024-01-01", "2024-01-02"] * 2)
    assert read("curves", frame).ids == names
    long = pd.DataFrame({"Substation": np.repeat(names, 5), "Unit": "MW", "load": np.arange(20) ** 2})
    assert read("curves", long).ids == list(dict.fromkeys(names))


def _save_sheet(path, days, number_format):
    book = Workbook()
    book.active.append(["timestamp", "level"])
    for row, day in enumerate(days, start=2):
        book.active.append([day, row % 7 + 0.5])
        book.active.cell(row, 1).number_format = number_format
    book.save(path)
    return path


@pytest.mark.parametrize("number_format", ["yyyy-mm-dd hh:mm:ss.000", "General"])
def test_spreadsheet_times_keep_their_fractions_and_lose_their_drift(read, tmp_path, number_format):
    start = datetime(2024, 1, 1)
    for step in (0.25, 60):
        seconds = 0.25 + step * np.arange(30)
        path = _save_sheet(tmp_path / "fast.xlsx", 45292 + seconds / 86400, number_format)
        assert read("segment", path).observed == [start + timedelta(seconds=second) for second in seconds]
    filled_down = np.cumsum([45292, *[1 / 24] * (24 * 300 - 1)])
    result = read("curves", _save_sheet(tmp_path / "drift.xlsx", filled_down, number_format), period="day")
    assert [len(curve) for curve in result.curves] == [24] * 300 and not result.rejects


def test_serial_days_saved_with_five_decimals(read):
    rows = "".join(f"{45292 + hour / 24:.5f},{hour % 5}.5\n" for hour in range(48))
    assert read("segment", "date,level\n" + rows).observed == list(pd.date_range("2024", periods=48, freq="h"))


def test_zoned_times_need_no_database_of_the_system(read, monkeypatch):
    """Arrow asks the system for the zone when it makes text of a time, so here it refuses to."""

    def cast(values, target_type=None, *rest, real=pc.cast, **more):
        assert not (getattr(values.type, "tz", None) and target_type in (pa.string(), "string"))
        return real(values, target_type, *rest, **more)

    monkeypatch.setattr(pc, "cast", cast)
    frame, days = readings()
    frame["time"] = frame["time"].dt.tz_localize("Europe/Paris")
    assert read("curves", frame, "a.parquet", period="day").curves == days
    assert read("points", frame, "a.parquet", id="time").ids[0] == "2025-01-13 00:00:00.000000+0100"
