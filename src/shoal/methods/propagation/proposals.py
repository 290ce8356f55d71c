"""The refined steps from the density's hills to a partition for each count."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.engine.threads import in_threads
from shoal.methods.chooser import Proposal
from shoal.methods.interior import label_by_interior, learn_interior
from shoal.methods.propagation.graph import CoarseGraph, link_neighbours, propagate_affinity
from shoal.methods.propagation.labels import (
    LandmarkLabels,
    assign_to_landmarks,
    cluster_eigenvectors,
    label_landmarks,
)
from shoal.methods.propagation.model import PropagationModel
from shoal.methods.results import Assignment, Fit, ranked
from shoal.numerics.choice.drawing import nearest_surveyed
from shoal.numerics.choice.panel import Panel
from shoal.numerics.density.hills import ROW_NEIGHBOURS, DensitySurvey
from shoal.numerics.density.potential import Field
from shoal.numerics.graph.spectral import Spectrum, solve_eigen
from shoal.numerics.neighbours.cover import Cover
from shoal.numerics.neighbours.landmarks import Placement, search_landmarks
from shoal.numerics.neighbours.nearest import LandmarkIndex, index_landmarks
from shoal.numerics.prepare.dither import dither_rows
from shoal.numerics.prepare.projection import Projection

NODES = 256  # Of the merged graph, whose eigen solve is dense.
NODES_PER_CLUSTER = 4  # The fewest, when there are many clusters.
SPARE_EIGENVALUES = 20  # Beyond the count, for the swaps and the report.


def _node_count(clusters: int) -> int:
    """Doubled as needed, so that most changes of the count reuse the graph."""
    return NODES << ((NODES_PER_CLUSTER * clusters - 1) // NODES).bit_length()


def cut_spectrum(
    spectrum: Spectrum, coarse: CoarseGraph, field: Field, *, counts: list[int], seed: int
) -> list[LandmarkLabels]:
    def cut(count: int) -> LandmarkLabels:
        return label_landmarks(cluster_eigenvectors(spectrum, coarse, count=count, seed=seed), coarse, field)

    return in_threads(cut, counts)


def label_nearest(block: Rows, model: PropagationModel, index: LandmarkIndex) -> Assignment:
    def search(rows: Rows) -> Assignment:
        moved = rows if model.rounding is None else dither_rows(rows, model.rounding)
        return assign_to_landmarks(search_landmarks(moved, index, neighbors=model.neighbors), model.labels)

    return label_by_interior(block, model.interior, search)


def label_rows(model: PropagationModel, points: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
    """`points` are projected already."""
    return run.map(label_nearest, points, model, run(index_landmarks, model.landmarks, unit=model.unit))


@dataclass(frozen=True)
class Propagator:
    points: Blocks[Rows]  # After the `projection`.
    projection: Projection | None
    survey: DensitySurvey
    run: Runner
    seed: int
    placement: Placement  # Of all the points, by the survey's landmarks or by others.
    sigma: float | None = None
    epsilon: float | None = None

    def cuts(self, counts: list[int]) -> tuple[list[LandmarkLabels], Spectrum]:
        run, field, hills = self.run, self.survey.field, self.survey.hills
        unit = self.survey.index.unit * (self.projection.unit if self.projection else 1)
        sigma, epsilon = (given and given / unit for given in (self.sigma, self.epsilon))
        affinities = run(link_neighbours, field, hills, sigma=sigma, epsilon=epsilon)
        coarse = run(propagate_affinity, field, affinities, hills, size=_node_count(counts[-1]))
        spectrum = run(solve_eigen, coarse.matrix, rank=counts[-1] + SPARE_EIGENVALUES, precise=True)
        return run(cut_spectrum, spectrum, coarse, field, counts=counts, seed=self.seed), spectrum

    def finish(self, labels: LandmarkLabels, spectrum: Spectrum) -> Fit[PropagationModel]:
        rounding, index = self.survey.rounding, self.survey.index
        model = PropagationModel(self.projection, rounding, index.landmarks, labels, index.unit, ROW_NEIGHBOURS)
        run, (landmarks, sample, _, nearest, _) = self.run, self.placement
        if isinstance(nearest, Cover):
            verdicts = run(label_nearest, Rows(sample.values), model, index)
            model = replace(model, interior=run(learn_interior, sample.values, verdicts, nearest))
        if landmarks is index and not isinstance(nearest, Cover):
            assignments = run.map(assign_to_landmarks, nearest, labels)
        else:
            assignments = label_rows(model, self.points, run)
        return Fit(model, assignments, ranked("eigenvalue", spectrum.values))

    def propose(self, panel: Panel, counts: list[int]) -> list[Proposal[PropagationModel]]:
        owners = self.run(nearest_surveyed, panel.rows, self.survey).indices[:, 0]
        cuts, spectrum = self.cuts(counts)
        return [
            Proposal(
                "propagation",
                "graph cut",
                len(np.unique(cut.labels)),
                cut.labels[owners],
                partial(self.finish, cut, spectrum),
            )
            for cut in cuts
        ]
