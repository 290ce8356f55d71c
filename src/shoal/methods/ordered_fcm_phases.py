"""Learns what each phase looks like from split examples, and finds those phases in any sequence."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from shoal.methods.ordered_fcm_cells import Cells, each_sequence, pool
from shoal.methods.ordered_fcm_levels import Weighing
from shoal.methods.ordered_fcm_patterns import BINS
from shoal.methods.ordered_fcm_readings import LEAST_NOISE, MARGIN, SPIKE, Readings
from shoal.methods.ordered_fcm_windows import (
    VIEWS,
    Lens,
    WindowReader,
    describe,
    find_alike,
    look,
    spread_rows,
    window_reader,
)
from shoal.numerics.blocks import Blocks
from shoal.numerics.ordered import align
from shoal.numerics.records import record

TAIL = 16.0  # A squared deviation beyond this adds only its logarithm.
ROUNDS = 4
SKIP_COST = 4.0  # Of leaving a phase out of a sequence: about one sample two deviations astray.
LEAST_VOTES = 15  # A pattern is present if it leads by three windows' votes.
PLAIN_STEP = 3.0  # In deviations within the phases.
NEVER = 1e9  # A cost of skipping that only a sequence too short for all phases will pay.
PROBES = 1024
FIT_WINDOWS = 512


@record
class Phases:
    """Per phase and column, a reading is `means` plus `memory` times its neighbours' deviations, plus noise."""

    means: np.ndarray  # (phases, columns)
    memory: np.ndarray  # (phases, columns, lags); no lags for levels
    variances: np.ndarray  # (phases, columns) of the noise, with `floors` added
    floors: np.ndarray  # (columns,)
    weights: np.ndarray  # (columns,)


@record
class Exemplars:
    lens: Lens
    windows: np.ndarray  # float16
    phases: np.ndarray
    seed: int


def surprise(squares: np.ndarray, variances: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Twice the negative log-likelihood of a squared error: Gaussian, with a long tail."""
    ratios = (squares + floors) / variances
    return np.log(variances) + np.minimum(ratios, TAIL) + TAIL * np.log(np.maximum(ratios / TAIL, 1))


def price_cells(cells: Cells, phases: Phases) -> Cells:
    """What each cell would cost in each phase."""
    counts, means, scatters = np.ascontiguousarray(cells.values.transpose(1, 2, 0))
    spreads, floors = scatters / np.maximum(counts, 1), phases.floors[:, None]
    costs = [
        phases.weights
        @ (counts * surprise(spreads + (means - mean[:, None]) ** 2, variance[:, None], floors))
        for mean, variance in zip(phases.means, phases.variances, strict=True)
    ]
    return Cells(cells.edges, np.column_stack(costs))


def _typical(values: np.ndarray, known: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """The median over the examples, which one odd example cannot move."""
    ordered, counts = np.sort(np.where(known, values, np.inf), axis=0), known.sum(axis=0)[None]
    middle = np.take_along_axis(ordered, np.r_[np.maximum(counts - 1, 0) // 2, counts // 2], axis=0)
    return np.where(counts[0] > 0, middle.mean(axis=0), fallback)


def _shared_moments(
    moments: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Means and variances from (examples, phases, 3, columns); `mean` and `variance` where there is no reading."""
    counts, means, scatters = moments.transpose(2, 0, 1, 3)
    centres = _typical(means, counts > 0, mean)
    return centres, _typical(scatters / np.maximum(counts, 1) + (means - centres) ** 2, counts > 0, variance)


def _agreeing(splits: list[np.ndarray]) -> np.ndarray:
    """The third of the splits that lie closest together. The others may have numbered their phases otherwise."""
    shapes = [(edges - edges[0]) / (edges[-1] - edges[0]) for edges in splits]
    distances, count = cdist(shapes, shapes, "cityblock"), max(len(splits) // 3, 3)
    return distances[np.sort(distances)[:, :count].sum(axis=1).argmin()].argsort(kind="stable")[:count]


def learn_levels(
    examples: list[Cells], weighings: list[Weighing], splits: list[np.ndarray], *, shortest: int
) -> Phases:
    """Each phase's level and spread. Several examples are aligned to them in turn, so that they agree."""
    weights, floors = np.median([(weighing.keen_weights, weighing.floors) for weighing in weighings], axis=0)
    wholes = np.array([pool(cells, cells.edges[[0, -1]]) for cells in examples])
    overall = _shared_moments(wholes, np.zeros(1), np.zeros(1))

    def describe_phases(splits: list[np.ndarray], chosen: np.ndarray | slice) -> Phases:
        means, variances = _shared_moments(np.array(list(map(pool, examples, splits)))[chosen], *overall)
        return Phases(means, np.empty((*means.shape, 0)), variances + floors, floors, weights)

    phases = describe_phases(splits, _agreeing(splits))
    for _ in range(ROUNDS if len(examples) > 1 else 0):
        priced = [price_cells(cells, phases) for cells in examples]
        splits = [align(cells.values, cells.edges, shortest=shortest, skip_cost=NEVER) for cells in priced]
        phases = describe_phases(splits, slice(None))
    steps = np.diff(phases.means, axis=0) ** 2 / ((phases.variances[1:] + phases.variances[:-1]) / 2)
    if len(examples) == 1 and (steps.max(axis=1) > PLAIN_STEP**2).all():
        # Levels alone tell the phases apart. With a spread of its own, a phase would swallow a whole ramp.
        # Batches keep theirs, which also say how much each phase differs from batch to batch.
        return replace(phases, variances=np.tile(phases.variances.mean(axis=0), (len(phases.means), 1)))
    return phases


def align_levels(priced: Blocks[Cells], offsets: np.ndarray, *, shortest: int, may_skip: bool) -> np.ndarray:
    """(sequences, phases + 1) bounds, to the nearest cell."""
    bounds = np.repeat(offsets[1:, None], priced[0].values.shape[1] + 1, axis=1)
    skip_cost = SKIP_COST if may_skip else NEVER
    filled = np.flatnonzero(np.diff(offsets))
    for index, cells in zip(filled, each_sequence(priced, offsets, filled), strict=True):
        bounds[index] = align(cells.values, cells.edges, shortest=shortest, skip_cost=skip_cost)
    return bounds


def pattern_reach(lengths: np.ndarray, lens: Lens) -> np.ndarray:
    """How far from the truth windows may put a boundary."""
    return lengths // BINS + REACH * lens.stride


REACH = 16


def _fit_memory(windows: np.ndarray) -> tuple[float, np.ndarray, float]:
    """One column's mean, autoregression and its error variance, from (windows, lags + 1)."""
    windows = windows[~np.isnan(windows).any(axis=1)].astype(np.float64)
    if len(windows) == 0:
        return 0.0, np.zeros(MARGIN), 1.0
    mean = windows.mean()
    both = np.r_[windows, windows[:, ::-1]] - mean  # It must predict as well backwards as forwards.
    lags = min(MARGIN, len(windows) // 4)
    # A constant term mends the mean, which whole cycles would give and these windows may not.
    inputs = np.c_[both[:, 1 : lags + 1], np.ones(len(both))]
    solution = np.linalg.lstsq(inputs.T @ inputs, inputs.T @ both[:, 0], rcond=1e-9)[0]
    slack = 1 - solution[:-1].sum()
    shift = solution[-1] * slack / (slack**2 + 1e-12)
    variance = np.var(both[:, 0] - inputs @ solution) * len(windows) / (len(windows) - lags)
    return mean + shift, np.pad(solution[:-1], (0, MARGIN - lags)), variance


def _inner_windows(read: WindowReader, start: int, stop: int, reach: int, seed: int) -> np.ndarray:
    margin = min(reach, (stop - start) // 4)
    span = np.array([start + margin, stop - margin])
    rows = spread_rows(np.array([span[0], max(span[1] - MARGIN, span[0] + 1)]), FIT_WINDOWS, seed)
    return read(rows, np.arange(MARGIN + 1), span)


def learn_patterns(
    readings: Blocks[Readings], splits: list[np.ndarray], lens: Lens, *, seed: int
) -> tuple[Phases, Exemplars]:
    """Windows of each phase, to find it by, and its autoregression, to place its ends by."""
    read, kept, labels, inner = window_reader(readings), [], [], []
    for edges in splits:
        rows = spread_rows(edges, PROBES, seed)
        windows, known = look(read, rows, edges, lens)
        known |= not known.any()
        kept.append(windows[known].astype(np.float16))
        labels.append(edges[1:-1].searchsorted(rows[known], side="right"))
        reach = int(pattern_reach(edges[-1] - edges[0], lens))
        inner.append([_inner_windows(read, start, stop, reach, seed) for start, stop in pairwise(edges)])
    fits = [
        [_fit_memory(column) for column in np.concatenate(phase).swapaxes(0, 1)]
        for phase in zip(*inner, strict=True)
    ]
    means, memory, variances = (
        np.array([[fit[part] for fit in phase] for phase in fits]) for part in range(3)
    )
    floors = variances.min(axis=0) / 4 + (SPIKE * LEAST_NOISE) ** 2
    phases = Phases(means, memory, variances + floors, floors, np.ones(len(floors)))
    return phases, Exemplars(lens, np.concatenate(kept), np.concatenate(labels), seed)


def align_patterns(
    readings: Blocks[Readings],
    offsets: np.ndarray,
    exemplars: Exemplars,
    *,
    count: int,
    shortest: int,
    may_skip: bool,
) -> np.ndarray:
    """(sequences, phases + 1) bounds. Each window votes, in each view, for the phase of its nearest exemplar."""
    read, bounds = window_reader(readings), np.repeat(offsets[1:, None], count + 1, axis=1)
    known_features = [describe(exemplars.windows, view) for view in VIEWS]
    skip_cost = -LEAST_VOTES if may_skip else NEVER
    no_range = np.zeros((max(PROBES, len(exemplars.phases)), 2), np.int64)
    for index in np.flatnonzero(np.diff(offsets)):
        span = offsets[index : index + 2]
        rows = spread_rows(span, PROBES, exemplars.seed)
        windows, known = look(read, rows, span, exemplars.lens)
        costs = np.zeros((len(rows), count))
        for view, features in zip(VIEWS, known_features, strict=True):
            nearest = find_alike(describe(windows, view), features, no_range, no_range, 1)[:, 0]
            costs[np.arange(len(rows)), exemplars.phases[nearest]] -= known
        bounds[index] = align(
            costs, np.r_[span[0], rows[1:], span[1]], shortest=shortest, skip_cost=skip_cost
        )
    return bounds
