"""Judges curves by their gaps, trims their padding, and places their readings on the axis."""

from dataclasses import dataclass, replace

import numpy as np

from shoal.engine.blocks import Curves

MAX_GAP = 0.2
# A curve is on a regular clock when this share of its steps are the shortest. Then an absent row is a gap;
# otherwise the curve is just unevenly timed, like trading days or a clinical schedule.
REGULAR_SHARE = 0.85

REASONS = ["", "a value is infinite", "fewer than two readings", "a gap too long to fill (see --max-gap)"]
USABLE, INFINITE, TOO_SHORT, LONG_GAP = range(4)


@dataclass(frozen=True)
class Pieces:
    """Curves laid end to end, each with at least one row, before they are judged."""

    values: np.ndarray  # (samples, channels)
    offsets: np.ndarray
    times: np.ndarray  # (samples,), rising within a curve
    # The first and last time that each curve must cover. Without them, it ends where its readings do.
    frames: tuple[np.ndarray, np.ndarray] | None = None
    step: float | None = None  # The usual time between readings, if it is known.

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def spread(self, each: np.ndarray) -> np.ndarray:
        """One entry a curve as one a sample."""
        return np.repeat(each, self.lengths)

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        return self.frames or (self.times[self.offsets[:-1]], self.times[self.offsets[1:] - 1])

    def only(self, curves: np.ndarray, samples: np.ndarray | None = None) -> "Pieces":
        """The marked curves, and of those the marked samples."""
        samples = self.spread(curves) if samples is None else self.spread(curves) & samples
        lengths = np.add.reduceat(samples, self.offsets[:-1], dtype=np.int64)[curves]
        frames = self.frames and (self.frames[0][curves], self.frames[1][curves])
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        return replace(self, values=self.values[samples], offsets=offsets, times=self.times[samples], frames=frames)


@dataclass(frozen=True)
class Judged:
    verdicts: np.ndarray  # For each curve, an index into REASONS.
    usable: Pieces
    curves: Curves
    filled: int  # Missing readings inside the usable curves.


def _steps(times: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The time from each sample to the next of its curve, NaN at a curve's end."""
    steps = np.empty(len(times))
    np.subtract(times[1:], times[:-1], out=steps[:-1])
    steps[offsets[1:] - 1] = np.nan
    return steps


def _is_even(pieces: Pieces) -> bool:
    """Whether every curve has two samples or more, at equal steps from one end to the other."""
    if pieces.frames and not np.array_equal(pieces.frames, replace(pieces, frames=None).ends()):
        return False
    starts, steps = pieces.offsets[:-1], _steps(pieces.times, pieces.offsets)
    if pieces.step and (steps > 1.5 * pieces.step).any():
        return False
    if pieces.lengths.min() > 1 and np.fmax.reduce(steps) == np.fmin.reduce(steps):
        return True
    return bool((np.fmax.reduceat(steps, starts) <= 1.001 * np.fmin.reduceat(steps, starts)).all())


def _ticks(pieces: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's place in its curve, counted in usual steps, and the place of each curve's end."""
    starts, (first, last) = pieces.offsets[:-1], pieces.ends()
    elapsed = pieces.times - pieces.spread(first)
    if pieces.step:
        return elapsed / pieces.step, (last - first) / pieces.step
    steps = _steps(pieces.times, pieces.offsets)
    shortest = np.fmin.reduceat(steps, starts)
    short = steps < 1.5 * pieces.spread(shortest)
    count = np.add.reduceat(short, starts, dtype=np.int64)
    regular = count >= REGULAR_SHARE * np.maximum(pieces.lengths - 1, 1)
    usual = np.add.reduceat(np.where(short, steps, 0), starts) / np.maximum(count, 1)
    counted = np.arange(len(steps)) - pieces.spread(starts)
    ticks = np.where(pieces.spread(regular), elapsed / pieces.spread(np.where(regular, usual, 1)), counted)
    return ticks, ticks[pieces.offsets[1:] - 1]


def _gaps(pieces: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """Each curve's longest gap as a share of it, and its missing readings. Every channel has two readings."""
    ticks, end = _ticks(pieces)
    longest, missing = np.zeros(len(end)), np.zeros(len(end))
    for finite in np.isfinite(pieces.values).T:
        at = np.flatnonzero(finite)
        offsets, present = np.searchsorted(at, pieces.offsets), ticks[at]
        following = _steps(present, offsets) - 1
        following[offsets[1:] - 1] = end - present[offsets[1:] - 1]
        following, leading = np.round(following.clip(0)), np.round(present[offsets[:-1]].clip(0))
        longest = np.maximum.reduce([longest, leading, np.maximum.reduceat(following, offsets[:-1])])
        missing += leading + np.add.reduceat(following, offsets[:-1])
    return np.where(longest > 1, longest / (end + 1), 0), missing  # One missing reading is always short.


def _inside(pieces: Pieces, finite: np.ndarray) -> np.ndarray:
    """Marks the samples from each curve's first reading to its last."""
    present = finite.any(axis=1)
    seen: np.ndarray = np.cumsum(present)
    before, after = (seen - present)[pieces.offsets[:-1]], seen[pieces.offsets[1:] - 1]
    return (seen > pieces.spread(before)) & (seen - present < pieces.spread(after))


def judge(pieces: Pieces, max_gap: float | None) -> Judged:
    finite, starts = np.isfinite(pieces.values), pieces.offsets[:-1]
    verdicts, complete = np.zeros(len(starts), np.int8), bool(finite.all())
    if complete and _is_even(pieces):
        return Judged(verdicts, pieces, Curves(pieces.values, pieces.offsets), 0)

    verdicts[np.add.reduceat(finite, starts, dtype=np.int64).min(axis=1) < 2] = TOO_SHORT
    verdicts[np.logical_or.reduceat(np.isinf(pieces.values).any(axis=1), starts)] = INFINITE
    candidates, filled = verdicts == USABLE, 0
    usable = pieces.only(candidates, None if complete or pieces.frames else _inside(pieces, finite))
    if candidates.any():
        longest, missing = _gaps(usable)
        short = longest <= (max_gap or MAX_GAP)
        verdicts[np.flatnonzero(candidates)[~short]] = LONG_GAP
        usable, filled = usable if short.all() else usable.only(short), int(missing[short].sum())
    positions = None
    if len(usable.times) and (usable.frames or not _is_even(usable)):
        first, last = usable.ends()
        positions = (usable.times - usable.spread(first)) / usable.spread(last - first)
    return Judged(verdicts, usable, Curves(usable.values, usable.offsets, positions), filled)
