"""The embedded server and `shoal serve`, as separate processes."""

import os
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import duckdb
import httpx
import pytest

from helpers import INNER, SHOAL, column, query, wait_for

pytestmark = pytest.mark.xdist_group("servers")
COMMAND = [*SHOAL, "curves", "days.csv", *INNER]


def history(sql, *params):
    with closing(sqlite3.connect(Path(os.environ["SHOAL_HOME"], "prefect", "prefect.db"))) as connection:
        return connection.execute(sql, params).fetchall()


def test_an_embedded_server_records_every_task_calls_nobody_and_leaves_no_process(watched):
    done = subprocess.run(COMMAND, env=watched.env, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert watched.processes() == []
    [flow_run_id] = column("SELECT flow_run_id FROM runs")
    recorded = history("SELECT name FROM task_run WHERE flow_run_id = ? AND state_type = 'COMPLETED'", flow_run_id)
    assert sorted(recorded) == sorted(query("SELECT step FROM run_steps"))
    watched.assert_only_loopback()

    refused = subprocess.run([*COMMAND, "--values", "watts"], env=watched.env, capture_output=True, text=True)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1), refused.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_takes_its_server_with_it(watched, number):
    command = subprocess.Popen(COMMAND, env=watched.env, stderr=subprocess.DEVNULL)
    wait_for(lambda: watched.log.exists() and "socket.connect" in watched.log.read_text())
    command.send_signal(number)
    assert command.wait() != 0
    wait_for(lambda: not watched.processes())


def stored_runs():
    try:
        return column("SELECT flow_run_id FROM runs WHERE job = 'nightly'")
    except duckdb.Error:  # Not there yet, or being written.
        return []


def test_serve_runs_a_schedule_without_overlap_and_stops_everything(watched):
    Path("job.toml").write_text(
        'kind = "curves"\ninput = "days.csv"\njob = "nightly"\nmethod = "inner-product"\n[schedule]\ninterval = 3'
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Path("serve.log").open("w") as log:
        serve = subprocess.Popen([*SHOAL, "serve", "job.toml", "--port", str(port)], env=watched.env, stderr=log)
    wait_for(lambda: len(stored_runs()) >= 2 or serve.poll() is not None, seconds=240)
    assert serve.poll() is None, Path("serve.log").read_text()
    assert "<html" in httpx.get(f"http://127.0.0.1:{port}/", trust_env=False, follow_redirects=True).text

    adhoc = subprocess.Popen([*COMMAND, "--db", "adhoc.duckdb"], env=watched.env | {"ADHOC": "1"})
    while adhoc.poll() is None:
        assert len([found for found in watched.processes() if "ADHOC" in found.info["environ"]]) <= 1
    [flow_run_id] = column("SELECT flow_run_id FROM runs", "adhoc.duckdb")
    assert (
        httpx.get(f"http://127.0.0.1:{port}/api/flow_runs/{flow_run_id}", trust_env=False).json()["state_type"]
        == "COMPLETED"
    )

    serve.terminate()
    assert serve.wait(60) == 0
    assert watched.processes() == []
    spans = history(
        "SELECT start_time, end_time FROM flow_run WHERE deployment_id NOT NULL AND state_type = 'COMPLETED' ORDER BY 1"
    )
    assert len(spans) >= 2 and all(earlier[1] <= later[0] for earlier, later in pairwise(spans))
    watched.assert_only_loopback()


@pytest.mark.parametrize(
    ("schedule", "message"), [("", "has no [schedule]"), ('[schedule]\ncron = "at two"', "not a cron schedule")]
)
def test_serve_refuses_a_bad_schedule(shoal, schedule, message):
    Path("job.toml").write_text(f'kind = "curves"\ninput = "days.csv"\nmethod = "inner-product"\n{schedule}')
    assert message in shoal("serve", "job.toml", expect=2).err
