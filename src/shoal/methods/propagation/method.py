"""Spectral clustering on affinities propagated from neighbour to neighbour (after patent CN102110173)."""

from functools import partial
from typing import Annotated

from pydantic import Field

from shoal.counts import ClusterCount
from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.methods.base import RandomState, Variant
from shoal.methods.chooser import choose, chosen_candidate
from shoal.methods.points import PointMethod
from shoal.methods.propagation import patent
from shoal.methods.propagation.model import PropagationModel
from shoal.methods.propagation.proposals import Propagator, label_rows
from shoal.methods.propagation.stored import read_propagation, write_propagation
from shoal.methods.results import Assignment, Fit, Metric, ranked
from shoal.methods.tags import Stored
from shoal.numerics.choice.drawing import mark_hills, sample_panel
from shoal.numerics.choice.panel import PANEL_ROWS, build_panel
from shoal.numerics.density.hills import ROW_NEIGHBOURS, survey_density
from shoal.numerics.graph.spectral import solve_eigen
from shoal.numerics.offsets import typical_extent
from shoal.numerics.prepare.projection import narrow_rows, project_rows
from shoal.numerics.sampling import draw_sample

Width = Annotated[float, Field(gt=0, allow_inf_nan=False)] | None


class PropagationMethod(PointMethod[PropagationModel]):
    """Clusters of any shape, size and density, in any number of columns.

    Args:
        n_clusters: a count, a range such as "4-8", or "auto".
        sigma: the width of the Gaussian affinity, in the data's units.
        epsilon: how long a step affinity is propagated over, in the data's units.
            By default `refined` fits both to the spacing around each point.
    """

    def __init__(
        self,
        n_clusters: ClusterCount = "auto",
        sigma: Width = None,
        epsilon: Width = None,
        *,
        variant: Variant = "refined",
        random_state: RandomState = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.sigma = sigma
        self.epsilon = epsilon
        self.variant = variant
        self.random_state = random_state

    def write_own(self, model: PropagationModel) -> Stored:
        return write_propagation(model)

    def read_own(self, stored: Stored) -> PropagationModel:
        return read_propagation(stored)

    def run_steps(self, points: Blocks[Rows], run: Runner) -> Fit[PropagationModel]:
        return self._run_patent(points, run) if self.variant == "patent" else self._run_refined(points, run)

    def _run_refined(self, points: Blocks[Rows], run: Runner) -> Fit[PropagationModel]:
        points, projection = narrow_rows(points, run, self.seed)
        survey, placement = survey_density(points, run, counts=self.counts, seed=self.seed)
        propagator = Propagator(points, projection, survey, run, self.seed, placement, self.sigma, self.epsilon)
        if self.count:  # There is nothing to choose from.
            [labels], spectrum = propagator.cuts([self.count])
            return propagator.finish(labels, spectrum)
        # Not the survey's own sample, which may be dithered.
        sample = draw_sample(points, run, size=PANEL_ROWS, seed=self.seed)
        panel = run(mark_hills, run(build_panel, run(sample_panel, sample, placement.small_groups).values), survey)
        return choose(panel, partial(propagator.propose, panel), self.counts, points.n_rows, run)

    def _run_patent(self, points: Blocks[Rows], run: Runner) -> Fit[PropagationModel]:
        patent.require_few_rows(points.n_rows)
        # The patent has no rule for the count.
        count = self.count or chosen_candidate(self._run_refined(points, run)).n_clusters
        rows = run(patent.gather_rows, points)
        distances = run(patent.measure_all_distances, rows)
        neighbourhood = run(patent.find_neighbours, distances, sigma=self.sigma, epsilon=self.epsilon)
        affinities = run(patent.propagate_in_row_order, neighbourhood, rows)
        spectrum = run(solve_eigen, affinities, rank=count + 1, precise=True)
        labels = run(patent.cluster_rows, spectrum, rows, count=count, seed=self.seed)
        model = PropagationModel(None, None, rows.values, labels, typical_extent(rows.values)[1], ROW_NEIGHBOURS)
        metrics = ranked("eigenvalue", spectrum.values)
        metrics += [Metric("sigma", neighbourhood.sigma), Metric("epsilon", neighbourhood.epsilon)]
        return Fit(model, self.predict_steps(model, points, run), metrics)

    def predict_steps(self, model: PropagationModel, points: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        if model.projection is not None:
            points = run.map(project_rows, points, model.projection)
        return label_rows(model, points, run)
