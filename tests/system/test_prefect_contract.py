"""What `shoal.serving.prefect_internals` and the guard rely on. All of it must hold before Prefect's pin moves."""

import ast
import inspect
import os
import re
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import httpx
import pytest

import shoal
from shoal.serving import prefect_internals
from shoal.serving.prefect_internals import settings_serialised_once

pytestmark = pytest.mark.xdist_group("prefect")
ROOT = Path(__file__).parents[2]
INTERNAL = re.compile(r"prefect\.(server|events\.worker|logging\.handlers|(.*\.)?_(?!_))")


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_one_module_imports_prefects_internals():
    folders = os.walk(Path(shoal.__file__).parent, followlinks=True)
    files = [Path(folder, name) for folder, _, names in folders for name in names if name.endswith(".py")]
    users = [path for path in files if any(map(INTERNAL.match, imported_names(path)))]
    assert users == [Path(prefect_internals.__file__)]


def test_the_pin_allows_only_the_minor_version_under_test():
    import prefect

    major, minor = map(int, prefect.__version__.split(".")[:2])
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert f"prefect>={major}.{minor},<{major}.{minor + 1}" in dependencies


def test_sending_events_returns_when_the_logs_are_on_the_server(prefect):
    from prefect import flow, get_run_logger
    from prefect.client.schemas.filters import LogFilter
    from prefect.events.worker import EventsWorker

    state = flow(lambda: get_run_logger().info("last words"), name="contract")(return_state=True)
    prefect_internals.send_events()
    logs = prefect.read_logs(LogFilter(flow_run_id={"any_": [state.state_details.flow_run_id]}))
    assert "last words" in [log.message for log in logs]
    assert {"timeout", "at_exit"} <= set(inspect.signature(EventsWorker.drain_all).parameters)


def test_the_server_keeps_its_history_in_the_file_that_was_prepared(prefect_endpoint):
    login = tuple(prefect_endpoint.secret.split(":"))
    httpx.post(f"{prefect_endpoint.url}/flows/", json={"name": "kept"}, auth=login, trust_env=False).raise_for_status()
    with closing(sqlite3.connect(Path(os.environ["SHOAL_HOME"], "prefect", "prefect.db"))) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() != (0,)
        assert connection.execute("SELECT count(*) FROM flow WHERE name = 'kept'").fetchone() == (1,)


def test_only_the_health_checks_answer_without_the_secret(prefect_endpoint):
    login = tuple(prefect_endpoint.secret.split(":"))
    with httpx.Client(base_url=prefect_endpoint.url, trust_env=False, timeout=120) as client:
        paths = client.get("/openapi.json", auth=login).json()["paths"]
        routes = [(method, re.sub(r"{.*?}", "x", path)) for path, methods in paths.items() for method in methods]
        answering = {route for route in routes if client.request(*route).status_code != 401}
    assert len(routes) > 100 and answering == {("get", "/health"), ("get", "/ready")}


def test_the_ui_keeps_its_password_where_the_sign_in_page_puts_it():
    import prefect

    scripts = Path(prefect.__file__).parent.glob("server/ui*/assets/*.js")
    assert any(prefect_internals.UI_PASSWORD_KEY.encode() in script.read_bytes() for script in scripts)


def test_settings_that_are_dumped_once_are_what_prefect_would_send(prefect):
    from prefect.context import serialize_context

    usual = serialize_context()["settings_context"]
    with settings_serialised_once():
        first, second = (serialize_context()["settings_context"] for _ in range(2))
    assert first is second and first == usual
