"""Hot-spots at a named radius: core cells, linked where they lie within it, as in DBSCAN (Ester and others, 1996)."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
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
from shoal.numerics.spots.lattice import Lattice, coarsen, lines_within, mass_within


def _link(cells: Lattice, cores: np.ndarray, radius: float, reaches: np.ndarray) -> Discs:
    """A line's cores within the radius chain to its first or its last, so those two links are enough."""
    keys = cells.keys[cores]
    own, labels = np.arange(len(keys)), np.arange(len(keys), dtype=np.int32)
    for offset, run in lines_within(cells, radius):
        if offset < 0:
            continue
        first = keys.searchsorted(keys + offset - run) if offset else own + 1
        last = keys.searchsorted(keys + offset + run, "right") - 1
        found = first <= last
        pairs = np.array([np.tile(labels[found], 2), labels[np.r_[first[found], last[found]]]])
        if (pairs := pairs[:, pairs[0] != pairs[1]]).size:
            links = csr_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(labels.max() + 1,) * 2)
            labels = connected_components(links, directed=False)[1][labels]
    return Discs(cells.side, cells.centres[cores], reaches, labels)


def link_dense_cells(cells: Lattice, *, radius: float, min_points: float) -> Discs:
    cores = np.flatnonzero((mass_within(cells, radius) >= min_points * (1 - 1e-6)) & (cells.masses > 0))
    return _link(cells, cores, radius, np.full(len(cores), radius))


def link_outstanding_cells(counted: Lattice, *, radius: float) -> Discs:
    """Each cell is held against the background around it, in place of one count for the whole map."""
    cells = as_events(counted)
    inner, enough = mass_within(cells, radius), enough_evidence(cells)
    # Half the radius has a quarter of the area. It tells a spot's own cells from those that only lie near it.
    close = 4 * mass_within(cells, radius / 2)
    coarse, square_of = coarsen(cells, max(radius / 2, cells.side))
    wide = mass_within(coarse, 3 * radius)[square_of]
    hopeful = np.flatnonzero(could_stand_out(np.maximum(inner, close), wide, enough))
    squares, owners = np.unique(square_of[hopeful], return_inverse=True)
    centres = coarse.centres
    _, cautious, middling = disc_and_ring(KDTree(centres, balanced_tree=False), coarse.masses, centres[squares], radius)
    repeats = usual_repeats(KDTree(cells.centres, balanced_tree=False), cells.masses, centres[squares])
    cautious, middling, repeats, close = cautious[owners], middling[owners], repeats[owners], close[hopeful]
    scores = np.maximum(evidence(inner[hopeful], cautious, repeats), evidence(close / 4, cautious / 4, repeats))
    passed = (close >= CONTRAST * cautious) & (scores >= enough)
    # A core reaches as far as the background leaves empty.
    return _link(cells, hopeful[passed], radius, radius / np.sqrt(np.maximum(middling[passed], 1)))
