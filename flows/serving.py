"""`shoal serve`: checks the job files, and hands each with its flow to `shoal.serving`."""

from pathlib import Path

from shoal.errors import InputError
from shoal.flows.jobs import check_job
from shoal.schemas.job import Schedule, load_job
from shoal.serving.prefect_home import provide_prefect_home
from shoal.serving.served_job import ServedJob


def _read_served_job(path: Path) -> tuple[str, str, Schedule]:
    """Its kind, name and schedule."""
    job = load_job(path)
    if job.schedule is None:
        raise InputError(f"{path} has no [schedule]: add one with cron or interval, or use `shoal run`")
    try:
        check_job(job, input_due_later=True)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return job.kind, job.name, job.schedule


def serve_jobs(files: list[Path], port: int) -> None:
    found: dict[tuple[str, str], tuple[Path, Schedule]] = {}
    for file in files:
        kind, name, schedule = _read_served_job(file)
        other, _ = found.setdefault((kind, name), (file.absolute(), schedule))
        if other != file.absolute():
            raise InputError(f"{other} and {file.absolute()} both name the job {name!r}")

    provide_prefect_home()
    # These import Prefect, which needs its home.
    from shoal.flows import orchestrated
    from shoal.serving.supervisor import supervise

    jobs = [
        ServedJob(path, name, schedule, f"{orchestrated.__name__}.{orchestrated.FLOWS[kind].fn.__name__}")
        for (kind, name), (path, schedule) in found.items()
    ]
    supervise(jobs, port)
