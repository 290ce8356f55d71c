"""Clusters as the hills of a potential field over a grid (after patent CN102184216)."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.methods.base import RandomState, Variant
from shoal.methods.data_field import patent
from shoal.methods.data_field.grid import (
    MAX_OWN_CELLS,
    count_cells,
    keep_heaviest_cells,
    locate_cells,
    merge_cells,
    plan_grid,
)
from shoal.methods.data_field.model import AnyFieldModel, FieldModel
from shoal.methods.data_field.refined import LabelledCells, assign_to_cells, compute_field, grade_cells
from shoal.methods.data_field.spots import assign_to_spots, fit_spots
from shoal.methods.data_field.stored import read_data_field, write_data_field
from shoal.methods.points import PointMethod
from shoal.methods.results import Assignment, Fit, Metric
from shoal.methods.tags import Stored
from shoal.notes import Note
from shoal.numerics.density.noise import mark_noise
from shoal.numerics.density.potential import find_centres
from shoal.numerics.density.valleys import grow_clusters
from shoal.numerics.prepare.dither import dither, find_rounding
from shoal.numerics.sampling import Sample, draw_sample
from shoal.numerics.spots.discs import Discs

MAX_COLUMNS = 4  # In more, a grid of bounded size has too few cells along each axis.
MAX_COLUMNS_IF_FEW_ROWS = 10  # While each row has a cell of its own.
MAX_CELLS = 50_000  # Keeps a model to a few MB. Rows of lighter cells go to the nearest cell kept.
LARGE_SAMPLE = 100_000  # The grid has about one cell for every three rows sampled.
MANY_CLUSTERS = 30  # The usual grid would leave each too few cells, so a finer one is made.

GridParts = Annotated[int, Field(ge=1, le=10_000)] | Literal["auto"]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def _require_few_columns(sample: Sample) -> None:
    columns = int(np.count_nonzero((sample.values != sample.values[0]).any(axis=0)))
    if columns > (MAX_COLUMNS_IF_FEW_ROWS if sample.complete else MAX_COLUMNS):
        raise InputError(
            f"data-field is sound for at most {MAX_COLUMNS} columns ({MAX_COLUMNS_IF_FEW_ROWS} with up to "
            f"{MAX_OWN_CELLS:,} distinct rows), and the input has {columns}: use propagation or landmark"
        )


def _label_cells(
    points: Blocks[Rows], sample: Sample, parts: int | None, run: Runner
) -> tuple[LabelledCells, Blocks[np.ndarray]]:
    grid = run(plan_grid, sample, parts=parts)
    keys = run.map(locate_cells, points, grid)
    cells = run(keep_heaviest_cells, run.fold(count_cells, merge_cells, points, keys, grid), limit=MAX_CELLS)
    field = run(compute_field, cells, grid)
    clusters = run(grow_clusters, field, run(find_centres, field))
    return run(grade_cells, grid, cells, field, run(mark_noise, field, clusters)), keys


class DataFieldMethod(PointMethod[AnyFieldModel]):
    """Dense regions of any shape in a few columns, their number, and the noise (-1) between them.

    Args:
        grid: how many parts the longest side is cut into. On "auto", `refined` makes cells finer where
            rows are dense.
        spots: find the hot-spots that stand out from an uneven background, and not every hill. The rows are
            metres on a map: east and north, or three columns from the centre of the Earth.
        radius: the hot-spots' scale, in metres.
        min_points: with `radius`, the least weight within it of a hot-spot's core; else that of a hot-spot.
    """

    def __init__(
        self,
        grid: GridParts = "auto",
        *,
        spots: bool = False,
        radius: Positive | None = None,
        min_points: Positive | None = None,
        variant: Variant = "refined",
        random_state: RandomState = 0,
    ) -> None:
        self.grid = grid
        self.spots = spots
        self.radius = radius
        self.min_points = min_points
        self.variant = variant
        self.random_state = random_state

    def write_own(self, model: AnyFieldModel) -> Stored:
        return write_data_field(model)

    def read_own(self, stored: Stored) -> AnyFieldModel:
        return read_data_field(stored)

    def run_steps(self, points: Blocks[Rows], run: Runner) -> Fit[AnyFieldModel]:
        if self.spots or self.radius or self.min_points:
            if self.variant == "patent" or self.grid != "auto":
                raise InputError("hot-spots, with their radius and min_points, take no grid and no patent variant")
            if fit := fit_spots(points, self.radius, self.min_points, run):
                return fit
        sample = draw_sample(points, run, size=MAX_OWN_CELLS, seed=self.seed)
        _require_few_columns(sample)
        steps = self._run_patent if self.variant == "patent" else self._run_refined
        hills = steps(points, sample, None if self.grid == "auto" else int(self.grid), run)
        said = "No hot-spot stands out from its surroundings, so the clusters are the density's hills."
        return replace(hills, notes=[Note("method", said)]) if self.spots else hills

    def _run_refined(self, points: Blocks[Rows], sample: Sample, parts: int | None, run: Runner) -> Fit[AnyFieldModel]:
        rounding = run(find_rounding, sample)
        if rounding is not None:
            points = dither(points, rounding, run)
            sample = draw_sample(points, run, size=MAX_OWN_CELLS, seed=self.seed)
        cells, keys = _label_cells(points, sample, parts, run)
        if parts is None and not sample.complete and len(np.unique(cells.labels)) > MANY_CLUSTERS:
            del keys  # Two sets would double the peak of memory.
            sample = draw_sample(points, run, size=LARGE_SAMPLE, seed=self.seed)
            cells, keys = _label_cells(points, sample, parts, run)
        sigma = float(np.median(cells.bandwidths)) * cells.grid.step
        metrics = [Metric("occupied_cells", len(cells.keys)), Metric("sigma", sigma)]
        return Fit(FieldModel(rounding, cells), run.map(assign_to_cells, points, keys, cells), metrics)

    def _run_patent(self, points: Blocks[Rows], sample: Sample, parts: int | None, run: Runner) -> Fit[AnyFieldModel]:
        box = run.fold(patent.measure_box, patent.merge_boxes, points)
        notes = []
        if parts is None:
            parts = run(patent.choose_parts, sample, box)
            notes.append(
                Note("method", f"Each axis was cut into {parts} parts, from the distances between neighbours.")
            )
        cells = run.fold(patent.count_box_cells, patent.merge_box_cells, points, box, parts=parts)
        field = run(patent.compute_whole_field, cells, box, parts=parts)
        labels = run(patent.grow_while_steeper, cells, field, run(patent.find_box_centres, field))
        model = run(patent.build_box_model, box, cells, field, labels, parts=parts)
        metrics = [Metric("occupied_cells", len(labels)), Metric("sigma", box.longest / parts)]
        return Fit(model, self.predict_steps(model, points, run), metrics, notes)

    def predict_steps(self, model: AnyFieldModel, points: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        if isinstance(model, Discs):
            return assign_to_spots(points, model, run)
        if isinstance(model, patent.BoxModel):
            return run.map(patent.assign_to_box_cells, points, model)
        points = dither(points, model.rounding, run)
        return run.map(assign_to_cells, points, run.map(locate_cells, points, model.cells.grid), model.cells)
