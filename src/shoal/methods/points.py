"""The base of methods that cluster rows of equal width."""

from dataclasses import replace
from typing import Any

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.engine.threads import in_threads, slices
from shoal.errors import InputError
from shoal.methods.base import Method
from shoal.methods.results import Assignment, Fit


@record
class NumberedModel:
    model: Any
    numbers: np.ndarray  # The cluster number of each of the method's labels, then -1 for any other.


def number_clusters(assignment: Assignment, numbers: np.ndarray) -> Assignment:
    labels = numbers.take(np.minimum(assignment.labels, len(numbers) - 1))
    return Assignment(labels, assignment.confidence * (labels >= 0), assignment.misfit)


def number_by_size(fit: Fit, run: Runner) -> Fit:
    """Number the clusters densely from 0, the largest first."""
    counts = in_threads(lambda index: np.bincount(fit.assignments[index].labels + 1)[1:], range(len(fit.assignments)))
    sizes = np.zeros(max(map(len, counts)), np.int64)
    for count in counts:
        sizes[: len(count)] += count
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    numbers = np.full(len(sizes) + 1, -1, np.int32)
    numbers[order] = np.arange(len(order))
    assignments = run.map(number_clusters, fit.assignments, numbers)
    return replace(fit, model=NumberedModel(fit.model, numbers), assignments=assignments)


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


def require_items(found: int, asked: int | None, distinct: int) -> None:
    if found < 2:
        raise InputError(f"clustering needs at least {max(asked or 2, 2)} items, and the input has {found}")
    if asked is not None and distinct < asked:
        raise InputError(f"{asked} clusters were asked for, but the input has only {distinct} distinct items")


class PointMethod(Method):
    """A subclass writes `run_steps` and `predict_steps`; its labels may have gaps and any order."""

    def run_steps(self, points: Blocks[Rows], run: Runner) -> Fit:
        """Fit finite (n, d) blocks. They hold at least `count` distinct rows of positive weight, and 1."""
        raise NotImplementedError

    def predict_steps(self, model: Any, points: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        """Label new rows from `model` alone. On the training rows it gives the fit's labels."""
        raise NotImplementedError

    def fit_blocks(self, points: Blocks[Rows], run: Runner) -> Fit:
        method = self.checked()
        distinct = count_distinct(points, method.count or 1)
        if distinct == 0 and points.n_rows:
            raise InputError("every weight is zero: at least one must be above zero")
        require_items(points.n_rows, method.count, distinct)
        return number_by_size(method.run_steps(points, run), run)

    def predict_blocks(self, model: NumberedModel, points: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        return run.map(number_clusters, self.predict_steps(model.model, points, run), model.numbers)
