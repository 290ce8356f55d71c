"""A method calls its steps through a runner. This one just calls; a flow's makes each a cached task.

A step is a module-level function of its arguments alone. It takes and returns what a record may hold, and
changes none of its arguments. Its name is the task's name.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, ParamSpec, TypeVar

from shoal.engine.blocks import Blocks
from shoal.engine.threads import iterate_in_threads, single_threaded_blas

P = ParamSpec("P")
R = TypeVar("R")


def block_sizes(inputs: tuple[Any, ...]) -> list[int]:
    return next(value.sizes for value in inputs if isinstance(value, Blocks))


def call_on_block(step: Callable[..., R], index: int, inputs: tuple[Any, ...], params: dict[str, Any]) -> R:
    return step(*(value[index] if isinstance(value, Blocks) else value for value in inputs), **params)


def add(left: Any, right: Any) -> Any:
    """The usual merge for `fold`."""
    return left + right


class Runner:
    def __call__(self, step: Callable[P, R], /, *inputs: P.args, **params: P.kwargs) -> R:
        """Run a step once. Its result must be small beside the data; `Blocks` are passed on whole."""
        with single_threaded_blas():
            return step(*inputs, **params)

    def map(self, step: Callable[..., R], /, *inputs: Any, **params: Any) -> Blocks[R]:
        """Run a step on each block. Positional `Blocks` are taken in step; other arguments are shared."""
        with single_threaded_blas():
            return Blocks(list(self._each(step, inputs, params)), block_sizes(inputs))

    def fold(self, step: Callable[..., R], merge: Callable[[R, R], R], /, *inputs: Any, **params: Any) -> R:
        """As `map`, but merge the results in block order as they come, keeping none."""
        with single_threaded_blas():
            return reduce(merge, self._each(step, inputs, params))

    def _each(self, step: Callable[..., R], inputs: tuple[Any, ...], params: dict[str, Any]) -> Iterator[R]:
        indices = range(len(block_sizes(inputs)))
        return iterate_in_threads(lambda index: call_on_block(step, index, inputs, params), indices)
