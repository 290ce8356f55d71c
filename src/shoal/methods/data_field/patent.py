"""The data field as patent CN102184216 has it. The potential's and the slope's formulas are reconstructed."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.engine.threads import in_threads, slices
from shoal.errors import InputError
from shoal.methods.results import Assignment
from shoal.numerics.density.potential import FIELD_ROWS
from shoal.numerics.sampling import Sample
from shoal.numerics.sums import pool_sums, rounded, sum_terms

MAX_CELLS = 20_000  # Every occupied cell acts on every other.


@record
class Box:
    low: np.ndarray
    high: np.ndarray

    @property
    def longest(self) -> float:
        return float((self.high - self.low).max()) or 1.0


@record
class BoxCells:
    places: np.ndarray  # (c, d) int64, sorted: each occupied cell's number along each axis
    sums: np.ndarray  # (c, 2, d + 1) of the rows' weighted offsets from the box's low corner, and of their weights

    @property
    def moments(self) -> np.ndarray:
        return rounded(self.sums)[:, :-1]

    @property
    def masses(self) -> np.ndarray:
        return rounded(self.sums)[:, -1]


@record
class BoxField:
    centroids: np.ndarray
    potentials: np.ndarray
    slopes: np.ndarray
    pairs: np.ndarray  # (e, 2) cells that are neighbours along an axis, both ways round


@record
class BoxModel:
    box: Box
    parts: int
    places: np.ndarray
    centroids: np.ndarray
    labels: np.ndarray
    confidence: np.ndarray


def measure_box(block: Rows) -> Box:
    values = block.values[block.weights_or_ones() > 0].astype(np.float64)
    return Box(values.min(axis=0, initial=np.inf), values.max(axis=0, initial=-np.inf))


def merge_boxes(first: Box, second: Box) -> Box:
    return Box(np.minimum(first.low, second.low), np.maximum(first.high, second.high))


def choose_parts(sample: Sample, box: Box) -> int:
    """The patent has no rule, so a cell's side is the refined field's usual bandwidth."""
    rank = min(FIELD_ROWS + 1, len(sample.values))
    bandwidth = np.median(KDTree(sample.values).query(sample.values, [rank])[0])
    return int(np.clip(round(box.longest / bandwidth), 1, 10_000)) if bandwidth > 0 else 1


def _places(values: np.ndarray, box: Box, parts: int) -> np.ndarray:
    extents = np.where(box.high > box.low, box.high - box.low, box.longest)
    with np.errstate(over="ignore"):
        places = np.clip(np.floor((values - box.low) / extents * parts), -1, parts).astype(np.int64)
    return np.where(values == box.high, np.minimum(places, parts - 1), places)


def _occupied(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct places, and each place's number among them."""
    distinct, cells = np.unique(places, axis=0, return_inverse=True)
    if len(distinct) > MAX_CELLS:
        raise InputError(
            f"the patent variant of data-field takes at most {MAX_CELLS:,} occupied cells, and this grid has "
            "more: use a smaller grid, or the refined variant"
        )
    return distinct, cells


def count_box_cells(block: Rows, box: Box, *, parts: int) -> BoxCells:
    kept = block.weights_or_ones() > 0
    values, weights = block.values[kept], block.weights_or_ones()[kept]
    places, cells = _occupied(_places(values, box, parts))
    terms = np.column_stack([weights[:, None] * (values - box.low), weights])
    return BoxCells(places, sum_terms(terms, cells, len(places)))


def merge_box_cells(first: BoxCells, second: BoxCells) -> BoxCells:
    places, cells = _occupied(np.concatenate([first.places, second.places]))
    return BoxCells(places, pool_sums(np.concatenate([first.sums, second.sums]), cells, len(places)))


def compute_whole_field(cells: BoxCells, box: Box, *, parts: int) -> BoxField:
    """The potential, and the length of its gradient, at each centroid. Sigma is the longest cell side."""
    centroids = cells.moments / cells.masses[:, None]
    scaled = centroids / (box.longest / parts)

    def at(part: slice) -> np.ndarray:
        pulls = cells.masses * np.exp(-cdist(scaled[part], scaled, "sqeuclidean"))
        gradient = [(pulls * (axis - axis[part, None])).sum(axis=1) for axis in scaled.T]
        return np.array([pulls.sum(axis=1), 2 * np.linalg.norm(gradient, axis=0)])

    potentials, slopes = np.hstack(in_threads(at, slices(len(scaled), 64)))
    pairs = KDTree(cells.places).query_pairs(1, p=1, output_type="ndarray")
    return BoxField(centroids, potentials, slopes, np.concatenate([pairs, pairs[:, ::-1]]))


def find_box_centres(field: BoxField) -> np.ndarray:
    """The cells whose potential beats all their neighbours'."""
    cell, other = field.pairs.T
    beaten = cell[field.potentials[cell] <= field.potentials[other]]
    return np.setdiff1d(np.arange(len(field.potentials)), beaten)


def grow_while_steeper(cells: BoxCells, field: BoxField, centres: np.ndarray) -> np.ndarray:
    """Grow from each centre, drop light cells and merge what overlaps. Returns each cell's cluster or -1."""
    onward: list[list[int]] = [[] for _ in cells.masses]
    for cell, other in field.pairs.tolist():
        if field.potentials[other] < field.potentials[cell] and field.slopes[other] > field.slopes[cell]:
            onward[cell].append(other)
    memberships = []
    for centre in centres.tolist():
        grown, edge = {centre}, {centre}
        while edge:
            edge = {other for cell in edge for other in onward[cell]} - grown
            grown |= edge
        memberships += [(centre, cell) for cell in grown]
    count = len(onward)
    if not memberships:
        return np.full(count, -1)
    owners, members = np.array(memberships).T
    heavy = cells.masses[members] >= cells.masses[np.unique(members)].mean()
    owners, members = owners[heavy], members[heavy]
    sharing = csr_array((np.ones(len(owners)), (count + owners, members)), shape=(2 * count, 2 * count))
    labels = np.full(count, -1)
    labels[members] = np.unique(connected_components(sharing, directed=False)[1][members], return_inverse=True)[1]
    return labels


def build_box_model(box: Box, cells: BoxCells, field: BoxField, labels: np.ndarray, *, parts: int) -> BoxModel:
    """A cell's confidence is its potential over its cluster's highest."""
    highest = np.zeros(labels.max() + 2)
    np.maximum.at(highest, labels, field.potentials)
    confidence = (field.potentials / highest[labels]).astype(np.float32)
    return BoxModel(box, parts, cells.places, field.centroids, labels.astype(np.int32), confidence)


def assign_to_box_cells(block: Rows, model: BoxModel) -> Assignment:
    gaps, cells = KDTree(model.places).query(_places(block.values, model.box, model.parts))
    side = model.box.longest / model.parts
    distances = KDTree(model.centroids).query(block.values - model.box.low)[0]
    misfit = np.clip(distances, side, np.finfo(np.float32).max).astype(np.float32)
    return Assignment(np.where(gaps == 0, model.labels[cells], np.int32(-1)), model.confidence[cells], misfit)
