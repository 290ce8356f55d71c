"""Folders as data lakes and pipelines leave them."""

import numpy as np
import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake

BATCHES = pd.DataFrame(
    {
        "site": np.repeat(["Köln/Süd", "Leeds"], 20),
        "batch": np.repeat([7, 8, 9, 10], 10),
        "t": np.tile(range(10), 4),
        "level": np.random.default_rng(0).random(40).round(3),
    }
)
CUSTOMERS = BATCHES[["site", "level"]].assign(customer=[f"c{number}" for number in range(40)])


@pytest.mark.parametrize("pattern", ["lake", "lake/**/*.parquet", "lake/*/*/*"])
def test_partition_folders_are_columns(read, tmp_path, pattern):
    BATCHES.to_parquet(tmp_path / "lake", partition_cols=["site", "batch"])
    for junk in ("_temporary/0/a.parquet", "site=Leeds/_old/a.parquet", "site=Leeds/batch=9/_SUCCESS", ".x/a/b.csv"):
        (tmp_path / "lake" / junk).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "lake" / junk).write_text("junk")
    result = read("segment", tmp_path / pattern, by="site")
    assert (result.columns, result.matrix.ravel().tolist()) == (["level"], BATCHES["level"].tolist())
    assert result.ids == BATCHES["batch"].astype(str).tolist()
    assert [batch.group_key for batch in result.batches] == ["Köln/Süd", "Leeds"]
    one = read("segment", tmp_path / "lake/site=Leeds/batch=9", recipe=result.recipe)
    assert (one.batches[0].group_key, one.ids[0]) == ("Leeds", "9")


def test_shoals_own_files_are_not_read(shoal, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOAL_HOME", str(tmp_path / "state"))
    (tmp_path / "2024").mkdir()
    CUSTOMERS[:20].to_csv("a.csv", index=False)
    CUSTOMERS[20:].to_csv("2024/b.csv", index=False)
    for db, source in [("shoal.duckdb", "."), ("other.db", "."), ("shoal.duckdb", "**/*")]:
        printed = shoal("points", source, "--direct", "--db", db, "--export", "out", "--method", "landmark").out
        assert "Read 40 rows" in printed
        (tmp_path / "state/scratch/rows.csv").write_text("junk")


@pytest.fixture
def delta(tmp_path):
    path = tmp_path / "lake" / "customers"
    write_deltalake(path, CUSTOMERS.assign(level=9.0), partition_by="site")
    write_deltalake(path, CUSTOMERS, mode="overwrite", partition_by="site")
    DeltaTable(path).delete("customer = 'c3'")
    return path


def test_a_delta_table_is_read_through_its_log(read, delta):
    results = [read("points", path, by="site") for path in (delta, delta.parent, delta.parent / "*")]
    live = CUSTOMERS.drop(3).set_index("customer")["level"].to_dict()
    for result in results:
        assert len(result.ids) == 39 and dict(zip(result.ids, result.matrix.ravel(), strict=True)) == live
        assert result.ids == results[0].ids


def test_a_tables_loose_files_are_refused(refusal, delta, tmp_path, monkeypatch):
    for path in (delta / "*/*.parquet", delta / "site=Leeds", next(delta.glob("site=Leeds/*"))):
        assert "is a Delta table" in refusal("points", path)
    monkeypatch.setattr("shoal.errors.find_spec", lambda name: None)
    assert "delta extra" in refusal("points", delta)
    (delta / "_delta_log").rename(delta / ".hoodie")
    assert "Iceberg or Hudi" in refusal("points", delta)


@pytest.mark.parametrize("index", [pd.RangeIndex(1001, 1041), pd.RangeIndex(90, 10, -2), np.arange(40) ** 2])
def test_a_pandas_index_is_a_column(read, tmp_path, index):
    CUSTOMERS[["level"]].set_index(pd.Index(index, name="customer")).to_parquet(tmp_path / "a.parquet")
    result = read("points", tmp_path / "a.parquet", id="customer")
    assert (result.ids, result.columns) == (list(map(str, index)), ["level"])
