"""`shoal serve`: checks the job files, and hands each with its flow to `shoal.serving`."""

from pathlib import Path

from shoal.errors import InputError
from shoal.flows.jobs import FLOWS, check_job
from shoal.schemas.job import load_job
from shoal.serving.prefect_home import provide_prefect_home
from shoal.serving.served_job import ServedJob


def _served_job(path: Path) -> ServedJob:
    job = load_job(path)
    if job.schedule is None:
        raise InputError(f"{path} has no [schedule]: add one with cron or interval, or use `shoal run`")
    try:
        check_job(job, input_due_later=True)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return ServedJob(path.absolute(), job.name, job.schedule, f"shoal.flows.orchestrated.{FLOWS[job.kind]}")


def serve_jobs(files: list[Path], port: int) -> None:
    jobs: dict[tuple[str, str], ServedJob] = {}
    for job in map(_served_job, files):
        other = jobs.setdefault((job.entrypoint, job.name), job)
        if other.path != job.path:
            raise InputError(f"{other.path} and {job.path} both name the job {job.name!r}")

    provide_prefect_home()
    from shoal.serving.supervisor import supervise  # Imports Prefect, which needs its home.

    supervise(list(jobs.values()), port)
