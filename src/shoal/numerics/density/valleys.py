"""Grows clusters from the field's peaks: neighbouring hills are one cluster unless a valley parts them.

Hills are joined in the order of their saddles, as in ToMATo (Chazal, Guibas, Oudot and Skraba, 2013). The tests of
whether a valley or a gap is more than chance are Shoal's own.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shoal.numerics.density.potential import Field
from shoal.numerics.density.saddles import SaddleComparer

MIN_ROWS = 5  # No smaller hill can stand out from counting noise.
MIN_ROWS_ACROSS_GAP = 12  # A hill this large is a cluster if only a one-sided link joins it to another.
CHANCE_OF_GAP = 0.05  # That evenly scattered rows are parted by the lack of a link alone.
ISLAND_RATIO = 0.5  # An island's radius is at most this share of the way to the next cell.
THIN_DIMENSION = 1.4  # Below this, data is all ridges, and each may dip by chance.
THIN_CAUTION = 1.4  # A valley in such data needs this many times the evidence.
VALLEY_DEPTH = 0.7  # A valley's potential is at most this share of the lower peak's.
PEAKS_TRIED = 3  # A hill's highest. At another sigma, another of them may be the top.
SADDLES_TRIED = 6  # Likewise of a border.
WIDEST_SIGMA = 0.7  # Of the way from the peak to the saddle. Any wider, and each blurs into the other.
FINEST_SIGMA = 0.6  # Of a cell's side.


class Saddles(NamedTuple):
    """The highest link between each two hills that touch, the highest first."""

    hills: np.ndarray  # (p, 2) their peaks
    midpoints: np.ndarray  # (p, d)
    sides: np.ndarray  # of the larger cell
    across_gap: np.ndarray  # Only the sparser end counts the other as a neighbour.


@dataclass
class Hill:
    peaks: list[int]  # The highest few.
    cells: int
    rows: float
    borders: dict[int, list[int]]  # The saddles to each other hill.


def _find_saddles(field: Field, peaks: np.ndarray) -> Saddles:
    # Gaps are likeliest along a thin line. There, at each row, k neighbours on neither side bridge the next
    # gap with chance 2.25**-k, and those on one given side fail with chance 2**-k.
    cells, known = field.neighbours.shape
    links = round(np.log(max(cells, 300) / CHANCE_OF_GAP) / np.log(2.25 if field.dimension < THIN_DIMENSION else 3))
    mutual = min(round(np.log2(2 * cells / CHANCE_OF_GAP)), known - 1)
    starts, ranks = np.nonzero(peaks[field.neighbours[:, : links + 1]] != peaks[:, None])
    ends, lengths = field.neighbours[starts, ranks], field.distances[starts, ranks]
    across_gap = lengths > field.distances[ends, mutual] + field.sides[starts]
    lower = np.where(field.heights[starts] < field.heights[ends], starts, ends)
    sag = field.dimension / 2 * np.log1p((lengths / field.bandwidths[lower]) ** 2 / 2)
    order = np.lexsort((sag - field.heights[lower], across_gap))
    first = peaks[starts[order]].astype(np.int64)
    second = peaks[ends[order]]
    pairs = np.minimum(first, second) * cells + np.maximum(first, second)
    best = order[np.sort(np.unique(pairs, return_index=True)[1])]
    linked = np.column_stack([starts[best], ends[best]])
    return Saddles(
        peaks[linked], field.centroids[linked].mean(axis=1), field.sides[linked].max(axis=1), across_gap[best]
    )


def _chance_level(places: float, length: float, saddles: int) -> float:
    """The squared number of standard errors that luck can reach.

    It grows with the logarithm of the tries that luck had: the `places` where a peak could be, and the
    `length` in sigmas of a ridge that could dip anywhere. It falls when many `saddles` must all be low, and
    rises again when so many ridges are tested that one is bound to have a deep dip.
    """
    tries = max(places, 1) * max(length / 2, 1) ** 2 * max(places / 60, 1) ** (3 / saddles) / saddles**1.5
    return max(4, 5 + math.log(tries))


class _Valleys:
    def __init__(self, field: Field, saddles: Saddles) -> None:
        self.field = field
        self.saddles = saddles
        self.comparer = SaddleComparer(field)
        self.caution = THIN_CAUTION if field.dimension < THIN_DIMENSION else 1
        self.rows = float(field.counts.sum())

    def part(self, higher: Hill, lower: Hill, border: list[int]) -> bool:
        rows = min(higher.rows, lower.rows)
        if rows < min(MIN_ROWS, max(self.rows // 3, 2)) - 0.5:
            return False
        if self.saddles.across_gap[border[0]] and rows >= MIN_ROWS_ACROSS_GAP:
            return True
        return self._is_island(lower) or self._is_island(higher) or self._has_valley(higher, lower, border)

    def _is_island(self, hill: Hill) -> bool:
        """Whether a small hill's cells huddle closer, beside the next cell, than scattered ones would."""
        distances = self.field.distances[hill.peaks[0]]
        if hill.cells >= len(distances):
            return False
        ratio = distances[hill.cells - 1] / max(distances[hill.cells], 1)
        chance = len(self.field.masses) * ratio ** ((hill.cells - 1) * self.field.dimension)
        return bool(ratio < ISLAND_RATIO and chance < CHANCE_OF_GAP / 5)

    def _has_valley(self, higher: Hill, lower: Hill, border: list[int]) -> bool:
        """Whether, at some sigma, the border is lower than the lower hill by more than chance allows."""
        field = self.field
        saddles = self.saddles.midpoints[border[:SADDLES_TRIED]]
        ways = [math.dist(field.centroids[hill.peaks[0]], saddles[0]) for hill in (lower, higher)]
        finest = FINEST_SIGMA * max(self.saddles.sides[border[0]], field.sides[lower.peaks[0]])
        for sigma, ratio, errors, rows in self.comparer.compare(lower.peaks, saddles, WIDEST_SIGMA * ways[0], finest):
            chance = self.caution * _chance_level(self.rows / rows, max(ways) / sigma, len(border))
            if ratio < VALLEY_DEPTH and errors**2 > chance:
                return True
        return False


def _absorb(hills: dict[int, Hill], kept: int, lost: int, heights: list[float]) -> None:
    hill = hills[kept]
    other = hills.pop(lost)
    hill.cells += other.cells
    hill.rows += other.rows
    hill.peaks = sorted(hill.peaks + other.peaks, key=heights.__getitem__, reverse=True)[:PEAKS_TRIED]
    for neighbour, border in other.borders.items():
        del hills[neighbour].borders[lost]
        if neighbour != kept:
            joined = sorted(hill.borders.get(neighbour, []) + border)
            hill.borders[neighbour] = hills[neighbour].borders[kept] = joined


def grow_clusters(field: Field, peaks: np.ndarray) -> np.ndarray:
    """Join hills at their saddles, the highest first. Returns each cell's cluster, counted from 0."""
    saddles = _find_saddles(field, peaks)
    heights = field.heights.tolist()
    cells, rows = np.bincount(peaks), np.bincount(peaks, field.counts)
    hills = {peak: Hill([peak], cells[peak], rows[peak], {}) for peak in np.flatnonzero(cells).tolist()}
    pairs = saddles.hills.tolist()
    for index, (first, second) in enumerate(pairs):
        hills[first].borders[second] = hills[second].borders[first] = [index]

    valleys = _Valleys(field, saddles)
    parted = set()
    owners = list(range(len(peaks)))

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
