"""Learns patterns from split examples, and says how well any window matches each."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from shoal.engine.blocks import Blocks
from shoal.engine.records import record
from shoal.engine.threads import slices
from shoal.methods.ordered_fcm.cells import Cells
from shoal.methods.ordered_fcm.context import MARGIN
from shoal.methods.ordered_fcm.patterns import BINS
from shoal.methods.ordered_fcm.phases import PhaseParameters
from shoal.methods.ordered_fcm.readings import LEAST_VARIANCE, Readings
from shoal.methods.ordered_fcm.windows import (
    VIEWS,
    Windowing,
    WindowReader,
    read_windows,
    stratified_rows,
    window_features,
    window_reader,
)

PROBES = 1024  # Windows a sequence. An example's own windows are its exemplars, so it keeps its split.
FIT_WINDOWS = 512  # Of each phase of each example, for its autoregression.
MOVE_COST = 100.0  # Windows know more of a pattern than its autoregression does, so boundaries are slow to move.
LEAST_VOTES = 3 * len(VIEWS)  # A pattern is present if it leads by three windows.
CHANGE_VOTES = 8 * len(VIEWS)  # Where states come in any order, a boundary must gain eight.


@record
class Exemplars:
    windowing: Windowing
    windows: np.ndarray  # float16
    phases: np.ndarray
    seed: int
    views: tuple[tuple[int, str], ...] = VIEWS
    probes: int = PROBES
    widest: int = 1 << 62  # In samples to a probe. A longer sequence gets more of them.
    bins: int = BINS
    tie: float = 1e-5  # Of a window's usual squared size: above rounding, and below any noise.


def boundary_tolerance(lengths: np.ndarray, windowing: Windowing, bins: int) -> np.ndarray:
    """How far from the truth windows may put a boundary."""
    return lengths // bins + windowing.width // 4 * windowing.stride


def _fit_autoregression(windows: np.ndarray) -> tuple[float, np.ndarray, float]:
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


def _inner_windows(read: WindowReader, start: int, stop: int, tolerance: int, seed: int) -> np.ndarray:
    margin = min(tolerance, (stop - start) // 4)
    span = np.array([start + margin, stop - margin])
    rows = stratified_rows(np.array([span[0], max(span[1] - MARGIN, span[0] + 1)]), FIT_WINDOWS, seed)
    return read(rows, np.arange(MARGIN + 1), span)


def learn_patterns(
    readings: Blocks[Readings], splits: list[np.ndarray], owners: list[np.ndarray], windowing: Windowing, *, seed: int
) -> tuple[PhaseParameters, Exemplars]:
    """Windows of each phase, to find it by, and its autoregression, to place its ends by.

    `owners` gives the phase of each segment of each split.
    """
    read = window_reader(readings)
    kept = []
    labels = []
    inner: dict[int, list[np.ndarray]] = {}
    for edges, own in zip(splits, owners, strict=True):
        rows = stratified_rows(edges, PROBES, seed)
        windows, known = read_windows(read, rows, edges, windowing)
        known |= not known.any()
        kept.append(windows[known].astype(np.float16))
        labels.append(own[edges[1:-1].searchsorted(rows[known], side="right")])
        tolerance = int(boundary_tolerance(edges[-1] - edges[0], windowing, BINS))
        for phase, (start, stop) in zip(own.tolist(), pairwise(edges), strict=True):
            inner.setdefault(phase, []).append(_inner_windows(read, start, stop, tolerance, seed))
    fits = [
        [_fit_autoregression(column) for column in np.concatenate(inner[phase]).swapaxes(0, 1)]
        for phase in sorted(inner)
    ]
    means, coefficients, variances = (np.array([[fit[part] for fit in phase] for phase in fits]) for part in range(3))
    floors = variances.min(axis=0) / 4 + LEAST_VARIANCE
    phases = PhaseParameters(means, coefficients, variances + floors, floors, np.ones(len(floors)), move_cost=MOVE_COST)
    return phases, Exemplars(windowing, np.concatenate(kept), np.concatenate(labels), seed)


def _votes(queries: np.ndarray, features: np.ndarray, exemplars: Exemplars, count: int) -> np.ndarray:
    """(queries, count): which phases hold the nearest exemplar. A clean pattern that returns ties for it."""
    norms = np.einsum("ij,ij->i", features, features)
    distances = norms[:, None] - 2 * features @ queries.T
    nearest = np.array([distances[exemplars.phases == phase].min(axis=0, initial=np.inf) for phase in range(count)])
    return (nearest <= nearest.min(axis=0) + exemplars.tie * norms.mean()).T


def vote_on_windows(
    readings: Blocks[Readings], offsets: np.ndarray, exemplars: Exemplars, count: int
) -> Iterator[Cells]:
    """For each sequence that is not empty, the cost of its windows in each phase.

    In each view, a window votes for the phase most like it.
    """
    read, windowing = window_reader(readings), exemplars.windowing
    known_features = [window_features(exemplars.windows, view, windowing) for view in exemplars.views]
    for index in np.flatnonzero(np.diff(offsets)):
        span, costs = offsets[index : index + 2], []
        rows = stratified_rows(span, max(exemplars.probes, (span[1] - span[0]) // exemplars.widest), exemplars.seed)
        for part in slices(len(rows), exemplars.probes):
            windows, known = read_windows(read, rows[part], span, windowing)
            votes = [
                _votes(window_features(windows, view, windowing), features, exemplars, count)
                for view, features in zip(exemplars.views, known_features, strict=True)
            ]
            costs.append(-np.sum(votes, axis=0) * known[:, None])
        yield Cells(np.r_[span[0], rows[1:], span[1]], np.concatenate(costs))
