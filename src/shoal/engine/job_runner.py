"""The runner of a whole job. As it stands it is `--direct`; `PrefectRunner` turns its steps into tasks."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import psutil

from shoal.engine.blocks import Blocks
from shoal.engine.calls import Call, CallRunner
from shoal.engine.progress import Progress
from shoal.engine.runner import Runner
from shoal.engine.threads import in_threads_if_many
from shoal.engine.values import Entries, Stored, ValueStore
from shoal.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

MEMORY_BUDGET = 1 << 30  # Of input. Steps' results take a few times more.


@dataclass
class StepRecord:
    step: str
    cached: bool
    seconds: float


def attempt(work: Callable[[], R]) -> R | InputError:
    """A group's bad input is its result. Any other failure is the whole command's."""
    try:
        return work()
    except InputError as error:
        return error


class JobRunner(CallRunner):
    flow_run_id: str | None = None
    caches = False

    def __init__(self, scratch: Path, progress: Progress | None = None) -> None:
        super().__init__(self.execute)
        self.scratch, self.progress = scratch, progress or Progress()
        self.store = ValueStore(scratch)
        self.steps: list[StepRecord] = []
        self._grouped = False
        self._lock = threading.Lock()
        self._room = min(MEMORY_BUDGET, psutil.virtual_memory().available // 8)

    def hold(self, value: Any, size: int = 0) -> Any:
        """Keep a value in memory, until the input proves too large; from then on, on disk."""
        with self._lock:
            self._room -= size
        return value if self._room > 0 or isinstance(value, Stored) else self.store.put(value)

    def release(self, size: int) -> None:
        """The caller has dropped a value that it held."""
        with self._lock:
            self._room += size

    def blocks(self, entries: Sequence[Any], sizes: Sequence[int]) -> Blocks[Any]:
        return Blocks(Entries(self.store, entries), sizes)

    def record(self, step: str, cached: bool, seconds: float) -> None:
        """Groups share one record per step."""
        with self._lock:
            same = [known for known in self.steps if known.step == step] if self._grouped else []
            if same:
                same[0].cached, same[0].seconds = same[0].cached and cached, same[0].seconds + seconds
            else:
                self.steps.append(StepRecord(step, cached, seconds))

    def execute(self, call: Call) -> Any:
        started = time.perf_counter()
        if self._grouped:
            entries = call.compute(self.hold)
        else:
            self.progress.start(call.step.__name__, call.units)
            entries = call.compute(self.hold, self.progress.advance)
        self.record(call.step.__name__, False, time.perf_counter() - started)
        return call.result(Entries(self.store, entries))

    def produce(self, step: Callable[..., R], *, reusable: bool, **params: Any) -> R:
        """Run a step that makes blocks. It is given `hold` for them, and this runner as `run`."""
        return self(step, hold=self._hold_counted, run=self, **params)

    def produce_each(self, step: Callable[..., R], shares: Sequence[Any], *, reusable: bool, **params: Any) -> list[R]:
        """Likewise for each of `shares`, side by side. In place of `run` the step is given a `scratch` folder."""
        started, work = time.perf_counter(), partial(step, hold=self._hold_counted, scratch=self.scratch, **params)
        results = in_threads_if_many(work, shares)
        self.record(step.__name__, False, time.perf_counter() - started)
        return results

    def _hold_counted(self, value: Any, size: int) -> Any:
        self.progress.advance()
        return self.hold(value, size)

    def act(self, step: Callable[..., R], *inputs: Any) -> R:
        """Run a step for its effect, never from the cache."""
        self.progress.start(step.__name__)
        return step(*inputs)

    def each_group(self, work: Callable[[T, Runner], R], groups: Sequence[T]) -> list[R | InputError]:
        def one(group: T) -> R | InputError:
            result = attempt(partial(work, group, self))
            self.progress.advance()
            return result

        self.progress.start("groups", len(groups))
        self._grouped = True
        try:
            return in_threads_if_many(one, groups)
        finally:
            self._grouped = False
