"""Which piece of which phase each stretch of the samples is in.

A phase is one piece, unless it ramps. Then it is a flight of stairs, each a piece with a level of its own.
"""

from collections.abc import Iterable

import numpy as np

from shoal.engine.records import record
from shoal.methods.ordered_fcm.dynamic_programs import space_out


@record
class Cuts:
    """Stretches that are not empty, cover all samples, and keep within one sequence each."""

    edges: np.ndarray  # (stretches + 1,)
    sequence: np.ndarray
    piece: np.ndarray
    phase: np.ndarray

    @property
    def continues(self) -> np.ndarray:
        """(stretches - 1,): whether the next stretch is in the same sequence."""
        return np.diff(self.sequence) == 0

    @property
    def heads(self) -> np.ndarray:
        """The stretches that start a segment."""
        return np.flatnonzero(np.r_[True, ~self.continues | (np.diff(self.phase) != 0)])

    def moved_to(self, edges: np.ndarray) -> "Cuts":
        """Without the stretches that this leaves empty."""
        filled = np.diff(edges) > 0
        return Cuts(edges[np.r_[filled, True]], self.sequence[filled], self.piece[filled], self.phase[filled])


def join_cuts(parts: Iterable[tuple[np.ndarray, np.ndarray]], offsets: np.ndarray, owners: np.ndarray) -> Cuts:
    """From the edges and the pieces of each sequence that is not empty. `owners` is each piece's phase."""
    found = list(parts)
    edges = np.concatenate([*(own[:-1] for own, _ in found), offsets[-1:]])
    filled = np.diff(edges) > 0
    pieces, edges = np.concatenate([own for _, own in found])[filled], edges[np.r_[filled, True]]
    return Cuts(edges, offsets.searchsorted(edges[:-1], side="right") - 1, pieces, owners[pieces])


def runs_of(path: np.ndarray, edges: np.ndarray, owners: np.ndarray, shortest: int) -> tuple[np.ndarray, np.ndarray]:
    """The edges and the pieces of the runs in each cell's `path`. Too brief a state goes to the one before it."""
    heads = np.flatnonzero(np.diff(owners[path], prepend=-1))
    lasting = np.diff(edges[np.r_[heads, len(path)]]) >= shortest
    kept = np.flatnonzero(lasting.repeat(np.diff(np.r_[heads, len(path)])) | ~lasting.any())
    firsts = kept[np.diff(path[kept], prepend=-1) != 0]
    return np.r_[edges[0], edges[firsts[1:]], edges[-1]], path[firsts]


def space_segments(cuts: Cuts, shortest: int) -> Cuts:
    """Move the segments' bounds as `shortest` demands, and their pieces' with them."""
    marks = np.r_[cuts.heads, len(cuts.piece)]
    edges, sequences = cuts.edges.copy(), cuts.sequence[marks[:-1]]
    for sequence in np.unique(sequences[np.diff(edges[marks]) < shortest]):
        own = marks[sequences.searchsorted(sequence) : sequences.searchsorted(sequence, side="right") + 1]
        bounds, span = edges[own], slice(own[0], own[-1] + 1)
        spaced = space_out(bounds, min(shortest, (bounds[-1] - bounds[0]) // (len(bounds) - 1)))
        edges[span] = np.rint(np.interp(edges[span], bounds, spaced))
    return cuts.moved_to(edges)
