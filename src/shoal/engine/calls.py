"""One request from a method to a runner, and how its result is computed."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Literal, ParamSpec, TypeVar

from shoal.engine.blocks import Blocks
from shoal.engine.runner import Runner, block_sizes, call_on_block
from shoal.engine.threads import in_threads, iterate_in_threads, single_threaded_blas
from shoal.engine.values import Entries
from shoal.errors import unwrapping_interruptions

P = ParamSpec("P")
R = TypeVar("R")
Mode = Literal["once", "map", "fold"]


class Call:
    """Not a dataclass or tuple: Prefect would walk through those, and through all the data in them."""

    def __init__(
        self,
        mode: Mode,
        step: Callable[..., Any],
        inputs: tuple[Any, ...],
        params: dict[str, Any],
        merge: Callable[[Any, Any], Any] | None = None,
    ) -> None:
        self.mode, self.step, self.inputs, self.params, self.merge = mode, step, inputs, params, merge

    @property
    def units(self) -> int:
        return 1 if self.mode == "once" else len(block_sizes(self.inputs))

    def part(self, blocks: slice) -> "Call":
        """A map over some of the blocks."""
        return Call("map", self.step, tuple(_cut(value, blocks) for value in self.inputs), self.params)

    def compute(self, hold: Callable[[Any], Any], advance: Callable[[], None] | None = None) -> list[Any]:
        """What `hold` makes of each block's result, or of the one result."""

        def on_block(index: int) -> Any:
            value = call_on_block(self.step, index, self.inputs, self.params)
            if advance:
                advance()
            return value

        with unwrapping_interruptions(), single_threaded_blas():
            if self.mode == "once":
                return [hold(self.step(*self.inputs, **self.params))]
            if self.merge is not None:
                return [hold(reduce(self.merge, iterate_in_threads(on_block, range(self.units))))]
            return in_threads(lambda index: hold(on_block(index)), range(self.units))

    def result(self, values: Sequence[Any]) -> Any:
        return Blocks(values, block_sizes(self.inputs)) if self.mode == "map" else values[0]


def _cut(value: Any, blocks: slice) -> Any:
    if not isinstance(value, Blocks):
        return value
    values = value.values
    cut = Entries(values.store, values.entries[blocks]) if isinstance(values, Entries) else values[blocks]
    return Blocks(cut, value.sizes[blocks])


class CallRunner(Runner):
    """A runner that hands each request to one function."""

    def __init__(self, execute: Callable[[Call], Any]) -> None:
        self._execute = execute

    def __call__(self, step: Callable[P, R], /, *inputs: P.args, **params: P.kwargs) -> R:
        return self._execute(Call("once", step, inputs, params))

    def map(self, step: Callable[..., R], /, *inputs: Any, **params: Any) -> Blocks[R]:
        return self._execute(Call("map", step, inputs, params))

    def fold(self, step: Callable[..., R], merge: Callable[[R, R], R], /, *inputs: Any, **params: Any) -> R:
        return self._execute(Call("fold", step, inputs, params, merge))
