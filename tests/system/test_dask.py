"""Real Dask worker processes on loopback."""

import subprocess
import time

import pytest
from sklearn.metrics import adjusted_rand_score as ari

from helpers import SHOAL, labels, query, write_points
from shoal.datasets.points import blobs
from shoal.tasks.cache import values_folder

pytestmark = pytest.mark.xdist_group("prefect")


def test_two_workers_give_one_processs_result_even_if_one_is_killed(shoal, prefect, watched):
    points, truth = blobs(400_000, 4, 3)
    write_points("rows.parquet", points)
    arguments = ["points", "rows.parquet", "--method", "landmark", "--clusters", "3"]
    shoal(*arguments, "--direct", "--db", "direct.duckdb")

    command = subprocess.Popen([*SHOAL, *arguments, "--dask", "local"], env=watched.env | {"SHOAL_THREADS": "2"})
    while len(list(values_folder().iterdir())) < 16:  # Reading makes nine; the workers make the rest.
        assert command.poll() is None
        time.sleep(0.01)
    workers = [found for found in watched.processes() if "spawn_main" in " ".join(found.cmdline())]
    assert len(workers) == 2
    workers[0].kill()
    assert command.wait() == 0
    assert query("FROM assignments") == query("FROM assignments", "direct.duckdb")
    assert ari(truth, labels()) > 0.99
    assert [found for found in watched.processes() if "resource_tracker" not in " ".join(found.cmdline())] == []
    watched.assert_only_loopback()
