"""Exact search for each row's nearest landmarks.

Rows are grouped by the nearest of a few anchors. A group meets only the landmarks that the triangle
inequality cannot rule out, in one float32 matrix product taken about its anchor, so neither the data's
offset nor its scale costs precision.
"""

import numpy as np

from shoal.numerics.jit import read_only, summing_kernel
from shoal.numerics.kmeans import CHUNK_CELLS, nearest_centre
from shoal.numerics.records import record
from shoal.numerics.threads import in_threads, slices

FARTHEST = 1e15  # In units. Coordinates are cut off here, so that their squares fit in float32.
SLACK = 1.001  # Keeps rounding from ruling out a landmark.
ROWS_PER_ANCHOR = 32  # Fewer rows than this do not repay an anchor's fixed cost.


@record
class LandmarkIndex:
    """Made from `landmarks` alone, and larger: a model stores those."""

    landmarks: np.ndarray  # (p, d) float64
    unit: float  # The landmarks' typical distance from their middle. All distances are multiples of it.
    middle: np.ndarray  # (d,)
    anchors: np.ndarray  # (g, d) float64
    order: np.ndarray  # (g, p) int32: the landmarks by their distance from each anchor
    spans: np.ndarray  # (g, p) float32: those distances


@record
class Nearest:
    """Each row's nearest landmarks, the nearest first."""

    indices: np.ndarray  # (n, count) int32
    distances: np.ndarray  # (n, count) float32, in the index's unit


@summing_kernel
def _shift(points: np.ndarray, rows: np.ndarray, origin: np.ndarray, factor: float) -> tuple:
    shifted = np.empty((len(rows), points.shape[1]), np.float32)
    lengths = np.empty(len(rows), np.float32)
    for place in range(len(rows)):
        point, target, total = points[rows[place]], shifted[place], 0.0
        for column in range(len(origin)):
            value = min(max((point[column] - origin[column]) * factor, -FARTHEST), FARTHEST)
            target[column] = value
            total += value * value
        lengths[place] = np.sqrt(total)
    return shifted, lengths


def _about(points: np.ndarray, rows: np.ndarray, origin: np.ndarray, unit: float) -> tuple:
    """The chosen rows as float32 offsets from `origin`, and the offsets' lengths."""
    return _shift(read_only(points), rows.astype(np.int64), origin.astype(np.float64), 1 / unit)


def offsets_from(points: np.ndarray, origin: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's float32 offset from `origin` in multiples of `unit`, and that offset's length."""
    return _about(points, np.arange(len(points)), origin, unit)


def typical_extent(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The rows' middle, and how far from it they typically reach along their farthest axis."""
    some = points[:: 1 + len(points) // 64].astype(np.float64)
    middle = np.median(some, axis=0)
    extents = np.abs(some - middle).max(axis=1)
    return middle, float(np.quantile(extents[extents > 0], 0.5, method="lower")) if extents.any() else 1.0


def distances_from(points: np.ndarray, origin: np.ndarray, unit: float) -> np.ndarray:
    """Each row's float32 distance from `origin`, in multiples of `unit`."""
    return offsets_from(points, origin, unit)[1]


@summing_kernel
def _keep_nearest(
    points: np.ndarray,
    radii: np.ndarray,
    landmarks: np.ndarray,
    spans: np.ndarray,
    products: np.ndarray,
    places: np.ndarray,
    distances: np.ndarray,
) -> None:
    last, width = places.shape[1] - 1, products.shape[1]
    for row in range(len(points)):
        best, scores, product, radius = places[row], distances[row], products[row], radii[row]
        for rank in range(last + 1):
            best[rank], scores[rank] = rank, np.inf
        worst = np.float32(np.inf)
        for start in range(0, width, 32):
            if spans[start] > SLACK * (radius + np.sqrt(max(radius * radius + worst, 0))):
                break
            for step in range(min(32, width - start)):
                place = np.uint32(start + step)
                score = spans[place] * spans[place] + product[place]
                if score < worst:
                    rank = last
                    while rank > 0 and scores[rank - 1] > score:
                        best[rank], scores[rank] = best[rank - 1], scores[rank - 1]
                        rank -= 1
                    best[rank], scores[rank] = place, score
                    worst = scores[last]
        # The products only pick the winners: differences give their distances without cancellation.
        point = points[row]
        for found in range(last + 1):
            winner, total = best[found], np.float32(0)
            landmark = landmarks[winner]
            for column in range(len(point)):
                total += (point[column] - landmark[column]) * (point[column] - landmark[column])
            distance, rank = np.sqrt(total), found
            while rank > 0 and scores[rank - 1] > distance:
                best[rank], scores[rank] = best[rank - 1], scores[rank - 1]
                rank -= 1
            best[rank], scores[rank] = winner, distance


def index_landmarks(landmarks: np.ndarray) -> LandmarkIndex:
    """Prepare (p, d) landmarks for `find_nearest`."""
    landmarks = np.ascontiguousarray(landmarks, np.float64)
    middle, unit = typical_extent(landmarks)
    count = int(np.clip(len(landmarks) // ROWS_PER_ANCHOR, 1, np.sqrt(len(landmarks))))
    chosen, lengths = [], []
    gaps = np.full(len(landmarks), np.inf, np.float32)
    for turn in range(count):
        # By turns the farthest landmark, which serves remote groups, and a typical one, for dense regions.
        rank = len(gaps) - 1 if turn % 2 else len(gaps) * 3 // 4
        chosen.append(np.argpartition(gaps, rank)[rank])
        lengths.append(distances_from(landmarks, landmarks[chosen[-1]], unit))
        gaps = np.minimum(gaps, lengths[-1])
    order = np.argsort(lengths, axis=1)
    spans = np.take_along_axis(np.array(lengths), order, axis=1)
    return LandmarkIndex(landmarks, unit, middle, landmarks[chosen], order.astype(np.int32), spans)


def _group_by_anchor(points: np.ndarray, index: LandmarkIndex) -> list[np.ndarray]:
    anchors, _ = offsets_from(index.anchors, index.middle, index.unit)

    def route(part: slice) -> np.ndarray:
        return nearest_centre(offsets_from(points[part], index.middle, index.unit)[0], anchors)[0]

    parts = slices(len(points), max(256, 2 * CHUNK_CELLS // points.shape[1]))
    homes = np.concatenate([route(part) for part in parts], dtype=np.int16)
    return np.split(np.argsort(homes, kind="stable"), np.cumsum(np.bincount(homes))[:-1])


def find_nearest(points: np.ndarray, index: LandmarkIndex, count: int) -> Nearest:
    """The `count` nearest landmarks, or all if there are fewer, of each row of (n, d) `points`."""
    count = min(count, len(index.landmarks))
    found = Nearest(np.empty((len(points), count), np.int32), np.empty((len(points), count), np.float32))
    groups = _group_by_anchor(points, index) if len(points) else []

    def search(anchor: int) -> None:
        rows, origin, spans = groups[anchor], index.anchors[anchor], index.spans[anchor]
        local, radii = _about(points, rows, origin, index.unit)
        # A row has `count` landmarks within its radius plus their span, so none beyond this can win.
        width = np.searchsorted(spans, SLACK * (2 * radii.max() + spans[count - 1]), side="right")
        candidates = index.order[anchor, :width]
        landmarks, spans = _about(index.landmarks, candidates, origin, index.unit)
        doubled = -2 * landmarks.T
        places, distances = np.empty((len(rows), count), np.int32), np.empty((len(rows), count), np.float32)
        for part in slices(len(rows), max(32, CHUNK_CELLS // int(width))):
            products = local[part] @ doubled
            _keep_nearest(local[part], radii[part], landmarks, spans, products, places[part], distances[part])
        found.indices[rows], found.distances[rows] = candidates[places], distances

    in_threads(search, [anchor for anchor, rows in enumerate(groups) if len(rows)])
    return found
