"""`shoal serve`: a Prefect server with its UI, a deployment per job file, and a runner for their schedules."""

import asyncio
import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import Timeout

from shoal.errors import InputError
from shoal.schemas.job import Job, load_job
from shoal.tasks.server import ChildServer, configured_url, serving_address_file, serving_lock, using_own_server

GRACE_SECONDS = 10
log = logging.getLogger("shoal")


def _load_jobs(files: list[Path]) -> dict[Path, Job]:
    jobs = {path.absolute(): load_job(path) for path in files}
    names: dict[tuple[str, str], Path] = {}
    for path, job in jobs.items():
        if job.schedule is None:
            raise InputError(f"{path} has no [schedule]: add one with cron or interval, or use `shoal run`")
        if (other := names.setdefault((job.kind, job.name), path)) != path:
            raise InputError(f"{other} and {path} both name the job {job.name!r}")
    return jobs


@contextmanager
def _own_server(port: int) -> Iterator[ChildServer]:
    with ExitStack() as stack:
        try:
            stack.enter_context(serving_lock().acquire(timeout=1))
        except Timeout:
            raise InputError(
                "`shoal serve` is already running with this SHOAL_HOME: give it all the job files"
            ) from None
        serving_address_file().unlink(missing_ok=True)
        server = ChildServer(full=True, port=port)
        stack.callback(server.stop)
        server.begin()
        server.wait_until_up()
        stack.enter_context(using_own_server(server.url))
        serving_address_file().write_text(server.url)
        stack.callback(serving_address_file().unlink, missing_ok=True)
        log.info("Prefect's UI is at %s", server.origin)
        yield server


def _stop_runs(spared: set[int]) -> None:
    """Stop every process started for a run, with all that it started."""
    children = [child for child in psutil.Process().children(recursive=True) if child.pid not in spared]
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for child in children:
            with suppress(psutil.NoSuchProcess):
                stop(child)
        _, children = psutil.wait_procs(children, timeout=GRACE_SECONDS)


async def _run_schedules(deployments: list[Any], server: ChildServer | None) -> None:
    from prefect.runner import Runner

    from shoal.flows.deploying import release_stale_runs

    # No prefetch: a run taken early would start early, and hold its job's only slot.
    runner = Runner(name="shoal", query_seconds=1, prefetch_seconds=0, limit=None)
    for deployment in deployments:
        deployment_id = await runner.aadd_deployment(deployment)
        await release_stale_runs(deployment_id, own_server=server is not None)
    log.info("Serving %d job(s). Stop with Ctrl-C or SIGTERM.", len(deployments))

    stopping = asyncio.Event()
    running = asyncio.create_task(runner.start())
    while not (runner.started or running.done()):
        await asyncio.sleep(0.05)
    for number in (signal.SIGINT, signal.SIGTERM):  # After the runner's own handler, which waits for runs to end.
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    while not (stopping.is_set() or running.done()):
        if server and server.process.poll() is not None:
            raise RuntimeError(f"Prefect's server stopped: see {server.log}")
        await asyncio.sleep(0.2)
    if running.done():
        running.result()
        raise RuntimeError("Prefect's runner stopped by itself")
    # The runner can wait for ever on a run that was starting, so it gets a deadline and is then left.
    await asyncio.wait([asyncio.create_task(runner.astop()), running], timeout=GRACE_SECONDS)


def serve_jobs(files: list[Path], port: int) -> None:
    jobs = _load_jobs(files)
    from shoal.flows.deploying import deployment_for

    deployments = [deployment_for(path, job) for path, job in jobs.items()]
    with ExitStack() as stack:
        server = None if configured_url() else stack.enter_context(_own_server(port))
        stack.callback(_stop_runs, {server.process.pid} if server else set())
        asyncio.new_event_loop().run_until_complete(_run_schedules(deployments, server))
