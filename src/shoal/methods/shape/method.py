"""The default method for curves: describe each one, then cluster the descriptions through landmarks."""

from dataclasses import replace
from typing import Literal

from shoal.counts import ClusterCount
from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.methods.base import RandomState
from shoal.methods.curves import CurveMethod, Length
from shoal.methods.landmark.proposals import fit_graph
from shoal.methods.landmark.refined import Linker, label_rows
from shoal.methods.results import Assignment, Fit
from shoal.methods.shape.features import (
    GRID,
    FormView,
    TimingView,
    describe_curves,
    learn_form,
    learn_timing,
    shorten_curves,
    shortening,
)
from shoal.methods.shape.model import ShapeModel
from shoal.methods.shape.stored import read_shape, write_shape
from shoal.methods.shape.view import choose_view, detect_variety, try_view
from shoal.methods.tags import Stored
from shoal.notes import Note
from shoal.numerics.sampling import Sample, draw_sample

TRIAL_CURVES = 2000  # The sample on which the views are learnt and compared.

BY_TIMING = "Curves were compared by timing, point by point; view=form ignores shifts."
BY_FORM = "Curves were compared mainly by form; view=timing compares them point by point."


class ShapeMethod(CurveMethod[ShapeModel]):
    """Groups curves by their form, even when shifted or warped, or by their timing when only that differs.

    Args:
        n_clusters: a count, a range such as "4-8", or "auto".
        view: "form" ignores when things happen, "timing" compares curves point by point, "auto" tries both.
        length: the number of points that curves are resampled to. By default the longest curve's.
    """

    def __init__(
        self,
        n_clusters: ClusterCount = "auto",
        *,
        view: Literal["auto", "form", "timing"] = "auto",
        length: Length = None,
        random_state: RandomState = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.view = view
        self.length = length
        self.random_state = random_state

    def write_own(self, model: ShapeModel) -> Stored:
        return write_shape(model)

    def read_own(self, stored: Stored) -> ShapeModel:
        return read_shape(stored)

    def run_steps(self, curves: Blocks[Rows], run: Runner) -> Fit[ShapeModel]:
        factor = shortening(*curves[0].values.shape[1:])
        curves = _shortened(curves, factor, run)
        sample = draw_sample(curves, run, size=TRIAL_CURVES, seed=self.seed)
        varied = run(detect_variety, sample)
        timing, form = self._learn_views(sample, varied, run)
        described = run.map(describe_curves, curves, timing, form)
        fit = fit_graph("shape", Linker(described, run, self.seed), self.counts, varied=varied)
        notes = [] if self.view != "auto" else [Note("method", BY_TIMING if form is None else BY_FORM)]
        return replace(fit, notes=notes + fit.notes).with_model(ShapeModel(timing, form, fit.model, factor, GRID))

    def _learn_views(self, sample: Sample, varied: bool, run: Runner) -> tuple[TimingView | None, FormView | None]:
        timing = None if self.view == "form" else run(learn_timing, sample, seed=self.seed)
        form = None if self.view == "timing" else run(learn_form, sample, seed=self.seed)
        if timing is None or form is None:
            return timing, form
        by_timing, by_form = (run(try_view, sample, timing, view) for view in (None, form))
        view = run(choose_view, sample, by_timing, by_form, count=self.count, varied=varied)
        return timing, form if view == "form" else None

    def predict_steps(self, model: ShapeModel, curves: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        curves = _shortened(curves, model.shortening, run)
        described = run.map(describe_curves, curves, model.timing, model.form, grid=model.grid)
        return label_rows(model.graph, described, run)


def _shortened(curves: Blocks[Rows], factor: int, run: Runner) -> Blocks[Rows]:
    return curves if factor == 1 else run.map(shorten_curves, curves, factor=factor)
