import os
from collections import namedtuple

import pytest

from shoal.cli.app import invoke

Outcome = namedtuple("Outcome", "status out err")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test touches the user's own Shoal or Prefect state."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PREFECT_API", "SHOAL_"))]:
            patch.delenv(name)
        patch.setenv("SHOAL_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        patch.setenv("SHOAL_LOCK_WAIT", "0.3")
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
