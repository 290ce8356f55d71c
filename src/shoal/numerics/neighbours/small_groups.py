"""Finds small groups, far from the other rows, that have too few landmarks to show as clusters.

The rule is Shoal's own. It shortlists outliers by their gap, the distance to their last landmark, and keeps the
balls of them that have a nearly empty shell around them.
"""

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner, add
from shoal.numerics.neighbours.cover import Cover, uncovered
from shoal.numerics.neighbours.nearest import LandmarkIndex, Nearest, find_nearest, index_landmarks
from shoal.numerics.offsets import distances_from
from shoal.numerics.sampling import Sample, hash_rows

OUTLIER_RATIO = 2.5  # An outlier's gap is this many times the usual one there.
MAX_OUTLIERS = 4000  # Bounds what each block hands on.
MAX_GROUPS = 100  # Bounds the landmarks that are added.
MIN_GROUP = 10  # Fewer rows apart from the rest are no group.
SHELL = 1.6  # A group is isolated when next to no row lies between its radius and this multiple of it.
SHELL_SHARE = 0.05  # Of a ball's rows: the most that its shell may hold.


@record
class Shortlist:
    """Distinct rows that the landmarks serve badly, the lowest priority first."""

    values: np.ndarray
    weights: np.ndarray
    hashes: np.ndarray
    priorities: np.ndarray


@record
class Balls:
    centres: LandmarkIndex
    radii: np.ndarray  # In the unit of `centres`.
    members: list[np.ndarray]  # The outliers in each.
    least_gap: float  # No row in a ball or shell is nearer than this to its last landmark, in the landmarks' unit.


def measure_usual_gaps(nearest: Nearest, index: LandmarkIndex) -> np.ndarray:
    """For each landmark, how far the rows nearest to it go, on average, to their last neighbour."""
    owners = nearest.indices[:, 0]
    count = len(index.landmarks)
    sizes = np.bincount(owners, minlength=count)
    totals = np.bincount(owners, nearest.distances[:, -1], count)
    return np.divide(totals, sizes, out=np.full(count, np.inf), where=sizes > 0).astype(np.float32)


def _shortlist(*columns: np.ndarray) -> Shortlist:
    values, weights, hashes, priorities = columns
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    kept = np.argsort(priorities[first], kind="stable")[:MAX_OUTLIERS]
    rows = first[kept]
    return Shortlist(values[rows], np.bincount(group, weights)[kept], hashes[rows], priorities[rows])


def shortlist_outliers(block: Rows, nearest: Nearest, usual_gaps: np.ndarray) -> Shortlist:
    """The rows that go much farther to their last neighbour than that landmark's own rows do."""
    weights = block.weights_or_ones()
    gaps, usual = nearest.distances[:, -1], usual_gaps[nearest.indices[:, -1]]
    rows = np.flatnonzero((gaps > OUTLIER_RATIO * usual) & (weights > 0))
    hashes = hash_rows(block.values[rows], 0)
    # Random, so that no one group fills the list, but favouring remote rows over the tails of large clusters.
    priorities = hashes * np.maximum(usual[rows] / gaps[rows], 0.1) ** 4
    return _shortlist(block.values[rows], weights[rows], hashes, priorities)


def shortlist_uncovered(
    block: Rows, cover: Cover, index: LandmarkIndex, usual_gaps: np.ndarray, *, neighbors: int
) -> Shortlist:
    """No row in the cover is an outlier."""
    rows = uncovered(block.values, cover)
    rest = Rows(block.values[rows], None if block.weights is None else block.weights[rows])
    return shortlist_outliers(rest, find_nearest(rest.values, index, neighbors), usual_gaps)


def merge_shortlists(first: Shortlist, second: Shortlist) -> Shortlist:
    return _shortlist(*map(np.concatenate, zip(vars(first).values(), vars(second).values(), strict=True)))


def _group_radius(distances: np.ndarray, gap: float) -> float | None:
    """The radius of a ball, ringed by empty space, round the row that these distances are taken from."""
    near = np.append(np.sort(distances[distances < gap]), gap)[MIN_GROUP - 1 :]
    jumps = np.flatnonzero(near[1:] > SHELL * near[:-1])
    return float(near[jumps[-1]]) if len(jumps) else None


def propose_groups(outliers: Shortlist, sample: Sample, index: LandmarkIndex, *, neighbors: int) -> Balls | None:
    """Balls of outliers that look isolated beside the sample."""
    rows = outliers.values
    if len(rows) < MIN_GROUP:
        return None
    own_index = index_landmarks(rows)
    gaps = find_nearest(rows, index, neighbors).distances[:, -1].astype(np.float64)
    widths = find_nearest(rows, own_index, MIN_GROUP).distances[:, -1].astype(np.float64)
    tightness = widths * (own_index.unit / index.unit) / gaps
    others = sample.values[~np.isin(hash_rows(sample.values, 0), outliers.hashes)]
    seeds: list[int] = []
    waiting = tightness < 1 / SHELL
    radii = []
    members = []
    # Only rows within a seed's gap bear on it, and they lie in a slab of the widest column.
    axis = int(np.argmax(np.ptp(rows, axis=0)))
    others = others[np.argsort(others[:, axis])]
    along = others[:, axis].astype(np.float64)
    while waiting.any() and len(seeds) < MAX_GROUPS:
        seed = int(np.argmin(np.where(waiting, tightness, np.inf)))
        slab = slice(*np.searchsorted(along, rows[seed, axis] + np.array([-1.001, 1.001]) * gaps[seed] * index.unit))
        distances, to_others = (distances_from(part, rows[seed], index.unit) for part in (rows, others[slab]))
        radius = _group_radius(np.concatenate([distances, to_others]), gaps[seed])
        waiting &= distances > max(radius or 0, gaps[seed] / 2)
        if radius is not None:
            seeds.append(seed)
            radii.append(radius)
            members.append(rows[distances <= radius])
    if not seeds:
        return None
    centres = index_landmarks(rows[seeds])
    least_gap = float(np.min(gaps[seeds] - 1.01 * SHELL * np.array(radii)))
    return Balls(centres, np.array(radii) * (index.unit / centres.unit), members, least_gap)


def count_in_shells(block: Rows, landmarks: Nearest | None, balls: Balls) -> np.ndarray:
    """(2, balls): how many rows lie in each ball, and how many in the shell round it."""
    may_be_near = landmarks is None or landmarks.distances[:, -1] >= balls.least_gap
    rows = np.flatnonzero(may_be_near & (block.weights_or_ones() > 0))
    nearest = find_nearest(block.values[rows], balls.centres, 1)
    ball, distances = nearest.indices[:, 0], nearest.distances[:, 0]
    radii = 1.001 * balls.radii[ball]
    inside = distances <= radii
    in_shell = (distances > radii) & (distances < SHELL * radii)
    return np.array([np.bincount(ball[held], minlength=len(balls.radii)) for held in (inside, in_shell)])


def find_small_groups(
    points: Blocks[Rows],
    index: LandmarkIndex,
    sample: Sample,
    sample_nearest: Nearest,
    nearest: Blocks[Nearest] | Cover,
    run: Runner,
) -> list[np.ndarray]:
    """Some rows of each group, in a random order. `nearest` is of every row, or else a cover of most."""
    usual_gaps, neighbors = run(measure_usual_gaps, sample_nearest, index), sample_nearest.indices.shape[1]
    if isinstance(nearest, Cover):
        outliers = run.fold(
            shortlist_uncovered, merge_shortlists, points, nearest, index, usual_gaps, neighbors=neighbors
        )
    else:
        outliers = run.fold(shortlist_outliers, merge_shortlists, points, nearest, usual_gaps)
    balls = run(propose_groups, outliers, sample, index, neighbors=neighbors)
    if balls is None:
        return []
    # A shell that is empty in a thin sample need not be so in the data.
    inside, in_shell = run.fold(count_in_shells, add, points, None if isinstance(nearest, Cover) else nearest, balls)
    return [balls.members[ball] for ball in np.flatnonzero(in_shell <= SHELL_SHARE * inside)]
