"""The embedded server and `shoal serve`, as separate processes."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from urllib.request import getproxies_environment

import duckdb
import httpx
import pytest
from packaging.version import Version
from playwright.sync_api import sync_playwright
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from helpers import INNER, SHOAL, column, query, wait_for
from shoal.errors import InputError
from shoal.serving.child_server import ChildServer
from shoal.serving.connection import prefect_connection
from shoal.serving.endpoint import announced, served_endpoint, served_secret_file
from shoal.serving.proxies import proxies_for
from shoal.serving.secret import new_secret

pytestmark = pytest.mark.xdist_group("servers")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
COMMAND = [*SHOAL, "curves", "days.csv", *INNER, "--clusters", "3"]
JOB = """kind = "curves"
input = "days.csv"
job = "nightly"
method = "inner-product"
clusters = 3
[schedule]
interval = 3"""


def history(sql, *params):
    with closing(sqlite3.connect(Path(os.environ["SHOAL_HOME"], "prefect", "prefect.db"))) as connection:
        return connection.execute(sql, params).fetchall()


def assert_guarded(endpoint):
    login = tuple(endpoint.secret.split(":"))

    def status(auth, **headers):
        return httpx.post(f"{endpoint.url}/flows/count", auth=auth, headers=headers, trust_env=False).status_code

    assert status(login) == status(login, origin=endpoint.origin) == 200
    assert status(login, host="localhost:1", origin="http://localhost:1") == 200  # As through a tunnel.
    assert status(None) == status(("shoal", "guess")) == 401
    assert status(login, host="other.test") == status(login, host="other.test", origin="http://other.test") == 400
    assert {status(login, origin=origin) for origin in ("http://other.test", "http://127.0.0.1:1", "null")} == {403}

    def subscribe(token, host="127.0.0.1", origin=None):
        with (
            socket.create_connection(("127.0.0.1", endpoint.port)) as line,
            connect(f"ws://{host}/api/events/in", sock=line, origin=origin, subprotocols=["prefect"]) as websocket,
        ):
            websocket.send(json.dumps({"type": "auth", "token": token}))
            return json.loads(websocket.recv())["type"]

    assert subscribe(endpoint.secret) == "auth_success"
    with pytest.raises(ConnectionClosed):
        subscribe("guess")
    with pytest.raises(InvalidStatus, match="400"):
        subscribe(endpoint.secret, host="other.test")
    with pytest.raises(InvalidStatus, match="403"):
        subscribe(endpoint.secret, origin="http://other.test")


def test_an_embedded_server_refuses_strangers(prefect_endpoint):
    assert_guarded(prefect_endpoint)


def test_an_embedded_server_records_every_task_calls_nobody_and_leaves_no_process(watched):
    done = subprocess.run(COMMAND, env=watched.env, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr and "Warning" not in done.stderr, done.stderr
    assert not watched.home.exists()
    assert watched.processes() == []
    [flow_run_id] = column("SELECT flow_run_id FROM runs")
    recorded = history("SELECT name FROM task_run WHERE flow_run_id = ? AND state_type = 'COMPLETED'", flow_run_id)
    assert sorted(recorded) == sorted(query("SELECT step FROM run_steps"))
    watched.assert_only_loopback()

    refused = subprocess.run([*COMMAND, "--values", "watts"], env=watched.env, capture_output=True, text=True)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1), refused.stderr


@pytest.mark.parametrize("number", [pytest.param(signal.SIGTERM, marks=pytest.mark.long), signal.SIGKILL])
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


def assert_ui_opens(endpoint, sign_in_file):
    with sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *offline])
        page, asked = browser.new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(sign_in_file.as_uri(), wait_until="commit")
        page.get_by_role("link", name="Deployments").first.click(timeout=120_000)
        page.get_by_text("nightly").first.wait_for(timeout=120_000)
        assert [url for url in asked if not url.startswith((endpoint.origin, "file:", "data:", "blob:"))] == []


def test_serve_runs_a_schedule_without_overlap_behind_its_secret_and_stops_everything(watched):
    Path("job.toml").write_text(JOB)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Path("serve.log").open("w") as log:
        command = [*SHOAL, "serve", "job.toml", "--port", str(port)]
        serve = subprocess.Popen(command, env=watched.env, stdout=log, stderr=log)
    wait_for(lambda: len(stored_runs()) >= 2 or serve.poll() is not None, seconds=240)
    assert serve.poll() is None, Path("serve.log").read_text()
    endpoint, sign_in_file = served_endpoint(), served_secret_file().with_name("open.html")
    assert_guarded(endpoint)
    if CHROMIUM:
        assert_ui_opens(endpoint, sign_in_file)
    password = endpoint.secret.split(":")[1]
    assert password not in str([found.info["cmdline"] for found in watched.processes()])

    adhoc = subprocess.Popen([*COMMAND, "--db", "adhoc.duckdb"], env=watched.env | {"ADHOC": "1"})
    while adhoc.poll() is None:
        assert len([found for found in watched.processes() if "ADHOC" in found.info["environ"]]) <= 1
        time.sleep(0.1)
    [flow_run_id] = column("SELECT flow_run_id FROM runs", "adhoc.duckdb")
    assert history("SELECT state_type FROM flow_run WHERE id = ?", flow_run_id) == [("COMPLETED",)]

    serve.terminate()
    assert serve.wait(60) == 0
    assert watched.processes() == []
    assert served_endpoint() is None
    written = [Path("serve.log"), *(path for path in sign_in_file.parent.iterdir() if path.is_file())]
    assert [path for path in written if password.encode() in path.read_bytes()] == [served_secret_file()]
    assert {path.stat().st_mode & 0o777 for path in (served_secret_file(), sign_in_file)} == {0o600}
    spans = history(
        "SELECT start_time, end_time FROM flow_run WHERE deployment_id NOT NULL AND state_type = 'COMPLETED' ORDER BY 1"
    )
    assert len(spans) >= 2 and all(earlier[1] <= later[0] for earlier, later in pairwise(spans))
    watched.assert_only_loopback()


@pytest.mark.long
def test_a_killed_serve_takes_its_runs_with_it(prefect, watched):
    Path("job.toml").write_text(JOB)
    serve = subprocess.Popen([*SHOAL, "serve", "job.toml"], env=watched.env, stderr=subprocess.DEVNULL)
    runs = wait_for(lambda: [found for found in watched.processes() if "prefect.engine" in str(found.info["cmdline"])])
    runs[0].suspend()  # So it would never end by itself.
    serve.kill()
    serve.wait()
    wait_for(lambda: not watched.processes())
    watched.assert_only_loopback()


def test_serve_refuses_a_server_that_is_too_old_for_its_runner(shoal, prefect, monkeypatch):
    monkeypatch.setattr("shoal.serving.server_version.OLDEST_SERVER", Version("99"))
    Path("job.toml").write_text(JOB)
    assert "needs 99 or later" in shoal("serve", "job.toml", expect=2).err


def test_serves_secret_goes_to_its_own_address_alone(tmp_path, monkeypatch):
    from prefect.settings import get_current_settings, temporary_settings

    def settings_under(configured):
        with temporary_settings({"api.url": configured}), prefect_connection() as connection, connection.opened():
            api = get_current_settings().api
            return api.url, api.auth_string and api.auth_string.get_secret_value()

    monkeypatch.setenv("SHOAL_HOME", str(tmp_path))
    secret = new_secret(served_secret_file())
    with announced(1):
        assert settings_under(None) == settings_under("http://localhost:1/api/") == ("http://127.0.0.1:1/api", secret)
        assert settings_under("http://127.0.0.1:2/api") == ("http://127.0.0.1:2/api", None)


def test_a_server_elsewhere_keeps_its_proxy_if_it_is_of_a_known_kind(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    with proxies_for("https://prefect.test/api"):
        assert getproxies_environment() == {"all": "socks5://127.0.0.1:1"}
    monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:1")
    with pytest.raises(InputError, match="proxy settings"), proxies_for("https://prefect.test/api"):
        pass


@pytest.mark.parametrize(
    ("schedule", "message"), [("", "has no [schedule]"), ('[schedule]\ncron = "at two"', "not a cron schedule")]
)
def test_serve_refuses_a_bad_schedule(shoal, schedule, message):
    Path("job.toml").write_text(f'kind = "curves"\ninput = "days.csv"\nmethod = "inner-product"\n{schedule}')
    assert message in shoal("serve", "job.toml", expect=2).err


@pytest.mark.long
def test_serves_server_drops_the_runs_that_ended_over_a_month_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOAL_HOME", str(tmp_path / "home"))

    @contextmanager
    def serving():
        server = ChildServer(tmp_path / "secret", full=True)
        try:
            server.begin()
            server.wait_until_up()
            yield httpx.Client(
                base_url=server.endpoint.url, auth=tuple(server.endpoint.secret.split(":")), trust_env=False
            )
        finally:
            server.stop()

    with serving() as client:
        flow = client.post("/flows/", json={"name": "old"}).json()["id"]
        for days in (40, 20):
            client.post("/flow_runs/", json={"flow_id": flow, "name": str(days), "state": {"type": "COMPLETED"}})
    with sqlite3.connect(tmp_path / "home/prefect/prefect.db") as database:
        database.execute("UPDATE flow_run SET end_time = datetime('now', '-' || name || ' days') || '.000000'")
    with serving() as client:
        wait_for(lambda: [run["name"] for run in client.post("/flow_runs/filter").json()] == ["20"], seconds=60)
