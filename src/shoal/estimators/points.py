"""`fit` and `predict` on an array of points."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import validate_data

from shoal.engine.blocks import Blocks, split_rows
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.estimators.base import FLOATS, Estimator, reading_numbers
from shoal.methods.points import NumberedModel, PointMethod
from shoal.methods.results import Assignment, Model


def checked_weights(sample_weight: ArrayLike | None, count: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.ascontiguousarray(sample_weight, dtype=np.float64)
    if weights.shape != (count,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {count} rows")
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(bad):
        raise InputError(f"sample_weight[{bad[0]}] is {weights[bad[0]]}, but weights are finite and at least 0")
    return weights


class PointEstimator(PointMethod[Model], Estimator[NumberedModel[Model]]):
    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of `X`, (n, d). Columns are not rescaled."""
        with reading_numbers(X, "points"):
            values = validate_data(self, X, dtype=FLOATS, order="C", ensure_min_samples=2)
        rows = split_rows(values, checked_weights(sample_weight, len(values)))
        return self._keep(self.fit_blocks(rows, Runner()), rows)

    def _assign(self, X: ArrayLike) -> Blocks[Assignment]:
        with reading_numbers(X, "points"):
            values = validate_data(self, X, dtype=FLOATS, order="C", reset=False)
        return self.predict_blocks(self.model_, split_rows(values), Runner())
