"""What a method that splits sequences into phases is given, and hands back."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from shoal.errors import InputError
from shoal.methods.base import Method
from shoal.methods.curve_input import end_to_end
from shoal.methods.points import FLOATS
from shoal.methods.results import Fit
from shoal.numerics.blocks import Blocks, Rows, split_rows
from shoal.numerics.records import record
from shoal.numerics.runner import Runner
from shoal.numerics.threads import slices

LEAST_SHARE = 1e-6  # Reported for a sample that lies on a neighbouring centre, yet cannot cross to it.


@dataclass(frozen=True)
class Sequences:
    """Sequences laid end to end. Blocks are cut anywhere: one may hold many sequences, or part of one."""

    samples: Blocks[Rows]  # (n, columns) in the user's units; NaN where a reading is missing
    offsets: np.ndarray  # (sequences + 1,) int64 from 0: where each starts among all samples


@record
class Segments:
    """One entry per segment, by sequence and then by phase. Indices count among all samples.

    A sequence may lack some phases, as a batch that was stopped early does.
    """

    sequence: np.ndarray
    phase: np.ndarray
    first: np.ndarray
    last: np.ndarray  # inclusive
    # The samples around `first` shared with the previous phase, inclusive; both -1 where there are none.
    transition_first: np.ndarray
    transition_last: np.ndarray


@record
class Memberships:
    """One block's samples: each has `share` in its labelled phase and the rest in `other`."""

    other: np.ndarray  # (n,) int32: an adjacent phase, or -1 where `share` is 1
    share: np.ndarray  # (n,) float32, above 0 and at most 1


@dataclass(frozen=True)
class PhaseFit(Fit):
    segments: Segments = field(kw_only=True)
    memberships: Blocks[Memberships] = field(kw_only=True)


def require_samples(sequences: Sequences, count: int | None, shortest: int) -> None:
    """Refuse a number of segments that the sequences cannot hold."""
    longest, needed = int(np.diff(sequences.offsets).max(initial=0)), max((count or 1) * shortest, 2)
    if longest < needed:
        task = f"splitting into {count} segments" if count and count > 1 else "splitting"
        holder = "the longest sequence" if len(sequences.offsets) > 2 else "the input"
        raise InputError(f"{task} needs at least {needed:,} samples, and {holder} has {longest:,} sample(s)")
    if not any(np.isfinite(block.values).any() for block in sequences.samples):
        raise InputError(f"all {sequences.samples.n_rows:,} samples are missing")
    stretches, last = 0, np.empty(0)
    for block in sequences.samples:
        for part in slices(len(block.values), 2048):
            rows = np.where(np.isfinite(block.matrix[part]), block.matrix[part], np.inf)
            stretches += int((rows[1:] != rows[:-1]).any(axis=1).sum()) + (not np.array_equal(rows[0], last))
            last = rows[-1]
            if stretches >= (count or 1):
                return
    raise InputError(f"{count} segments were asked for, but the input has only {stretches} distinct stretch(es)")


def block_starts(blocks: Blocks[Any]) -> Blocks[int]:
    """Each block's first row, for `run.map`."""
    return Blocks(np.cumsum([0, *blocks.sizes[:-1]]).tolist(), blocks.sizes)


def list_segments(bounds: np.ndarray, zones: np.ndarray) -> Segments:
    """`bounds` is (sequences, phases + 1): where each phase starts, then the end. An absent phase is empty.

    `zones` is (sequences, phases, 2): the start and stop of the shared samples around each phase's start.
    """
    sequence, phase = np.nonzero(np.diff(bounds))
    start, stop = zones[sequence, phase].T
    return Segments(
        sequence,
        phase,
        bounds[sequence, phase],
        bounds[sequence, phase + 1] - 1,
        np.where(stop > start, start, -1),
        np.where(stop > start, stop - 1, -1),
    )


def _is_many(X: Any) -> bool:
    """Whether `X` lists sequences. A plain list of numbers, or of equal lists of numbers, is one sequence."""
    if isinstance(X, np.ndarray):
        return X.dtype == np.object_ and X.ndim == 1 and len(X) > 0 and np.ndim(X[0]) > 0
    if not isinstance(X, list | tuple) or len(X) == 0 or np.ndim(X[0]) == 0:
        return False
    return hasattr(X[0], "shape") or len({np.shape(part) for part in X}) > 1


class SequenceMethod(Method):
    """A subclass writes `fit_blocks` and `predict_blocks`.

    After `fit`, besides what every method has: `segments_`, `boundaries_` (the first sample of each segment
    that does not start a sequence) and `memberships_` (sparse, samples by phases). Several sequences are
    counted end to end, in these as in `labels_`.
    """

    def fit_blocks(self, sequences: Sequences, run: Runner) -> PhaseFit:
        raise NotImplementedError

    def predict_blocks(self, model: Any, sequences: Sequences, run: Runner) -> PhaseFit:
        """Find the stored phases in new sequences. On the training data it gives the fit's labels."""
        raise NotImplementedError

    def fit(self, X: Any, y: None = None) -> Self:
        """Split one sequence of scalars, vectors or matrices, or each of a list of arrays. NaN is a gap."""
        fit = self.fit_blocks(self._read(X, reset=True), Runner())
        self._keep(fit)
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

    def predict(self, X: Any) -> np.ndarray:
        """The phase of each sample of one new sequence, or of a list of them."""
        check_is_fitted(self)
        found = self.predict_blocks(self.model_, self._read(X, reset=False), Runner())
        return np.concatenate([block.labels for block in found.assignments], dtype=np.int64)

    def _read(self, X: Any, *, reset: bool) -> Sequences:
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
