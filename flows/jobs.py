"""Runs a job's chain with a given kind of runner, one run of a job at a time."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from shoal.engine.cache import RUN_PREFIX, scratch_folder
from shoal.engine.job_runner import JobRunner
from shoal.engine.keys import digest_text
from shoal.engine.progress import Progress
from shoal.flows.curves import curves_chain
from shoal.flows.points import points_chain
from shoal.flows.predict import predict_chain
from shoal.flows.segment import segment_chain
from shoal.folders import working_folder
from shoal.home import home_folder
from shoal.kinds.job_model import build_method
from shoal.methods.registry import DEFAULT_METHODS
from shoal.readers.formats.files import input_files
from shoal.schemas.job import FitJob, Job, PredictJob
from shoal.serving.dask_pool import require_dask
from shoal.store.database import check_destination
from shoal.summary.text import Summary

Chain = Callable[[Any, JobRunner], Summary]  # Given a job of its own kind.
CHAINS: dict[str, Chain] = {
    "curves": curves_chain,
    "points": points_chain,
    "segment": segment_chain,
    "predict": predict_chain,
}

_is_checked = ContextVar("is_checked", default=False)


@contextmanager
def _only_run(job: Job) -> Iterator[None]:
    identity = digest_text(str(Path(job.db).resolve()), job.name, str(isinstance(job, PredictJob)))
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


@contextmanager
def checked(job: Job) -> Iterator[None]:
    """Check the job, unless the caller has: `launch` does before it waits for a server, and a deployment cannot."""
    if not _is_checked.get():
        check_job(job)
    token = _is_checked.set(True)
    try:
        yield
    finally:
        _is_checked.reset(token)


def run_job(chain: Chain, job: Job, runner: Callable[[Path, Progress], AbstractContextManager[JobRunner]]) -> Summary:
    """`runner` is given a scratch folder and the progress display."""
    progress = Progress()
    with (
        checked(job),
        _only_run(job),
        working_folder(scratch_folder(), RUN_PREFIX) as scratch,
        progress.shown(),
        runner(scratch, progress) as run,
    ):
        return chain(job, run)


def run_directly(job: Job) -> Summary:
    """`--direct`: the same chain, without Prefect."""
    return run_job(CHAINS[job.kind], job, lambda scratch, progress: nullcontext(JobRunner(scratch, progress)))
