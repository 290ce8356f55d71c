"""The Prefect flows. Each takes a job: the path of a job file, or its options."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect import Flow, flow, get_run_logger
from prefect.artifacts import create_markdown_artifact

from shoal.engine.cache import trim_cache
from shoal.engine.dask_pool import dask_pool
from shoal.engine.prefect_runner import PrefectRunner
from shoal.engine.progress import Progress
from shoal.errors import InputError
from shoal.flows.jobs import run_job
from shoal.home import cache_limit
from shoal.schemas.job import Job, load_job, parse_job
from shoal.tasks.summary import Summary


def _as_job(job: str | dict[str, Any]) -> Job:
    return load_job(Path(job)) if isinstance(job, str) else parse_job(job, Path.cwd())


def _make_flow(kind: str, name: str) -> Flow[..., Summary]:
    @flow(name=name, persist_result=False, description=f"Runs a Shoal job of the kind {kind}.")
    def run(job: str | dict[str, Any]) -> Summary:
        parsed, limit = _as_job(job), cache_limit()
        if parsed.kind != kind:
            raise InputError(f"the flow {name} runs {kind} jobs, and {parsed.name} is a {parsed.kind} job")

        @contextmanager
        def runner(scratch: Path, progress: Progress) -> Iterator[PrefectRunner]:
            with dask_pool(parsed.dask, scratch) as pool:
                yield PrefectRunner(scratch, progress, pool)

        try:
            summary = run_job(parsed, runner)
        finally:
            trim_cache(limit)
        create_markdown_artifact(summary.markdown(), key="shoal-summary", description="What the run found")
        if summary.waiting:
            get_run_logger().warning("The run is saved and waits to be loaded: %s.", summary.waiting)
        return summary

    return run


cluster_curves = _make_flow("curves", "cluster-curves")
cluster_points = _make_flow("points", "cluster-points")
segment = _make_flow("segment", "segment")
predict = _make_flow("predict", "predict")
