"""However an input is ordered and cut into files, spans and slabs, it gives the same items."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from references import reading as reference
from shoal.engine.job_runner import JobRunner
from shoal.readers.assemble import shares, spool
from shoal.readers.formats import source


def readings(seed):
    """In time order, from meters that join late, leave early and miss hours."""
    random = np.random.default_rng(seed)
    spans = {f"m{number}": (24 * random.integers(2), 24 * random.integers(3, 5)) for number in random.permutation(9)}
    return [
        (meter, datetime(2026, 1, 1) + timedelta(hours=hour), random.integers(999) / 8)
        for hour in range(96)
        for meter, (first, last) in spans.items()
        if first <= hour < last and (hour % 24 in (0, 23) or random.random() > 0.03)
    ]


def as_frame(records):
    return pd.DataFrame(records, columns=["id", "time", "value"])


@pytest.fixture
def no_general_sort(monkeypatch):
    monkeypatch.delattr(spool.Spool, "_sorted")


@pytest.mark.parametrize("seed", range(3))
def test_readings_in_time_order_match_the_reference(read, tiny_blocks, no_general_sort, monkeypatch, seed):
    monkeypatch.setattr(spool, "MAPPED_BYTES", seed << 20)
    records = readings(seed)
    result, expected = read("curves", as_frame(records), period="day"), reference.days(records)
    assert list(zip(result.ids, result.observed, strict=True)) == list(expected)
    assert result.curves == [[value for _, value in day] for day in expected.values()]
    for positions, day in zip(result.positions, expected.values(), strict=True):
        np.testing.assert_allclose(positions, [hour / 23 for hour, _ in day])


def test_interleaved_sequences_keep_their_rows_within_their_groups(read, tiny_blocks, no_general_sort):
    frame = as_frame(readings(0)).assign(site=lambda frame: frame["id"].str[1].astype(int) % 2)
    result = read("segment", frame, "in.parquet", id="id", by="site")
    expected = frame.index[np.lexsort([pd.factorize(frame[key])[0] for key in ("id", "site")])]
    assert result.numbers == expected.tolist() and result.ids == frame["id"][expected].tolist()
    assert result.values == frame[["value"]].loc[expected].to_numpy().tolist()


def test_too_many_runs_or_a_late_reading_take_the_general_sort(read, tiny_blocks, monkeypatch):
    records = readings(0)
    expected = read("curves", as_frame(records), period="day").curves
    assert read("curves", as_frame([*records[:99], *records[100:], records[99]]), period="day").curves == expected
    monkeypatch.setattr(spool, "MOST_RUNS", 10)
    monkeypatch.delattr(spool.Spool, "_merged")
    assert read("curves", as_frame(records), period="day").curves == expected


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_a_large_file_is_read_in_spans_as_it_is_whole(read, tiny_blocks, monkeypatch, tmp_path, name):
    frame = pd.DataFrame(np.arange(1200.0).reshape(-1, 2) % 97, columns=["a", "b"]).assign(note="two\r\nlines, é")
    frame.loc[[7, 555], "a"] = np.inf
    if name == "in.csv":
        text = "A title\r\n\r\n" + frame.to_csv(index=False, lineterminator="\r\n") + "\r\nTotal,1,\r\n"
        (tmp_path / name).write_bytes(text.encode("utf-8-sig"))
    else:
        frame.set_axis(pd.RangeIndex(5, 1205, 2, name="id")).to_parquet(tmp_path / name, row_group_size=50)
    whole, parse, parsed = read("points", tmp_path / name), shares._parse_file, []
    monkeypatch.setattr(source, "SPAN_BYTES", 1500)
    monkeypatch.setattr(JobRunner, "caches", True)
    monkeypatch.setattr(shares, "MOST_TASKS", 3)
    monkeypatch.setattr(shares, "_parse_file", lambda file, *rest: parsed.append(file) or parse(file, *rest))
    cut = read("points", tmp_path / name)
    assert len(parsed) > 4 and len(whole.rejects) == 2
    for trait in ("values", "numbers", "ids", "rejects", "notes"):
        assert getattr(cut, trait) == getattr(whole, trait)


def test_categories_are_numbered_alike_in_every_slab(read, tiny_blocks):
    kinds = np.random.default_rng(0).choice(["c", "a", "", "b"], 400)
    result = read(
        "points", pd.DataFrame({"x": np.arange(400) % 7, "y": 1.5, "z": 2.5, "w": 1, "kind": kinds}), categories=True
    )
    expected = np.where(kinds[:, None] == "", np.nan, kinds[:, None] == ["a", "b", "c"])
    np.testing.assert_array_equal(result.matrix[:, -3:], expected[result.numbers])
