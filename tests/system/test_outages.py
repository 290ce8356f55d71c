"""What a new start of `shoal serve` makes of the last one's leavings, on a real server without a scheduler."""

import asyncio
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest

from shoal.schemas.job import Schedule
from shoal.serving.served_job import ServedJob

pytestmark = pytest.mark.xdist_group("prefect")
DAY = timedelta(days=1)


class Served:
    def __init__(self, client, schedule):
        self.client = client
        self.job = ServedJob(Path("job.toml"), uuid.uuid4().hex, schedule, "shoal.flows.orchestrated.segment")
        self.start()

    def start(self):
        from prefect.runner import Runner

        from shoal.serving.deployments import register

        self.id = asyncio.run(register(self.job, Runner(), own_server=True))

    def add_run(self, due, state=None):
        from prefect.states import Scheduled

        run = self.client.create_flow_run_from_deployment(self.id, state=Scheduled(scheduled_time=due))
        if state:
            self.client.set_flow_run_state(run.id, state, force=True)
        return run.id

    def due(self):
        """What a runner would take now."""
        return self.client.get_scheduled_flow_runs_for_deployments([self.id], scheduled_before=datetime.now(UTC))


def daily_schedules():
    far_hour = (datetime.now(UTC).hour + 12) % 24  # So that no run falls due during a test.
    return {"interval": Schedule(interval=DAY.total_seconds()), "cron": Schedule(cron=f"0 {far_hour} * * *")}


def test_an_interval_carries_on_and_a_restart_alone_runs_nothing(prefect):
    served = Served(prefect, daily_schedules()["interval"])
    [before] = prefect.read_deployment(served.id).schedules
    assert served.due() == []
    served.start()
    [after] = prefect.read_deployment(served.id).schedules
    assert after.schedule.anchor_date == before.schedule.anchor_date
    assert served.due() == []


@pytest.mark.parametrize("rule", ["interval", "cron"])
@pytest.mark.parametrize("stop", ["tidy", "kill"])
def test_an_outage_is_made_up_once(prefect, rule, stop):
    from prefect.states import Completed, Pending, Running

    served = Served(prefect, daily_schedules()[rule])
    now = datetime.now(UTC)
    began = now - 300 * DAY
    if stop == "tidy":
        served.add_run(began, Completed())
        prefect.pause_deployment(served.id)
    else:
        abandoned = served.add_run(began)
        prefect.set_flow_run_state(abandoned, Pending())  # This takes the job's only slot.
        backlog = {"start_time": began.isoformat(), "end_time": now.isoformat(), "min_runs": 300, "max_runs": 300}
        prefect.request("POST", "/deployments/{id}/schedule", path_params={"id": served.id}, json=backlog)
        assert len(served.due()) == 200  # A full page.

    for _ in range(2):  # Also if it is stopped again before the run begins.
        served.start()
        [made_up] = served.due()
    if stop == "kill":
        assert prefect.read_flow_run(abandoned).state.is_crashed()
    for state in (Pending(), Running(), Completed()):
        assert prefect.set_flow_run_state(made_up.id, state).state.type == state.type
    served.start()
    assert served.due() == []
    assert not prefect.read_deployment(served.id).paused


def test_a_run_that_is_already_waiting_makes_up_for_the_outage(prefect):
    from prefect.states import Completed

    served = Served(prefect, daily_schedules()["cron"])
    served.add_run(datetime.now(UTC) - 3 * DAY, Completed())
    by_hand = served.add_run(datetime.now(UTC) - DAY)
    served.start()
    assert [run.id for run in served.due()] == [by_hand]


def test_resuming_waits_for_other_writers(prefect, prefect_endpoint):
    served = Served(prefect, daily_schedules()["cron"])
    with httpx.Client(auth=tuple(prefect_endpoint.secret.split(":")), trust_env=False, timeout=120) as client:

        def change(number):
            changes = {"paused": False, "description": str(number)}
            return client.patch(f"{prefect_endpoint.url}/deployments/{served.id}", json=changes).status_code

        with ThreadPoolExecutor(4) as threads:
            assert set(threads.map(change, range(16))) == {204}
