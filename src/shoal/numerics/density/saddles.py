"""Measures the field at a peak and at a saddle with one sigma, so that the two can be compared fairly."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shoal.numerics.density.potential import Field
from shoal.numerics.jit import summing_kernel

CUT_OFF = 6.0  # The kernel is 0 beyond this many squared sigmas.
CELL_SPREAD = 0.6  # Of its side. Spread so, a cell's mass shows no trace of the grid.
MIN_ROWS_AT_PEAK = 2.5  # A finer sigma would see single rows.
MAX_ZOOM = 4096  # The widest sigma tried, over the finest.


class Comparison(NamedTuple):
    sigma: float
    ratio: float  # The saddle's potential over the peak's.
    errors: float  # Their difference, in standard errors.
    rows: float  # How many rows stand behind the peak's.


@summing_kernel
def _measure_squares(centroids: np.ndarray, place: np.ndarray, squares: np.ndarray) -> None:
    """Fill (c,) `squares` with the squared distances of (d, c) `centroids` from (d,) `place`."""
    for cell in range(len(squares)):
        squares[cell] = 0
    for axis in range(len(place)):
        line, centre = centroids[axis], place[axis]
        for cell in range(len(squares)):
            squares[cell] += (line[cell] - centre) ** 2


@summing_kernel
def _potential(
    centroids: np.ndarray, place: np.ndarray, masses: np.ndarray, widths: np.ndarray, shares: np.ndarray
) -> float:
    """The potential of (d, c) `centroids` at (d,) `place`, leaving each cell's part of it in `shares`.

    `masses`, `widths` (squared sigmas) and `shares` are (c,).
    """
    _measure_squares(centroids, place, shares)
    total = 0.0
    for cell in range(len(shares)):
        # exp(-x) as the 64th power of a short series: within 0.1%, and done in vector instructions.
        part = min(shares[cell] / widths[cell], CUT_OFF) / 64
        root = 1 - part + part * part / 2
        # A factor in place of a branch, which keeps the loop in vector instructions.
        shares[cell] = masses[cell] * root**64 * (part < CUT_OFF / 64)
        total += shares[cell]
    return total


@summing_kernel
def _slide_uphill(centroids: np.ndarray, shares: np.ndarray, place: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """One step of mean shift (Fukunaga and Hostetler, 1975), without the part that leads towards `peak`.

    `centroids` is (d, c), `place` and `peak` (d,), and `shares` (c,) the cells' parts of the potential at `place`.
    """
    moved = np.empty(len(place))
    along = 0.0
    length = 1e-300
    for axis in range(len(place)):
        moment = 0.0
        total = 1e-300
        way = peak[axis] - place[axis]
        for cell in range(len(shares)):
            moment += shares[cell] * (centroids[axis, cell] - place[axis])
            total += shares[cell]
        moved[axis] = moment / total
        along, length = along + moved[axis] * way, length + way * way
    for axis in range(len(place)):
        moved[axis] += place[axis] - along / length * (peak[axis] - place[axis])
    return moved


@summing_kernel
def _compare(
    centroids: np.ndarray,
    masses: np.ndarray,
    counts: np.ndarray,
    sizes: np.ndarray,
    spreads: np.ndarray,
    dimension: float,
    places: np.ndarray,
    peaks: int,
    sigma: float,
    coarse: bool,
    result: np.ndarray,
) -> None:
    """Fill (3,) `result` with the `ratio`, `errors` and `rows` of a `Comparison`.

    `centroids` is (d, c), and `masses`, `counts` and `sizes` (c,). `sizes` indexes `spreads`, the distinct squared
    spreads of cells. `places` is (m, d): first the `peaks`, then the saddles.
    """
    cells = len(masses)
    widths = np.empty(cells)
    spread_masses = np.empty(cells)
    shares = np.empty((len(places) + 1, cells))
    thinning = np.empty(len(spreads))
    for size in range(len(spreads)):
        thinning[size] = (1 + spreads[size] / (sigma * sigma)) ** (-dimension / 2)
    for cell in range(cells):
        widths[cell] = sigma * sigma + spreads[sizes[cell]]
        spread_masses[cell] = masses[cell] * thinning[sizes[cell]]
    peak, saddle, high, low = 0, peaks, 0.0, 0.0
    for place in range(len(places)):
        total = _potential(centroids, places[place], spread_masses, widths, shares[place])
        if place < peaks and total > high:
            peak, high = place, total
        elif place >= peaks and total > low:
            saddle, low = place, total

    if coarse:  # A link between coarse cells may lie at a ridge's edge.
        moved = _slide_uphill(centroids, shares[saddle], places[saddle], places[peak])
        total = _potential(centroids, moved, spread_masses, widths, shares[-1])
        if total > low:
            saddle = len(places)
            low = total
    variance, rows = 1e-300, 0.0
    for cell in range(cells):
        variance += (shares[peak, cell] - shares[saddle, cell]) ** 2 / counts[cell]
        rows += counts[cell] * shares[peak, cell] / masses[cell]
    result[0] = low / high
    result[1] = (high - low) / np.sqrt(variance)
    result[2] = rows


class SaddleComparer:
    def __init__(self, field: Field) -> None:
        self.field = field
        self.centroids = np.array(field.centroids.T, order="C")
        self.spreads, self.sizes = np.unique((CELL_SPREAD * field.sides) ** 2, return_inverse=True)
        self.squares = np.empty(len(field.masses))

    def compare(self, peaks: list[int], saddles: np.ndarray, widest: float, finest: float) -> Iterator[Comparison]:
        """Compare the best of the cells `peaks` with the best of the places `saddles`, as sigma² halves."""
        field = self.field
        places = np.concatenate([self.field.centroids[peaks], saddles])
        extent = max(math.dist(places[0], place) for place in places[1:].tolist())
        _measure_squares(self.centroids, places[0], self.squares)
        near = np.flatnonzero(self.squares < (extent + math.sqrt(CUT_OFF) * (widest + finest)) ** 2)
        # Level what is denser than the peak, or a dense neighbour's skirt would fill the valley.
        masses = field.masses[near] * np.exp(np.clip(field.heights[peaks[0]] - field.heights[near], -100, 0))
        cells = (self.centroids.take(near, axis=1), masses, field.counts[near], self.sizes[near], self.spreads)
        result = np.empty(3)
        sigma = widest
        while sigma >= max(finest, widest / MAX_ZOOM, 1):
            _compare(*cells, field.dimension, places, len(peaks), sigma, finest > 0, result)
            if result[2] < MIN_ROWS_AT_PEAK:
                return
            yield Comparison(sigma, *result.tolist())
            sigma /= math.sqrt(2)
