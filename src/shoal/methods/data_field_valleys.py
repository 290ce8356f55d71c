"""Grows clusters from the field's peaks: neighbouring hills are one cluster unless a valley parts them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shoal.methods.data_field_potential import Field
from shoal.numerics.jit import read_only, summing_kernel

MIN_ROWS = 5  # No smaller hill can stand out from counting noise.
MIN_ROWS_ACROSS_GAP = 12
CHANCE_OF_GAP = 0.05  # That evenly scattered rows are parted by the lack of a link alone.
VALLEY_DEPTH = 0.7  # A valley's potential is at most this share of the lower peak's.
PEAKS_TRIED, PASSES_TRIED = 3, 6
WIDEST_SIGMA = 0.7  # Of the way from the peak to the pass. Any wider, and each blurs into the other.
CUT_OFF = 6.0  # The kernel is 0 beyond this many squared sigmas.
SCALES = 24


class Passes(NamedTuple):
    """The highest link between each two hills that touch, the highest first."""

    hills: np.ndarray  # (p, 2) their peaks
    midpoints: np.ndarray  # (p, d)
    sides: np.ndarray  # of the larger cell
    across_gap: np.ndarray  # Only the sparser end counts the other as a neighbour.


@dataclass
class Hill:
    peaks: list[int]  # The highest few.
    rows: float
    borders: dict[int, list[int]]  # The passes to each other hill.


def _find_passes(field: Field, peaks: np.ndarray) -> Passes:
    # Gaps are likeliest along a thin line. There, at each row, k neighbours on neither side bridge the next
    # gap with chance 3**-k, and those on one given side fail with chance 2**-k.
    cells, known = field.neighbours.shape
    links = round(np.log(max(cells, 300) / CHANCE_OF_GAP) / np.log(3))
    mutual = min(round(np.log2(2 * cells / CHANCE_OF_GAP)), known - 1)
    starts, ranks = np.nonzero(peaks[field.neighbours[:, : links + 1]] != peaks[:, None])
    ends, lengths = field.neighbours[starts, ranks], field.distances[starts, ranks]
    across_gap = lengths > field.distances[ends, mutual] + field.sides[starts]
    lower = np.where(field.heights[starts] < field.heights[ends], starts, ends)
    sag = field.dimension / 2 * np.log1p((lengths / field.reaches[lower]) ** 2 / 2)
    order = np.lexsort((sag - field.heights[lower], across_gap))
    first, second = peaks[starts[order]].astype(np.int64), peaks[ends[order]]
    pairs = np.minimum(first, second) * cells + np.maximum(first, second)
    best = order[np.sort(np.unique(pairs, return_index=True)[1])]
    linked = np.column_stack([starts[best], ends[best]])
    return Passes(
        peaks[linked], field.centroids[linked].mean(axis=1), field.sides[linked].max(axis=1), across_gap[best]
    )


@summing_kernel
def _compare_potentials(
    centroids: np.ndarray,
    masses: np.ndarray,
    counts: np.ndarray,
    potentials: np.ndarray,
    ceiling: float,
    places: np.ndarray,
    peaks: int,
    sigma: float,
    finest: float,
    found: np.ndarray,
) -> int:
    """Compare the best of the first `peaks` places with the best of the rest, as sigma² halves.

    Each row of `found` gets sigma, the ratio of their potentials, the difference in standard errors, and
    the number of rows behind the peak's. Returns how many were filled. `centroids` is (d, c).
    """
    width, cells = centroids.shape
    radius = 0.0
    for place in range(len(places)):
        total = 0.0
        for axis in range(width):
            total += (places[place, axis] - places[0, axis]) ** 2
        radius = max(radius, total)
    radius = (np.sqrt(radius) + np.sqrt(CUT_OFF) * sigma) ** 2
    squares = np.zeros(cells)
    for axis in range(width):
        line, centre = centroids[axis], places[0, axis]
        for cell in range(cells):
            squares[cell] += (line[cell] - centre) ** 2
    near, size = np.empty(cells, np.int64), 0
    for cell in range(cells):
        if squares[cell] < radius:
            near[size] = cell
            size += 1

    kernels, mass, count = np.zeros((len(places), size)), np.empty(size), np.empty(size)
    for slot in range(size):
        cell = near[slot]
        # Level what is denser than the peak, or a dense neighbour's skirt would fill the valley.
        mass[slot], count[slot] = masses[cell] * min(1.0, ceiling / potentials[cell]), counts[cell]
        for place in range(len(places)):
            total = 0.0
            for axis in range(width):
                total += (centroids[axis, cell] - places[place, axis]) ** 2
            if total < CUT_OFF * sigma * sigma:
                kernels[place, slot] = np.exp(-total / (sigma * sigma))

    for scale in range(len(found)):
        peak, saddle, high, low = 0, peaks, 0.0, 0.0
        for place in range(len(places)):
            total = 0.0
            for slot in range(size):
                total += mass[slot] * kernels[place, slot]
            if place < peaks and total > high:
                peak, high = place, total
            elif place >= peaks and total > low:
                saddle, low = place, total
        variance, rows = 0.0, 0.0
        for slot in range(size):
            variance += (mass[slot] * (kernels[peak, slot] - kernels[saddle, slot])) ** 2 / count[slot]
            rows += count[slot] * kernels[peak, slot]
        if rows < MIN_ROWS / 2 or sigma < finest:
            return scale
        found[scale, 0], found[scale, 1] = sigma, low / high
        found[scale, 2], found[scale, 3] = (high - low) / np.sqrt(variance), rows
        sigma /= np.sqrt(2.0)
        for place in range(len(places)):
            for slot in range(size):
                kernels[place, slot] = kernels[place, slot] ** 2 if kernels[place, slot] > 1e-9 else 0.0
    return len(found)


class _Valleys:
    def __init__(self, field: Field, passes: Passes) -> None:
        self.field, self.passes, self.rows = field, passes, float(field.counts.sum())
        self.potentials = np.exp(field.heights - field.heights.max()) + 1e-300
        self.cells = tuple(map(read_only, (field.centroids.T, field.masses, field.counts, self.potentials)))

    def part(self, higher: Hill, lower: Hill, border: list[int]) -> bool:
        """Whether, at some sigma, the border is lower than the lower hill by more than chance allows."""
        rows, centroids = min(higher.rows, lower.rows), self.field.centroids
        if rows < MIN_ROWS - 0.5:
            return False
        if self.passes.across_gap[border[0]] and rows >= MIN_ROWS_ACROSS_GAP:
            return True
        peak, saddle = lower.peaks[0], self.passes.midpoints[border[0]]
        places = np.concatenate([centroids[lower.peaks], self.passes.midpoints[border[:PASSES_TRIED]]])
        way, found = math.dist(places[0], saddle), np.empty((SCALES, 4))
        finest = 0.6 * max(self.passes.sides[border[0]], self.field.sides[peak])
        scales = _compare_potentials(
            *self.cells, self.potentials[peak], places, len(lower.peaks), WIDEST_SIGMA * way, finest, found
        )
        way = max(way, math.dist(centroids[higher.peaks[0]], saddle))
        return any(
            ratio < VALLEY_DEPTH and errors**2 > _chance_level(self.rows / behind, way / sigma, len(border))
            for sigma, ratio, errors, behind in found[:scales].tolist()
        )


def _chance_level(places: float, length: float, passes: int) -> float:
    """The squared number of standard errors that luck can reach.

    It grows with the logarithm of the tries that luck had: the `places` where a peak could be, and the
    `length` in sigmas of a ridge that could dip anywhere. It falls when many `passes` must all be low.
    """
    return max(4, 5 + math.log(max(places, 1)) + 2 * math.log(max(length / 2, 1)) - 1.5 * math.log(passes))


def _absorb(hills: dict[int, Hill], kept: int, lost: int, heights: list[float]) -> None:
    hill, other = hills[kept], hills.pop(lost)
    hill.rows += other.rows
    hill.peaks = sorted(hill.peaks + other.peaks, key=heights.__getitem__, reverse=True)[:PEAKS_TRIED]
    for neighbour, border in other.borders.items():
        del hills[neighbour].borders[lost]
        if neighbour != kept:
            joined = sorted(hill.borders.get(neighbour, []) + border)
            hill.borders[neighbour] = hills[neighbour].borders[kept] = joined


def grow_clusters(field: Field, peaks: np.ndarray) -> np.ndarray:
    """Join hills at their passes, the highest first. Returns each cell's cluster, counted from 0."""
    passes, heights, sizes = (
        _find_passes(field, peaks),
        field.heights.tolist(),
        np.bincount(peaks, field.counts),
    )
    hills = {peak: Hill([peak], sizes[peak], {}) for peak in np.unique(peaks).tolist()}
    pairs = passes.hills.tolist()
    for index, (first, second) in enumerate(pairs):
        hills[first].borders[second] = hills[second].borders[first] = [index]

    valleys, parted, owners = _Valleys(field, passes), set(), list(range(len(peaks)))

    def owner(hill: int) -> int:
        while owners[hill] != hill:
            hill = owners[hill]
        return hill

    for first, second in pairs:
        higher, lower = owner(first), owner(second)
        if heights[higher] < heights[lower]:
            higher, lower = lower, higher
        if higher == lower or (higher, lower) in parted:
            continue
        if valleys.part(hills[higher], hills[lower], hills[higher].borders[lower]):
            parted.add((higher, lower))
        else:
            owners[lower] = higher
            _absorb(hills, higher, lower, heights)
    tops, hill_of_cell = np.unique(peaks, return_inverse=True)
    return np.unique([owner(top) for top in tops.tolist()], return_inverse=True)[1][hill_of_cell]
