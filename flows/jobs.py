"""Runs a job's flow with a given kind of runner, one run of a job at a time."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from pathlib import Path

from filelock import FileLock, Timeout

from shoal.engine.cache import RUN_PREFIX, scratch_folder
from shoal.engine.dask_pool import require_dask
from shoal.engine.job_runner import JobRunner
from shoal.engine.keys import digest_text
from shoal.engine.progress import Progress
from shoal.folders import working_folder
from shoal.home import home_folder
from shoal.kinds.job_model import build_method
from shoal.methods.registry import DEFAULT_METHODS
from shoal.readers.formats.files import input_files
from shoal.schemas.job import FitJob, Job
from shoal.store.database import check_destination
from shoal.tasks.summary import Summary

FLOWS = {"curves": "cluster_curves", "points": "cluster_points", "segment": "segment", "predict": "predict"}


@contextmanager
def _only_run(job: Job) -> Iterator[None]:
    identity = digest_text(str(Path(job.db).resolve()), job.name, str(job.kind == "predict"))
    lock = FileLock(home_folder("locks") / identity)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logging.getLogger("shoal").info("Waiting for another run of %s to finish.", job.name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def check_job(job: Job, *, input_due_later: bool = False) -> None:
    """Refuse what is plainly wrong before any work, or any wait for a server."""
    check_destination(Path(job.db))
    if isinstance(job, FitJob):
        if not input_due_later:
            input_files(job.read_options())
        if method := job.method or DEFAULT_METHODS.get(job.kind):
            build_method(job.kind, method, job.params())
    if job.dask:
        require_dask()


def run_job(job: Job, runner: Callable[[Path, Progress], AbstractContextManager[JobRunner]]) -> Summary:
    """`runner` is given a scratch folder and the progress display."""
    check_job(job)
    flow = getattr(import_module(f"shoal.flows.{job.kind}"), FLOWS[job.kind])
    progress = Progress()
    with (
        _only_run(job),
        working_folder(scratch_folder(), RUN_PREFIX) as scratch,
        progress.shown(),
        runner(scratch, progress) as run,
    ):
        summary: Summary = flow(job, run)
    return summary
