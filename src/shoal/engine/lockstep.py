"""Runs many groups' methods side by side, so that one task can serve the same step of all of them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

from shoal.engine.calls import Call, CallRunner
from shoal.engine.job_runner import attempt
from shoal.engine.runner import Runner
from shoal.errors import InputError

R = TypeVar("R")


def in_lockstep(
    works: Sequence[Callable[[Runner], R]], execute: Callable[[list[Call]], list[Any]]
) -> list[R | InputError]:
    """Each work pauses at every step. `execute` gives a result, or an error, for each call of one step."""
    scheduler = getcurrent()
    results: dict[int, R | InputError] = {}
    paused: dict[int, Call] = {}
    steps_taken = [0] * len(works)

    def ask(call: Call) -> Any:
        answer = scheduler.switch(call)
        if isinstance(answer, InputError):
            raise answer
        return answer

    def resume(index: int, answer: Any) -> None:
        handed = fibres[index].switch(answer)
        steps_taken[index] += 1
        if fibres[index].dead:
            results[index] = handed
        else:
            paused[index] = handed

    fibres = [greenlet(lambda work: attempt(lambda: work(CallRunner(ask)))) for _ in works]
    for index, work in enumerate(works):
        resume(index, work)
    while paused:
        # Serving those furthest behind, and then the fewest, lets groups on a detour rejoin the rest.
        by_step: dict[Any, list[int]] = {}
        for index in sorted(paused):
            by_step.setdefault(paused[index].step, []).append(index)
        ready = min(by_step.values(), key=lambda indices: (min(steps_taken[i] for i in indices), len(indices)))
        for index, answer in zip(ready, execute([paused.pop(index) for index in ready]), strict=True):
            resume(index, answer)
    return [results[index] for index in range(len(works))]
