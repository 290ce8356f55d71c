"""Odd names, damage, logs that others left, and the load's memory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from helpers import INNER, column, execute, query, write_points
from shoal.datasets.points import blobs
from shoal.readers.formats import database
from shoal.readers.formats.source import Wanted
from shoal.schemas.reading import ReadOptions
from shoal.store import queue

FIT = ("curves", "days.csv", *INNER, "--direct")
ODD = "a?b=1*[c]#%20'\""


def leave_log(sql):
    """As a client does that is killed after its commit."""
    script = (
        "import duckdb, os, sys; c = duckdb.connect('shoal.duckdb'); c.execute(sys.argv[1]); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", script, f"SET checkpoint_threshold = '1GB'; BEGIN; {sql}; COMMIT"])
    assert Path("shoal.duckdb.wal").is_file()


def another_run(run_id, items=90):
    """What Shoal 0.1 would have in its log. A large run's rows are in the file, and the log points at them."""
    return f"""INSERT INTO runs SELECT * REPLACE ({run_id} AS run_id, {items} AS n_items, 'c{run_id}' AS command_id)
        FROM runs WHERE run_id = 1;
        INSERT INTO assignments (run_id, item, confidence) SELECT {run_id}, range, random() FROM range({items})"""


def beside():
    return sorted(path.name.partition("-")[0] for path in Path().glob("shoal.duckdb.*"))


@pytest.mark.parametrize("items", [90, 250_000])
def test_a_log_that_belongs_is_kept_also_in_a_copy_of_both(shoal, stored, items):
    leave_log(f"{another_run(2, items)}; CREATE TABLE mine AS SELECT 7")
    for suffix in (".wal", ""):
        shutil.copy(f"shoal.duckdb{suffix}", f"copy.duckdb{suffix}")
    assert str(items) in shoal("runs").out
    for db in ("shoal.duckdb", "copy.duckdb"):
        assert shoal(*FIT, "--db", db).err == ""
        assert column("SELECT count(*) FROM assignments GROUP BY run_id ORDER BY run_id", db) == [90, items, 90]
        assert column("FROM mine", db) == [7]
    assert beside() == []


@pytest.mark.parametrize(
    ("between", "logged"),
    [
        (another_run(2), another_run(3)),
        ("FROM runs", another_run(2, 250_000)),
        ("CREATE TABLE mine (x INT)", "INSERT INTO mine VALUES (1)"),
    ],
    ids=["a gap", "missing blocks", "a missing table"],
)
def test_a_log_is_not_replayed_into_a_restored_backup(shoal, stored, between, logged):
    shutil.copy("shoal.duckdb", "backup")
    execute(between)
    leave_log(logged)
    shutil.copy("backup", "shoal.duckdb")
    assert "belongs to another database" in shoal(*FIT).err
    assert query("SELECT run_id, count(*) FROM assignments GROUP BY 1 ORDER BY 1") == [(1, 90), (2, 90)]
    assert beside() == ["shoal.duckdb.wal.stray"]


@pytest.mark.parametrize("replacement", [None, "later"])
def test_a_log_is_not_replayed_into_a_new_or_later_database(shoal, stored, replacement):
    shutil.copy("shoal.duckdb", "later")
    execute(another_run(2), "later")
    leave_log(another_run(2))
    Path("shoal.duckdb").unlink()
    if replacement:
        Path(replacement).rename("shoal.duckdb")
    shoal(*FIT)
    assert column("SELECT run_id FROM runs ORDER BY 1") == ([1, 2, 3] if replacement else [1])
    assert beside() == ["shoal.duckdb.wal.stray"]


@pytest.mark.parametrize("name", [f"{ODD}.duckdb", f"{ODD[2:]}/a.duckdb", ":memory:", "md:results", "main.duckdb"])
def test_any_name_will_do(shoal, stored, name):
    Path(ODD).mkdir()
    Path(ODD[2:]).mkdir()
    shoal(*FIT, "--db", name, "--export", f"{ODD}/out")
    shoal("sql", "SELECT n_items FROM latest_runs", "--db", name, "-o", f"{ODD}/{ODD}.csv")
    assert Path(f"{ODD}/{ODD}.csv").read_text().split() == ["n_items", "90"]
    assert Path(name).is_file() and Path(f"{ODD}/out/latest_runs.parquet").is_file()


def test_a_name_that_duckdb_would_misread_is_refused(shoal, stored):
    assert "backslash" in shoal(*FIT, "--db", "a\\b.duckdb", expect=2).err
    Path("why?").mkdir()
    assert "has a ? in it" in shoal(*FIT, "--db", "why?/a.duckdb", expect=2).err
    assert "90" in shoal("runs", "--db", shutil.copy("shoal.duckdb", "why?")).out
    assert "not a DuckDB database" in shoal("runs", "--db", "days.csv", expect=2).err


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:5000], lambda data: data[:20_000], lambda data: data[:12288] + bytes(len(data) - 12288)],
)
def test_a_damaged_database_is_one_message_whatever_its_name(shoal, waiting, damage):
    Path("shoal.duckdb").write_bytes(damage(Path("shoal.duckdb").read_bytes()))
    shutil.copy("shoal.duckdb", "lock.duckdb")
    for command in (FIT, ["runs"], ["runs", "--db", "lock.duckdb"]):
        message = shoal(*command, expect=2).err
        assert "is damaged: restore it" in message and message.count("\n") == 1
    assert all(folder.is_dir() for folder in waiting)


def test_a_connection_of_this_process_counts_as_a_holder(shoal, stored):
    with duckdb.connect("shoal.duckdb", read_only=True):
        assert "another connection of this process" in shoal(*FIT, expect=75).err


def test_the_load_bounds_its_threads_and_takes_more_memory_only_for_rows_that_need_it(shoal, monkeypatch):
    monkeypatch.setenv("SHOAL_THREADS", "64")
    monkeypatch.setattr(queue, "MEMORY_BYTES", 8_000_000)  # To scale, as is the next.
    monkeypatch.setattr(queue, "THREAD_BYTES", 2_000_000)
    real, threads = queue.load_command, []

    def watched(connection, *inputs):
        threads.extend(connection.execute("SELECT current_setting('threads')").fetchone())
        real(connection, *inputs)

    monkeypatch.setattr(queue, "load_command", watched)
    write_points("rows.parquet", blobs(3000)[0], id=[os.urandom(2000).hex() for _ in range(3000)])
    shoal("points", "rows.parquet", "--direct", "--id", "id", "--method", "landmark")
    assert query("SELECT count(*), min(len(item_id)) FROM assignments") == [(3000, 4000)]
    assert len(threads) > 1 and set(threads) == {4}


def test_a_wide_input_database_gets_the_memory_it_needs_whatever_its_name(shoal, monkeypatch, tmp_path):
    monkeypatch.setenv("SHOAL_THREADS", "8")
    monkeypatch.setattr(database, "MEMORY_BYTES", 10_000_000)  # To scale, as is the next.
    monkeypatch.setattr(database, "THREAD_BYTES", 3_000_000)
    execute(f"CREATE TABLE t AS SELECT {', '.join(f'random() AS x{n}' for n in range(100))} FROM range(30000)", "in")
    path = Path("in").rename(f"{ODD}.duckdb")
    source = database.open_database(path, ReadOptions(kind="points", input=str(path)), tmp_path)
    assert sum(len(load().table) for load in source.loaders(Wanted(["x99"]))) == 30000
