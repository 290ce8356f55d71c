"""Spectral clustering on affinities propagated from neighbour to neighbour (after patent CN102110173)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.methods.base import ClusterCount, RandomState, Variant
from shoal.methods.points import PointMethod
from shoal.methods.propagation import patent
from shoal.methods.propagation.graph import (
    Hills,
    find_hills,
    link_neighbours,
    measure_distances,
    propagate_affinity,
    scale_neighbourhoods,
)
from shoal.methods.propagation.labels import (
    assign_to_landmarks,
    cluster_eigenvectors,
    label_landmarks,
    score_eigengaps,
)
from shoal.methods.propagation.model import PropagationModel
from shoal.methods.propagation.stored import read_propagation, write_propagation
from shoal.methods.results import Assignment, Fit, Metric, ranked
from shoal.methods.tags import Stored
from shoal.numerics.graph.spectral import solve_eigen
from shoal.numerics.neighbours.landmarks import place_landmarks, search_landmarks
from shoal.numerics.neighbours.nearest import index_landmarks
from shoal.numerics.offsets import typical_extent
from shoal.numerics.prepare.dither import dither, find_rounding
from shoal.numerics.prepare.projection import narrow_rows, project_rows
from shoal.numerics.sampling import draw_sample

LANDMARKS = 8000  # The usual number.
MAX_LANDMARKS = 32_000  # For many clusters, or ones that touch.
MANY_CLUSTERS = 40  # More would leave each too few of the usual landmarks.
LANDMARK_CELLS = 200_000  # Wide rows get fewer landmarks: the model is stored, and every row meets them all.
SAMPLE_PER_LANDMARK = 4  # The other sampled rows show whether a small group is isolated.
ROW_NEIGHBOURS = 8  # A small, far group gets this many landmarks: enough to show as a hill.
NODES = 256  # Of the merged graph, whose eigen solve is dense.
NODES_PER_CLUSTER = 4  # The fewest, when there are many clusters.
SPARE_EIGENVALUES = 20  # On auto, the count may exceed the number of hills by this much.

Width = Annotated[float, Field(gt=0, allow_inf_nan=False)] | None


def _node_count(clusters: int) -> int:
    """Doubled as needed, so that most changes of the count reuse the graph."""
    return NODES << ((NODES_PER_CLUSTER * clusters - 1) // NODES).bit_length()


def _needs_more_landmarks(hills: Hills, count: int | None) -> bool:
    """Many clusters need them. So does counting several that touch, whose valleys a thin sample hides."""
    found = int(hills.labels.max()) + 1
    return max(found, count or 0) > MANY_CLUSTERS or (count is None and found > 2 and hills.touching)


class PropagationMethod(PointMethod[PropagationModel]):
    """Clusters of any shape, size and density, in any number of columns.

    Args:
        n_clusters: a count, or "auto".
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
        width = points[0].values.shape[1]
        usual, most = (min(limit, LANDMARK_CELLS // width) for limit in (LANDMARKS, MAX_LANDMARKS))
        sample = draw_sample(points, run, size=SAMPLE_PER_LANDMARK * usual, seed=self.seed)
        rounding = run(find_rounding, sample)
        points = dither(points, rounding, run)
        for landmarks in sorted({usual, most}):
            if rounding is not None or landmarks > usual:
                sample = draw_sample(points, run, size=SAMPLE_PER_LANDMARK * landmarks, seed=self.seed)
            index, sample, _, nearest = place_landmarks(
                points, sample, run, count=landmarks, neighbors=ROW_NEIGHBOURS, choice="random"
            )
            field = run(scale_neighbourhoods, run(measure_distances, index), index, sample)
            hills = run(find_hills, field)
            if len(sample.values) <= landmarks or not _needs_more_landmarks(hills, self.count):
                break
        unit = index.unit * (projection.unit if projection else 1)
        sigma, epsilon = (given and given / unit for given in (self.sigma, self.epsilon))
        affinities = run(link_neighbours, field, hills, sigma=sigma, epsilon=epsilon)

        most_clusters = self.count or int(hills.labels.max()) + 1
        coarse = run(propagate_affinity, field, affinities, hills, size=_node_count(most_clusters))
        spectrum = run(solve_eigen, coarse.matrix, rank=most_clusters + SPARE_EIGENVALUES, precise=True)
        count = self.count
        metrics = ranked("eigenvalue", spectrum.values)
        if count is None:
            scores = run(score_eigengaps, spectrum, rows=len(index.landmarks), dimension=field.dimension)
            count, metrics = int(np.argmax(scores)) + 1, metrics + ranked("count_score", scores)
        clusters = run(cluster_eigenvectors, spectrum, coarse, count=count, seed=self.seed)
        labels = run(label_landmarks, clusters, coarse, affinities, field)
        model = PropagationModel(projection, rounding, index.landmarks, labels, index.unit, ROW_NEIGHBOURS)
        return Fit(model, run.map(assign_to_landmarks, nearest, labels), metrics)

    def _run_patent(self, points: Blocks[Rows], run: Runner) -> Fit[PropagationModel]:
        patent.require_few_rows(points.n_rows)
        count = self.count
        metrics = []
        if count is None:  # The patent has no rule for it.
            metrics = [metric for metric in self._run_refined(points, run).metrics if metric.name == "count_score"]
            count = int(np.argmax([metric.value for metric in metrics])) + 1
        rows = run(patent.gather_rows, points)
        distances = run(patent.measure_all_distances, rows)
        neighbourhood = run(patent.find_neighbours, distances, sigma=self.sigma, epsilon=self.epsilon)
        affinities = run(patent.propagate_in_row_order, neighbourhood, rows)
        spectrum = run(solve_eigen, affinities, rank=count + 1, precise=True)
        labels = run(patent.cluster_rows, spectrum, rows, count=count, seed=self.seed)
        model = PropagationModel(None, None, rows.values, labels, typical_extent(rows.values)[1], ROW_NEIGHBOURS)
        metrics += ranked("eigenvalue", spectrum.values)
        metrics += [Metric("sigma", neighbourhood.sigma), Metric("epsilon", neighbourhood.epsilon)]
        return Fit(model, self.predict_steps(model, points, run), metrics)

    def predict_steps(self, model: PropagationModel, points: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        if model.projection is not None:
            points = run.map(project_rows, points, model.projection)
        points = dither(points, model.rounding, run)
        index = run(index_landmarks, model.landmarks, unit=model.unit)
        nearest = run.map(search_landmarks, points, index, neighbors=model.neighbors)
        return run.map(assign_to_landmarks, nearest, model.labels)
