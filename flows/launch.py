"""Runs one job from this process. Imports are late, so that a server can start while they load."""

from contextlib import nullcontext
from importlib import import_module
from typing import TYPE_CHECKING

from shoal.schemas.job import Job
from shoal.tasks.server import prefect_server

if TYPE_CHECKING:
    from shoal.tasks.summary import Summary


def launch(job: Job) -> "Summary":
    if job.direct:
        from shoal.flows.jobs import run_job
        from shoal.tasks.job_runner import JobRunner

        return run_job(job, lambda scratch, progress: nullcontext(JobRunner(scratch, progress)))
    with prefect_server() as server:
        from shoal.flows import orchestrated
        from shoal.flows.jobs import FLOWS, check_job

        check_job(job)
        import_module(f"shoal.flows.{job.kind}")
        with server.connected():
            flow = getattr(orchestrated, FLOWS[job.kind]).with_options(flow_run_name=_literally(job.name))
            summary: Summary = flow(job.model_dump(exclude_defaults=True))
    return summary


def _literally(name: str) -> str:
    """Prefect formats a run's name as a template."""
    return name.replace("{", "{{").replace("}", "}}")
