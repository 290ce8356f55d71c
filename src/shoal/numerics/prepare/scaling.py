"""Puts a table's columns on one scale, which a few wild values cannot distort."""

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.engine.threads import slices
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.offsets import LEAST_UNIT
from shoal.numerics.prepare.globe import to_plane, to_space
from shoal.numerics.sums import merge_sums, rounded, sum_terms

MAX_TRIMMED = 32  # At each end of a column.
FENCE = 2.0  # A value this many ranges beyond the trimmed range does not count toward the spread.
FLAT_EARTH_METRES = 1_500_000.0  # Across a region this wide, a plane distorts distances by under 1%.
FARTHEST = 1e8  # Standard scores stop here, so that float32 can square them.
CHUNK_CELLS = 1 << 15


@record
class Scaling:
    kept: np.ndarray  # The ordinary columns that vary.
    centre: np.ndarray
    factor: np.ndarray
    standard: bool
    geographic: bool
    plane_centre: np.ndarray | None  # None when places span the globe and stay in three dimensions.
    limit: float = FARTHEST


def _columns(block: Rows, geographic: bool) -> np.ndarray:
    return np.column_stack([to_space(block.values[:, :2]), block.values[:, 2:]]) if geographic else block.values


@kernel
def _keep_extremes(values: np.ndarray, weights: np.ndarray, ends: np.ndarray) -> None:
    """Insert (n, d) `values` of positive (n,) `weights` into the sorted (2, depth, d) `ends`."""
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


def _frame_columns(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's middle, and its least and greatest value within the fences."""
    known = np.isfinite(ends[0, :, 0])  # Rows of weight 0 may leave too few.
    lows, highs = ends[0, known], -ends[1, known]
    if not known.any():
        lows = highs = np.zeros((1, ends.shape[2]))
    low, high = lows[-1], highs[-1]
    margin = np.where(high > low, FENCE * (high - low), np.inf)
    least = lows.min(axis=0, where=lows >= low - margin, initial=np.inf)
    most = highs.max(axis=0, where=highs <= high + margin, initial=-np.inf)
    return (low + high) / 2, least, most


@kernel
def _weigh_powers(values: np.ndarray, weights: np.ndarray, frame: np.ndarray, terms: np.ndarray) -> None:
    """Fill (n, 3, d) zeros with the weighted powers 0, 1 and 2 of (n, d) `values` in their (4, d) frame."""
    for row in range(len(values)):
        for column in range(values.shape[1]):
            if frame[1, column] <= values[row, column] <= frame[2, column]:
                offset = (values[row, column] - frame[0, column]) / frame[3, column]
                terms[row, 0, column] = weights[row]
                terms[row, 1, column] = weights[row] * offset
                terms[row, 2, column] = weights[row] * offset * offset


def measure_columns(block: Rows, frame: np.ndarray, *, geographic: bool) -> np.ndarray:
    """The sums behind each column's mean and spread. `frame` is the middle, least, most and unit of each.

    Samples are drawn by a hash of the scaled rows, so not even the last bit may depend on the rows' order.
    """
    values, weights = read_only(_columns(block, geographic)), read_only(block.weights_or_ones())
    sums = np.zeros((1, 2, 3 * values.shape[1]))
    for part in slices(len(values), 1 + CHUNK_CELLS // values.shape[1]):
        terms = np.zeros((len(weights[part]), 3, values.shape[1]))
        _weigh_powers(values[part], weights[part], read_only(frame), terms)
        sums = merge_sums(sums, sum_terms(terms.reshape(len(terms), -1)))
    return sums


def learn_scaling(points: Blocks[Rows], run: Runner, *, standard: bool, geographic: bool) -> Scaling:
    depth = 1 if points.n_rows < 10 else min(2 + points.n_rows // 100, MAX_TRIMMED)
    ends = run.fold(find_extremes, merge_extremes, points, depth=depth, geographic=geographic)
    middle, least, most = _frame_columns(ends)
    width = most - least
    units = np.maximum(width, LEAST_UNIT)
    sums = run.fold(measure_columns, merge_sums, points, np.array([middle, least, most, units]), geographic=geographic)
    weight, total, squares = rounded(sums).reshape(3, -1)
    shift, mean_square = np.array([total, squares]) / np.where(weight > 0, weight, 1)
    mean, spread = middle + units * shift, units * np.sqrt(np.maximum(mean_square - shift**2, 0))
    first = 3 if geographic else 0
    kept = first + np.flatnonzero((width > 4 * np.finfo(float).eps * np.abs(mean))[first:])
    if not geographic and len(kept) == 0:
        kept = np.zeros(1, np.int64)
    # Beside places, a standardised column weighs as much as one direction on the map.
    unit = float(np.sqrt(np.sum(spread[:first] ** 2) / 2)) or 1.0
    factor = unit / np.where(spread[kept] > 0, np.maximum(spread[kept], LEAST_UNIT), 1)
    regional = geographic and np.linalg.norm(width[:3]) < FLAT_EARTH_METRES
    return Scaling(kept, mean[kept], factor, standard, geographic, mean[:3] if regional else None)


def scale(block: Rows, scaling: Scaling) -> Rows:
    columns = _columns(block, scaling.geographic)
    values = columns if len(scaling.kept) == columns.shape[1] else columns[:, scaling.kept]
    if scaling.standard:
        values = values - scaling.centre
        with np.errstate(over="ignore"):
            values *= scaling.factor
    if scaling.geographic:
        space = columns[:, :3]
        places = space if scaling.plane_centre is None else to_plane(space, scaling.plane_centre)
        values = np.column_stack([places, np.nan_to_num(values, nan=np.nan)])
    elif scaling.standard:
        values = np.clip(values, -scaling.limit, scaling.limit, out=values).astype(np.float32)
    return Rows(np.ascontiguousarray(values), block.weights)
