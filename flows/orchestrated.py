"""The Prefect flows. Each takes a job: the path of a job file, or its options."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect import Flow, State, flow, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.states import Completed

from shoal.engine.cache import trim_cache
from shoal.engine.progress import Progress
from shoal.errors import InputError
from shoal.flows.curves import curves_chain
from shoal.flows.jobs import Chain, run_job
from shoal.flows.points import points_chain
from shoal.flows.predict import predict_chain
from shoal.flows.segment import segment_chain
from shoal.flows.stages import stage_of
from shoal.home import cache_limit
from shoal.schemas.job import Job, load_job, parse_job
from shoal.serving.dask_pool import dask_pool
from shoal.serving.logins import hiding_passwords, logged_in
from shoal.serving.prefect_runner import PrefectRunner
from shoal.summary.text import Summary


@hiding_passwords
@flow(name="cluster-curves", persist_result=False)
def cluster_curves(job: str | dict[str, Any]) -> State[Summary]:
    """Groups curves by their shape."""
    return _run_as_tasks(curves_chain, _read_job(job, "curves"))


@hiding_passwords
@flow(name="cluster-points", persist_result=False)
def cluster_points(job: str | dict[str, Any]) -> State[Summary]:
    """Groups the rows of a table."""
    return _run_as_tasks(points_chain, _read_job(job, "points"))


@hiding_passwords
@flow(name="segment", persist_result=False)
def segment(job: str | dict[str, Any]) -> State[Summary]:
    """Splits sequences into phases."""
    return _run_as_tasks(segment_chain, _read_job(job, "segment"))


@hiding_passwords
@flow(name="predict", persist_result=False)
def predict(job: str | dict[str, Any]) -> State[Summary]:
    """Labels new data with a job's live model."""
    return _run_as_tasks(predict_chain, _read_job(job, "predict"))


FLOWS: dict[str, Flow[..., Any]] = {
    "curves": cluster_curves,
    "points": cluster_points,
    "segment": segment,
    "predict": predict,
}


def _read_job(given: str | dict[str, Any], kind: str) -> Job:
    job = load_job(Path(given)) if isinstance(given, str) else parse_job(given, Path.cwd())
    if job.kind != kind:
        raise InputError(f"the flow {FLOWS[kind].name} runs {kind} jobs, and {job.name} is a {job.kind} job")
    return job


def _run_as_tasks(chain: Chain, job: Job) -> State[Summary]:
    @contextmanager
    def runner(scratch: Path, progress: Progress) -> Iterator[PrefectRunner]:
        with logged_in(job.secret), dask_pool(job.dask, scratch) as pool:
            yield PrefectRunner(scratch, progress, stage_of, pool)

    limit = cache_limit()
    try:
        summary = run_job(chain, job, runner)
    finally:
        trim_cache(limit)
    create_markdown_artifact(summary.markdown(), key="shoal-summary", description="What the run found")
    if summary.waiting:
        get_run_logger().warning("The run is saved and waits to be loaded: %s.", summary.waiting)
    # An automation can alert on the event prefect.flow-run.NAME. Callers get the summary either way.
    name = "HeldBack" if summary.held else "ChecksFailed" if summary.failed_checks else "Completed"
    return Completed(name=name, data=summary)
