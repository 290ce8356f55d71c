"""`shoal serve`: a Prefect server with its UI, and a runner for the jobs' schedules, until a signal stops them."""

import asyncio
import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout
from prefect.runner import Runner

from shoal.errors import InputError
from shoal.home import home_folder
from shoal.serving.child_server import ChildServer
from shoal.serving.connection import configured_url, using_own_server
from shoal.serving.deployments import deployment_for, register
from shoal.serving.endpoint import announced, served_endpoint, served_secret_file
from shoal.serving.proxies import proxies_for
from shoal.serving.reaper import ending_new_processes
from shoal.serving.served_job import ServedJob
from shoal.serving.server_version import check_server_version
from shoal.serving.sign_in import write_sign_in_file

STOP_SECONDS = 10
ALREADY_SERVING = "`shoal serve` is already running with this SHOAL_HOME: give it all the job files"
log = logging.getLogger("shoal")


@contextmanager
def _own_server(port: int) -> Iterator[ChildServer]:
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(home_folder("prefect") / "serve.lock").acquire(timeout=1))
        except Timeout:
            raise InputError(ALREADY_SERVING) from None
        server = ChildServer(served_secret_file(), full=True, port=port)
        stack.callback(server.stop)
        server.begin()
        server.wait_until_up()
        stack.enter_context(using_own_server(server.endpoint))
        stack.enter_context(announced(server.endpoint.port))
        log.info("Open %s for Prefect's UI.", write_sign_in_file(server.endpoint).as_uri())
        log.info("Or go to %s, with the password in %s.", server.endpoint.origin, served_secret_file())
        yield server


async def _run_schedules(jobs: list[ServedJob], server: ChildServer | None) -> None:
    # No prefetch: a run taken early would start early, and hold its job's only slot.
    runner = Runner(name="shoal", query_seconds=1, prefetch_seconds=0, limit=None)
    for job in jobs:
        await register(job, runner, own_server=server is not None)

    stopping = asyncio.Event()
    running = asyncio.create_task(runner.start())
    while not (runner.started or running.done()):
        await asyncio.sleep(0.05)
    for number in (signal.SIGINT, signal.SIGTERM):  # After the runner's own handler, which waits for runs to end.
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    log.info("Serving %d job(s). Stop with Ctrl-C or SIGTERM.", len(jobs))
    while not (stopping.is_set() or running.done()):
        if server and server.process.poll() is not None:
            raise RuntimeError(f"Prefect's server stopped: see {server.log}")
        await asyncio.sleep(0.2)
    if running.done():
        running.result()
        raise RuntimeError("Prefect's runner stopped by itself")
    # The runner can wait for ever on a run that was starting, so it gets a deadline and is then left.
    await asyncio.wait([asyncio.create_task(runner.astop()), running], timeout=STOP_SECONDS)


def supervise(jobs: list[ServedJob], port: int) -> None:
    for job in jobs:
        deployment_for(job)  # Refuses a bad schedule before the wait for a server.
    with ExitStack() as stack:
        server = None
        if url := configured_url():
            if (served := served_endpoint()) and served.is_at(url):
                raise InputError(ALREADY_SERVING)
            stack.enter_context(proxies_for(url))
            check_server_version()
        else:
            server = stack.enter_context(_own_server(port))
        stack.enter_context(ending_new_processes())
        asyncio.new_event_loop().run_until_complete(_run_schedules(jobs, server))
