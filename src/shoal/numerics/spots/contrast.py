"""Whether a disc stands out from the ring around it: a scan statistic (Kulldorff, 1997) with a local baseline."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import xlogy

from shoal.engine.threads import in_threads, slices
from shoal.numerics.prepare.globe import east_and_north
from shoal.numerics.spots.lattice import Lattice

SECTORS = 8  # The ring reaches three radii, so each sector has the disc's area.
CONTRAST = 3.0  # The least ratio of a spot's density to its background's.
ADDRESSES = 16  # The neighbours that show how often a position is usually repeated.


def as_events(cells: Lattice) -> Lattice:
    """With masses in units of the usual row's weight, so that the weights' own unit does not matter."""
    kept = cells.masses > 0
    masses, rows = cells.masses[kept], cells.rows[kept]
    return Lattice(cells.side, cells.axes, cells.keys[kept], masses / np.median(masses / rows), rows)


def enough_evidence(cells: Lattice) -> float:
    """It grows with the number of places where chance could make a spot."""
    return 3 + 1.5 * float(np.log(cells.masses.sum()))


def evidence(inner: np.ndarray, background: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """The log likelihood ratio of the disc's excess over `background` in each sector. It is 0 without contrast.

    Where events are geocoded they come in clumps of `repeats`, and even a small disc holds a clump or two.
    """
    inner, background = inner / repeats, np.maximum(background, 2 * (repeats - 1)) / repeats
    mean = np.maximum(inner + SECTORS * background, 1e-12) / (SECTORS + 1)
    ratio = xlogy(inner, inner / mean) + SECTORS * xlogy(background, background / mean)
    return np.where(inner >= CONTRAST * background, ratio, 0)


def could_stand_out(inner: np.ndarray, with_ring: np.ndarray, enough: float) -> np.ndarray:
    """A quick test, which spares most discs the look at their sectors."""
    return (inner * np.log(SECTORS + 1) >= enough) & (2 * CONTRAST * inner > with_ring)


def usual_repeats(tree: KDTree, masses: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Among the positions around each centre, or over the whole map if that is more."""
    if tree.n < 2:
        return np.ones(len(centres))
    others = tree.query(centres, np.arange(2, min(ADDRESSES + 1, tree.n) + 1))[1]
    return np.maximum(np.sort(masses[others], axis=1)[:, 3 * (others.shape[1] - 1) // 4], max(np.median(masses), 1))


def disc_and_ring(tree: KDTree, masses: np.ndarray, centres: np.ndarray, radius: float) -> np.ndarray:
    """(3, n): the mass within `radius`, and a cautious and a middling estimate of what the background puts there."""

    def measure(part: slice) -> np.ndarray:
        count = part.stop - part.start
        pairs = KDTree(centres[part]).sparse_distance_matrix(tree, 3 * radius, output_type="ndarray")
        own, other = pairs["i"], pairs["j"]
        offsets = tree.data.take(other, axis=0) - centres[part].take(own, axis=0)
        if tree.m == 3:
            offsets = np.einsum("ij,ikj->ik", offsets, east_and_north(centres[part])[own])
        east, north = offsets.T
        halves = np.floor(np.arctan2(north, east) * SECTORS / np.pi).astype(np.int64) % (2 * SECTORS)
        bands = np.minimum(pairs["v"] / radius, 2).astype(np.int64)
        sums = np.bincount((own * 3 + bands) * 2 * SECTORS + halves, masses[other], count * 6 * SECTORS)
        inner, near, far = sums.reshape(count, 3, 2 * SECTORS).transpose(1, 0, 2)
        # Sectors overlap by half, so that one of them holds a road whole, whichever way it runs.
        near, far = near + np.roll(near, 1, axis=1), far + np.roll(far, 1, axis=1)
        ordered = np.sort((near + far)[:, ::2], axis=1)
        middling = ordered[:, 1:-2].mean(axis=1)
        # A road or a district runs through both bands of a sector, and a neighbouring spot lies in one.
        # The far band has a quarter of a sector more of even background, and no more road.
        both = 8 / 3 * np.minimum(near, far - middling[:, None] / 4)
        turns = (np.arange(2 * SECTORS) - both.argmax(axis=1)[:, None] + 1) % (2 * SECTORS)
        through = (both.max(axis=1) + both.max(axis=1, where=turns > 2, initial=0)) / 2
        return np.array([inner.sum(axis=1), np.maximum(through, ordered[:, 3:-2].mean(axis=1)), middling])

    return np.hstack([np.empty((3, 0)), *in_threads(measure, slices(len(centres), 2048))])
