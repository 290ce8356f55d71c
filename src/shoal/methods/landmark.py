"""Spectral clustering through a few landmarks (CN102799891; Chen and Cai, AAAI 2011)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from shoal.errors import InputError
from shoal.methods import landmark_patent as patent
from shoal.methods.base import ClusterCount, RandomState, Variant
from shoal.methods.landmark_graph import assign_rows, build_affinity
from shoal.methods.points import PointMethod
from shoal.methods.results import Assignment, Fit, ranked
from shoal.numerics.blocks import Blocks, Rows
from shoal.numerics.graph_cuts import Grouping, group_landmarks, merge_landmarks, score_counts
from shoal.numerics.landmarks import LandmarkChoice, choose_landmarks, place_landmarks, search_landmarks
from shoal.numerics.nearest import index_landmarks
from shoal.numerics.projection import Projection, find_axes, project_rows
from shoal.numerics.records import record
from shoal.numerics.runner import Runner
from shoal.numerics.sampling import Sample, draw_sample
from shoal.numerics.small_groups import add_counts
from shoal.numerics.spectral import embed_landmarks, solve_eigen

LANDMARKS = 1000
MAX_LANDMARKS = 5000  # The graph and its eigen solve are dense.
PER_ROOT = 5
LANDMARKS_PER_CLUSTER = 4
SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 1 << 26
WIDEST, AXES, AXES_ROWS = 64, 47, 2000
WIDTH = 0.65
NEIGHBORS = 7


@record
class LandmarkModel:
    projection: Projection | None
    landmarks: np.ndarray
    neighbors: int
    grouping: Grouping


class LandmarkSpectralClustering(PointMethod):
    """Clusters of any shape in many rows, in time linear in their number.

    Args:
        n_clusters: a count, or "auto".
        n_landmarks: by default 1000; `refined` takes fewer for small inputs.
        n_neighbors: how many landmarks each row is linked to. By default 5 for `patent` and 7 for `refined`.
        landmarks: random rows, or those moved by a few rounds of k-means.
    """

    def __init__(
        self,
        n_clusters: ClusterCount = "auto",
        n_landmarks: Annotated[int, Field(ge=2, le=MAX_LANDMARKS)] | None = None,
        n_neighbors: Annotated[int, Field(ge=2, le=100)] | None = None,
        landmarks: LandmarkChoice = "kmeans",
        *,
        variant: Variant = "refined",
        random_state: RandomState = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_landmarks = n_landmarks
        self.n_neighbors = n_neighbors
        self.landmarks = landmarks
        self.variant = variant
        self.random_state = random_state

    def run_steps(self, points: Blocks[Rows], run: Runner) -> Fit:
        if self.n_landmarks and self.count and self.count > self.n_landmarks:
            raise InputError(
                f"{self.count} clusters need as many landmarks, but n_landmarks is {self.n_landmarks}"
            )
        return self._run_patent(points, run) if self.variant == "patent" else self._run_refined(points, run)

    def _run_refined(self, points: Blocks[Rows], run: Runner) -> Fit:
        projection, width = None, points[0].values.shape[1]
        if width > WIDEST:
            sample = draw_sample(points, run, size=min(AXES_ROWS, SAMPLE_CELLS // width), seed=self.seed)
            projection = run(find_axes, sample, rank=AXES, seed=self.seed)
            points = run.map(project_rows, points, projection)
        sample, neighbors = (
            draw_sample(points, run, size=SAMPLE_ROWS, seed=self.seed),
            self.n_neighbors or NEIGHBORS,
        )
        index, sample, sample_nearest, nearest = place_landmarks(
            points,
            sample,
            run,
            count=self._landmark_count(sample),
            neighbors=neighbors,
            choice=self.landmarks,
        )
        graph = run(build_affinity, sample, sample_nearest, width=WIDTH, count=len(index.landmarks))
        tree = run(merge_landmarks, graph, index)
        scores = run(score_counts, tree)
        count = self.count or int(np.argmax(scores)) + 1
        spectrum = run(solve_eigen, graph, rank=min(3 * count, count + 50) + 10)
        embedding = run(embed_landmarks, spectrum, count=count)
        grouping = run(group_landmarks, graph, tree, embedding, count=count, seed=self.seed)
        metrics = ranked("eigenvalue", spectrum.values) + (
            [] if self.count else ranked("count_score", scores)
        )
        model = LandmarkModel(projection, index.landmarks, neighbors, grouping)
        return Fit(model, run.map(assign_rows, nearest, grouping, width=WIDTH), metrics)

    def _landmark_count(self, sample: Sample) -> int:
        """A landmark should stand for several rows, or chance gaps between rows cut the graph."""
        rows = len(sample.values)
        usual = int(
            min(
                LANDMARKS,
                max(
                    PER_ROOT * np.sqrt(rows), min(10 * np.sqrt(rows), rows / 3) * (sample.values.shape[1] > 3)
                ),
            )
        )
        return min(rows, self.n_landmarks or max(usual, LANDMARKS_PER_CLUSTER * (self.count or 1)))

    def _run_patent(self, points: Blocks[Rows], run: Runner) -> Fit:
        size = min(SAMPLE_ROWS, SAMPLE_CELLS // points[0].values.shape[1])
        sample, neighbors = draw_sample(points, run, size=size, seed=self.seed), self.n_neighbors or 5
        index = run(choose_landmarks, sample, count=self.n_landmarks or LANDMARKS, choice=self.landmarks)
        nearest = run.map(search_landmarks, points, index, neighbors=neighbors)
        total, weight = run.fold(patent.sum_distances, add_counts, points, nearest)
        bandwidth = float(total / weight)
        graph = run.fold(
            patent.build_patent_affinity,
            add_counts,
            points,
            nearest,
            bandwidth=bandwidth,
            count=len(index.landmarks),
        )
        scores = None if self.count else run(score_counts, run(merge_landmarks, graph, index))
        count = self.count or int(np.argmax(scores)) + 1
        spectrum = run(solve_eigen, graph, rank=count + 1, precise=True)
        basis = run(patent.embedding_basis, spectrum, count=count)
        sample_nearest = run(search_landmarks, sample, index, neighbors=neighbors)
        embedding = run(patent.embed_rows, sample_nearest, basis, bandwidth=bandwidth)
        centres = run(patent.cluster_embedding, embedding, sample, count=count, seed=self.seed)
        model = patent.PatentLandmarkModel(index.landmarks, neighbors, bandwidth, basis, centres)
        metrics = ranked("eigenvalue", spectrum.values) + (
            [] if scores is None else ranked("count_score", scores)
        )
        return Fit(model, run.map(patent.assign_to_centres, nearest, model), metrics)

    def predict_steps(
        self, model: LandmarkModel | patent.PatentLandmarkModel, points: Blocks[Rows], run: Runner
    ) -> Blocks[Assignment]:
        if isinstance(model, LandmarkModel) and model.projection is not None:
            points = run.map(project_rows, points, model.projection)
        nearest = run.map(
            search_landmarks, points, run(index_landmarks, model.landmarks), neighbors=model.neighbors
        )
        if isinstance(model, LandmarkModel):
            return run.map(assign_rows, nearest, model.grouping, width=WIDTH)
        return run.map(patent.assign_to_centres, nearest, model)
