"""A job file as a Prefect deployment whose runs never overlap or pile up."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Interval, Schedule
from prefect.states import Cancelled, Crashed

from shoal.errors import InputError
from shoal.flows import orchestrated
from shoal.flows.jobs import FLOWS, check_job
from shoal.schemas.job import Job


def _schedule(path: Path, job: Job) -> Schedule:
    assert job.schedule is not None
    try:
        if job.schedule.cron:
            return Cron(job.schedule.cron, timezone=job.schedule.timezone)
        return Interval(timedelta(seconds=job.schedule.interval or 0), timezone=job.schedule.timezone)
    except ValueError:
        raise InputError(f"{path}: {job.schedule.cron!r} is not a cron schedule such as '0 2 * * *'") from None


def deployment_for(path: Path, job: Job) -> RunnerDeployment:
    """Each run reads the file anew, so only a change of schedule needs a restart."""
    try:
        check_job(job, input_due_later=True)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return RunnerDeployment.from_entrypoint(
        f"{orchestrated.__name__}.{FLOWS[job.kind]}",
        name=re.sub(r"[/%&<>]|\.py$", "-", job.name),
        schedule=_schedule(path, job),
        parameters={"job": str(path)},
        # A run that falls due while another is under way is cancelled, not queued.
        concurrency_limit=ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW),
    )


async def release_stale_runs(deployment_id: UUID, *, own_server: bool) -> None:
    """After an outage, keep only the newest missed run, and free what a killed `serve` still holds."""
    own = DeploymentFilter.model_validate({"id": {"any_": [deployment_id]}})
    states = ["SCHEDULED", "PENDING", "RUNNING", "CANCELLING"] if own_server else ["SCHEDULED"]
    due = {"state": {"type": {"any_": states}}, "expected_start_time": {"before_": datetime.now(UTC)}}
    async with get_client() as client:
        runs = await client.read_flow_runs(deployment_filter=own, flow_run_filter=FlowRunFilter.model_validate(due))
        missed = sorted(
            (run for run in runs if run.state and run.state.is_scheduled()),
            key=lambda run: str(run.expected_start_time),
        )
        for run in runs:
            if run not in missed:
                await client.set_flow_run_state(run.id, Crashed(message="Its runner was killed."), force=True)
            elif run is not missed[-1]:
                await client.set_flow_run_state(run.id, Cancelled(message="A later run takes its place."), force=True)
        if own_server:  # Its leases were in its memory, so nothing else would ever free the slot.
            await client.update_global_concurrency_limit(
                f"deployment:{deployment_id}", GlobalConcurrencyLimitUpdate(active_slots=0)
            )
