"""Groups the segments of a few examples into states that recur."""

import numpy as np
from scipy.spatial.distance import cdist

from shoal.engine.blocks import Blocks
from shoal.methods.ordered_fcm.cells import Cells, pool
from shoal.methods.ordered_fcm.levels import LevelCost
from shoal.methods.ordered_fcm.patterns import CANDIDATES, blur_grid, count_links, views_for
from shoal.methods.ordered_fcm.phases import PhaseParameters, count_stairs, cut_stairs, level_parameters
from shoal.methods.ordered_fcm.ramps import rises
from shoal.methods.ordered_fcm.readings import Readings
from shoal.methods.ordered_fcm.trends import detrend
from shoal.methods.ordered_fcm.windows import Windowing, read_windows, stratified_rows, window_reader
from shoal.numerics.moments import COUNT, MEAN, SCATTER, pool_moments

# Segments are alike if they differ by less than this share of what the fainter boundaries part,
LEVELS_ALIKE, PATTERNS_ALIKE = 0.9, 0.7
FAINT = 0.1  # which are those at this quantile,
DISTINCT = 3.0  # and by less than this many deviations of white noise.
RAMP_SLACK = 0.03  # Between two ramps, this share of their rise counts as noise too.


def level_distances(examples: list[Cells], costs: list[LevelCost], splits: list[np.ndarray]) -> np.ndarray:
    """Between all their segments, by level, rise and spread. A column that drifts counts for little.

    Where even the steadiest one drifts, a state may wander, so all distances shrink.
    """
    inflations, variances, floors = np.median([(own.inflations, own.variances, own.floors) for own in costs], axis=0)
    traits, climbs = [], np.abs(np.concatenate(list(map(rises, examples, costs, splits)))).max(axis=1)
    for cells, cost, edges in zip(examples, costs, splits, strict=True):
        pooled = pool(detrend(cells, cost.sloped, edges), edges)
        means = np.where(pooled[:, COUNT] > 0, pooled[:, MEAN], pool(cells, edges[[0, -1]])[:, MEAN])
        spreads = np.log(
            np.where(pooled[:, COUNT] > 1, pooled[:, SCATTER] / pooled[:, COUNT].clip(1), variances) + floors
        )
        parts = means / np.sqrt(variances), rises(cells, cost, edges) / np.sqrt(12), spreads / np.sqrt(2)
        traits.append(np.hstack([part / np.sqrt(inflations * inflations.min()) for part in parts]))
    return cdist(np.vstack(traits), np.vstack(traits)) / np.hypot(1, RAMP_SLACK * np.minimum.outer(climbs, climbs))


def pattern_distances(
    readings: Blocks[Readings], splits: list[np.ndarray], windowing: Windowing, *, seed: int
) -> np.ndarray:
    """Between all their segments: the share of links missing between two, beside those within the looser."""
    read, all_rows, all_windows, bounds = window_reader(readings), [], [], [np.zeros(1, np.int64)]
    for edges in splits:
        rows = stratified_rows(edges, CANDIDATES // len(splits), seed)
        windows, known = read_windows(read, rows, edges, windowing)
        known |= not known.any()
        shift = bounds[-1][-1] - edges[0]
        all_rows.append(rows[known] + shift)
        all_windows.append(windows[known])
        bounds.append(edges[1:] + shift)
    rows, windows, edges = map(np.concatenate, (all_rows, all_windows, bounds))
    blur_grid(windows, seed)
    found = sum(count_links(windows, rows, edges, view, windowing, seed) for view in views_for(edges[-1], windowing))
    links = found + np.transpose(found) + 1e-9
    density = links / np.outer(links.sum(axis=1), links.sum(axis=1))
    return (1 - density / np.minimum.outer(density.diagonal(), density.diagonal())).clip(0, 1)


def group_segments(
    distances: np.ndarray, splits: list[np.ndarray], counts: range, *, by_pattern: bool
) -> list[np.ndarray]:
    """Each segment's state, numbered as they first occur. It is average linkage, with segments weighed by length."""
    sizes = np.concatenate(list(map(np.diff, splits))).astype(np.float64)
    firsts = np.cumsum([len(edges) - 1 for edges in splits])[:-1]
    meeting = np.setdiff1d(np.arange(1, len(sizes)), firsts)
    steps, weights = distances[meeting - 1, meeting], np.minimum(sizes[meeting - 1], sizes[meeting])
    faint_step = np.quantile(steps, FAINT, weights=weights, method="inverted_cdf") if len(steps) else np.inf
    alike = min((PATTERNS_ALIKE if by_pattern else LEVELS_ALIKE) * faint_step, DISTINCT)
    between, states = distances + np.diag(np.full(len(sizes), np.inf)), np.arange(len(sizes))
    for count in range(len(sizes), counts.start, -1):
        kept, gone = divmod(int(between.argmin()), len(sizes))
        if count in counts and between[kept, gone] > alike:
            break
        between[kept] = between[:, kept] = np.average(between[[kept, gone]], axis=0, weights=sizes[[kept, gone]])
        between[gone] = between[:, gone] = np.inf
        sizes[kept] += sizes[gone]
        states[states == gone] = kept
    return np.split(np.unique(states, return_inverse=True)[1], firsts)


def learn_level_states(
    examples: list[Cells], costs: list[LevelCost], splits: list[np.ndarray], states: list[np.ndarray]
) -> tuple[PhaseParameters, np.ndarray]:
    """Each piece's level and spread, and its state."""
    weights, floors = np.median([(cost.weights, cost.floors) for cost in costs], axis=0)
    climbs = np.concatenate(list(map(rises, examples, costs, splits)))
    lengths, state = np.concatenate(list(map(np.diff, splits))), np.concatenate(states)
    members = [state == one for one in range(state.max() + 1)]
    usual = (np.array([np.median(values[own], axis=0) for own in members]) for values in (climbs, lengths))
    stairs = count_stairs(*usual)
    owners = np.arange(len(stairs)).repeat(stairs)
    moments = [
        pool(cells, cut_stairs(edges, stairs[own])) for cells, edges, own in zip(examples, splits, states, strict=True)
    ]
    pieces = np.concatenate([np.flatnonzero(owners == one) for one in state])
    order = np.argsort(pieces, kind="stable")
    pooled = pool_moments(np.concatenate(moments)[order], pieces[order].searchsorted(np.arange(len(owners) + 1)))
    variances = pooled[:, SCATTER] / np.maximum(pooled[:, COUNT], 1)
    return level_parameters(pooled[:, MEAN], variances, owners, weights, floors), owners
