"""`fit` and `predict` on one sequence or a list of them."""

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, validate_data

from shoal.engine.blocks import Blocks, split_rows
from shoal.engine.runner import Runner
from shoal.estimators.base import FLOATS, Estimator, reading_numbers
from shoal.estimators.curves import end_to_end
from shoal.methods.results import Assignment, Model
from shoal.methods.sequences import SequenceMethod, Sequences


def _is_many(X: Any) -> bool:
    """Whether `X` lists sequences. A plain list of numbers, or of equal lists of numbers, is one sequence."""
    if isinstance(X, np.ndarray):
        return X.dtype == np.object_ and X.ndim == 1 and len(X) > 0 and np.ndim(X[0]) > 0
    if not isinstance(X, list | tuple) or len(X) == 0 or np.ndim(X[0]) == 0:
        return False
    return hasattr(X[0], "shape") or len({np.shape(part) for part in X}) > 1


class SequenceEstimator(SequenceMethod[Model], Estimator[Model]):
    """After `fit`, besides what every method has: `segments_`, `boundaries_` (the first sample of each segment
    that does not start a sequence) and `memberships_` (sparse, samples by phases). Several sequences are
    counted end to end, in these as in `labels_`.
    """

    def fit(self, X: Any, y: None = None) -> Self:
        """Split one sequence of scalars, vectors or matrices, or each of a list of arrays. NaN is a gap."""
        sequences = self._read(X, reset=True)
        fit = self.fit_blocks(sequences, Runner())
        self._keep(fit, sequences.samples)
        self.segments_ = fit.segments
        self.boundaries_ = fit.segments.first[1:][np.diff(fit.segments.sequence) == 0]
        self._memberships = fit.memberships
        return self

    @property
    def memberships_(self) -> csr_array:
        """Each sample's membership of each phase: one or two adjacent entries a row, which sum to 1."""
        other = np.concatenate([block.other for block in self._memberships])
        share = np.concatenate([block.share for block in self._memberships], dtype=np.float64)
        shared = np.flatnonzero(other >= 0)
        cells = np.r_[np.arange(len(share)), shared], np.r_[self.labels_, other[shared]]
        return csr_array((np.r_[share, 1 - share[shared]], cells), shape=(len(share), self.n_clusters_))

    def _assign(self, X: Any) -> Blocks[Assignment]:
        return self.predict_blocks(self.model_, self._read(X, reset=False), Runner()).assignments

    def _read(self, X: Any, *, reset: bool) -> Sequences:
        with reading_numbers(X, "segment"):
            if _is_many(X):
                values, offsets = end_to_end(X, "sequence")
            else:
                rules = {"dtype": FLOATS, "order": "C", "ensure_all_finite": False, "ensure_min_samples": 0}
                values = check_array(X, ensure_2d=False, allow_nd=True, **rules)
                values = values.reshape(len(values), int(np.prod(values.shape[1:])))
                offsets = np.array([0, len(values)])
        named = X if hasattr(X, "columns") else values
        validate_data(self, named, reset=reset, skip_check_array=True)
        return Sequences(split_rows(values), offsets)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags
