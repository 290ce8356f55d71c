"""Exact search for each row's nearest landmarks.

Rows are grouped by the nearest of a few anchors. A group meets only the landmarks that the triangle
inequality cannot rule out, in one float32 matrix product taken about its anchor, so neither the data's
offset nor its scale costs precision. The pruning is that of the random ball cover (Cayton, 2012).
"""

from dataclasses import replace

import numpy as np

from shoal.engine.records import record
from shoal.engine.threads import in_threads, slices
from shoal.numerics.jit import kernel, summing_kernel
from shoal.numerics.kmeans import CHUNK_CELLS, nearest_centre
from shoal.numerics.offsets import distances_from, offsets_from, offsets_of_rows, typical_extent
from shoal.numerics.products import product_error

SLACK = 1.001  # Keeps rounding from ruling out a landmark.
FEW_LANDMARKS = 200  # So few need only one anchor, if they are compact.
COMPACT = 20  # Then none lies beyond this many times the usual distance from it.
LAST_KEY = np.iinfo(np.int64).max  # Sorts after every landmark's key.
SHORTLIST_ROWS = 200  # With fewer sampled rows, an anchor's list is not narrowed.
SHORTEST_LIST = 48  # An anchor always keeps this many of its nearest landmarks.
UNEVEN = 2  # Rows are sorted by radius if the farthest must meet this many times more landmarks.
LANES = 128  # Rows that the kernels take side by side.
JOB_ROWS = 2560  # Rows in one job for a thread.
SMALLEST_JOB = 256  # Values, on average. Smaller jobs do not repay threads.


@record
class LandmarkIndex:
    landmarks: np.ndarray  # (p, d) float64
    unit: float  # The landmarks' typical distance from their middle. All distances are multiples of it.
    middle: np.ndarray  # (d,)
    anchors: np.ndarray  # (g, d) float64
    order: np.ndarray  # (g, p) int32: the landmarks by their distance from each anchor
    spans: np.ndarray  # (g, p) float32: those distances; infinite for a landmark that is ruled out


@record
class Nearest:
    """Each row's nearest landmarks, the nearest first."""

    indices: np.ndarray  # (n, count) int32
    distances: np.ndarray  # (n, count) float32, in the index's unit


@kernel
def _bound(products: np.ndarray, norms: np.ndarray, least: np.ndarray, lowest: np.ndarray) -> None:
    """Deal the landmarks into buckets. For each row, find each bucket's `least` score and the `lowest` of those.

    A score is an entry of (p, n) `products` plus one of (p,) `norms`. `least` is (buckets, n) and `lowest` (count,
    n). A row's winners lie in the buckets that are among its lowest. No loop branches, so all vectorise.
    """
    rows = products.shape[1]
    carried = np.empty(rows, np.float32)
    for rank in range(len(lowest)):
        for row in range(rows):
            lowest[rank, row] = np.inf
    for bucket in range(len(least)):
        for row in range(rows):
            carried[row] = np.inf
        for place in range(bucket, len(norms), len(least)):
            norm = norms[place]
            for row in range(rows):
                score = products[place, row] + norm
                carried[row] = score if score < carried[row] else carried[row]
        for row in range(rows):
            least[bucket, row] = carried[row]
        for rank in range(len(lowest)):
            for row in range(rows):
                held, new = lowest[rank, row], carried[row]
                lowest[rank, row] = new if new < held else held
                carried[row] = held if new < held else new


@summing_kernel
def _keep_nearest(
    points: np.ndarray,
    landmarks: np.ndarray,
    products: np.ndarray,
    norms: np.ndarray,
    least: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
    names: np.ndarray,
    indices: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Within each row's bound, write the nearest to (all rows, count) `indices` and `distances`.

    `points` is (n, d), and `bounds` and `rows`, their numbers, (n,). `landmarks` is (p, d), and `names`, their
    numbers, (p,). `products`, `norms` and `least` are as for `_bound`.
    """
    # Unsigned indices skip the test for negative ones. Counting instead of branching is never mispredicted.
    buckets = np.empty(len(least) + 1, np.uint32)
    finalists = np.empty(len(norms) + 1, np.uint32)
    keys = np.empty(indices.shape[1], np.int64)
    count = indices.shape[1]
    square = np.empty(1, np.float32)
    bits = square.view(np.int32)
    for row in range(len(points)):
        bound = bounds[row]
        bucket_count = np.uint64(0)
        size = np.uint64(0)
        for bucket in range(len(least)):
            buckets[bucket_count] = bucket
            bucket_count += np.uint64(least[bucket, row] <= bound)
        for chosen in range(bucket_count):
            place = np.uint64(buckets[chosen])
            while place < np.uint64(len(norms)):
                finalists[size] = place
                size += np.uint64(products[place, row] + norms[place] <= bound)
                place += np.uint64(len(least))
        for rank in range(count):
            keys[rank] = LAST_KEY
        for finalist in range(size):
            # The products only pick the finalists: differences give their distances without cancellation.
            winner = finalists[finalist]
            total = np.float32(0)
            for column in range(points.shape[1]):
                total += (points[row, column] - landmarks[winner, column]) ** 2
            square[0] = total
            key = (np.int64(bits[0]) << 32) | names[winner]  # Sorts by distance, then by landmark.
            for rank in range(count):
                keys[rank], key = min(keys[rank], key), max(keys[rank], key)
        for rank in range(count):
            bits[0] = keys[rank] >> 32
            indices[rows[row], rank] = keys[rank] & 0xFFFFFFFF
            distances[rows[row], rank] = np.sqrt(square[0])


def index_landmarks(
    landmarks: np.ndarray, *, unit: float | None = None, all_anchors: bool = False, few_rows: bool = False
) -> LandmarkIndex:
    """Prepare (p, d) landmarks for `find_nearest`. A model gives the `unit` that it was fitted in.

    With `few_rows` to search for, anchors would take longer to prepare than they save.
    """
    landmarks = np.ascontiguousarray(landmarks, np.float64)
    middle, extent = typical_extent(landmarks)
    unit = unit or extent
    chosen = [np.argmin(distances_from(landmarks, middle, unit))]
    lengths = [distances_from(landmarks, landmarks[chosen[0]], unit)]
    gaps = lengths[0]
    spread = np.median(lengths[0])
    compact = gaps.max() < COMPACT * spread
    anchors = 1 if few_rows or (compact and len(landmarks) <= FEW_LANDMARKS) else int(np.sqrt(len(landmarks)))
    for turn in range(1, anchors):
        # By turns the farthest landmark, which serves remote groups, and a typical one, for dense regions.
        rank = len(gaps) - 1 if turn % 2 else len(gaps) * 3 // 4
        chosen.append(np.argpartition(gaps, rank)[rank])
        lengths.append(distances_from(landmarks, landmarks[chosen[-1]], unit))
        gaps = np.minimum(gaps, lengths[-1])
    if compact and not all_anchors and np.mean(np.array(lengths) < 3 * np.median(gaps)) > 0.7:
        del chosen[1:], lengths[1:]  # In many dimensions anchors rule out too little to repay their cost.
    shares = slices(len(lengths), max(1, CHUNK_CELLS // len(landmarks)))
    order = np.concatenate(in_threads(lambda share: np.argsort(lengths[share], axis=1), shares))
    spans = np.take_along_axis(np.array(lengths), order, axis=1)
    return LandmarkIndex(landmarks, unit, middle, landmarks[chosen], order.astype(np.int32), spans)


def _group_by_anchor(points: np.ndarray, index: LandmarkIndex) -> list[np.ndarray]:
    if len(index.anchors) == 1:
        return [np.arange(len(points))]
    anchors, _ = offsets_from(index.anchors, index.middle, index.unit)

    def route(part: slice) -> np.ndarray:
        return nearest_centre(offsets_from(points[part], index.middle, index.unit)[0], anchors)[0]

    parts = slices(len(points), max(256, 2 * CHUNK_CELLS // points.shape[1]))
    homes = np.concatenate(in_threads(route, parts), dtype=np.int16)
    return np.split(np.argsort(homes, kind="stable"), np.cumsum(np.bincount(homes))[:-1])


def narrow_index(index: LandmarkIndex, points: np.ndarray, nearest: Nearest) -> LandmarkIndex:
    """An index that offers each anchor's rows only the landmarks that a sample of them needed.

    It is several times faster in many dimensions, where the triangle inequality rules out little. It is not
    exact: a rare row misses one of its neighbours.
    """
    full = index_landmarks(index.landmarks, all_anchors=True)
    needed = np.ones(full.order.shape, bool)
    for anchor, rows in enumerate(_group_by_anchor(points, full)):
        if len(rows) >= SHORTLIST_ROWS:
            needed[anchor] = np.isin(full.order[anchor], nearest.indices[rows], kind="table")
    needed[:, : max(SHORTEST_LIST, nearest.indices.shape[1])] = True
    if len(index.anchors) == 1 and needed.mean() > 0.6:
        return index
    return _rule_out(full, needed)


def _rule_out(full: LandmarkIndex, needed: np.ndarray) -> LandmarkIndex:
    """`needed` is (g, p), in the order of `full.order`."""
    ranks = np.argsort(~needed, axis=1, kind="stable")
    spans = np.take_along_axis(np.where(needed, full.spans, np.inf), ranks, axis=1)
    return replace(full, order=np.take_along_axis(full.order, ranks, axis=1), spans=spans)


def shortlists_of(index: LandmarkIndex) -> np.ndarray:
    """(g, p) bool: whether each anchor's rows are offered each landmark. All are, unless the index is narrowed."""
    offered = np.empty(index.order.shape, bool)
    np.put_along_axis(offered, index.order, np.isfinite(index.spans), axis=1)
    return offered


def index_shortlists(
    landmarks: np.ndarray, anchors: np.ndarray, shortlists: np.ndarray, *, middle: np.ndarray, unit: float
) -> LandmarkIndex:
    """The narrowed index whose `shortlists_of` are these."""
    lengths = np.array([distances_from(landmarks, anchor, unit) for anchor in anchors])
    order = np.argsort(lengths, axis=1).astype(np.int32)
    full = LandmarkIndex(landmarks, unit, middle, anchors, order, np.take_along_axis(lengths, order, axis=1))
    return _rule_out(full, np.take_along_axis(shortlists, order, axis=1))


def _search(points: np.ndarray, rows: np.ndarray, index: LandmarkIndex, anchor: int, found: Nearest) -> None:
    origin = index.anchors[anchor]
    spans = index.spans[anchor]
    count = found.indices.shape[1]
    local, radii = offsets_of_rows(points, rows, origin, index.unit)
    # A row has `count` landmarks within its radius plus their span, so none beyond this can win.
    widths = np.searchsorted(spans, SLACK * (2 * np.array([radii.min(), radii.max()]) + spans[count - 1]), side="right")
    if widths[1] > UNEVEN * widths[0]:  # Then it pays to let the rows near the anchor meet fewer landmarks.
        order = np.argsort(radii)
        local, radii, rows = local[order], radii[order], rows[order]
    names = index.order[anchor, : widths[1]].copy()
    results = (found.indices, found.distances)
    landmarks, lengths = offsets_of_rows(index.landmarks, names, origin, index.unit)
    doubled, norms = -2 * landmarks, lengths**2
    for part in slices(len(rows), LANES * int(np.clip(CHUNK_CELLS // LANES // widths.mean(), 1, 4))):
        width = int(np.searchsorted(spans, SLACK * (2 * radii[part].max() + spans[count - 1]), side="right"))
        buckets = min(width, max(2 * count, int(np.sqrt(width * count / 2))))
        products = doubled[:width] @ local[part].T
        near = norms[:width]
        least, lowest = (np.empty((size, products.shape[1]), np.float32) for size in (buckets, count))
        _bound(products, near, least, lowest)
        # The products' rounding depends on a row's place, so whatever it could hide is a finalist too. A winner
        # at distance d is within |x| + d of the anchor, and (2|x| + d)² is at most 5(|x|² + d²).
        bounds = lowest[-1] + 5 * product_error(points.shape[1]) * (2 * radii[part] ** 2 + lowest[-1])
        _keep_nearest(local[part], landmarks, products, near, least, bounds, rows[part], names, *results)


def find_nearest(points: np.ndarray, index: LandmarkIndex, count: int) -> Nearest:
    """The `count` nearest landmarks, or all if there are fewer, of each row of (n, d) `points`."""
    count = min(count, len(index.landmarks))
    found = Nearest(np.empty((len(points), count), np.int32), np.empty((len(points), count), np.float32))
    groups = enumerate(_group_by_anchor(points, index) if len(points) else [])
    jobs = [(rows[part], anchor) for anchor, rows in groups for part in slices(len(rows), JOB_ROWS)]
    if len(points) <= JOB_ROWS or points.size < SMALLEST_JOB * len(jobs):  # Too little work to repay threads.
        for rows, anchor in jobs:
            _search(points, rows, index, anchor, found)
    else:
        in_threads(lambda job: _search(points, job[0], index, job[1], found), jobs)
    return found


def margins(nearest: Nearest) -> np.ndarray:
    """How much nearer each row's first landmark is than its second, from 0 to 1."""
    first, second = nearest.distances[:, 0], nearest.distances[:, 1]
    return (second - first) / np.maximum(second, np.float32(1e-30))
