"""Sends a step's tasks to a Dask cluster. Workers read and write blocks in the shared cache folder."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from shoal.engine.progress import Progress
from shoal.engine.threads import slices, thread_count
from shoal.errors import InputError
from shoal.serving.prefect_internals import send_events, settings_serialised_once

MOST_PER_TASK = 32
TASKS_PER_STEP = 8  # Fixed, so that the tasks' cache keys do not depend on the cluster's size.


async def _send_worker_events() -> None:
    await asyncio.to_thread(send_events)  # Off the worker's event loop, which must keep answering.


class DaskPool:
    def __init__(self, client: Any) -> None:
        self._client = client

    def shares(self, count: int) -> list[slice]:
        return slices(count, min(-(-count // TASKS_PER_STEP), MOST_PER_TASK))

    def run(self, task: Any, works: list[Any], after: list[Any], progress: Progress) -> list[Any]:
        # The task runner's own `submit` has Dask pickle each task twice more, only to name it.
        submit = partial(self._client.submit, task, wait_for=after[-1:], return_type="state", pure=False)
        states = []
        for future in [submit(parameters={"work": work}) for work in works]:
            states.append(future.result())
            progress.advance()
        return states


@contextmanager
def dask_pool(address: str | None, scratch: Path) -> Iterator[DaskPool | None]:
    if address is None:
        yield None
        return
    from prefect_dask import DaskTaskRunner

    from shoal.serving.local_dask import local_cluster

    with ExitStack() as stack:
        cluster = stack.enter_context(local_cluster(thread_count(), scratch)) if address == "local" else None
        try:
            task_runner = DaskTaskRunner(address=address) if cluster is None else DaskTaskRunner(cluster=cluster)
            stack.enter_context(task_runner)
            seen = task_runner.client.run(os.path.isdir, str(scratch))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot use the Dask scheduler at {address}: {error}") from None
        if blind := [worker for worker, sees in seen.items() if not sees]:
            raise InputError(
                f"the Dask worker {blind[0]} cannot see {scratch.parents[1]}: workers must share SHOAL_HOME"
            )
        stack.callback(task_runner.client.run, _send_worker_events, on_error="ignore")
        stack.enter_context(settings_serialised_once())
        yield DaskPool(task_runner.client)
