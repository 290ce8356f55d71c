"""A few balls that hold most rows, and in which no row can be far from the landmarks.

Where the rows fill out many dimensions, the search among the landmarks can rule out few, and is slow. But then a ball
that holds a whole cloud is hardly wider than the gaps between its rows, so a row's ball says nearly all about it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shoal.engine.records import record
from shoal.numerics.jit import read_only, summing_kernel
from shoal.numerics.moments import quantiles_by_label
from shoal.numerics.neighbours.nearest import LandmarkIndex, Nearest, find_nearest
from shoal.numerics.offsets import FARTHEST, offsets_from

HELD = 0.995  # Of the rows nearest to a centre: the most that its ball holds.
LEAST_ROWS = 100  # Of the sample. Fewer say too little about a ball.
LEAST_CORRELATION = 0.5
LANES = 272  # Rows taken side by side. Not a power of two, whose strides would thrash the cache.


@record
class Cover:
    middle: np.ndarray
    unit: float
    centres: np.ndarray  # (k, d) float32 offsets from the middle. They and the radii are in the unit.
    radii: np.ndarray  # (k,) float32; below 0 for a ball that holds nothing


class Located(NamedTuple):
    balls: np.ndarray  # (n,) whose centre is the nearest,
    distances: np.ndarray  # how far that is,
    rivals: np.ndarray  # and how far the nearest of another side.


@summing_kernel
def _locate(
    points: np.ndarray, middle: np.ndarray, factor: float, centres: np.ndarray, sides: np.ndarray, found: Located
) -> None:
    """`points` is (n, d), `centres` (k, d) and `sides` (k,). Rows go side by side, so every inner loop vectorises."""
    tile = np.zeros(((len(middle) + 3) // 4 * 4, LANES), np.float32)  # Columns are taken four at a time.
    at, offset = np.zeros((len(centres), len(tile)), np.float32), np.empty(len(middle), np.float32)
    for centre in range(len(centres)):
        for column in range(len(middle)):
            at[centre, column] = centres[centre, column]
    squares, best, rival = np.empty(LANES, np.float32), np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    ball, side = np.zeros(LANES, np.int32), np.zeros(LANES, np.int32)
    for start in range(0, len(points), LANES):
        count = min(LANES, len(points) - start)
        for lane in range(count):
            point = points[start + lane]
            for column in range(len(middle)):
                shifted = (point[column] - middle[column]) * factor
                offset[column] = FARTHEST if shifted > FARTHEST else -FARTHEST if shifted < -FARTHEST else shifted
            for column in range(len(middle)):
                tile[column, lane] = offset[column]
        for lane in range(len(best)):
            best[lane] = rival[lane] = np.inf
        for centre in range(len(centres)):
            for lane in range(len(squares)):
                squares[lane] = 0
            for column in range(0, len(tile), 4):
                a, b, c, d = tile[column], tile[column + 1], tile[column + 2], tile[column + 3]
                w, x, y, z = at[centre, column], at[centre, column + 1], at[centre, column + 2], at[centre, column + 3]
                for lane in range(len(squares)):
                    squares[lane] += (a[lane] - w) ** 2 + (b[lane] - x) ** 2 + (c[lane] - y) ** 2 + (d[lane] - z) ** 2
            own, number = sides[centre], np.int32(centre)
            for lane in range(len(squares)):
                new, held = squares[lane], best[lane]
                loser = held if new < held else new
                rival[lane] = loser if (side[lane] != own) & (loser < rival[lane]) else rival[lane]
                ball[lane] = number if new < held else ball[lane]
                side[lane] = own if new < held else side[lane]
                best[lane] = new if new < held else held
        for lane in range(count):
            found.balls[start + lane] = ball[lane]
            found.distances[start + lane] = np.sqrt(best[lane])
            found.rivals[start + lane] = np.sqrt(rival[lane])


def locate(points: np.ndarray, cover: Cover, sides: np.ndarray | None = None) -> Located:
    """Without `sides`, all balls are on one."""
    found = Located(*(np.empty(len(points), kind) for kind in (np.int32, np.float32, np.float32)))
    sides = np.zeros(len(cover.radii), np.int32) if sides is None else sides
    _locate(
        read_only(points), read_only(cover.middle), 1 / cover.unit, read_only(cover.centres), read_only(sides), found
    )
    return found


def uncovered(points: np.ndarray, cover: Cover) -> np.ndarray:
    balls, distances, _ = locate(points, cover)
    return np.flatnonzero(distances > cover.radii[balls])


def _go_together(from_centre: np.ndarray, from_landmark: np.ndarray) -> bool:
    """In few dimensions they do not, and a row's novelty could not be told from its ball."""
    covariance = np.cov(from_centre, from_landmark)
    return bool(covariance[0, 1] > LEAST_CORRELATION * np.sqrt(covariance[0, 0] * covariance[1, 1]))


def cover_sample(
    sample: np.ndarray, nearest: Nearest, index: LandmarkIndex, centres: np.ndarray, widest_gaps: np.ndarray
) -> tuple[Cover, float]:
    """Also the share of the sample that it holds.

    No row in a ball is farther from its last neighbour than `widest_gaps` allows for the landmarks there.
    """
    count = len(centres)
    unbounded = Cover(index.middle, index.unit, offsets_from(centres, index.middle, index.unit)[0], np.zeros(count))
    balls, distances, _ = locate(sample, unbounded)
    [[ends]] = quantiles_by_label(distances[:, None], balls, count, [HELD]).transpose(0, 2, 1)
    [[gaps]] = quantiles_by_label(widest_gaps[nearest.indices[:, -1:]], balls, count, [0.1]).transpose(0, 2, 1)
    # By the triangle inequality, a row's gap is at most the centre's plus its distance from the centre.
    allowed = gaps - find_nearest(centres, index, nearest.indices.shape[1]).distances[:, -1]
    radii = np.minimum(ends, allowed).astype(np.float32)
    for ball in range(count):
        own = np.flatnonzero((balls == ball) & (distances <= radii[ball]))
        if len(own) < LEAST_ROWS or not _go_together(distances[own], nearest.distances[own, :2][:, -1]):
            radii[ball] = -1
    return replace(unbounded, radii=radii), float(np.mean(distances <= radii[balls]))
