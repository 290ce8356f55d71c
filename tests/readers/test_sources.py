"""The same data reads the same from every kind of source."""

import subprocess
import sys
from datetime import datetime

import duckdb
import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from shoal.readers.formats import database
from shoal.readers.formats.files import deciding_files
from shoal.schemas.reading import ReadOptions

CURVES = np.random.default_rng(0).normal(size=(20, 10)).round(3)
LONG = pd.DataFrame(
    {"id": np.repeat([f"{n:03}" for n in range(20)], 10), "t": np.tile(range(10), 20), "value": CURVES.ravel()}
)


def _database(path, **tables):
    with duckdb.connect(path, config={"autoinstall_known_extensions": False}) as connection:
        for name, frame in tables.items():
            connection.from_df(frame).create('"' + name.replace('"', '""') + '"')
    return path


def test_formats_and_splits_give_the_same_batches(read, tmp_path, tiny_blocks):
    (tmp_path / "parts [1]").mkdir()
    for part, start in enumerate(range(0, 200, 17)):
        piece = LONG[start : start + 17] if part % 2 else LONG[start : start + 17].iloc[:, ::-1]
        piece.rename(columns=str.upper if part else str).to_csv(tmp_path / "parts [1]" / f"{part}.csv", index=False)
    results = [read("curves", LONG, name) for name in ("a.csv", "a.parquet", "a.xlsx")]
    results += [read("curves", tmp_path / path) for path in ("parts [1]/*.csv", "parts [1]")]
    results.append(read("curves", _database(tmp_path / "a.duckdb", readings=LONG)))
    for result in results:
        assert result.curves == CURVES.tolist()
        assert result.ids == LONG["id"].unique().tolist()
        assert [len(batch.items) for batch in result.batches] == [7, 7, 6]


def test_float32_stays_unless_a_file_has_more(read, tmp_path):
    frame = pd.DataFrame(CURVES[:, :2], columns=["a", "b"])
    frame.astype("float32").to_parquet(tmp_path / "1.parquet")
    assert read("points", tmp_path / "*.parquet").matrix.dtype == np.float32
    frame.to_parquet(tmp_path / "2.parquet")
    assert read("points", tmp_path / "*.parquet").values[20:] == CURVES[:, :2].tolist()


def test_a_file_for_each_series(read, refusal, tmp_path):
    for name, values in zip("ab", CURVES, strict=False):
        pd.DataFrame({"t": range(10), "level": values}).to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "failed.csv").touch()
    assert read("curves", tmp_path / "*.csv").ids == ["a", "b"]
    result = read("segment", tmp_path / "*.csv")
    assert result.batches[0].starts.tolist() == [0, 10]
    assert "failed.csv" in result.notes
    pd.DataFrame({"t": np.arange(10) + 0.5, "level": 1}).to_csv(tmp_path / "b.csv", index=False)
    assert "--id file" in refusal("segment", tmp_path / "*.csv")
    pd.DataFrame({"t": np.arange(10) + 10, "level": 1}).to_csv(tmp_path / "b.csv", index=False)
    assert read("segment", tmp_path / "*.csv").batches[0].starts.tolist() == [0]
    (tmp_path / "c.csv").write_text("t,other\n30,1\n31,5\n")
    assert "c.csv has no column 'level'" in refusal("segment", tmp_path / "*.csv")


def test_npy(read, refusal, tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.asfortranarray(CURVES))
    assert read("curves", path).curves == read("points", path).values == CURVES.tolist()
    np.save(path, CURVES.reshape(20, 5, 2))
    assert read("curves", path).values == CURVES.reshape(100, 2).tolist()
    assert read("segment", path).values == CURVES.tolist()
    np.save(path, CURVES.ravel())
    assert read("curves", path, window=10).curves == CURVES.tolist()
    np.save(path, np.array([{}, {}]), allow_pickle=True)
    assert "a.npy" in refusal("points", path)


def test_ucr_tsv_has_labels_and_padding(read):
    rows = [[1 + row % 2, *values[: 10 - row], *["NaN"] * row] for row, values in enumerate(CURVES[:4])]
    result = read("curves", "\n".join("\t".join(map(str, row)) for row in rows), "Set_TRAIN.tsv")
    assert result.curves == [CURVES[row, : 10 - row].tolist() for row in range(4)]


def test_ts(read):
    content = "# About\n@problemName X\n@classLabel true a b\n@data\n1,2,3:4,5,6:a\n7,?,9,1:2,3,4,5:b\n"
    result = read("curves", content, "x.ts")
    np.testing.assert_array_equal(result.matrix.T, [[1, 2, 3, 7, np.nan, 9, 1], [4, 5, 6, 2, 3, 4, 5]])
    assert result.batches[0].data.offsets.tolist() == [0, 3, 7]


def test_workbook_with_notes_first(read, refusal, tmp_path):
    path, days = tmp_path / "a.xlsx", [datetime(2024, 3, day) for day in (1, 2, 3)]
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Readings from the plant"]}).to_excel(book, sheet_name="Notes", index=False)
        frame = pd.DataFrame({"date": [*days, "Total"], "level": [1.234, "2,5", "1.200,5", 0]})
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    result = read("segment", path)
    assert (result.values, result.observed) == ([[1.234], [2.5], [1200.5]], days)
    assert "did you mean 'Data'" in refusal("segment", path, sheet="Dta")


def test_duckdb_tables_and_queries(read, refusal, tmp_path):
    odd = 'x"; DROP TABLE plain; --'
    path = _database(tmp_path / "a.duckdb", plain=LONG, **{odd: LONG[:30]})
    assert "--table or --query" in refusal("curves", path)
    assert len(read("curves", path, table=odd).ids) == 3
    assert read("curves", path, query="FROM plain WHERE id > '017' ORDER BY t DESC;").curves == CURVES[18:].tolist()
    assert "one SELECT" in refusal("curves", path, query="DROP TABLE plain")
    assert "nope" in refusal("curves", path, query="SELECT nope FROM plain")
    _database(path, still_writable=LONG)


def test_a_held_database_is_named(refusal, tmp_path, monkeypatch):
    path = _database(tmp_path / "a.duckdb", plain=LONG)
    hold = (
        "import duckdb, sys; c = duckdb.connect(sys.argv[1], config={'autoinstall_known_extensions': False});"
        "c.execute('DELETE FROM plain WHERE t = 0'); print(flush=True); sys.stdin.read()"
    )
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.1)
    with subprocess.Popen([sys.executable, "-c", hold, path], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        assert f"PID {holder.pid}" in refusal("curves", path)
        files = deciding_files(path)
        assert [file.name for file in files] == ["a.duckdb", "a.duckdb.wal"]


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.duckdb", "a.npy", "a.csv.gz", "a.zip", "a.ts"])
def test_damaged_files_are_bad_input(refusal, name):
    assert name in refusal("points", b"this is not what the name says\n", name)


def test_missing_files(refusal, tmp_path):
    assert "no such file" in refusal("points", tmp_path / "a.csv")
    assert "no file matches" in refusal("points", tmp_path / "*.csv")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kind": "points", "lat": "y"}, "--lat needs --lon"),
        ({"kind": "points", "period": "day"}, "not an option of points"),
        ({"kind": "curves", "period": "day", "window": 5}, "not both"),
        ({"kind": "curves", "timezone": "Paris"}, "not the name of a time zone"),
        ({"kind": "curves", "values": "a,b", "ignore": "b"}, "b is in both"),
    ],
)
def test_conflicting_options(options, words):
    with pytest.raises(ValidationError, match=words):
        ReadOptions(input="a.csv", **options)
