"""Runs a job's chain with a given kind of runner, one run of a job at a time."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from shoal.addresses import IN_MEMORY
from shoal.engine.cache import RUN_PREFIX, scratch_folder
from shoal.engine.job_runner import JobRunner
from shoal.engine.keys import digest_text
from shoal.engine.progress import Progress
from shoal.errors import require_extra
from shoal.flows.curves import curves_chain
from shoal.flows.points import points_chain
from shoal.flows.predict import predict_chain
from shoal.flows.segment import segment_chain
from shoal.folders import working_folder
from shoal.home import home_folder
from shoal.kinds.job_model import build_method
from shoal.methods.registry import DEFAULT_METHODS
from shoal.readers.origins import check_input
from shoal.schemas.job import FitJob, Job, PredictJob
from shoal.store.database import check_destination
from shoal.summary.text import Summary, summarise
from shoal.tasks.ingest import NothingNew
from shoal.tasks.persist import Outcome

Chain = Callable[..., Outcome]  # Given a job of its own kind, a runner, and perhaps a table to read.
MakeRunner = Callable[[Path, Progress], AbstractContextManager[JobRunner]]  # Given a scratch folder.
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
    if job.stores:
        check_destination(Path(job.db))
    if isinstance(job, FitJob):
        if job.input != IN_MEMORY:
            check_input(job.read_options(), due_later=input_due_later)
        if method := job.method or DEFAULT_METHODS.get(job.kind):
            build_method(job.kind, method, job.params())
    if job.dask:
        require_extra("dask", "prefect_dask", "--dask")


@contextmanager
def checked(job: Job) -> Iterator[None]:
    """Check the job, unless the caller has: `launch` does before it waits for a server, and a deployment cannot."""
    if not _is_checked.get():
        check_job(job)
    token = _is_checked.set(True)
    try:
        with job.with_passwords():
            yield
    finally:
        _is_checked.reset(token)


@contextmanager
def _scratch_for(job: Job) -> Iterator[Path]:
    """A job that stores nothing leaves no trace, and need not wait for another."""
    if job.stores:
        with _only_run(job), working_folder(scratch_folder(), RUN_PREFIX) as folder:
            yield folder
    else:
        with TemporaryDirectory(prefix="shoal-") as name:
            yield Path(name)


@contextmanager
def running(job: Job, runner: MakeRunner | None = None) -> Iterator[JobRunner]:
    """Without a `runner`, it is `--direct`."""
    progress = Progress()
    with (
        checked(job),
        _scratch_for(job) as scratch,
        progress.shown(),
        runner(scratch, progress) if runner else nullcontext(JobRunner(scratch, progress)) as run,
    ):
        yield run


def run_job(chain: Chain, job: Job, runner: MakeRunner | None = None) -> Summary:
    try:
        with running(job, runner) as run:
            return summarise(*chain(job, run))
    except NothingNew:
        return Summary(f"{job.name}: every file of {job.input} has been labelled, so nothing was stored.")
