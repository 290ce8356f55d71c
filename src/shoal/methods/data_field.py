"""Clusters as the hills of a potential field over a grid (after patent CN102184216)."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field as Rule
from scipy.spatial import KDTree

from shoal.errors import InputError
from shoal.methods import data_field_patent as patent
from shoal.methods.base import RandomState, Variant
from shoal.methods.data_field_noise import STRAY_RATIO, mark_noise
from shoal.methods.data_field_potential import Field, compute_field, find_centres
from shoal.methods.data_field_valleys import grow_clusters
from shoal.methods.points import PointMethod
from shoal.methods.results import Assignment, Fit, Metric
from shoal.numerics.blocks import Blocks, Rows
from shoal.numerics.cells import (
    MAX_OWN_CELLS,
    Grid,
    count_cells,
    find_cells,
    grid_positions,
    locate_cells,
    merge_cells,
    plan_grid,
)
from shoal.numerics.records import record
from shoal.numerics.runner import Runner
from shoal.numerics.sampling import Sample, draw_sample

MAX_COLUMNS = 6
USUAL_SAMPLE = MAX_OWN_CELLS  # The grid has about one cell for every three rows sampled.
LARGE_SAMPLE = 100_000
MANY_CLUSTERS = 30  # The usual grid would leave each too few cells, so a finer one is made.
VOTING_NEIGHBOURS = 10

GridParts = Annotated[int, Rule(ge=1, le=10_000)] | Literal["auto"]


@record
class FieldModel:
    """The grid, and the verdict on each occupied cell."""

    grid: Grid
    keys: np.ndarray
    centroids: np.ndarray
    reaches: np.ndarray
    usual_reach: float
    labels: np.ndarray
    confidence: np.ndarray


def build_field_model(grid: Grid, field: Field, labels: np.ndarray) -> FieldModel:
    """A cell's confidence is by how much the cells around it favour its label."""
    around = field.neighbours[:, : VOTING_NEIGHBOURS + 1]
    votes = np.exp(-((field.distances[:, : VOTING_NEIGHBOURS + 1] / (2 * field.reaches[:, None])) ** 2))
    votes /= votes.sum(axis=1, keepdims=True)
    agreeing = votes * (labels[around] == labels[:, None])
    support = np.einsum("ij,ij->i", agreeing, agreeing.sum(axis=1)[around])
    reaches = field.reaches.astype(np.float32)
    confidence = np.clip(support, 0, 1).astype(np.float32)
    return FieldModel(
        grid,
        field.keys,
        field.centroids,
        reaches,
        float(np.median(reaches)),
        labels.astype(np.int32),
        confidence,
    )


def assign_to_cells(block: Rows, keys: np.ndarray, model: FieldModel) -> Assignment:
    """A row takes its cell's label. In an empty cell it takes the nearest one's, if within its reach."""
    cells = find_cells(keys, model.keys)
    outside = np.flatnonzero(cells >= len(model.keys))
    distances = np.empty(0)
    if len(outside):
        tree = KDTree(model.centroids, balanced_tree=False)
        distances, cells[outside] = tree.query(grid_positions(block.values[outside], model.grid))
    labels, reaches = model.labels.take(cells), model.reaches.take(cells)
    labels[outside[distances > STRAY_RATIO * reaches[outside]]] = -1
    reaches[outside] = np.maximum(reaches[outside], distances)
    return Assignment(labels, model.confidence.take(cells), reaches / np.float32(model.usual_reach))


def _require_few_columns(sample: Sample) -> None:
    columns = int(np.count_nonzero((sample.values != sample.values[0]).any(axis=0)))
    if columns > MAX_COLUMNS:
        raise InputError(
            f"data-field is sound for at most {MAX_COLUMNS} columns, and the input has {columns}: "
            "use the landmark or propagation method"
        )


class DataFieldClustering(PointMethod):
    """Finds dense regions of any shape, their number, and the noise between them, in up to 6 columns.

    `grid` is the number of parts that the longest side is cut into. On "auto" the refined variant makes
    cells finer where rows are dense. Noise is labelled -1.
    """

    def __init__(
        self, grid: GridParts = "auto", *, variant: Variant = "refined", random_state: RandomState = 0
    ) -> None:
        self.grid = grid
        self.variant = variant
        self.random_state = random_state

    def run_steps(self, points: Blocks[Rows], run: Runner) -> Fit:
        sample = draw_sample(points, run, size=USUAL_SAMPLE, seed=self.seed)
        _require_few_columns(sample)
        parts = None if self.grid == "auto" else int(self.grid)
        if self.variant == "patent":
            return self._run_patent_steps(points, sample, parts, run)
        model, keys = self._run_refined_steps(points, sample, parts, run)
        if parts is None and not sample.complete and model.labels.max() >= MANY_CLUSTERS:
            del keys  # Two sets would double the peak of memory.
            sample = draw_sample(points, run, size=LARGE_SAMPLE, seed=self.seed)
            model, keys = self._run_refined_steps(points, sample, parts, run)
        metrics = [
            Metric("occupied_cells", len(model.keys)),
            Metric("sigma", model.usual_reach * model.grid.step),
        ]
        return Fit(model, run.map(assign_to_cells, points, keys, model), metrics)

    @staticmethod
    def _run_refined_steps(
        points: Blocks[Rows], sample: Sample, parts: int | None, run: Runner
    ) -> tuple[FieldModel, Blocks[np.ndarray]]:
        grid = run(plan_grid, sample, parts=parts)
        keys = run.map(locate_cells, points, grid)
        field = run(compute_field, run.fold(count_cells, merge_cells, points, keys, grid), grid)
        clusters = run(grow_clusters, field, run(find_centres, field))
        return run(build_field_model, grid, field, run(mark_noise, field, clusters)), keys

    def _run_patent_steps(self, points: Blocks[Rows], sample: Sample, parts: int | None, run: Runner) -> Fit:
        box = run.fold(patent.measure_box, patent.merge_boxes, points)
        notes = []
        if parts is None:
            parts = run(patent.choose_parts, sample, box)
            notes.append(f"Each axis was cut into {parts} parts, from the distances between neighbours.")
        cells = run.fold(patent.count_box_cells, patent.merge_box_cells, points, box, parts=parts)
        field = run(patent.compute_whole_field, cells, box, parts=parts)
        centres = run(patent.find_box_centres, field)
        labels = run(patent.grow_while_steeper, cells, field, centres)
        model = run(patent.build_box_model, box, cells, field, labels, parts=parts)
        metrics = [Metric("occupied_cells", len(labels)), Metric("sigma", box.longest / parts)]
        return Fit(model, self.predict_steps(model, points, run), metrics, notes)

    def predict_steps(
        self, model: FieldModel | patent.BoxModel, points: Blocks[Rows], run: Runner
    ) -> Blocks[Assignment]:
        if isinstance(model, patent.BoxModel):
            return run.map(patent.assign_to_box_cells, points, model)
        return run.map(assign_to_cells, points, run.map(locate_cells, points, model.grid), model)
