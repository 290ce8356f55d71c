"""`shoal points` without `--method`: the point methods' proposals compete in the chooser."""

from functools import partial

import numpy as np

from shoal.counts import ClusterCount
from shoal.engine.blocks import Blocks, Rows, split_rows
from shoal.engine.runner import Runner
from shoal.methods.base import RandomState
from shoal.methods.chooser import Proposal, choose
from shoal.methods.data_field.method import MAX_COLUMNS, DataFieldMethod
from shoal.methods.landmark.model import LandmarkModel
from shoal.methods.landmark.proposals import GraphProposer, panel_for
from shoal.methods.landmark.refined import GraphModel, Linker
from shoal.methods.points import PointMethod
from shoal.methods.propagation.proposals import Propagator
from shoal.methods.results import Fit
from shoal.numerics.choice.panel import Panel
from shoal.numerics.prepare.projection import Projection, narrow_rows


def _as_landmark_fit(proposal: Proposal[GraphModel], projection: Projection | None) -> Fit[object]:
    fit = proposal.finish()
    return fit.with_model(LandmarkModel(projection, fit.model))


class Competition(PointMethod[object]):
    """Its model is the winner's, whom `chosen_candidate` names."""

    def __init__(self, n_clusters: ClusterCount = "auto", *, random_state: RandomState = 0) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state

    def _by_data_field(self, points: Blocks[Rows], panel: Panel, run: Runner) -> list[Proposal[object]]:
        """It finds its own count, and is the one method that can leave noise unassigned."""
        if self.count or panel.rows.shape[1] >= MAX_COLUMNS:
            return []
        method = DataFieldMethod(random_state=self.seed)
        fit = method.run_steps(points, run)
        labels = np.concatenate(
            [block.labels for block in method.predict_steps(fit.model, split_rows(panel.rows), run)]
        )
        count = len(set().union(*(np.unique(block.labels).tolist() for block in fit.assignments)) - {-1})
        return [Proposal("data-field", "hills", count, labels, lambda: fit)] if count in self.counts else []

    def run_steps(self, points: Blocks[Rows], run: Runner) -> Fit[object]:
        points, projection = narrow_rows(points, run, self.seed)
        linker = Linker(points, run, self.seed)
        panel, survey = panel_for(linker, self.counts)
        by_landmarks = GraphProposer("landmark", linker, panel)
        propagator = Propagator(
            points, projection, survey, run, self.seed, linker.linked_for(self.counts.start).placement
        )
        unentered = self._by_data_field(points, panel, run)

        def propose(counts: list[int]) -> list[Proposal[object]]:
            # The first of equals wins, and the later ones are the more prone to cut across a cluster.
            proposals = [unentered.pop()] if unentered else []
            # Propagation's strength is to follow the hills, so it enters where the count is theirs, or is given.
            if own := [count for count in counts if count in (self.count, panel.hill_count) and count > 1]:
                proposals += propagator.propose(panel, own)
            for proposal in by_landmarks(counts):
                finish = partial(_as_landmark_fit, proposal, projection)
                proposals.append(Proposal(proposal.method, proposal.source, proposal.count, proposal.labels, finish))
            return proposals

        return choose(panel, propose, self.counts, points.n_rows, run)
