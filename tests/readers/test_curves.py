from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from references import reading as reference

CURVES = np.random.default_rng(0).normal(size=(5, 24)).round(2)
NAMES = list("abcde")


def _frame(records):
    return pd.DataFrame(records, columns=["id", "time", "value"])


def _long(curves):
    return _frame([(key, t, value) for key, curve in curves.items() for t, value in enumerate(curve)])


def _shuffled_with_repeats(random, records):
    records = records + [(key, time, value + 1) for key, time, value in records[:: random.integers(5, 30)]]
    return [records[index] for index in random.permutation(len(records))]


@pytest.mark.parametrize("seed", range(4))
def test_series_match_the_reference(read, tiny_blocks, seed):
    random = np.random.default_rng(seed)
    records = [
        (key, time / 8, random.integers(99) / 4)
        for key in ["007", "7", "1.1", "1.10", "NA", *map(str, range(20, 35))]
        for time in np.cumsum(random.choice([1, 2, 3, 5], random.integers(8, 15)))
    ]
    records = _shuffled_with_repeats(random, records) if seed else records
    result, expected = read("curves", _frame(records), max_gap=1), reference.series(records)
    assert result.ids == list(expected)
    for readings, curve, positions in zip(expected.values(), result.curves, result.positions, strict=True):
        times, values = np.transpose(readings)
        assert curve == values.tolist()
        np.testing.assert_allclose(positions, (times - times[0]) / np.ptp(times))


@pytest.mark.parametrize("seed", range(3))
def test_days_match_the_reference(read, tiny_blocks, seed):
    random = np.random.default_rng(seed)
    hours = [datetime(1969, 12, 29) + timedelta(hours=hour) for hour in range(24 * 5)]
    records = [(key, time, random.integers(99) / 4) for key in "xyz" for time in hours if random.random() < 0.93]
    records = _shuffled_with_repeats(random, records) if seed else records
    result, expected = read("curves", _frame(records), period="day"), reference.days(records)
    assert list(zip(result.ids, result.observed, strict=True)) == list(expected)
    for readings, curve, positions in zip(expected.values(), result.curves, result.positions, strict=True):
        np.testing.assert_allclose(np.column_stack([23 * positions, curve]), readings, atol=1e-9)


@pytest.mark.parametrize(("length", "step"), [(4, 4), (5, 2), (3, 7), (9, 1)])
def test_windows_match_the_reference(read, tiny_blocks, length, step):
    random = np.random.default_rng(length)
    sizes = {"a": 100, "b": 2, "c": 28, "d": 57}
    records = [(key, t, random.integers(99) / 4) for key, size in sizes.items() for t in range(size)]
    result = read("curves", _frame(records), window=length, step=step)
    whole, unfinished = reference.windows(records, length, step)
    assert list(zip(result.ids, result.curves, strict=True)) == whole
    assert [reject["item_id"] for reject in result.rejects] == unfinished


@pytest.mark.parametrize("seed", range(3))
def test_gaps_match_the_reference(read, seed):
    random, curves = np.random.default_rng(seed), {}
    for key in range(40):
        curve, start, width = [1.5] * 30, random.integers(30), random.integers(10)
        curves[str(key)] = [None if start <= t < start + width else value for t, value in enumerate(curve)]
    gaps = {key: reference.longest_gap(curve) for key, curve in curves.items()}
    short = {key: gap for key, (gap, length) in gaps.items() if gap <= length / 5}
    for frame in (_long(curves), _long(curves).dropna()):
        result = read("curves", frame)
        assert result.ids == list(short)
        assert f"Interpolated {sum(short.values())} missing" in result.notes
        assert all("gap" in reject["reason"] for reject in result.rejects)


def test_rejects_say_why_and_where(read):
    frame = _long({**dict.fromkeys("abcd", (1, 5, 2)), "one": [1], "inf": [1, np.inf, 2], "none": [None, None]})
    result = read("curves", frame.to_csv(index=False) + ",1,2\na,soon,3\n")
    assert [(reject["item_id"], reject["reason"], reject["place"]) for reject in result.rejects] == [
        ("one", "fewer than two readings", "data.csv line 14"),
        ("inf", "a value is infinite", "data.csv line 15"),
        ("none", "fewer than two readings", "data.csv line 18"),
        (None, "id is blank", "data.csv line 20"),
        ("a", "time is blank or not a time", "data.csv line 21"),
    ]


def test_stops_when_most_would_be_rejected(refusal):
    message = refusal("curves", _long({"a": [1, 2, 4], "b": [1], "c": [2]}))
    assert message == "2 of 3 curves would be rejected, most like data.csv line 5: fewer than two readings"


def test_an_uneven_schedule_is_not_a_gap(read):
    records = [(key, time, 1.5) for key in "ab" for time in (0, 0.5, 1, 2, 4, 8, 24)]
    assert read("curves", _frame(records)).ids == ["a", "b"]


@pytest.mark.parametrize(
    "names",
    [
        [f"h{hour}" for hour in range(24)],
        [f"{hour % 24:02}:00" for hour in range(1, 25)],
        list(range(400, 448, 2)),
        [f"x{step}" for step in range(24)],
        list(pd.date_range("2024-01-01", periods=24).strftime("%d/%m/%Y")),
    ],
    ids=lambda names: str(names[0]),
)
def test_one_curve_a_row(read, names):
    frame = pd.DataFrame(CURVES, columns=names).assign(meter=NAMES, total=CURVES.sum(axis=1), label=1)
    result = read("curves", frame)
    assert (result.ids, result.curves) == (NAMES, CURVES.tolist())
    assert "total (not steps" in result.notes


def test_rows_of_days_keep_their_dates_and_make_weeks(read):
    days = pd.date_range("2024-01-01", periods=14)
    frame = pd.DataFrame({"meter": "m", "date": days} | {f"{hour}:00": days.day + hour / 32 for hour in range(24)})
    assert read("curves", frame).observed == read("curves", frame, period="day").observed == list(days)
    assert read("curves", frame, period="week").curves == frame.iloc[:, 2:].to_numpy().reshape(2, -1).tolist()


def test_one_curve_a_column_starts_at_its_first_reading(read, tiny_blocks):
    days = pd.bdate_range("2024-01-01", periods=120)
    frame = pd.DataFrame({"date": days, "old": CURVES.ravel(), "new": CURVES.ravel(), "never": np.nan})
    frame.loc[:99, "new"] = np.nan
    result = read("curves", frame)
    assert (result.ids, result.observed) == (["old", "new"], [days[0], days[100]])
    assert result.curves == [CURVES.ravel().tolist(), CURVES.ravel()[100:].tolist()]
    assert [reject["item_id"] for reject in result.rejects] == ["never"]


def test_channels_and_labels(read):
    frame = _long(dict(zip(NAMES, CURVES, strict=True))).assign(other=-CURVES.ravel(), label=3, row=range(120))
    result = read("curves", frame, "a.parquet")
    assert result.columns == ["value", "other"]
    assert "label (labels); row (row numbers)" in result.notes
    assert vars(result.reading.axis) == {"unit": "time", "start": 0, "end": 23, "length": 24}


def test_ids_and_steps_without_telling_names(read):
    frame = _long(dict(zip([11, 12, 14, 19, 15], CURVES, strict=True))).set_axis(["plot", "t", "y"], axis=1)
    assert read("curves", frame.sort_values("t", kind="stable")).curves == CURVES.tolist()
    assert read("curves", frame.rename(columns={"t": "k"})[::-1], id="plot").curves == CURVES[::-1].tolist()


def test_what_cannot_be_told_is_asked(refusal):
    assert "--layout rows" in refusal("curves", pd.DataFrame(CURVES.T, columns=NAMES))
    assert "--window" in refusal("curves", pd.DataFrame({"t": range(24), "value": CURVES[0]}))
    mixed = _long(dict(zip(NAMES, CURVES, strict=True))).assign(site="x")
    assert "tells the series apart" in refusal("curves", mixed, id="site")
    assert "did you mean 'value'" in refusal("curves", mixed, values="valeu")


def test_groups_have_batches_of_their_own(read, tiny_blocks):
    frame = pd.concat([_long({"a": [1, 5], "b": [2, 7], "c": [3]}).assign(site=site) for site in "xy"])
    frame = pd.concat([frame.sort_values("id", kind="stable"), _long({"a": [1]}).assign(site="z")])
    result = read("curves", frame, by="site")
    groups = [(batch.group_key, batch.items["item"].to_pylist()) for batch in result.batches]
    assert groups == [("x", [0, 2]), ("y", [1, 3])]
    assert [reject["group_key"] for reject in result.rejects] == ["x", "y", "z"]


def test_new_data_is_read_like_the_fit(read, refusal):
    hours = pd.date_range("2024-01-01", periods=48, freq="h")
    frame = pd.DataFrame({"meter": "m", "time": hours, "a": 1.5, "b": 2.5})
    fitted = read("curves", frame, period="day", missing="-9")
    new = frame[1:24].assign(extra=4.5, a=[-9] + [1.5] * 22).rename(columns=str.upper).iloc[:, ::-1]
    result = read("curves", new, recipe=fitted.recipe)
    assert (result.columns, result.values[1], result.positions[0][0]) == (["a", "b"], [1.5, 2.5], 1 / 23)
    assert np.isnan(result.values[0][0])
    assert "no column 'b', which the model needs" in refusal("curves", frame.iloc[:, :3], recipe=fitted.recipe)


@pytest.mark.parametrize(
    ("header", "ids"),
    [("meter,t", ["1.1", "1.10"]), ("id,t", ["NA", "null"]), ("day,hour", ["3", "4"]), ("LCLid,step", ["a", "b"])],
)
def test_ids_are_found_and_kept_as_typed(read, header, ids):
    rows = [f"{key},{t},{value}" for key, curve in zip(ids, CURVES, strict=False) for t, value in enumerate(curve)]
    result = read("curves", "\n".join([f"{header},load", *rows]))
    assert (result.ids, result.curves) == (ids, CURVES[:2].tolist())


def test_an_id_of_two_columns(read):
    frame = pd.concat([_long({1: [1, 5], 2: [2, store]}).assign(store=store) for store in (8, 9)])
    result = read("curves", frame, id="store, ID")
    assert (result.ids, result.curves[-1]) == (["8,1", "8,2", "9,1", "9,2"], [2, 9])
    assert read("curves", frame[:2], recipe=result.recipe).ids == ["8,1"]


def test_new_data_may_be_one_curve_or_in_another_layout(read):
    rows = pd.DataFrame(CURVES).add_prefix("t").assign(id=NAMES)
    fitted = read("curves", rows).recipe
    assert read("curves", rows[:1], recipe=fitted).curves == CURVES[:1].tolist()
    assert read("curves", _long({"z": CURVES[0]}), recipe=fitted).curves == CURVES[:1].tolist()
    columns = pd.DataFrame(CURVES.T, columns=NAMES).assign(date=pd.date_range("2024-01-01", periods=24))
    assert read("curves", columns[["date", "e"]], recipe=read("curves", columns).recipe).ids == ["e"]
