"""The default method for curves: describe each one, then cluster the descriptions through landmarks."""

from dataclasses import replace
from typing import Literal

import numpy as np

from shoal.methods.base import ClusterCount, RandomState
from shoal.methods.curves import CurveMethod, Length
from shoal.methods.landmark_refined import GraphModel, Solution, finish, label_rows, solve
from shoal.methods.results import Assignment, Fit, Metric, ranked
from shoal.methods.shape_continuum import split_continuum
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
from shoal.numerics.graph_cuts import Grouping
from shoal.numerics.nearest import Nearest
from shoal.numerics.quality import pairwise_distances, silhouettes
from shoal.numerics.records import record
from shoal.numerics.runner import Runner
from shoal.numerics.sampling import Sample, draw_sample

TRIAL_CURVES = 2000
SCORED_CURVES = 1000


@record
class ShapeModel:
    timing: TimingView | None
    form: FormView | None
    graph: GraphModel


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
        timing, form, notes = self._learn_views(curves, run)
        solution = solve(
            run.map(describe_curves, curves, timing, form), run, count=self.count, seed=self.seed
        )
        if form is None and self.count is None:
            solution = self._split_continuum(solution, run, notes)
        fit = finish(solution, run)
        score = run(
            score_silhouette, solution.placement.sample, solution.placement.sample_nearest, solution.grouping
        )
        return Fit(
            ShapeModel(timing, form, fit.model),
            fit.assignments,
            [*fit.metrics, Metric("silhouette", score)],
            notes,
        )

    def _learn_views(
        self, curves: Blocks[Rows], run: Runner
    ) -> tuple[TimingView | None, FormView | None, list[str]]:
        sample = draw_sample(curves, run, size=TRIAL_CURVES, seed=self.seed)
        timing = None if self.view == "form" else run(learn_timing, sample, seed=self.seed)
        form = None if self.view == "timing" else run(learn_form, sample, seed=self.seed)
        if timing is None or form is None:
            return timing, form, []
        trials = [run(try_view, sample, timing, view, seed=self.seed) for view in (None, form)]
        if run(choose_view, *trials, count=self.count) == "timing":
            return timing, None, ["Curves were compared by timing, point by point; view=form ignores shifts."]
        return (
            timing,
            form,
            ["Curves were compared mainly by form; view=timing compares them point by point."],
        )

    def _split_continuum(self, solution: Solution, run: Runner, notes: list[str]) -> Solution:
        index, sample, nearest, _ = solution.placement
        split = run(
            split_continuum, sample, nearest, index, solution.graph, solution.grouping, seed=self.seed
        )
        if split is None:
            return solution
        grouping, scores = split
        notes.append(
            f"The curves vary without gaps, so they were cut into {np.argmax(scores) + 1} typical shapes."
        )
        metrics = [metric for metric in solution.metrics if metric.name != "count_score"]
        metrics += ranked("count_score", scores, first=int(solution.grouping.labels.max()) + 1)
        return replace(solution, grouping=grouping, metrics=metrics)

    def predict_steps(self, model: ShapeModel, curves: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        return label_rows(
            model.graph, run.map(describe_curves, _shortened(curves, run), model.timing, model.form), run
        )


def _shortened(curves: Blocks[Rows], run: Runner) -> Blocks[Rows]:
    factor = shortening(*curves[0].values.shape[1:])
    return curves if factor == 1 else run.map(shorten_curves, curves, factor=factor)


def score_silhouette(sample: Sample, nearest: Nearest, grouping: Grouping) -> float:
    """The mean silhouette of some curves, by their descriptions."""
    labels = grouping.labels[nearest.indices[:SCORED_CURVES, 0]]
    scores = silhouettes(pairwise_distances(sample.values[:SCORED_CURVES]), labels)
    return float(np.average(scores, weights=sample.weights[:SCORED_CURVES]))
