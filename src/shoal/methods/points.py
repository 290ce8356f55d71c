"""The base of methods that cluster rows of equal width."""

from collections.abc import Callable
from typing import Generic

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.engine.threads import in_threads, slices
from shoal.errors import InputError
from shoal.methods.base import Method
from shoal.methods.results import Assignment, Fit, Model, Model_co
from shoal.methods.tags import Stored, require_tag


@record
class NumberedModel(Generic[Model_co]):
    model: Model_co
    numbers: np.ndarray  # The cluster number of each of the method's labels, then -1 for any other.


def write_numbered(model: NumberedModel[Model], write: Callable[[Model], Stored]) -> Stored:
    return {"tag": "numbered/1", "model": write(model.model), "numbers": model.numbers}


def read_numbered(stored: Stored, read: Callable[[Stored], Model]) -> NumberedModel[Model]:
    require_tag(stored, "numbered/1")
    return NumberedModel(read(stored["model"]), stored["numbers"])


def number_clusters(assignment: Assignment, numbers: np.ndarray) -> Assignment:
    labels = numbers.take(np.minimum(assignment.labels, len(numbers) - 1))
    return Assignment(labels, assignment.confidence * (labels >= 0), assignment.misfit)


def number_by_size(fit: Fit[Model], run: Runner) -> Fit[NumberedModel[Model]]:
    """Number the clusters densely from 0, the largest first."""
    counts = in_threads(lambda index: np.bincount(fit.assignments[index].labels + 1)[1:], range(len(fit.assignments)))
    sizes = np.zeros(max(map(len, counts)), np.int64)
    for count in counts:
        sizes[: len(count)] += count
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    numbers = np.full(len(sizes) + 1, -1, np.int32)
    numbers[order] = np.arange(len(order))
    assignments = run.map(number_clusters, fit.assignments, numbers)
    return fit.with_model(NumberedModel(fit.model, numbers), assignments)


def count_distinct(blocks: Blocks[Rows], enough: int) -> int:
    """The number of distinct rows of positive weight, counted no further than `enough`."""
    seen: set[bytes] = set()
    for block in blocks:
        for part in slices(len(block.values), 1024):
            rows = block.matrix[part] if block.weights is None else block.matrix[part][block.weights[part] > 0]
            seen.update(map(bytes, (rows + 0.0).view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()))
            if len(seen) >= enough:
                return enough
    return len(seen)


def require_items(found: int, asked: int, distinct: int) -> None:
    if found < 2:
        raise InputError(f"clustering needs at least {max(asked, 2)} items, and the input has {found}")
    if distinct < asked:
        raise InputError(f"{asked} clusters were asked for, but the input has only {distinct} distinct items")


class PointMethod(Method[NumberedModel[Model]]):
    """A subclass writes `run_steps`, `predict_steps`, `write_own` and `read_own`.

    Its labels may have gaps and any order.
    """

    def run_steps(self, points: Blocks[Rows], run: Runner) -> Fit[Model]:
        """Fit finite (n, d) blocks. They hold at least as many distinct rows of positive weight as the least count."""
        raise NotImplementedError

    def predict_steps(self, model: Model, points: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        """Label new rows from `model` alone. On the training rows it gives the fit's labels."""
        raise NotImplementedError

    def write_own(self, model: Model) -> Stored:
        """The stored form of what `run_steps` fitted."""
        raise NotImplementedError

    def read_own(self, stored: Stored) -> Model:
        raise NotImplementedError

    def write_model(self, model: NumberedModel[Model]) -> Stored:
        return write_numbered(model, self.write_own)

    def read_model(self, stored: Stored) -> NumberedModel[Model]:
        return read_numbered(stored, self.read_own)

    def fit_blocks(self, points: Blocks[Rows], run: Runner) -> Fit[NumberedModel[Model]]:
        method = self.checked()
        distinct = count_distinct(points, method.counts.start)
        if distinct == 0 and points.n_rows:
            raise InputError("every weight is zero: at least one must be above zero")
        require_items(points.n_rows, method.counts.start, distinct)
        return number_by_size(method.run_steps(points, run), run)

    def predict_blocks(self, model: NumberedModel[Model], points: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        return run.map(number_clusters, self.predict_steps(model.model, points, run), model.numbers)
