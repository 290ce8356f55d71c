"""Puts a deployment's runs right after a time without `shoal serve`."""

from datetime import UTC, datetime, timedelta
from typing import Any

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Crashed

UNDER_WAY = ["PENDING", "RUNNING", "CANCELLING"]
ENDED = ["COMPLETED", "FAILED", "CANCELLED", "CRASHED"]


async def _newest_run(
    client: PrefectClient, deployment: DeploymentResponse, states: list[str], before: datetime
) -> FlowRun | None:
    # Not a `DeploymentFilter`, which servers before 3.9.9 refuse from this client.
    wanted = {
        "deployment_id": {"any_": [deployment.id]},
        "state": {"type": {"any_": states}},
        "expected_start_time": {"before_": before},
    }
    runs = await client.read_flow_runs(
        flow_run_filter=FlowRunFilter.model_validate(wanted), sort=FlowRunSort.EXPECTED_START_TIME_DESC, limit=1
    )
    return runs[0] if runs else None


async def drop_backlog(client: PrefectClient, deployment: DeploymentResponse) -> None:
    """Pause it and delete what its schedule left waiting, in one write. `client.pause_deployment` spares past runs."""
    await client.request("POST", "/deployments/{id}/pause_deployment", path_params={"id": deployment.id})


async def close_abandoned_runs(client: PrefectClient, deployment: DeploymentResponse) -> None:
    """Only for Shoal's own server, where no other runner can be at work."""
    while run := await _newest_run(client, deployment, UNDER_WAY, datetime.now(UTC)):
        await client.set_flow_run_state(run.id, Crashed(message="Its runner was killed."), force=True)
    # The server kept its leases in memory, so nothing else would ever free the slot.
    if limit := deployment.global_concurrency_limit:
        await client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))


def _covered_until(run: FlowRun) -> datetime | None:
    """A run that never ran has a start too: the time when it was given up, which may be after the outage."""
    return run.start_time if run.run_count else run.expected_start_time


async def _schedule_runs(client: PrefectClient, deployment: DeploymentResponse, **span: Any) -> None:
    await client.request("POST", "/deployments/{id}/schedule", path_params={"id": deployment.id}, json=span)


async def catch_up(client: PrefectClient, deployment: DeploymentResponse) -> None:
    """Schedule one run if the schedule has a time between the latest run and now, and then the coming ones.

    Runs left waiting on the server could not tell: a tidy stop drops them, and a kill may come before there are any.
    """
    now = datetime.now(UTC)
    latest = await _newest_run(client, deployment, UNDER_WAY + ENDED, now)
    since = _covered_until(latest) if latest else deployment.created
    if since and not await _newest_run(client, deployment, ["SCHEDULED"], now):
        just_after = since + timedelta(milliseconds=1)
        await _schedule_runs(
            client, deployment, start_time=just_after.isoformat(), end_time=now.isoformat(), min_runs=1, max_runs=1
        )
    # The server's scheduler comes round every few seconds, and would skip what falls due before it does.
    await _schedule_runs(client, deployment, start_time=now.isoformat())
