"""What an earlier release stored must open whole. Archives are never made again: see make_archive.py."""

import tarfile
from pathlib import Path

import pytest

from helpers import column, query
from shoal.schemas.tables import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_runs_load_and_their_models_still_give_their_labels(shoal, version):
    with tarfile.open(Path(__file__).parent / f"format-{version}.tar.xz") as archive:
        archive.extractall(filter="data")
    shoal("runs")
    jobs = column("SELECT job FROM latest_runs")
    assert sorted(jobs) == sorted(path.stem for path in Path().glob("*.csv")) and "waiting" in jobs
    for job in jobs:
        shoal("predict", job, f"{job}.csv", "--direct")
    labelled = "SELECT job, item, cluster FROM {} ORDER BY ALL"
    assert query(labelled.format("latest_predictions")) == query(labelled.format("latest_assignments"))
