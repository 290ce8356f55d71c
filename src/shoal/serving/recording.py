"""Sees that every task run is recorded. They travel as events, in the background, and an exit can lose them."""

import time
from collections import Counter

from shoal.serving.prefect_internals import send_events

STALLED_SECONDS = 5

TASKS_RUN: Counter[str | None] = Counter()  # By flow run, in this process.


def _wait_until_recorded() -> None:
    from prefect import get_client

    wanted = {
        "flow_runs": {"id": {"any_": list(TASKS_RUN)}},
        "task_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}},
    }
    recorded, since = 0, time.monotonic()
    with get_client(sync_client=True) as client:
        while recorded < TASKS_RUN.total() and time.monotonic() - since < STALLED_SECONDS:
            found = client.request("POST", "/task_runs/count", json=wanted).json()
            if found > recorded:
                recorded, since = found, time.monotonic()
            time.sleep(0.02)


def finish_recording(*, server_stops: bool) -> None:
    send_events()
    if server_stops:
        _wait_until_recorded()
    TASKS_RUN.clear()
