"""Finds the spots that stand out from their surroundings, each at its own scale, from the smallest up."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from shoal.numerics.spots.contrast import (
    CONTRAST,
    as_events,
    could_stand_out,
    disc_and_ring,
    enough_evidence,
    evidence,
    usual_repeats,
)
from shoal.numerics.spots.discs import Discs
from shoal.numerics.spots.lattice import Lattice, coarsen, mass_within

LEAST_RADIUS = 20.0  # Metres. Fixes of one place scatter about this much.
GROWTH = 2**0.5  # From one radius to the next.
SATURATED = 1.1  # A disc has its spot's size once the next radius gains less evidence than this.
WIDEST_EDGE = 1.6  # In radii of the disc that found the spot.
MOST_SHARE = 0.95  # A spot that holds more is the map itself.
REACHES = 50  # The spots whose reach is measured.


class Spot(NamedTuple):
    centre: np.ndarray
    radius: float
    mass: float


def _candidates(cells: Lattice, radius: float, enough: float) -> np.ndarray:
    """In each square of the radius' size, the cell with the most mass around it, if that could be a spot."""
    inner = mass_within(cells, radius)
    hopeful = np.flatnonzero(could_stand_out(inner, mass_within(cells, 3 * radius), enough))
    squares = coarsen(cells, radius)[1][hopeful]
    order = np.lexsort((-cells.masses[hopeful], -inner[hopeful], squares))
    return hopeful[order[np.unique(squares[order], return_index=True)[1]]]


class _Scan:
    """A spot is thinned to its background as it is found. It then hides no neighbour, and cuts no road in two."""

    def __init__(self, cells: Lattice) -> None:
        self.cells, self.tree = cells, KDTree(cells.centres, balanced_tree=False)
        self.left, self.enough = cells.masses.copy(), enough_evidence(cells)
        self.taken = np.zeros(len(self.left), bool)

    def at(self, radius: float) -> list[Spot]:
        kept = self.left > 0
        fine = Lattice(self.cells.side, self.cells.axes, self.cells.keys[kept], self.left[kept], self.left[kept])
        cells, owners = coarsen(fine, max(radius / 3, fine.side))
        moments = [np.bincount(owners, fine.masses * axis) for axis in self.tree.data[kept].T]
        centroids = np.column_stack(moments) / cells.masses[:, None]
        centres = centroids[_candidates(cells, radius, self.enough)]
        if not len(centres):
            return []
        tree, repeats = KDTree(centroids, balanced_tree=False), usual_repeats(self.tree, self.cells.masses, centres)
        inner, cautious, middling = disc_and_ring(tree, cells.masses, centres, radius)
        scores = evidence(inner, cautious, repeats)
        passed = np.flatnonzero(scores >= self.enough)
        wider, around, _ = disc_and_ring(tree, cells.masses, centres[passed], GROWTH * radius)
        passed = passed[evidence(wider, around, repeats[passed]) < SATURATED * scores[passed]]
        best_first = passed[np.argsort(-scores[passed], kind="stable")]
        found = (self._take(centres[one], radius, inner[one], cautious[one], middling[one]) for one in best_first)
        return [spot for spot in found if spot]

    def _take(self, centre: np.ndarray, radius: float, inner: float, cautious: float, background: float) -> Spot | None:
        """Its edge is where the density falls to twice the background's, so where its own part meets that."""
        near = np.array(self.tree.query_ball_point(centre, (WIDEST_EDGE + 1) * radius), np.int64)
        near = near[~self.taken[near]]
        points, masses = self.tree.data[near], self.left[near]
        edge = radius
        if masses[np.linalg.norm(points - centre, axis=1) <= radius].sum() <= 2 / 3 * inner:
            return None  # A better disc has taken it.
        for _ in range(3):
            inside = np.linalg.norm(points - centre, axis=1) <= edge
            centre = np.average(points[inside], axis=0, weights=masses[inside])
            gaps = np.linalg.norm(points - centre, axis=1)
            order = np.argsort(gaps, kind="stable")
            order = order[: max(np.count_nonzero(gaps <= WIDEST_EDGE * radius), 1)]
            excess = np.cumsum(masses[order]) - 2 * background * (gaps[order] / radius) ** 2
            last = int(excess.argmax())
            edge = float(gaps[order[last]]) + self.cells.side / 2
        # New rows may fall a little further out, up to where the background would have had one.
        beyond = gaps[order[last + 1]] if last + 1 < len(order) else WIDEST_EDGE * radius
        edge = max(edge, (edge + beyond) / 2)
        own, mass = near[gaps <= edge], float(masses[gaps <= edge].sum())
        self.left[own] *= min(cautious * edge / radius / mass, 1 / CONTRAST)
        self.taken[own] = True
        return Spot(centre, edge, mass)


def _reach(spots: list[Spot], points: np.ndarray, masses: np.ndarray) -> tuple[float, float]:
    """The usual distance within which the background holds as much as a spot, and its highest density there."""
    reaches, densities = [], []
    for spot in spots[:: 1 + len(spots) // REACHES]:
        gaps = np.linalg.norm(points - spot.centre, axis=1)
        order = np.argsort(gaps)
        reaches.append(np.append(gaps[order], np.inf)[np.cumsum(masses[order]).searchsorted(spot.mass)])
        densities.append(spot.mass / max(reaches[-1], spot.radius) ** 2)
    return float(np.median(reaches)), max(densities)


def _without_districts(spots: list[Spot], cells: Lattice, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and radii. A district stands out too, but is background if it is wide, and thin or holds spots."""
    centres, radii, masses = (np.array(column) for column in zip(*spots, strict=True))
    within = KDTree(centres).query_ball_point(centres, radii)
    held = [[other for other in others if other < own] for own, others in enumerate(within)]
    innermost = [spot for spot, others in zip(spots, held, strict=True) if not others]
    outside = np.ones(len(points), bool)
    for inside in KDTree(points, balanced_tree=False).query_ball_point(*list(zip(*innermost, strict=True))[:2]):
        outside[inside] = False
    reach, density = _reach(innermost, points[outside], cells.masses[outside])
    kept = np.zeros(len(spots), bool)
    for own, others in enumerate(held):
        if others:  # It is the spot, and they are knots in it.
            kept[own] = radii[own] <= reach and masses[own] >= masses[others].sum()
            kept[others] &= ~kept[own]
        else:
            kept[own] = radii[own] <= reach or masses[own] / radii[own] ** 2 >= CONTRAST * density
    centres, radii = centres[kept], radii[kept]
    if reach == np.inf:  # With no background to meet, a spot keeps its stragglers.
        radii = np.maximum(radii, np.minimum(3 * radii, KDTree(centres).query(centres, [2])[0][:, 0] / 2))
    return centres, radii


def scan_for_spots(counted: Lattice, *, min_points: float | None) -> Discs:
    """Without `min_points`, it finds none where one spot would be all there is."""
    cells = as_events(counted)
    scan, spots = _Scan(cells), []
    radius, extent = max(LEAST_RADIUS, 2 * cells.side), float(np.linalg.norm(scan.tree.maxes - scan.tree.mins))
    while radius < extent and not scan.taken.all():
        spots += scan.at(radius)
        radius *= GROWTH
    centres, radii = np.empty((0, cells.axes)), np.empty(0)
    if spots:
        centres, radii = _without_districts(spots, cells, scan.tree.data)
    weights = counted.masses[counted.masses > 0]
    masses = np.array([weights[inside].sum() for inside in scan.tree.query_ball_point(centres, radii)])
    kept = masses < MOST_SHARE * weights.sum() if min_points is None else masses >= min_points
    return Discs(cells.side, centres[kept], radii[kept], np.arange(kept.sum(), dtype=np.int32))
