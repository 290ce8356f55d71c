"""The Dask cluster of `--dask local`, which nobody else on the machine can use.

Whoever can connect to a scheduler or a worker can run code in it. So both ends of every connection show a
certificate made for this run, and Dask's HTTP servers, which have no login, are not started.
"""

import logging
from pathlib import Path
from typing import Any

from distributed import Nanny, Scheduler, Security, SpecCluster, Worker

from shoal.serving.secret import write_private


class SchedulerWithoutHttp(Scheduler):
    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass


class WorkerWithoutHttp(Worker):
    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass


def _new_security(path: Path) -> Security:
    """In a file, since Dask would copy a key that it holds in memory to the system's temporary folder."""
    made = Security.temporary().get_tls_config_for_role("client")
    write_private(path, made["key"] + made["cert"])
    certificates = {f"tls_{role}_cert": str(path) for role in ("client", "scheduler", "worker")}
    keys = {f"tls_{role}_key": str(path) for role in ("client", "scheduler", "worker")}
    return Security(require_encryption=True, tls_ca_file=str(path), **certificates, **keys)


def local_cluster(workers: int, scratch: Path) -> SpecCluster:
    security = _new_security(scratch / "dask.pem")
    shared = {"host": "127.0.0.1", "protocol": "tls://", "security": security, "dashboard": False}
    # A nanny runs its worker as a process, and restarts it. Dask's threaded workers would probe a public address.
    nanny = {
        "worker_class": WorkerWithoutHttp,
        "nthreads": 1,
        "memory_limit": 1 / workers,
        "local_directory": str(scratch),
        "silence_logs": logging.ERROR,
        "env": {"SHOAL_THREADS": "1"},
    }
    return SpecCluster(
        scheduler={"cls": SchedulerWithoutHttp, "options": shared | {"port": 0}},
        workers={number: {"cls": Nanny, "options": shared | nanny} for number in range(workers)},
        security=security,
        silence_logs=logging.ERROR,
    )
