"""Runs one job from this process. Imports are late, so that a server can start while they load."""

from typing import TYPE_CHECKING

from shoal.schemas.job import Job
from shoal.serving.connection import prefect_connection

if TYPE_CHECKING:
    from shoal.summary.text import Summary


def launch(job: Job) -> "Summary":
    if job.direct:
        from shoal.flows.jobs import CHAINS, run_job

        return run_job(CHAINS[job.kind], job)
    with prefect_connection() as connection:
        from shoal.flows.jobs import checked
        from shoal.flows.orchestrated import FLOWS

        with checked(job):
            if connection.is_starting:
                _warm_up()
            with connection.opened():
                flow = FLOWS[job.kind].with_options(flow_run_name=_literally(job.name))
                summary: Summary = flow(job.model_dump(exclude_defaults=True))
    return summary


def _warm_up() -> None:
    """Use the wait for a new server to load what the first steps would load."""
    import numpy as np

    from shoal.numerics.sampling import hash_rows
    from shoal.schemas.arrow import from_rows
    from shoal.schemas.results import check_table

    hash_rows(np.zeros((1, 1)), 0)
    check_table("metrics", from_rows("metrics", [{"run_id": 0, "name": "", "value": 0}]))


def _literally(name: str) -> str:
    """Prefect formats a run's name as a template."""
    return name.replace("{", "{{").replace("}", "}}")
