"""The work on single samples: exact boundaries, the fuzzy sweeps, and the assignment.

As in the patent, a segment's first half faces the phase before it and its second half the phase after. Each
half is predicted from its own segment's side, so that no sample is judged by neighbours across a boundary.
"""

from dataclasses import replace

import numpy as np

from shoal.engine.blocks import Blocks
from shoal.engine.records import record
from shoal.methods.ordered_fcm.context import MARGIN
from shoal.methods.ordered_fcm.cuts import Cuts, space_segments
from shoal.methods.ordered_fcm.phases import PhaseParameters, deviance, weighted_sum
from shoal.methods.ordered_fcm.readings import Readings
from shoal.methods.results import Assignment
from shoal.methods.sequences import LEAST_SHARE, Memberships
from shoal.numerics.jit import kernel, read_only


@record
class Runs:
    """Stretches of samples, in order and apart, each with a phase and the phase it faces."""

    start: np.ndarray
    stop: np.ndarray
    phase: np.ndarray
    other: np.ndarray  # -1 for none
    inward: np.ndarray  # 1 if the phase's bulk lies after the stretch, else -1

    def within(self, start: int, stop: int) -> tuple[slice, "Runs"]:
        """Which runs meet these rows, and those runs cut to them."""
        part = slice(self.stop.searchsorted(start, "right"), self.start.searchsorted(stop))
        starts = np.maximum(self.start[part], start)
        stops = np.minimum(self.stop[part], stop)
        return part, Runs(starts, stops, self.phase[part], self.other[part], self.inward[part])

    @property
    def sizes(self) -> np.ndarray:
        return self.stop - self.start

    def rows(self) -> np.ndarray:
        return np.arange(self.sizes.sum()) + np.repeat(self.stop - self.sizes.cumsum(), self.sizes)


@record
class Sweep:
    """One block's samples, each offered to the phase it faces."""

    share: np.ndarray  # its membership of its own phase, if the walk reaches it
    misfit: np.ndarray
    first_half: int
    refusals: np.ndarray  # per half in the block: its refused row nearest the boundary, or -1


@kernel
def _square_errors(
    padded: np.ndarray, runs: np.ndarray, means: np.ndarray, coefficients: np.ndarray, squares: np.ndarray
) -> None:
    """Fill `squares`, (columns, rows of the runs), with the squared errors of each phase's autoregression.

    `padded` is (columns, samples), `means` (phases, columns) and `coefficients` (phases, columns, lags).
    `runs` is (runs, 6): the start, stop, phase and direction of each, then its sequence's start and stop.
    """
    lags = coefficients.shape[2]
    for column in range(len(padded)):
        done = 0
        for run in range(len(runs)):
            start, stop, phase, inward, first, end = runs[run]
            mean = np.float32(means[phase, column])
            errors = squares[column, done : done + stop - start]
            for lag in range(lags + 1):
                values = padded[column, start + lag * inward : stop + lag * inward]
                if lag == 0:
                    for row in range(len(errors)):
                        errors[row] = values[row] - mean
                else:
                    weight = np.float32(coefficients[phase, column, lag - 1])
                    for row in range(len(errors)):
                        errors[row] -= weight * (values[row] - mean)
            for row in range(len(errors)):
                errors[row] *= errors[row]
            # Another sequence's samples predict nothing.
            if inward > 0:
                errors[max(end - lags - start, 0) :] = np.nan
            else:
                errors[: max(first + lags - start, 0)] = np.nan
            done += stop - start


def _errors(
    readings: Readings, offsets: np.ndarray, runs: Runs, phase: np.ndarray, inward: np.ndarray, phases: PhaseParameters
) -> np.ndarray:
    """(columns, rows of the runs) squared errors of prediction; NaN where a reading is missing."""
    shift = MARGIN - readings.start
    owners = offsets.searchsorted(runs.start, side="right") - 1
    sequence_ends = offsets[owners] + shift, offsets[owners + 1] + shift
    table = np.column_stack([runs.start + shift, runs.stop + shift, phase, inward, *sequence_ends])
    squares = np.empty((len(readings.padded), runs.sizes.sum()), np.float32)
    _square_errors(read_only(readings.padded), table, read_only(phases.means), read_only(phases.coefficients), squares)
    return squares


def frame_boundaries(cuts: Cuts, tolerance: np.ndarray) -> tuple[Runs, np.ndarray]:
    """The samples that each boundary may pass, given each sequence's `tolerance`, and where it stands now."""
    room = np.minimum(tolerance[cuts.sequence], (np.diff(cuts.edges) - 1) // 2)
    left = np.flatnonzero(cuts.continues & (room[:-1] + room[1:] > 0))
    now, pieces = cuts.edges[left + 1], (cuts.piece[left], cuts.piece[left + 1])
    return Runs(now - room[left], now + room[left + 1], *pieces, np.full(len(left), -1)), now


def weigh_boundaries(
    readings: Readings, offsets: np.ndarray, frames: Runs, now: np.ndarray, phases: PhaseParameters
) -> tuple[int, np.ndarray]:
    """For each frame in this block: the cost of passing all of it, the least on the way, and its row."""
    part, runs = frames.within(readings.start, readings.stop)
    if len(runs.start) == 0:
        return 0, np.empty((3, 0))
    own, other = (
        deviance(
            _errors(readings, offsets, runs, phase, inward, phases),
            phases.variances[phase.repeat(runs.sizes)].T,
            phases.floors[:, None],
            phases.tail,
        )
        for phase, inward in ((runs.phase, runs.inward), (runs.other, -runs.inward))
    )
    rows = runs.rows()
    firsts = runs.sizes.cumsum() - runs.sizes
    move_cost = phases.move_cost / frames.sizes[part]
    staying = move_cost.repeat(runs.sizes) * np.sign(rows + 0.5 - now[part].repeat(runs.sizes))
    running = np.r_[0, np.cumsum(weighted_sum(np.nan_to_num(own - other), phases.weights) + staying)]
    lowest = np.minimum.reduceat(running[1:], firsts)
    hits = np.flatnonzero(running[1:] == lowest.repeat(runs.sizes))
    places = rows[hits[hits.searchsorted(firsts)]] + 1
    return int(part.start), np.array([running[firsts + runs.sizes] - running[firsts], lowest - running[firsts], places])


def place_boundaries(
    weighed: Blocks[tuple[int, np.ndarray]], cuts: Cuts, frames: Runs, now: np.ndarray, *, shortest: int
) -> Cuts:
    """Move each boundary to its cheapest row, and then as `shortest` demands."""
    passed = np.zeros(len(now))
    least = np.zeros(len(now))
    best = frames.start.copy()
    for first, (totals, lowest, places) in weighed:
        part = slice(first, first + len(totals))
        best[part] = np.where(passed[part] + lowest < least[part], places, best[part])
        least[part] = np.minimum(least[part], passed[part] + lowest)
        passed[part] += totals
    edges = cuts.edges.copy()
    edges[edges.searchsorted(now)] = best
    return space_segments(replace(cuts, edges=edges), shortest)


def halve_segments(cuts: Cuts, meeting: np.ndarray) -> Runs:
    """Each stretch's first half, then its second. They face the stretch beside them where `meeting` marks the pair."""
    start, stop, piece = cuts.edges[:-1], cuts.edges[1:], cuts.piece
    faced = np.c_[np.r_[-1, np.where(meeting, piece[:-1], -1)], np.r_[np.where(meeting, piece[1:], -1), -1]]
    middle = (start + stop) // 2
    edges = np.c_[start, middle].ravel(), np.c_[middle, stop].ravel()
    return Runs(*edges, piece.repeat(2), faced.ravel(), np.tile([1, -1], len(piece)))


def sweep_halves(
    readings: Readings, offsets: np.ndarray, halves: Runs, phases: PhaseParameters, *, fuzzifier: float
) -> Sweep:
    """Share each sample between its phase and the one it faces as fuzzy c-means does, unless refused."""
    part, runs = halves.within(readings.start, readings.stop)
    faced = np.where(runs.other < 0, runs.phase, runs.other)
    own, other = (_errors(readings, offsets, runs, phase, runs.inward, phases) for phase in (runs.phase, faced))
    for squares, phase in ((own, runs.phase), (other, faced)):
        squares /= phases.variances[phase].T.astype(np.float32).repeat(runs.sizes, axis=1)
    known = np.isfinite(own)
    own[~known] = other[~known] = 0
    misfit = np.sqrt(own.sum(axis=0, dtype=np.float64) / np.maximum(known.sum(axis=0), 1)).astype(np.float32)
    near, far = weighted_sum(own, phases.weights), weighted_sum(other, phases.weights)
    usual = phases.usual * (1 - phases.floors / phases.variances).clip(1e-3) @ phases.weights
    limits = np.where((runs.other < 0) | (fuzzifier == 1), np.inf, usual[runs.phase])
    taken = (near > limits.repeat(runs.sizes)) & (far < phases.far * near)
    share = np.ones(len(near), np.float32)
    if taken.any():
        with np.errstate(over="ignore", divide="ignore"):
            share[taken] = np.maximum(1 / (1 + (near[taken] / far[taken]) ** (1 / (fuzzifier - 1))), LEAST_SHARE)
    refused = np.r_[-1, np.flatnonzero(share == 1) + readings.start, -1]
    after, before = refused[1:-1].searchsorted([runs.start, runs.stop])
    nearest = np.where(runs.inward > 0, refused[after + 1], refused[before])
    return Sweep(share, misfit, int(part.start), np.where(after < before, nearest, -1))


def find_transitions(sweeps: Blocks[Sweep], halves: Runs) -> Runs:
    """Of each half, the samples between its boundary and the first refusal."""
    start, stop = halves.start.copy(), halves.stop.copy()
    for sweep in sweeps:
        hit = np.flatnonzero(sweep.refusals >= 0)
        half = hit + sweep.first_half
        rows = sweep.refusals[hit]
        head = halves.inward[half] > 0
        stop[half[head]] = np.minimum(stop[half[head]], rows[head])
        start[half[~head]] = rows[~head] + 1
    return Runs(start, stop, halves.phase, halves.other, halves.inward)


def transition_zones(transitions: Runs) -> np.ndarray:
    """(stretches, 2): the start and stop of each stretch's shared head, with the shared tail before it."""
    return np.c_[np.r_[transitions.start[0], transitions.start[1:-1:2]], transitions.stop[::2]]


def assign_samples(sweep: Sweep, memberships: Memberships, start: int, halves: Runs, labels: np.ndarray) -> Assignment:
    """`labels` is each piece's."""
    _, runs = halves.within(start, start + len(sweep.share))
    return Assignment(labels[runs.phase].astype(np.int32).repeat(runs.sizes), memberships.share, sweep.misfit)


def share_samples(sweep: Sweep, start: int, transitions: Runs, labels: np.ndarray) -> Memberships:
    _, runs = transitions.within(start, start + len(sweep.share))
    rows = runs.rows() - start
    other = np.full(len(sweep.share), -1, np.int32)
    share = np.ones(len(sweep.share), np.float32)
    other[rows] = labels[runs.other].repeat(runs.sizes)
    share[rows] = sweep.share[rows]
    return Memberships(other, share)
