"""What a method that splits sequences into phases is given, and hands back."""

from dataclasses import dataclass, field

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.engine.threads import slices
from shoal.errors import InputError
from shoal.methods.base import Method
from shoal.methods.results import Fit, Model, Model_co

LEAST_SHARE = 1e-6  # Reported for a sample that lies on a neighbouring centre, yet cannot cross to it.


@dataclass(frozen=True)
class Sequences:
    """Sequences laid end to end. Blocks are cut anywhere: one may hold many sequences, or part of one."""

    samples: Blocks[Rows]  # (n, columns) in the user's units; NaN where a reading is missing
    offsets: np.ndarray  # (sequences + 1,) int64 from 0: where each starts among all samples


@record
class Segments:
    """One entry per segment, by sequence and then in order. Indices count among all samples.

    A sequence may lack some phases, as a batch that was stopped early does.
    """

    sequence: np.ndarray
    phase: np.ndarray  # Its place in the order: that of the phases, or where they have none, of its sequence.
    label: np.ndarray  # Its samples' label: the phase, unless there are states.
    first: np.ndarray
    last: np.ndarray  # inclusive
    # The samples around `first` shared with the previous phase, inclusive; both -1 where there are none.
    transition_first: np.ndarray
    transition_last: np.ndarray


@record
class Memberships:
    """One block's samples: each has `share` in its labelled phase and the rest in `other`."""

    other: np.ndarray  # (n,) int32: the label of an adjacent segment, or -1 where `share` is 1
    share: np.ndarray  # (n,) float32, above 0 and at most 1


@dataclass(frozen=True)
class PhaseFit(Fit[Model_co]):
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


def list_segments(
    sequence: np.ndarray, phase: np.ndarray, label: np.ndarray, edges: np.ndarray, zones: np.ndarray
) -> Segments:
    """`zones` is (segments, 2): the start and stop of the shared samples around each segment's start."""
    start, stop = zones.T
    shared = np.where(stop > start, start, -1), np.where(stop > start, stop - 1, -1)
    return Segments(sequence, phase, label, edges[:-1], edges[1:] - 1, *shared)


class SequenceMethod(Method[Model]):
    """A subclass writes `fit_blocks`, `predict_blocks`, `write_model` and `read_model`."""

    def fit_blocks(self, sequences: Sequences, run: Runner) -> PhaseFit[Model]:
        raise NotImplementedError

    def predict_blocks(self, model: Model, sequences: Sequences, run: Runner) -> PhaseFit[Model]:
        """Find the stored phases in new sequences. On the training data it gives the fit's labels."""
        raise NotImplementedError
