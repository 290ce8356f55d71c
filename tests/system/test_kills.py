"""Kills at random moments, and writers side by side. KILLS=100 makes the first test a long one."""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

from helpers import INNER, column, query

# Runs the job again and again, and says so each time that one is done.
WRITER = """
import sys
from shoal.cli.app import invoke
for _ in range(int(sys.argv[1])):
    print("STATUS", invoke(sys.argv[2:]), flush=True)
"""
COMMAND = ["curves", "days.csv", *INNER, "--direct", "--export", "out"]


def writer(times, env, *more):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER, str(times), *COMMAND, *more], env=env, stdout=subprocess.PIPE, text=True
    )


def assert_every_run_is_whole():
    counts = query("""
        SELECT DISTINCT (SELECT count(*) FROM assignments a WHERE a.run_id = r.run_id),
            (SELECT count(*) FROM clusters c WHERE c.run_id = r.run_id),
            (SELECT count(*) FROM models m WHERE m.run_id = r.run_id),
            (SELECT count(*) FROM runs o WHERE o.command_id = r.command_id OR o.run_id = r.run_id)
        FROM runs r""")
    assert counts == [(90, 3, 1, 1)]
    assert column("SELECT count(*) FROM assignments ANTI JOIN runs USING (run_id)") == [0]


def test_a_kill_leaves_no_partial_doubled_or_lost_run(shoal, watched):
    rng, stored = random.Random(0), 0
    for _ in range(int(os.environ.get("KILLS", 2))):
        process = writer(10_000, watched.env)
        assert next(line for line in process.stdout if line.startswith("STATUS")) == "STATUS 0\n"
        time.sleep(rng.uniform(0, 0.4))
        process.kill()
        reported = 1 + process.stdout.read().count("STATUS 0")
        process.wait()
        assert all(log.stat().st_size < 100 for log in Path().glob("*.wal*"))  # At most a checkpoint's mark.
        assert_every_run_is_whole()
        saved = {path.name.rsplit("-", 1)[1] for path in Path().glob("*.waiting-*")}
        shoal("runs")
        assert column("SELECT run_id FROM 'out/latest_runs.parquet'") == column("SELECT max(run_id) FROM runs")
        shoal(*COMMAND)
        commands = column("SELECT command_id FROM runs")
        assert saved <= set(commands) and len(commands) - stored - 1 in (reported, reported + 1)
        stored = len(commands)
    assert_every_run_is_whole()
    assert [path.name for path in Path().glob("shoal.duckdb*")] == ["shoal.duckdb"]


@pytest.mark.long
def test_four_writers_create_and_share_one_database(watched):
    writers = [writer(3, watched.env, "--job", job) for job in ("a", "a", "b", "c")]
    assert [process.communicate()[0].count("STATUS 0") for process in writers] == [3] * 4
    assert query("SELECT job, count(*) FROM runs GROUP BY 1 ORDER BY 1") == [("a", 6), ("b", 3), ("c", 3)]
    assert_every_run_is_whole()
