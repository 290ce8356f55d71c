"""With --by: what counts as a group's failure, and groups that come and go."""

import functools
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import INNER, column, query, write_curves
from shoal.datasets.curves import peaks
from shoal.datasets.points import blobs
from shoal.methods.inner_product import method as inner_product

BY = ("curves", "days.csv", *INNER, "--by", "region", "--clusters", "3")
# Sends the signal while a group is fitted, and passes on what the handler raises as a library would.
INTERRUPTED = """
import os, signal, sys, time
from shoal.cli.app import main
from shoal.methods.inner_product import method
number, how = int(sys.argv.pop(1)), sys.argv.pop(1)
def solve_gram(*inputs, **params):
    try:
        os.kill(os.getpid(), number)
        time.sleep(60)
    except BaseException as stop:
        if how == "numba":
            raise SystemError("returned a result with an exception set") from stop
    raise RuntimeError("Query interrupted")
method.solve_gram = solve_gram
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


def write_regions(**sizes):
    write_curves(
        "days.csv", peaks(sum(sizes.values()), length=24)[0], region=np.repeat(*zip(*sizes.items(), strict=True))
    )


def latest():
    return query("SELECT group_key, run_id FROM latest_runs ORDER BY 1")


@pytest.mark.xdist_group("prefect")
@pytest.mark.parametrize("mode", [["--direct"], []])
def test_a_bug_in_one_group_fails_the_command(shoal, prefect, monkeypatch, mode):
    write_regions(east=30, west=30)
    real, calls = inner_product.solve_gram, []

    @functools.wraps(real)
    def buggy(*inputs, **params):
        calls.append(1)
        return real(*inputs, **params) if len(calls) > 1 else 1 / 0

    monkeypatch.setattr(inner_product, "solve_gram", buggy)
    assert "ZeroDivisionError" in shoal(*BY, *mode, expect=1).err
    assert not list(Path().glob("shoal.duckdb*"))


@pytest.mark.parametrize(("number", "how"), [(signal.SIGTERM, "numba"), (signal.SIGINT, "duckdb")])
def test_a_signal_ends_the_command_with_its_usual_status(shoal, number, how):
    write_regions(east=30, west=30)
    command = [sys.executable, "-c", INTERRUPTED, str(int(number)), how, *BY, "--direct"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 128 + number and "Error" not in done.stderr
    assert not list(Path().glob("shoal.duckdb*"))


def test_a_group_that_left_is_no_longer_latest_but_one_that_failed_is(shoal):
    write_regions(east=30, north=30, west=30)
    shoal(*BY, "--direct")
    first = dict(latest())
    write_regions(East=30, north=2, west=30)
    assert "out of the latest results: east." in shoal(*BY, "--direct").out
    assert [key for key, _ in latest()] == ["East", "north", "west"] and dict(latest())["north"] == first["north"]
    assert column("SELECT count(*) FROM latest_assignments") == [90]
    assert "no group 'east'" in shoal("report", "days", "--group", "east", expect=2).err

    write_regions(east=30, north=30)
    assert "no model for region 'east'" in shoal("predict", "days", "days.csv", "--direct").out
    shoal(*BY, "--direct")
    assert query("SELECT group_key, based_on FROM latest_runs ORDER BY 1") == [*first.items()][:2]

    write_regions(north=2, west=30)
    shoal(*BY, "--direct")
    before = latest()
    shoal("prune", "--keep", 1)
    assert latest() == before and len(before) == 2
    assert column("SELECT count(*) FROM runs WHERE group_key ILIKE 'east' AND kind <> 'predict'") == [0]


@pytest.mark.parametrize("names", [["q", "p", "P"], ["P", "p", "Q"]])
def test_columns_that_differ_only_in_case_keep_their_clusters(shoal, names):
    table = pd.DataFrame(blobs(300, 3)[0] + [0, 500, -500], columns=["P", "p", "q"])
    command = ("points", "rows.parquet", "--direct", "--method", "landmark", "--clusters", 3)
    table.to_parquet("rows.parquet")
    shoal(*command)
    table.assign(Q=table["q"])[names][1:].to_parquet("rows.parquet")
    assert "every cluster kept its number" in shoal(*command).out
