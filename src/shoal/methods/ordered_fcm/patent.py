"""Ordered fuzzy c-means as patent CN105404892 has it: a split by path length, then moves of single samples.

The patent knows one sequence, so each is split on its own, and all are held in memory.
"""

from itertools import pairwise

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.methods.ordered_fcm.dynamic_programs import space_out
from shoal.methods.results import Assignment, ranked
from shoal.methods.sequences import LEAST_SHARE, Memberships, PhaseFit, Segments, Sequences, list_segments
from shoal.numerics.jit import kernel, read_only

MAX_SWEEPS = 100  # Shoal's cap, in case the sweeps settle slowly.
TOLERANCE = 1e-6  # A move must lower J by this share of the starting J per sample.


@record
class Swept:
    bounds: np.ndarray  # (sequences, phases + 1)
    lower: np.ndarray  # (n,) int32: each sample belongs to this phase and the next
    share: np.ndarray  # (n,) its membership of `lower`
    objective: np.ndarray  # J at the start and after each sweep, summed over the sequences


@record
class PatentModel:
    centres: np.ndarray  # (phases, columns)
    fuzzifier: float
    shortest: int
    max_sweeps: int
    tolerance: float

    @property
    def count(self) -> int:
        return len(self.centres)

    @property
    def columns(self) -> int:
        return int(self.centres.shape[1])


def fill_gaps(samples: Blocks[Rows], offsets: np.ndarray) -> np.ndarray:
    """All samples in float64, interpolated within each sequence."""
    values = np.concatenate([block.matrix for block in samples], dtype=np.float64)
    for start, stop in pairwise(offsets):
        sequence = values[start:stop]
        known = np.isfinite(sequence)
        for column in np.flatnonzero(~known.all(axis=0)):
            rows = np.flatnonzero(known[:, column])
            sequence[:, column] = np.interp(np.arange(len(sequence)), rows, sequence[rows, column]) if len(rows) else 0
    return values


def split_by_path_length(values: np.ndarray, offsets: np.ndarray, *, count: int, shortest: int) -> np.ndarray:
    """Bounds at equal shares of each sequence's path. A sequence too short for all phases gets the first."""
    bounds = np.repeat(offsets[1:, None], count + 1, axis=1)
    for row, (start, stop) in zip(bounds, pairwise(offsets), strict=True):
        parts = np.clip((stop - start) // shortest, 1, count)
        path = np.r_[0, np.linalg.norm(np.diff(values[start:stop], axis=0), axis=1).cumsum()]
        starts = np.searchsorted(path, np.arange(parts) * path[-1] / parts, side="right")
        starts[0] = 0
        # One long stride must not leave a segment too short.
        row[: parts + 1] = space_out(np.r_[start + starts, stop], shortest)
    return bounds


@kernel
def _offer(
    sample: np.ndarray,
    pair: int,
    lower: int,
    share: float,
    centres: np.ndarray,
    weights: np.ndarray,
    fuzzifier: float,
    least_gain: float,
    work: np.ndarray,
) -> tuple[float, float]:
    """Offer a sample to phases `pair` and `pair + 1`. Gives its share and the change in J, 0 if refused.

    `sample` is (columns,) and `work` (2, phases + 1). If the offer is accepted, `centres` (phases, columns) and
    `weights` (phases,) are updated. The membership is that of fuzzy c-means (Bezdek, 1981). The patent's text
    breaks off here, so the formulas for the changes are Shoal's reconstruction.
    """
    distances, changes = work[0], work[1]
    phases = range(min(pair, lower), min(max(pair, lower) + 2, len(weights)))
    for phase in phases:
        distances[phase] = changes[phase] = 0.0
        for column in range(len(sample)):
            distances[phase] += (sample[column] - centres[phase, column]) ** 2
    if fuzzifier == 1 or distances[pair] == 0 or distances[pair + 1] == 0:
        offered = 1.0 if distances[pair] <= distances[pair + 1] else 0.0
    else:
        offered = 1 / (1 + (distances[pair] / distances[pair + 1]) ** (1 / (fuzzifier - 1)))
    changes[pair] += offered**fuzzifier
    changes[pair + 1] += (1 - offered) ** fuzzifier
    changes[lower] -= share**fuzzifier
    changes[lower + 1] -= (1 - share) ** fuzzifier
    change = 0.0
    for phase in phases:
        if weights[phase] + changes[phase] <= 1e-9:
            return share, 0.0
        change += weights[phase] * changes[phase] * distances[phase] / (weights[phase] + changes[phase])
    if not change < -least_gain:
        return share, 0.0
    for phase in phases:
        weights[phase] += changes[phase]
        step = changes[phase] / weights[phase]
        for column in range(len(sample)):
            centres[phase, column] += step * (sample[column] - centres[phase, column])
    return offered, change


@kernel
def _sweep(
    values: np.ndarray,
    bounds: np.ndarray,
    lower: np.ndarray,
    share: np.ndarray,
    centres: np.ndarray,
    weights: np.ndarray,
    fuzzifier: float,
    least_gain: float,
    shortest: int,
) -> float:
    """The patent's sweep: walk both halves of each segment, then move the bounds. Gives the change in J.

    `values` is (n, columns), `bounds` (phases + 1,), `lower` and `share` (n,), and `centres` and `weights` as for
    `_offer`. The rule that moves the bounds is Shoal's own.
    """
    count = len(weights)
    total = 0.0
    work = np.zeros((2, count + 1))
    for phase in range(count):
        start, stop = bounds[phase], bounds[phase + 1]
        middle = (start + stop) // 2
        for pair, first, end, step in ((phase - 1, start, middle, 1), (phase, stop - 1, middle - 1, -1)):
            if 0 <= pair < count - 1:
                for row in range(first, end, step):
                    share[row], change = _offer(
                        values[row], pair, lower[row], share[row], centres, weights, fuzzifier, least_gain, work
                    )
                    if change == 0:
                        break
                    lower[row] = pair
                    total += change
    for phase in range(1, count):
        row = bounds[phase]
        while row + shortest < bounds[phase + 1] and lower[row] == phase - 1 and share[row] > 0.5:
            row += 1
        while row - shortest > bounds[phase - 1] and lower[row - 1] == phase - 1 and share[row - 1] < 0.5:
            row -= 1
        bounds[phase] = row
    return total


def sweep_samples(
    values: np.ndarray, bounds: np.ndarray, *, fuzzifier: float, shortest: int, max_sweeps: int, tolerance: float
) -> Swept:
    """Move samples between neighbouring segments until a sweep accepts nothing."""
    bounds, lower, share = bounds.copy(), _labels(bounds), np.ones(len(values))
    changes = np.zeros(max_sweeps + 1)
    for row in bounds:
        count = np.count_nonzero(np.diff(row))
        part = slice(row[0], row[-1])
        if count == 0:
            continue
        sequence = read_only(values[part] - values[part.start])
        edges = row[: count + 1] - row[0]
        weights = np.diff(edges).astype(np.float64)
        centres = np.add.reduceat(sequence, edges[:-1]) / weights[:, None]
        objective = float(np.square(sequence - centres[lower[part]]).sum())
        changes[0] += objective
        least_gain = tolerance * objective / len(sequence)
        for sweep in range(1, max_sweeps + 1):
            change = _sweep(
                sequence, edges, lower[part], share[part], centres, weights, fuzzifier, least_gain, shortest
            )
            changes[sweep] += change
            if change == 0:
                break
        row[: count + 1] = edges + row[0]
    return Swept(bounds, lower, share, changes[: 1 + np.count_nonzero(changes[1:])].cumsum())


def _labels(bounds: np.ndarray) -> np.ndarray:
    phases = np.tile(np.arange(bounds.shape[1] - 1, dtype=np.int32), len(bounds))
    return np.repeat(phases, np.diff(bounds).ravel())


def average_phases(values: np.ndarray, swept: Swept, *, fuzzifier: float) -> np.ndarray:
    """Each phase's centre over all sequences."""
    count = swept.bounds.shape[1] - 1
    phases = np.r_[swept.lower, swept.lower + 1]
    weights = np.r_[swept.share, 1 - swept.share] ** fuzzifier
    sums = [np.bincount(phases, weights * np.tile(column, 2), count + 1)[:count] for column in values.T]
    return np.transpose(sums) / np.bincount(phases, weights, count + 1)[:count, None]


def assign_swept(values: np.ndarray, swept: Swept, centres: np.ndarray) -> tuple[Assignment, Memberships, np.ndarray]:
    """The verdict on all samples, and the zones for `_list_phases`."""
    labels = _labels(swept.bounds)
    in_lower = labels == swept.lower
    share = np.maximum(np.where(in_lower, swept.share, 1 - swept.share), LEAST_SHARE).astype(np.float32)
    other = np.where(share < 1, swept.lower + in_lower, -1).astype(np.int32)
    distances = np.linalg.norm(values - centres[labels], axis=1)
    misfit = np.minimum(distances, np.finfo(np.float32).max).astype(np.float32)
    # A zone runs from a bound to the nearest sample on each side that is not shared across it.
    starts = swept.bounds[:, :-1]
    not_ahead = np.r_[-1, np.flatnonzero(other != labels + 1)]
    not_behind = np.r_[np.flatnonzero((other < 0) | (other != labels - 1)), len(labels)]
    first = not_ahead[np.searchsorted(not_ahead, starts) - 1] + 1
    first[:, 1:] = np.maximum(first[:, 1:], starts[:, :-1])
    stop = np.minimum(not_behind[np.searchsorted(not_behind, starts)], swept.bounds[:, 1:])
    return Assignment(labels, share, misfit), Memberships(other, share), np.stack([first, stop], axis=2)


def split(
    sequences: Sequences,
    run: Runner,
    *,
    count: int,
    fuzzifier: float,
    shortest: int,
    max_sweeps: int = MAX_SWEEPS,
    tolerance: float = TOLERANCE,
    centres: np.ndarray | None = None,
) -> PhaseFit[PatentModel]:
    values = run(fill_gaps, sequences.samples, sequences.offsets)
    bounds = run(split_by_path_length, values, sequences.offsets, count=count, shortest=shortest)
    swept = run(
        sweep_samples,
        values,
        bounds,
        fuzzifier=fuzzifier,
        shortest=shortest,
        max_sweeps=max_sweeps,
        tolerance=tolerance,
    )
    if centres is None:
        centres = run(average_phases, values, swept, fuzzifier=fuzzifier)
    whole, shared, zones = run(assign_swept, values, swept, centres)
    sizes = sequences.samples.sizes
    parts = [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]))]
    return PhaseFit(
        PatentModel(centres, fuzzifier, shortest, max_sweeps, tolerance),
        Blocks([Assignment(whole.labels[part], whole.confidence[part], whole.misfit[part]) for part in parts], sizes),
        ranked("objective", swept.objective, first=0),
        segments=_list_phases(swept.bounds, zones),
        memberships=Blocks([Memberships(shared.other[part], shared.share[part]) for part in parts], sizes),
    )


def split_like(model: PatentModel, sequences: Sequences, run: Runner) -> PhaseFit[PatentModel]:
    """The patent has no prediction: new sequences are split afresh, and compared with the stored centres."""
    return split(
        sequences,
        run,
        count=model.count,
        fuzzifier=model.fuzzifier,
        shortest=model.shortest,
        max_sweeps=model.max_sweeps,
        tolerance=model.tolerance,
        centres=model.centres,
    )


def _list_phases(bounds: np.ndarray, zones: np.ndarray) -> Segments:
    """`bounds` is (sequences, phases + 1), and `zones` (sequences, phases, 2). An absent phase is empty."""
    sequence, phase = np.nonzero(np.diff(bounds))
    return list_segments(sequence, phase, phase, np.r_[bounds[sequence, phase], bounds[-1, -1]], zones[sequence, phase])
