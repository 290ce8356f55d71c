"""What a method that splits sequences into phases is given, and hands back."""

from dataclasses import dataclass, field

import numpy as np

from shoal.methods.results import Fit
from shoal.numerics.blocks import Blocks, Rows
from shoal.numerics.records import record


@dataclass(frozen=True)
class Sequences:
    """Sequences laid end to end. Blocks are cut anywhere: one may hold many sequences, or part of one."""

    samples: Blocks[Rows]  # (n, columns) in the user's units; NaN where a reading is missing
    offsets: np.ndarray  # (sequences + 1,) int64 from 0: where each starts among all samples


@record
class Segments:
    """One entry per segment, by sequence and then by phase. Indices count among all samples."""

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
