"""Puts a table's columns on one scale, which a few wild values cannot distort."""

import numpy as np

from shoal.numerics.blocks import Blocks, Rows
from shoal.numerics.globe import to_plane, to_space
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.moments import Moments, measure, merge_moments
from shoal.numerics.records import record
from shoal.numerics.runner import Runner

MAX_TRIMMED = 32  # At each end of a column.
FENCE = 2.0  # A value this many ranges beyond the trimmed range does not count toward the spread.
FLAT_EARTH_METRES = 1_500_000.0  # Across a region this wide, a plane distorts distances by under 1%.
FARTHEST = 1e8  # Standard scores stop here, so that float32 can square them.


@record
class Scaling:
    kept: np.ndarray  # The ordinary columns that vary.
    centre: np.ndarray
    factor: np.ndarray
    standard: bool
    geographic: bool
    plane_centre: np.ndarray | None  # None when places span the globe and stay in three dimensions.


def _columns(block: Rows, geographic: bool) -> np.ndarray:
    return np.column_stack([to_space(block.values[:, :2]), block.values[:, 2:]]) if geographic else block.values


@kernel
def _keep_extremes(values: np.ndarray, weights: np.ndarray, ends: np.ndarray) -> None:
    last = ends.shape[1] - 1
    for row in range(len(values)):
        if weights[row] == 0:
            continue
        for side in range(2):
            for column in range(values.shape[1]):
                value = values[row, column] * (1 - 2 * side)
                if value < ends[side, last, column]:
                    place = last
                    while place and value < ends[side, place - 1, column]:
                        ends[side, place, column] = ends[side, place - 1, column]
                        place -= 1
                    ends[side, place, column] = value


def find_extremes(block: Rows, *, depth: int, geographic: bool) -> np.ndarray:
    """(2, depth, columns): each column's lowest values, then its highest ones negated."""
    values = _columns(block, geographic)
    ends = np.full((2, depth, values.shape[1]), np.inf)
    _keep_extremes(read_only(values), read_only(block.weights_or_ones()), ends)
    return ends


def merge_extremes(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.sort(np.concatenate([left, right], axis=1), axis=1)[:, : left.shape[1]]


def measure_columns(block: Rows, ends: np.ndarray, *, geographic: bool) -> Moments:
    low, high = ends[0, -1], -ends[1, -1]
    with np.errstate(invalid="ignore"):
        fences = np.where(high > low, [low - FENCE * (high - low), high + FENCE * (high - low)], [[-np.inf], [np.inf]])
    values = _columns(block, geographic)
    return measure(values, block.weights_or_ones(), np.zeros(len(values), np.int32), 1, fences)


def learn_scaling(points: Blocks[Rows], run: Runner, *, standard: bool, geographic: bool) -> Scaling:
    depth = 1 if points.n_rows < 10 else min(2 + points.n_rows // 100, MAX_TRIMMED)
    ends = run.fold(find_extremes, merge_extremes, points, depth=depth, geographic=geographic)
    moments = run.fold(measure_columns, merge_moments, points, ends, geographic=geographic)
    mean, spread, width = moments.mean[0], moments.spread[0], (moments.maximum - moments.minimum)[0]
    first = 3 if geographic else 0
    kept = first + np.flatnonzero((width > 4 * np.finfo(float).eps * np.abs(mean))[first:])
    if not geographic and len(kept) == 0:
        kept = np.zeros(1, np.int64)
    # Beside places, a standardised column weighs as much as one direction on the map.
    unit = float(np.sqrt(np.sum(spread[:first] ** 2) / 2)) or 1.0
    factor = unit / np.where(spread[kept] > 0, spread[kept], 1)
    regional = geographic and np.linalg.norm(width[:3]) < FLAT_EARTH_METRES
    return Scaling(kept, mean[kept], factor, standard, geographic, mean[:3] if regional else None)


def scale(block: Rows, scaling: Scaling) -> Rows:
    columns = _columns(block, scaling.geographic)
    values = columns if len(scaling.kept) == columns.shape[1] else columns[:, scaling.kept]
    if scaling.standard:
        values = values - scaling.centre
        values *= scaling.factor
    if scaling.geographic:
        space = columns[:, :3]
        places = space if scaling.plane_centre is None else to_plane(space, scaling.plane_centre)
        values = np.column_stack([places, values])
    elif scaling.standard:
        values = np.clip(values, -FARTHEST, FARTHEST, out=values).astype(np.float32)
    return Rows(np.ascontiguousarray(values), block.weights)
