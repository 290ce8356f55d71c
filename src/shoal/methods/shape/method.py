"""The default method for curves: describe each one, then cluster the descriptions through landmarks."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.methods.base import ClusterCount, RandomState
from shoal.methods.curves import CurveMethod, Length
from shoal.methods.landmark.refined import Linked, cut_graph, finish, label_rows, link_rows, with_scores
from shoal.methods.results import Assignment, Fit, Metric
from shoal.methods.shape.continuum import Continuum, assign_to_shapes, detect_variety, find_continuum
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
from shoal.methods.shape.view import choose_view, try_view
from shoal.methods.tags import Stored
from shoal.notes import Note
from shoal.numerics.graph.cluster_count import FEW_LANDMARKS, LEAST_CONTRAST
from shoal.numerics.graph.cuts import Grouping
from shoal.numerics.neighbours.nearest import Nearest
from shoal.numerics.quality import pairwise_distances, silhouettes
from shoal.numerics.sampling import Sample, draw_sample

TRIAL_CURVES = 2000  # The sample on which the views are learnt and compared.
SCORED_CURVES = 1000  # For the silhouette, whose cost is quadratic.
FAINT_CONTRAST = 0.22
MOST_TYPICAL = 16

BY_TIMING = "Curves were compared by timing, point by point; view=form ignores shifts."
BY_FORM = "Curves were compared mainly by form; view=timing compares them point by point."
NO_GAPS = "The curves vary without clear gaps, so they were summed up by {} typical shapes."


class Outcome(NamedTuple):
    linked: Linked
    grouping: Grouping
    metrics: list[Metric]
    continuum: Continuum | None
    typical: int  # How many typical shapes sum up a continuum, or 0.


class ShapeMethod(CurveMethod[ShapeModel]):
    """Groups curves by their form, even when shifted or warped, or by their timing when only that differs.

    Args:
        n_clusters: a count, or "auto".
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
        linked = link_rows(described, run, count=self.count, seed=self.seed)
        outcome = (self._group_timings if form is None else self._group_forms)(linked, varied, run)
        fit = finish(outcome.linked, outcome.grouping, outcome.metrics, run)
        assignments = _refine(fit.assignments, described, outcome.continuum, run)
        notes = [] if self.view != "auto" else [Note("method", BY_TIMING if form is None else BY_FORM)]
        if outcome.typical:
            notes.append(Note("count", NO_GAPS.format(outcome.typical)))
        model = ShapeModel(timing, form, fit.model, outcome.continuum, factor, GRID)
        return Fit(model, assignments, fit.metrics, notes)

    def _group_forms(self, linked: Linked, varied: bool, run: Runner) -> Outcome:
        """Even without gaps, forms are best cut along their graph."""
        _, sample, nearest, _ = linked.placement
        handful = None
        if self.count is None and linked.count == 1:
            handful = run(find_continuum, sample, nearest, None, count=None, varied=varied, seed=self.seed)
            linked = with_scores(linked, handful.scores) if handful else linked
        grouping, metrics = cut_graph(linked, run, seed=self.seed)
        metrics.append(Metric("silhouette", run(score_silhouette, sample, nearest, grouping)))
        return Outcome(linked, grouping, metrics, None, linked.count if handful else 0)

    def _group_timings(self, linked: Linked, varied: bool, run: Runner) -> Outcome:
        """Without gaps, each curve goes to its nearest typical shape: a graph's cuts would come and go."""
        _, sample, nearest, _ = linked.placement
        continuum = None
        if gapless := _is_gapless(linked, self.count, varied):
            linked = replace(linked, count=1)
        grouping, metrics = cut_graph(linked, run, seed=self.seed)
        if gapless or self.count is None:
            known = varied and linked.count == 1
            continuum = run(find_continuum, sample, nearest, grouping, count=self.count, varied=known, seed=self.seed)
        if continuum and self.count is None:
            linked = with_scores(linked, continuum.scores, first=linked.count)
        return Outcome(linked, grouping, metrics, continuum, len(continuum.shapes.landmarks) if continuum else 0)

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
        return _refine(label_rows(model.graph, described, run), described, model.continuum, run)


def _is_gapless(linked: Linked, asked: int | None, varied: bool) -> bool:
    """On auto that includes one slight neck, which a continuum often has."""
    if len(linked.graph) <= FEW_LANDMARKS or not 2 <= linked.count <= (MOST_TYPICAL if asked else 2):
        return False
    contrast = linked.tree.mean_contrast[linked.count - 1]
    return bool(contrast < LEAST_CONTRAST if asked else varied and contrast < FAINT_CONTRAST)


def _refine(
    assignments: Blocks[Assignment], described: Blocks[Rows], continuum: Continuum | None, run: Runner
) -> Blocks[Assignment]:
    return assignments if continuum is None else run.map(assign_to_shapes, described, assignments, continuum)


def _shortened(curves: Blocks[Rows], factor: int, run: Runner) -> Blocks[Rows]:
    return curves if factor == 1 else run.map(shorten_curves, curves, factor=factor)


def score_silhouette(sample: Sample, nearest: Nearest, grouping: Grouping) -> float:
    """The mean silhouette of some curves, by their descriptions: shifted curves look far apart as given."""
    labels = grouping.labels[nearest.indices[:SCORED_CURVES, 0]]
    scores = silhouettes(pairwise_distances(sample.values[:SCORED_CURVES]), labels)
    return float(np.average(scores, weights=sample.weights[:SCORED_CURVES]))
