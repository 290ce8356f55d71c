"""Real Dask worker processes on loopback."""

import socket
import ssl
import subprocess
import time

import numpy as np
import psutil
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from helpers import SHOAL, labels, query, write_points
from shoal.datasets.points import blobs
from shoal.engine.cache import values_folder

pytestmark = pytest.mark.xdist_group("prefect")


def listening_ports(processes):
    connections = [connection for process in processes for connection in process.net_connections("tcp")]
    return [connection.laddr.port for connection in connections if connection.status == psutil.CONN_LISTEN]


def assert_asks_for_a_certificate(port):
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    # Plain Dask or HTTP would fail the handshake itself. Under TLS 1.3 the refusal comes after it.
    with context.wrap_socket(socket.create_connection(("127.0.0.1", port), timeout=60)) as connection:
        try:
            greeting = connection.recv(1)
        except (ssl.SSLError, ConnectionError):
            greeting = b""
    assert greeting == b""


@pytest.mark.long
def test_two_private_workers_give_one_processs_result_even_if_one_is_killed(shoal, prefect, watched):
    points, truth = blobs(400_000, 4, 3)
    for part, own in enumerate(np.split(points, 4)):
        write_points(f"rows{part}.parquet", own)
    arguments = ["points", "rows*.parquet", "--method", "landmark", "--clusters", "3"]
    shoal(*arguments, "--direct", "--db", "direct.duckdb")

    command = subprocess.Popen([*SHOAL, *arguments, "--dask", "local"], env=watched.env | {"SHOAL_THREADS": "2"})
    while len(list(values_folder().iterdir())) < 16:  # The workers are at it.
        assert command.poll() is None
        time.sleep(0.01)
    workers = [found for found in watched.processes() if "spawn_main" in " ".join(found.cmdline())]
    assert len(workers) == 2
    ports = listening_ports(watched.processes())
    assert len(ports) == 5  # The scheduler, and each worker with its nanny.
    for port in ports:
        assert_asks_for_a_certificate(port)
    workers[0].kill()
    assert command.wait() == 0
    assert query("FROM assignments") == query("FROM assignments", "direct.duckdb")
    assert ari(truth, labels()) > 0.99
    assert [found for found in watched.processes() if "resource_tracker" not in " ".join(found.cmdline())] == []
    watched.assert_only_loopback()
