"""A job file as a Prefect deployment whose runs never overlap, and whose schedule carries on across restarts."""

import re
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import IntervalSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron, Interval, Schedule

from shoal.errors import InputError
from shoal.serving.outages import catch_up, close_abandoned_runs, drop_backlog
from shoal.serving.served_job import ServedJob


def _schedule(job: ServedJob, anchor: datetime | None) -> Schedule:
    rule = job.schedule
    if rule.interval:
        return Interval(timedelta(seconds=rule.interval), anchor_date=anchor, timezone=rule.timezone)
    try:
        return Cron(rule.cron or "", timezone=rule.timezone)
    except ValueError:
        raise InputError(f"{job.path}: {rule.cron!r} is not a cron schedule such as '0 2 * * *'") from None


def deployment_for(job: ServedJob, anchor: datetime | None = None) -> RunnerDeployment:
    """Each run reads the file anew. An interval counts from `anchor`, or else from now."""
    return RunnerDeployment.from_entrypoint(
        job.entrypoint,
        name=re.sub(r"[/%&<>]|\.py$", "-", job.name),
        schedule=_schedule(job, anchor),
        parameters={"job": str(job.path)},
        # A run that falls due while another is under way is cancelled, not queued.
        concurrency_limit=ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW),
    )


def _anchor_of(deployment: DeploymentResponse) -> datetime | None:
    for saved in deployment.schedules:
        if isinstance(saved.schedule, IntervalSchedule):
            return saved.schedule.anchor_date.astimezone(UTC)
    return None


async def register(job: ServedJob, runner: Runner, *, own_server: bool) -> UUID:
    """Give the runner a job, taking up where an earlier `serve` left it."""
    deployment = deployment_for(job)
    async with get_client() as client:
        try:
            saved = await client.read_deployment_by_name(deployment.full_name)
        except ObjectNotFound:
            saved = await client.read_deployment(await runner.aadd_deployment(deployment))
        else:
            await drop_backlog(client, saved)
            if own_server:
                await close_abandoned_runs(client, saved)
            await runner.aadd_deployment(deployment_for(job, _anchor_of(saved)))
        await catch_up(client, saved)
    return saved.id
