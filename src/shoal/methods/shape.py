"""The default method for curves: describe each one, then cluster the descriptions through landmarks."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from shoal.methods.base import ClusterCount, RandomState
from shoal.methods.curves import CurveMethod, Length
from shoal.methods.landmark_refined import (
    GraphModel,
    Linked,
    cut_graph,
    finish,
    label_rows,
    link_rows,
    with_scores,
)
from shoal.methods.results import Assignment, Fit, Metric
from shoal.methods.shape_continuum import Continuum, assign_to_shapes, detect_variety, find_continuum
from shoal.methods.shape_features import (
    FormView,
    TimingView,
    describe_curves,
    learn_form,
    learn_timing,
    shorten_curves,
    shortening,
)
from shoal.methods.shape_view import choose_view, try_view
from shoal.numerics.blocks import Blocks, Rows
from shoal.numerics.cluster_count import FEW_LANDMARKS
from shoal.numerics.graph_cuts import Grouping
from shoal.numerics.nearest import Nearest
from shoal.numerics.quality import pairwise_distances, silhouettes
from shoal.numerics.records import record
from shoal.numerics.runner import Runner
from shoal.numerics.sampling import Sample, draw_sample

TRIAL_CURVES = 2000
SCORED_CURVES = 1000
FAINT_CONTRAST = 0.22

BY_TIMING = "Curves were compared by timing, point by point; view=form ignores shifts."
BY_FORM = "Curves were compared mainly by form; view=timing compares them point by point."
NO_GAPS = "The curves vary without clear gaps, so they were summed up by {} typical shapes."


@record
class ShapeModel:
    timing: TimingView | None
    form: FormView | None
    graph: GraphModel
    continuum: Continuum | None


class ShapeClustering(CurveMethod):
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

    def run_steps(self, curves: Blocks[Rows], run: Runner) -> Fit:
        curves = _shortened(curves, run)
        sample = draw_sample(curves, run, size=TRIAL_CURVES, seed=self.seed)
        varied = run(detect_variety, sample)
        timing, form = self._learn_views(sample, varied, run)
        described = run.map(describe_curves, curves, timing, form)
        linked = link_rows(described, run, count=self.count, seed=self.seed)
        _, scored, nearest, _ = linked.placement
        if self.count is None and varied and form is None and _is_faint_pair(linked):
            linked = replace(linked, count=1)
        found, continuum = linked.count, None
        find = partial(run, find_continuum, scored, nearest, varied=varied and found == 1, seed=self.seed)
        # Without clear clusters, forms are still best cut along their graph; timings by the nearest shape.
        if self.count is None and form is not None and found == 1 and (forms := find(None)):
            linked = with_scores(linked, forms.scores)
        grouping, metrics = cut_graph(linked, run, seed=self.seed)
        if self.count is None and form is None and (continuum := find(grouping)):
            linked = with_scores(linked, continuum.scores, first=found)
        if form is not None:
            metrics.append(Metric("silhouette", run(score_silhouette, scored, nearest, grouping)))
        notes = [] if self.view != "auto" else [BY_TIMING if form is None else BY_FORM]
        notes += [NO_GAPS.format(linked.count)] if linked.count != found else []
        fit = finish(linked, grouping, metrics, run)
        assignments = _refine(fit.assignments, described, continuum, run)
        return Fit(ShapeModel(timing, form, fit.model, continuum), assignments, fit.metrics, notes)

    def _learn_views(
        self, sample: Sample, varied: bool, run: Runner
    ) -> tuple[TimingView | None, FormView | None]:
        timing = None if self.view == "form" else run(learn_timing, sample, seed=self.seed)
        form = None if self.view == "timing" else run(learn_form, sample, seed=self.seed)
        if timing is None or form is None:
            return timing, form
        by_timing, by_form = (run(try_view, sample, timing, view) for view in (None, form))
        view = run(choose_view, sample, by_timing, by_form, count=self.count, varied=varied)
        return timing, form if view == "form" else None

    def predict_steps(self, model: ShapeModel, curves: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        described = run.map(describe_curves, _shortened(curves, run), model.timing, model.form)
        return _refine(label_rows(model.graph, described, run), described, model.continuum, run)


def _is_faint_pair(linked: Linked) -> bool:
    """A continuum often has one slight neck, which says less than a handful of shapes and comes and goes."""
    pair = linked.count == 2 and len(linked.graph) > FEW_LANDMARKS
    return pair and linked.tree.mean_contrast[1] < FAINT_CONTRAST


def _refine(
    assignments: Blocks[Assignment], described: Blocks[Rows], continuum: Continuum | None, run: Runner
) -> Blocks[Assignment]:
    return assignments if continuum is None else run.map(assign_to_shapes, described, assignments, continuum)


def _shortened(curves: Blocks[Rows], run: Runner) -> Blocks[Rows]:
    factor = shortening(*curves[0].values.shape[1:])
    return curves if factor == 1 else run.map(shorten_curves, curves, factor=factor)


def score_silhouette(sample: Sample, nearest: Nearest, grouping: Grouping) -> float:
    """The mean silhouette of some curves, by their descriptions: shifted curves look far apart as given."""
    labels = grouping.labels[nearest.indices[:SCORED_CURVES, 0]]
    scores = silhouettes(pairwise_distances(sample.values[:SCORED_CURVES]), labels)
    return float(np.average(scores, weights=sample.weights[:SCORED_CURVES]))
