"""What all estimators share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.threads import in_threads
from shoal.errors import InputError
from shoal.kinds.job_model import novelty, usual_misfit
from shoal.methods.results import Assignment, Fit, Model
from shoal.numerics.moments import label_sums

FLOATS = [np.float64, np.float32]


def _holds_numbers(column: Any) -> bool:
    cells = np.asarray(column)
    if cells.dtype.kind not in "OSU":
        return cells.dtype.kind not in "mM"
    try:
        cells.astype(float)
    except ValueError:
        return False
    except TypeError:  # Missing values, which scikit-learn knows, or dates.
        return not any(hasattr(cell, "isoformat") for cell in cells)
    return True


@contextmanager
def reading_numbers(X: Any, function: str) -> Iterator[None]:
    """Names a table's column of text or dates, and reports scikit-learn's complaints as bad input."""
    for table in X if isinstance(X, list | tuple) and X and hasattr(X[0], "columns") else [X]:
        for name in getattr(table, "column_names", None) or getattr(table, "columns", []):
            if not _holds_numbers(table[name]):
                advice = f"leave it out, or give the table to shoal.{function}, which finds its ids and times"
                raise InputError(f"the column {name!r} holds text or dates, and an estimator takes numbers: {advice}")
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


class Estimator(ClusterMixin, BaseEstimator, Generic[Model]):
    """After `fit`: `labels_`, `confidence_`, `n_clusters_`, `cluster_centers_`, `metrics_`, `notes_` and `model_`."""

    def _keep(self, fit: Fit[Model], rows: Blocks[Rows]) -> Self:
        self.model_ = fit.model
        self.labels_ = np.concatenate([block.labels for block in fit.assignments], dtype=np.int64)
        self.confidence_ = np.concatenate([block.confidence for block in fit.assignments])
        self.n_clusters_ = count = int(self.labels_.max()) + 1
        self.metrics_, self.notes_ = fit.metrics, [note.text for note in fit.notes]
        self._misfits = [block.misfit for block in fit.assignments]
        parts = in_threads(lambda at: label_sums(rows[at], fit.assignments[at].labels, count), range(len(rows)))
        sums, weights = np.sum(parts, axis=0)
        self.cluster_centers_ = np.divide(sums, weights, out=np.full(sums.shape, np.nan), where=weights > 0)
        return self

    def _assign(self, X: Any) -> Blocks[Assignment]:
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each item, or -1. `X` is as for `fit`."""
        check_is_fitted(self)
        return np.concatenate([block.labels for block in self._assign(X)], dtype=np.int64)

    def score_samples(self, X: Any) -> np.ndarray:
        """Each item's novelty, negated: lower is stranger, and from -1 down it is unlike any cluster."""
        check_is_fitted(self)
        usual = usual_misfit(np.concatenate(self._misfits, dtype=np.float64), self.labels_, self.n_clusters_)
        return -np.concatenate([novelty(block, usual) for block in self._assign(X)], dtype=np.float64)
