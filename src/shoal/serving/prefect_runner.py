"""Makes each step a named, cached, retried Prefect task, tagged with its stage of the chain.

Prefect's cache holds only a small JSON handle per task. The values it names live in the `ValueStore`, and
are checked on every hit.
"""

import errno
import time
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial, reduce
from itertools import compress
from pathlib import Path
from typing import Any, TypeVar

from prefect import Task, runtime
from prefect.cache_policies import NO_CACHE
from prefect.states import State

from shoal.engine.cache import records_folder, values_folder
from shoal.engine.calls import Call
from shoal.engine.job_runner import JobRunner, attempt
from shoal.engine.keys import digest_text, function_digest, value_digest
from shoal.engine.lockstep import in_lockstep
from shoal.engine.progress import Progress
from shoal.engine.runner import Runner
from shoal.engine.threads import in_threads, in_threads_if_many, slices
from shoal.engine.values import Entries, Stored, ValueStore
from shoal.errors import InputError, describe_failure
from shoal.serving.recording import TASKS_RUN

T = TypeVar("T")
R = TypeVar("R")
Step = Callable[..., Any]
Handle = dict[str, Any]  # `results`: per call, its values' digests or its error; `files`: other values made

RETRY_DELAYS = [0.5, 2.0, 8.0]
PASSING_FAULTS = {errno.EAGAIN, errno.EBUSY, errno.EINTR, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ESTALE}
GROUPS_PER_TASK = 250


def is_transient(error: Any) -> bool:
    if isinstance(error, ConnectionError | TimeoutError):
        return True
    return isinstance(error, OSError) and (
        error.errno in PASSING_FAULTS or (type(error), error.errno) == (OSError, None)
    )


def _should_retry(task: Any, task_run: Any, state: State[Any]) -> bool:
    return is_transient(state.data)


def call_key(call: Call) -> str:
    functions = [function_digest(function) for function in (call.step, call.merge) if function]
    named = [f"{name}={value_digest(value)}" for name, value in sorted(call.params.items())]
    return digest_text(call.mode, *functions, *map(value_digest, call.inputs), *named)


def _sealed(key: str, results: list[Any], files: list[str]) -> Handle:
    return {"results": results, "files": files, "seal": digest_text(key, str(results), str(files))}


class Work:
    """What one task does. It can be sent to a Dask worker."""

    def __init__(
        self, calls: list[Call], store: ValueStore, *, grouped: bool = False, tools: dict[str, Any] | None = None
    ) -> None:
        """A step that is given `tools` gets `hold` too. They are no part of its key."""
        self.calls, self.store, self.grouped, self.tools = calls, store, grouped, tools
        self.key = digest_text(*map(call_key, calls))
        self.advance: Callable[[], None] | None = None

    def run(self) -> Handle:
        files: list[str] = []

        def hold(value: Any, size: int) -> Stored:
            stored = value if isinstance(value, Stored) else self.store.put(value)
            files.append(stored.digest)
            return stored

        def one(call: Call) -> Any:
            if self.tools is not None:
                call = Call(call.mode, call.step, call.inputs, call.params | self.tools | {"hold": hold})
            compute = partial(call.compute, lambda value: self.store.put(value).digest, self.advance)
            result = attempt(compute) if self.grouped else compute()
            return {"error": describe_failure(result)} if isinstance(result, InputError) else result

        return _sealed(self.key, in_threads(one, self.calls), files)

    def is_whole(self, handle: Any) -> bool:
        """A failure is never taken from the cache."""
        if not isinstance(handle, dict) or handle != _sealed(
            self.key, handle.get("results", []), handle.get("files", [])
        ):
            return False
        if any(isinstance(result, dict) for result in handle["results"]):
            return False
        digests = {*handle["files"], *(digest for result in handle["results"] for digest in result)}
        return all(in_threads(self.store.claim, digests))


def _is_damaged(work: Work, state: State[Any]) -> bool:
    return state.name == "Cached" and not work.is_whole(state.result())


def _do(work: Work) -> Handle:
    return work.run()


def _work_key(context: Any, parameters: dict[str, Any]) -> str:
    return str(parameters["work"].key)


def _task(function: Step, name: str, stage: str, **caching: Any) -> Task[..., Any]:
    retrying = {"retries": len(RETRY_DELAYS), "retry_delay_seconds": RETRY_DELAYS, "retry_condition_fn": _should_retry}
    return Task(function, name=name, task_run_name=name, tags=[stage], **retrying, **caching)  # type: ignore[arg-type]


class PrefectRunner(JobRunner):
    caches = True

    def __init__(self, scratch: Path, progress: Progress, stage_of: Callable[[Step], str], dask: Any = None) -> None:
        super().__init__(scratch, progress)
        self.store = ValueStore(values_folder())
        self.flow_run_id = runtime.flow_run.id
        self._stage_of, self._dask = stage_of, dask
        self._latest: list[State[Any]] = []
        self._flow = copy_context()  # Tasks start from here, also while another runs: Dask would be sent that one too.

    def _cached_task(self, step: Step, refresh: bool) -> Task[..., Handle]:
        caching = {"cache_key_fn": _work_key, "result_storage": records_folder(), "result_serializer": "json"}
        return _task(
            _do, step.__name__, self._stage_of(step), persist_result=True, refresh_cache=refresh or None, **caching
        )

    def _start(self, step: Step, works: list[Work], refresh: bool, remote: bool) -> list[State[Any]]:
        task = self._cached_task(step, refresh)
        TASKS_RUN[self.flow_run_id] += len(works)
        if remote:
            return self._flow.copy().run(self._dask.run, task, works, self._latest, self.progress)

        def start(work: Work) -> State[Any]:
            work.advance = self.progress.advance
            return self._flow.copy().run(lambda: task(work, return_state=True, wait_for=self._latest[-1:]))

        return in_threads_if_many(start, works)

    def _perform(self, step: Step, works: list[Work], *, refresh: bool = False, remote: bool = False) -> list[Any]:
        """One task per work, run again where the cache's answer is damaged. Returns each call's result."""
        started = time.perf_counter()
        states = self._start(step, works, refresh, remote)
        damaged = in_threads_if_many(lambda pair: _is_damaged(*pair), list(zip(works, states, strict=True)))
        if again := list(compress(range(len(works)), damaged)):
            for index, state in zip(again, self._start(step, [works[at] for at in again], True, remote), strict=True):
                states[index] = state
        results = [result for state in states for result in state.result()["results"]]
        self._latest = states
        self.record(step.__name__, all(state.name == "Cached" for state in states), time.perf_counter() - started)
        return results

    def _values(self, digests: list[str]) -> Entries:
        return Entries(self.store, [Stored(digest) for digest in digests])

    def execute(self, call: Call) -> Any:
        name = call.step.__name__
        if self._dask is None or call.units == 1:
            self.progress.start(name, call.units)
            return call.result(self._values(self._perform(call.step, [Work([call], self.store)])[0]))
        works = [Work([call.part(blocks)], self.store) for blocks in self._dask.shares(call.units)]
        self.progress.start(name, len(works))
        values = self._values([digest for part in self._perform(call.step, works, remote=True) for digest in part])
        return call.result([reduce(call.merge, values)] if call.merge else values)

    def produce(self, step: Callable[..., R], *, reusable: bool, **params: Any) -> R:
        work = Work([Call("once", step, (), params)], self.store, tools={"run": self})
        self.progress.start(step.__name__)
        return self._values(self._perform(step, [work], refresh=not reusable)[0])[0]

    def produce_each(self, step: Callable[..., R], shares: Sequence[Any], *, reusable: bool, **params: Any) -> list[R]:
        tools = {"scratch": self.scratch}
        works = [Work([Call("once", step, (share,), params)], self.store, tools=tools) for share in shares]
        self.progress.start(step.__name__, len(works))
        remote = bool(self._dask) and reusable and len(works) > 1
        results = self._perform(step, works, refresh=not reusable, remote=remote)
        return list(self._values([digest for [digest] in results]))

    def act(self, step: Callable[..., R], *inputs: Any) -> R:
        results: list[R] = []  # Kept from Prefect, which would walk through them.
        self.progress.start(step.__name__)
        name, stage = step.__name__, self._stage_of(step)
        task = _task(lambda: results.append(step(*inputs)), name, stage, cache_policy=NO_CACHE, persist_result=False)
        TASKS_RUN[self.flow_run_id] += 1
        task(wait_for=self._latest)
        return results[0]

    def _execute_together(self, calls: list[Call]) -> list[Any]:
        step = calls[0].step
        self.progress.start(step.__name__, sum(call.units for call in calls))
        shares = self._dask.shares(len(calls)) if self._dask else [slice(None)]
        works = [Work(calls[share], self.store, grouped=True) for share in shares]
        return [
            InputError(result["error"]) if isinstance(result, dict) else call.result(self._values(result))
            for call, result in zip(calls, self._perform(step, works, remote=bool(self._dask)), strict=True)
        ]

    def each_group(self, work: Callable[[T, Runner], R], groups: Sequence[T]) -> list[R | InputError]:
        self._grouped = True
        try:
            batches = [
                [partial(work, group) for group in groups[part]] for part in slices(len(groups), GROUPS_PER_TASK)
            ]
            return [result for batch in batches for result in in_lockstep(batch, self._execute_together)]
        finally:
            self._grouped = False
