"""The default method for curves: describe each one, then cluster the descriptions through landmarks."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from shoal.counts import ClusterCount
from shoal.engine.blocks import Blocks, Rows, split_rows
from shoal.engine.runner import Runner
from shoal.methods.base import RandomState
from shoal.methods.chooser import choose
from shoal.methods.curves import CurveMethod, Earlier, Length, only_shaped
from shoal.methods.landmark.proposals import GraphProposer, panel_for
from shoal.methods.landmark.refined import Linker, label_rows
from shoal.methods.results import Assignment, Fit
from shoal.methods.shape.features import (
    GRID,
    TIMING_AXES,
    FormView,
    TimingView,
    describe_curves,
    learn_form,
    learn_timing,
    shorten_curves,
    shortening,
)
from shoal.methods.shape.model import ShapeModel, Views
from shoal.methods.shape.sizes import add_sizes, learn_sizes
from shoal.methods.shape.stored import read_shape, write_shape
from shoal.methods.shape.view import detect_variety, score_view
from shoal.methods.tags import Stored
from shoal.notes import Note
from shoal.numerics.choice.panel import Panel
from shoal.numerics.prepare.normalise import normalise
from shoal.numerics.prepare.projection import AXES
from shoal.numerics.sampling import Sample, draw_sample

TRIAL_CURVES = 2000  # The sample on which the views are learnt and compared.

BY_TIMING = "Curves were compared by timing, point by point; view=form ignores shifts."
BY_FORM = "Curves were compared mainly by form; view=timing compares them point by point."


class ShapeMethod(CurveMethod[ShapeModel]):
    """Groups curves by their form, even when shifted or warped, or by their timing when only that differs.

    Args:
        n_clusters: a count, a range such as "4-8", or "auto".
        view: "form" ignores when things happen, "timing" compares curves point by point, "auto" tries both.
        size: from 0 to 1, how much a curve's size counts beside its shape.
        length: the number of points that curves are resampled to. By default the longest curve's.
    """

    resumes = True

    def __init__(
        self,
        n_clusters: ClusterCount = "auto",
        *,
        view: Literal["auto", "form", "timing"] = "auto",
        size: Annotated[float, Field(ge=0, le=1)] = 0.0,
        length: Length = None,
        random_state: RandomState = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.view = view
        self.size = size
        self.length = length
        self.random_state = random_state

    def write_own(self, model: ShapeModel) -> Stored:
        return write_shape(model)

    def read_own(self, stored: Stored) -> ShapeModel:
        return read_shape(stored)

    @property
    def sees_size(self) -> bool:
        return self.size > 0

    def by_the_clock(self) -> Self:
        return self.checked(view="timing") if self.view == "auto" else self

    def fit_shapes(
        self, normalised: Blocks[Rows], curves: Blocks[Rows], earlier: Earlier | None, run: Runner
    ) -> Fit[ShapeModel]:
        factor = shortening(*curves[0].values.shape[1:])
        shortened = _shortened(normalised, factor, run)
        sample = draw_sample(shortened, run, size=TRIAL_CURVES, seed=self.seed)
        size = None
        if self.sees_size:
            sized = draw_sample(run.map(only_shaped, curves, normalised), run, size=TRIAL_CURVES, seed=self.seed)
            size = run(learn_sizes, sized, weight=self.size)
        views = Views(*self._learn_views(sample, run), size, factor, GRID)
        linker = Linker(_described(shortened, curves, views, run), run, self.seed)
        panel, _ = panel_for(linker, self.counts, varied=run(detect_variety, sample))
        if earlier is not None:
            panel = _with_earlier(panel, earlier, views, run)
        # Warping draws a form out along a curve, which k-means would cut across.
        proposer = GraphProposer("shape", linker, panel, with_slices=views.form is None or self.sees_size)
        fit = choose(panel, proposer, self.counts, curves.n_rows, run, steady=views.form is None)
        notes = [Note("method", BY_TIMING if views.form is None else BY_FORM)] if self.view != "form" else []
        return replace(fit, notes=notes + fit.notes).with_model(ShapeModel(views, fit.model))

    def _learn_views(self, sample: Sample, run: Runner) -> tuple[TimingView | None, FormView | None]:
        if self.view == "form":
            return None, run(learn_form, sample, seed=self.seed)
        if self.view == "auto":
            timing = run(learn_timing, sample, rank=TIMING_AXES, seed=self.seed)
            form = run(learn_form, sample, seed=self.seed)
            by_form, by_timing = (run(score_view, sample, timing, view, seed=self.seed) for view in (form, None))
            if by_form > by_timing:
                return timing, form
        return run(learn_timing, sample, rank=AXES, seed=self.seed), None

    def label_shapes(
        self, model: ShapeModel, normalised: Blocks[Rows], curves: Blocks[Rows], run: Runner
    ) -> Blocks[Assignment]:
        shortened = _shortened(normalised, model.views.shortening, run)
        return label_rows(model.graph, _described(shortened, curves, model.views, run), run)


def _shortened(curves: Blocks[Rows], factor: int, run: Runner) -> Blocks[Rows]:
    return curves if factor == 1 else run.map(shorten_curves, curves, factor=factor)


def _described(shortened: Blocks[Rows], curves: Blocks[Rows], views: Views, run: Runner) -> Blocks[Rows]:
    described = run.map(describe_curves, shortened, views.timing, views.form, grid=views.grid)
    return described if views.size is None else run.map(add_sizes, described, curves, views.size)


def _with_earlier(panel: Panel, earlier: Earlier, views: Views, run: Runner) -> Panel:
    curves = split_rows(earlier.curves)
    normalised = run.map(normalise, curves, mode=ShapeMethod.normalize)
    described = list(_described(_shortened(normalised, views.shortening, run), curves, views, run))
    shaped = np.concatenate([block.weights_or_ones() for block in described]) > 0
    return panel.with_earlier(np.concatenate([block.values for block in described])[shaped], earlier.labels[shaped])
