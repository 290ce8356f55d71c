"""Small synthetic inputs, and a look into the database."""

import runpy
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

SHOAL = [sys.executable, "-m", "shoal"]
INNER = ("--method", "inner-product")


def _examples():
    """By kind: a small table, and its options for the function and for the command."""
    made = runpy.run_path(str(Path(__file__).parents[1] / "examples/make_data.py"))
    return {
        "points": (made["customers"]()[:400], {"id": "customer"}, ["--id", "customer"]),
        "curves": (made["meters"]("2026-01-05", 7, seed=0), {"period": "day"}, ["--period", "day"]),
        "segment": (made["batches"](), {"id": "batch"}, ["--id", "batch"]),
    }


EXAMPLES = _examples()


def query(sql, db="shoal.duckdb"):
    with duckdb.connect(str(db), read_only=True) as connection:
        return connection.execute(sql).fetchall()


def execute(sql, db="shoal.duckdb"):
    with duckdb.connect(str(db)) as connection:
        connection.execute(sql)


def column(sql, db="shoal.duckdb"):
    return [row[0] for row in query(sql, db)]


def labels(view="latest_assignments", db="shoal.duckdb"):
    return np.array(column(f"SELECT coalesce(cluster, -1) FROM {view} ORDER BY item", db))


def write_curves(path, curves, ids=None, **constants):
    """A long CSV or Parquet file. `constants` are further columns, with one value a curve."""
    lengths = [len(curve) for curve in curves]
    ids = [f"c{index}" for index in range(len(curves))] if ids is None else ids
    table = pd.DataFrame(
        {
            "id": np.repeat(ids, lengths),
            "t": np.concatenate([np.arange(length) for length in lengths]),
            "value": np.concatenate(list(curves)),
        }
        | {name: np.repeat(values, lengths) for name, values in constants.items()}
    )
    return write_table(path, table)


def write_points(path, points, **more):
    return write_table(path, pd.DataFrame(points).add_prefix("x").assign(**more))


def write_table(path, table):
    table.to_parquet(path) if str(path).endswith(".parquet") else table.to_csv(path, index=False)
    return path


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


def killed_after(function, *arguments):
    """Run a command in a process that gets SIGKILL as soon as `function`, given as "module:name", has returned."""
    module, name = function.split(":")
    script = f"""
import os, sys
import {module} as module
from shoal.cli.app import invoke
real = module.{name}
def deadly(*inputs, **options):
    real(*inputs, **options)
    os.kill(os.getpid(), 9)
module.{name} = deadly
invoke(sys.argv[1:])
"""
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == -9, done.stderr


class Analyst:
    """Another process that keeps the database open."""

    def __init__(self, db="shoal.duckdb", read_only=True):
        script = f"import duckdb; c = duckdb.connect({str(db)!r}, read_only={read_only}); print(flush=True); input()"
        self.command = [sys.executable, "-c", script]

    def __enter__(self):
        self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.process.stdout.readline()
        return self.process

    def __exit__(self, *error):
        self.process.communicate(b"\n")
