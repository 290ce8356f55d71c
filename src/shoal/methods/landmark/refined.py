"""The refined steps from landmarks to labels, which the `landmark` and `shape` methods share."""

from dataclasses import dataclass

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.methods.interior import Interior, label_by_interior
from shoal.methods.landmark.slices import Slices, assign_to_slices
from shoal.methods.results import Assignment
from shoal.numerics.graph.affinity import (
    BandwidthRule,
    evidence_weights,
    fellow_graph,
    landmark_graph,
    local_shares,
    misfits,
)
from shoal.numerics.graph.cuts import Grouping
from shoal.numerics.graph.merging import MergeTree, merge_landmarks
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.neighbours.fellows import find_fellows
from shoal.numerics.neighbours.landmarks import (
    LandmarkChoice,
    Placement,
    place_landmarks,
    search_landmarks,
)
from shoal.numerics.neighbours.nearest import LandmarkIndex, Nearest
from shoal.numerics.sampling import Sample, draw_sample

LANDMARKS = 1000  # The default for large inputs.
NEIGHBORS = 7  # Landmarks per row, unless there are very few.
LANDMARKS_PER_CLUSTER = 6  # With fewer, a cluster hardly shows in the graph.
SAMPLE_ROWS = 50_000  # The graph is built from this many rows at most.
SHORTAGE = 1.5  # When the rows need this many times the landmarks that there are, their own neighbours link them:
FELLOWS, PROBES = 10, 4  # this many, sought in the cells of this many landmarks.
CLOSE = 0.25  # Of the distance to the second landmark.


@record
class GraphModel:
    index: LandmarkIndex
    neighbors: int
    grouping: Grouping
    bandwidth: BandwidthRule
    close: float
    slices: Slices | None = None
    interior: Interior | None = None


def graph_model(index: LandmarkIndex, neighbors: int, grouping: Grouping) -> GraphModel:
    return GraphModel(index, neighbors, grouping, BandwidthRule(), CLOSE)


@dataclass(frozen=True)
class Linked:
    """Rows linked to landmarks, and the graph that a sample of them makes."""

    placement: Placement
    graph: np.ndarray
    tree: MergeTree

    @property
    def neighbors(self) -> int:
        return self.placement.sample_nearest.indices.shape[1]


def _landmarks_needed(sample: Sample) -> float:
    """A landmark should stand for several rows, or chance gaps between rows cut the graph.

    The more dimensions there are, the rarer such gaps, and the more landmarks are needed.
    """
    rows, columns = sample.values.shape
    if columns == 1:
        per_root = 2
    elif columns <= 3:
        per_root = 5
    else:
        per_root = np.clip(np.sqrt(rows) / 3, 5, 10)
    return float(min(per_root * np.sqrt(rows), rows))


def _landmarks_for(clusters: int) -> int:
    return max(min(LANDMARKS_PER_CLUSTER * clusters, LANDMARKS), 3 * clusters)


def build_affinity(sample: Sample, nearest: Nearest, *, count: int) -> np.ndarray:
    return landmark_graph(
        nearest.indices, local_shares(nearest, BandwidthRule()), evidence_weights(sample.weights), count
    )


def sharpen_affinity(graph: np.ndarray, sample: Sample, index: LandmarkIndex, nearest: Nearest) -> np.ndarray:
    """For landmarks that stand for so many rows that a narrow gap passes between them unseen."""
    fellows = find_fellows(sample.values, index, nearest.indices[:, :PROBES], FELLOWS)
    return fellow_graph(nearest.indices[:, 0], fellows, evidence_weights(sample.weights), graph)


@kernel
def _vote(
    indices: np.ndarray,
    shares: np.ndarray,
    clusters: np.ndarray,
    purity: np.ndarray,
    labels: np.ndarray,
    confidence: np.ndarray,
) -> None:
    """Fill (n,) `labels` and `confidence`. `indices` and `shares` are (n, r), and `clusters` and `purity` (p,)."""
    votes = np.zeros(len(clusters))
    for row in range(len(indices)):
        for rank in range(indices.shape[1]):
            landmark = indices[row, rank]
            votes[clusters[landmark]] += shares[row, rank] * purity[landmark]
        winner = clusters[indices[row, 0]]
        most = 0.0
        second = 0.0
        for rank in range(indices.shape[1]):
            cluster = clusters[indices[row, rank]]
            if votes[cluster] > most:
                winner, most, second = cluster, votes[cluster], most
            else:
                second = max(second, votes[cluster])
            votes[cluster] = 0
        labels[row] = winner
        confidence[row] = min(most - second, 1)


def assign_rows(nearest: Nearest, model: GraphModel) -> Assignment:
    """A row's landmarks vote, by their share of it and their purity. Confidence is the winner's lead."""
    labels = np.empty(len(nearest.indices), np.int32)
    confidence = np.empty(len(nearest.indices), np.float32)
    clusters, purity = read_only(model.grouping.labels), read_only(model.grouping.purity)
    _vote(read_only(nearest.indices), local_shares(nearest, model.bandwidth), clusters, purity, labels, confidence)
    if nearest.indices.shape[1] > 1:
        # A row that sits on a landmark goes with it, or a cluster of one landmark could be voted empty.
        close = np.flatnonzero(nearest.distances[:, 0] < model.close * nearest.distances[:, 1])
        outvoted = close[labels[close] != clusters[nearest.indices[close, 0]]]
        labels[outvoted] = clusters[nearest.indices[outvoted, 0]]
        confidence[outvoted] = 0
    return Assignment(labels, confidence, misfits(nearest, model.index.unit))


class Linker:
    """Links the rows to landmarks, and again to more when many clusters are tried."""

    def __init__(
        self,
        points: Blocks[Rows],
        run: Runner,
        seed: int,
        n_landmarks: int | None = None,
        neighbors: int | None = None,
        choice: LandmarkChoice = "kmeans",
    ) -> None:
        self.points, self.run, self.seed = points, run, seed
        self._n_landmarks, self._neighbors, self._choice = n_landmarks, neighbors, choice
        self._sample = draw_sample(points, run, size=SAMPLE_ROWS, seed=seed)
        self._linked: Linked | None = None

    def linked_for(self, clusters: int) -> Linked:
        sample, run = self._sample, self.run
        usual = max(int(min(_landmarks_needed(sample), LANDMARKS)), _landmarks_for(clusters))
        size = min(len(sample.values), self._n_landmarks or usual)
        if self._linked is None or len(self._linked.graph) < size:
            links = self._neighbors or int(np.clip(size // 3, 3, NEIGHBORS))
            placement = place_landmarks(
                self.points, sample, run, count=size, neighbors=links, choice=self._choice, exact=False
            )
            index = placement.landmarks
            graph = run(build_affinity, placement.sample, placement.sample_nearest, count=len(index.landmarks))
            if self._n_landmarks is None and _landmarks_needed(sample) > SHORTAGE * size:
                graph = run(sharpen_affinity, graph, placement.sample, index, placement.sample_nearest)
            self._linked = Linked(placement, graph, run(merge_landmarks, graph, index))
        return self._linked


def label_block(block: Rows, model: GraphModel) -> Assignment:
    """One step, so that the links of only one block are held at a time."""

    def search(rows: Rows) -> Assignment:
        return assign_rows(search_landmarks(rows, model.index, neighbors=model.neighbors), model)

    assignment = label_by_interior(block, model.interior, search)
    return assignment if model.slices is None else assign_to_slices(block, assignment, model.slices)


def label_rows(model: GraphModel, points: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
    return run.map(label_block, points, model)
