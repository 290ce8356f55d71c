"""Spectral clustering through a few landmarks (CN102799891; Chen and Cai, AAAI 2011)."""

from typing import Annotated

from pydantic import Field

from shoal.counts import ClusterCount
from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.methods.base import RandomState, Variant
from shoal.methods.chooser import choose, chosen_candidate
from shoal.methods.landmark.model import AnyLandmarkModel, LandmarkModel
from shoal.methods.landmark.patent import PatentLandmarkModel, fit_patent, predict_patent
from shoal.methods.landmark.proposals import GraphProposer, panel_for
from shoal.methods.landmark.refined import LANDMARKS, Linker, label_rows
from shoal.methods.landmark.stored import read_landmark, write_landmark
from shoal.methods.points import PointMethod
from shoal.methods.results import Assignment, Fit
from shoal.methods.tags import Stored
from shoal.numerics.neighbours.landmarks import LandmarkChoice
from shoal.numerics.prepare.projection import narrow_rows, project_rows

MAX_LANDMARKS = 5000  # The graph and its eigen solve are dense.
PATENT_NEIGHBORS = 5  # Landmarks per row.
MAX_LINKS = 1 << 27  # A fit holds every row's links, at 8 bytes each.
FREE_NEIGHBORS = 16  # This many a row are allowed even beyond that.


def _require_few_links(n_rows: int, neighbors: int) -> None:
    most = max(MAX_LINKS // n_rows, FREE_NEIGHBORS)
    if neighbors > most:
        raise InputError(
            f"{n_rows:,} rows with {neighbors} neighbours each pass the limit of {MAX_LINKS:,} links: "
            f"set n_neighbors to {most} or less"
        )


class LandmarkMethod(PointMethod[AnyLandmarkModel]):
    """Clusters of any shape in many rows, in time linear in their number.

    Args:
        n_clusters: a count, a range such as "4-8", or "auto".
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

    def write_own(self, model: AnyLandmarkModel) -> Stored:
        return write_landmark(model)

    def read_own(self, stored: Stored) -> AnyLandmarkModel:
        return read_landmark(stored)

    def run_steps(self, points: Blocks[Rows], run: Runner) -> Fit[AnyLandmarkModel]:
        if self.n_landmarks and self.counts.start > self.n_landmarks:
            raise InputError(
                f"{self.counts.start} clusters need as many landmarks, but n_landmarks is {self.n_landmarks}"
            )
        if self.n_neighbors:
            _require_few_links(points.n_rows, self.n_neighbors)
        if self.variant == "patent":
            return fit_patent(
                points,
                run,
                count=self.count or chosen_candidate(self._run_refined(points, run)).n_clusters,  # It has no rule.
                seed=self.seed,
                n_landmarks=self.n_landmarks or LANDMARKS,
                neighbors=self.n_neighbors or PATENT_NEIGHBORS,
                choice=self.landmarks,
            )
        return self._run_refined(points, run)

    def _run_refined(self, points: Blocks[Rows], run: Runner) -> Fit[AnyLandmarkModel]:
        points, projection = narrow_rows(points, run, self.seed)
        linker = Linker(points, run, self.seed, self.n_landmarks, self.n_neighbors, self.landmarks)
        panel, _ = panel_for(linker, self.counts)
        fit = choose(panel, GraphProposer("landmark", linker, panel), self.counts, points.n_rows, run)
        return fit.with_model(LandmarkModel(projection, fit.model))

    def predict_steps(self, model: AnyLandmarkModel, points: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        if isinstance(model, PatentLandmarkModel):
            return predict_patent(model, points, run)
        if model.projection is not None:
            points = run.map(project_rows, points, model.projection)
        return label_rows(model.graph, points, run)
