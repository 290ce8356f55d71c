import os
from collections import namedtuple

import pytest

from shoal.cli.app import invoke
from shoal.serving.child_server import embedded_server
from shoal.serving.connection import using_own_server

Outcome = namedtuple("Outcome", "status out err")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test touches the user's own Shoal or Prefect state."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PREFECT_API", "SHOAL_", "PG", "AWS_"))]:
            patch.delenv(name)
        patch.setenv("SHOAL_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        patch.setenv("SHOAL_LOCK_WAIT", "0.3")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture
def shoal(tmp_path, monkeypatch, capsys):
    """Runs the command line inside this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, expect=0):
        capsys.readouterr()
        outcome = Outcome(invoke([str(argument) for argument in arguments]), *capsys.readouterr())
        assert outcome.status == expect, outcome.err
        return outcome

    return run


@pytest.fixture(scope="session")
def prefect_endpoint():
    with embedded_server() as server:
        server.begin()
        server.wait_until_up()
        yield server.endpoint


@pytest.fixture(scope="session")
def prefect_url(prefect_endpoint):
    return prefect_endpoint.url


@pytest.fixture
def prefect(prefect_endpoint, prefect_url, tmp_path, monkeypatch):
    """A client of a real Prefect server, which commands see as the user's own. The cache starts empty."""
    from prefect import get_client

    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", prefect_endpoint.secret)
    monkeypatch.setenv("SHOAL_HOME", str(tmp_path / "home"))
    with using_own_server(prefect_endpoint), get_client(sync_client=True) as client:
        yield client
