import gc
import shutil
import weakref
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from helpers import INNER, Analyst, column, execute, query, write_curves
from shoal.datasets.curves import peaks
from shoal.engine.blocks import Rows
from shoal.engine.codec import encode, file_digest, read_value
from shoal.methods.inner_product import method as inner_product
from shoal.schemas.arrow import from_columns
from shoal.schemas.results import InvalidResultError, check_table
from shoal.store import loading

COMMAND = ("curves", "days.csv", *INNER, "--direct")


@pytest.fixture(autouse=True)
def first_run(shoal):
    write_curves("days.csv", peaks(90, length=24)[0])
    shoal(*COMMAND)


def test_every_column_has_a_comment_and_old_clients_can_open_the_file():
    assert query("SELECT table_name, column_name FROM duckdb_columns() WHERE NOT internal AND comment IS NULL") == []
    assert int.from_bytes(Path("shoal.duckdb").read_bytes()[12:20], "little") == 64  # The storage version of 1.0.


def test_a_newer_format_is_refused_and_left_alone(shoal):
    execute("UPDATE shoal_format SET version = version + 1")
    for arguments in (COMMAND, ["runs"]):
        assert "upgrade Shoal" in shoal(*arguments, expect=2).err
    assert column("SELECT count(*) FROM runs") == [1]


def test_a_users_own_database_is_shared_but_never_overwritten(shoal):
    execute("CREATE TABLE mine AS SELECT 1 AS x", "own.duckdb")
    shoal(*COMMAND, "--db", "own.duckdb")
    assert query("SELECT x, n_items FROM mine, runs", "own.duckdb") == [(1, 90)]
    execute("CREATE TABLE Runs AS SELECT 1 AS x", "clash.duckdb")
    assert "'runs' that is not Shoal's" in shoal(*COMMAND, "--db", "clash.duckdb", expect=2).err


@pytest.mark.parametrize("read_only", [True, False])
def test_runs_wait_out_a_lock_and_load_in_order_with_their_lasting_numbers(shoal, read_only):
    with Analyst(read_only=read_only) as analyst:
        for hours in ((2, 8, 13, 19), (2, 8, 19)):
            write_curves("days.csv", peaks(120, hours, length=24)[0])
            assert f"PID {analyst.pid}" in shoal(*COMMAND, expect=75).err
        if read_only:
            assert "2 finished run(s) still wait" in shoal("runs").err
        else:
            assert f"PID {analyst.pid}" in shoal("predict", "days", "days.csv", "--direct", expect=75).err
    shoal("runs")
    assert query("SELECT run_id, change, count(*) FROM cluster_changes WHERE run_id > 1 GROUP BY ALL ORDER BY ALL") == [
        (2, "kept", 3),
        (2, "new", 1),
        (3, "gone", 1),
        (3, "kept", 3),
    ]
    assert sorted(path.name for path in Path().iterdir()) == ["days.csv", "shoal.duckdb"]


def test_a_run_is_loaded_once_and_a_damaged_one_blocks_no_other(shoal):
    with Analyst():
        shoal(*COMMAND, expect=75)
        shoal(*COMMAND, expect=75)
    damaged, whole = sorted(Path().glob("*.waiting-*"))
    (damaged / "assignments.arrows").write_bytes(b"")
    shutil.copytree(whole, "copy")
    assert "damaged" in shoal("runs").err
    Path("copy").rename(whole)  # As if killed between the commit and the tidying.
    shoal("runs")
    assert query("SELECT run_id, count(*) FROM assignments GROUP BY 1 ORDER BY 1") == [(1, 90), (2, 90)]


def test_a_failure_inside_the_write_leaves_no_part_and_loses_no_run(shoal, monkeypatch):
    real = loading._insert

    def full_disk(connection, name, batches):
        if name == "models":
            raise duckdb.IOException("No space left on device")
        real(connection, name, batches)

    with monkeypatch.context() as patch:
        patch.setattr(loading, "_insert", full_disk)
        assert "No space left" in shoal(*COMMAND, expect=1).err
    assert column("SELECT count(*) FROM assignments") == [90]
    shoal("runs")
    assert column("SELECT count(*) FROM assignments") == [180]


def test_a_wrong_result_is_stopped_before_the_write(shoal, monkeypatch):
    real = inner_product.assign
    monkeypatch.setattr(
        inner_product, "assign", lambda *inputs: replace(real(*inputs), confidence=np.full(90, np.nan, "f4"))
    )
    assert "failed a check" in shoal(*COMMAND, expect=1).err
    assert column("SELECT count(*) FROM runs") == [1] and not list(Path().glob("*.waiting-*"))


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("metrics", {"name": ["x"], "value": [np.inf]}),
        ("assignments", {"item": [0], "cluster": [0], "confidence": [1.5], "novelty": [0.0]}),
        ("memberships", {"item": [0, 0], "cluster": [0, 1], "membership": [0.5, 0.4]}),
        ("memberships", {"item": [0, 0], "cluster": [2, 2], "membership": [0.5, 0.5]}),
        ("memberships", {"item": [0, 0, 0], "cluster": [0, 1, 2], "membership": [0.5, 0.25, 0.25]}),
        (
            "segments",
            {"cluster": [1, 0], "phase": [1, 0], "first_item": [0, 5], "last_item": [4, 9], "n_items": [5, 5]},
        ),
    ],
)
def test_impossible_tables_fail_their_checks(name, columns):
    with pytest.raises(InvalidResultError, match=name):
        check_table(name, from_columns(name, 0, columns))


def test_the_export_follows_each_run(shoal):
    shoal(*COMMAND, "--export", "out", "--clusters", 2)
    exported = pd.read_parquet("out/latest_assignments.parquet")
    assert (len(exported), exported["cluster"].nunique(), set(exported["run_id"])) == (90, 2, {2})


def test_values_survive_the_codec_and_hash_by_content():
    array = np.arange(6.0).reshape(2, 3)
    value = {
        "rows": Rows(array),
        "mixed": (None, "é", [np.inf, True]),
        "table": pa.table({"a": ["x", None]}),
        "none": array[:0],
    }
    encode(value).write(Path("value"))
    found = read_value(Path("value"))
    assert (found["mixed"], found["table"], found["none"].shape) == (value["mixed"], value["table"], (0, 3))
    np.testing.assert_array_equal(found["rows"].values, array)
    assert file_digest(Path("value")) == encode(value).digest()
    assert encode(np.asfortranarray(array)).digest() == encode(array).digest() != encode(array.reshape(3, 2)).digest()
    with pytest.raises(TypeError):
        encode(np.array([object()]))


def test_a_stored_block_is_freed_at_once():
    block = np.zeros(10)
    alive = weakref.ref(block)
    gc.disable()
    try:
        encode(Rows(block)).write(Path("value"))
        del block
        assert alive() is None
    finally:
        gc.enable()
