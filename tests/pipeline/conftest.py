import shutil

import pytest

from helpers import INNER, Analyst, write_curves
from shoal.cli.app import invoke
from shoal.datasets.curves import peaks


@pytest.fixture(scope="session")
def _stored_and_waiting(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    command = ["curves", str(folder / "days.csv"), *INNER, "--direct", "--db", str(folder / "shoal.duckdb")]
    write_curves(folder / "days.csv", peaks(90, length=24)[0])
    assert invoke(command) == 0
    with Analyst(folder / "shoal.duckdb"):
        for more in (["--clusters", "2"], [], ["--job", "other"]):
            assert invoke([*command, *more]) == 75
    return folder


@pytest.fixture
def waiting(shoal, tmp_path, _stored_and_waiting):
    """A database with a fit of `days`. Gives the folders of two refits and a fit of `other`, which wait."""
    shutil.copytree(_stored_and_waiting, tmp_path, dirs_exist_ok=True)
    return sorted(tmp_path.glob("*.waiting-*"))


@pytest.fixture
def stored(waiting):
    """That database alone."""
    for folder in waiting:
        shutil.rmtree(folder)
