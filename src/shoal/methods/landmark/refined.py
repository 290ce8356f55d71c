"""The refined steps from landmarks to labels, which the `landmark` and `shape` methods share."""

from dataclasses import dataclass, replace

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.methods.results import Assignment, Fit, Metric, ranked
from shoal.numerics.graph.affinity import BandwidthRule, evidence_weights, landmark_graph, local_shares, misfits
from shoal.numerics.graph.cluster_count import LEAST_CONTRAST, best_count, score_counts
from shoal.numerics.graph.cuts import Grouping, group_landmarks
from shoal.numerics.graph.merging import MergeTree, cut_tree, merge_landmarks
from shoal.numerics.graph.spectral import embed_landmarks, solve_eigen
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.neighbours.landmarks import (
    LandmarkChoice,
    Placement,
    choose_landmarks,
    place_landmarks,
    search_landmarks,
)
from shoal.numerics.neighbours.nearest import LandmarkIndex, Nearest
from shoal.numerics.sampling import Sample, draw_sample

LANDMARKS = 1000  # The default for large inputs.
NEIGHBORS = 7  # Landmarks per row, unless there are very few.
LANDMARKS_PER_CLUSTER = 6  # With fewer, a cluster hardly shows in the graph.
SAMPLE_ROWS = 50_000  # The graph is built from this many rows at most.
MAX_RANK = 250  # Bounds the eigenvectors that are solved for.
CLOSE = 0.25  # Of the distance to the second landmark.
FEW_VALUES = 10  # Up to this many distinct rows are a cluster each,
MANY_REPEATS = 3  # if they are seen this often on average.


@record
class GraphModel:
    index: LandmarkIndex
    neighbors: int
    grouping: Grouping
    bandwidth: BandwidthRule
    close: float


@record
class Trial:
    """How clearly a sample falls into 1, 2, ... clusters."""

    contrasts: np.ndarray
    scores: np.ndarray
    largest_share: float  # Of the rows, in one cluster at the best count.

    @property
    def best_count(self) -> int:
        return best_count(self.scores)

    def contrast(self, count: int) -> float:
        return float(self.contrasts[count - 1]) if count <= len(self.contrasts) else -1.0

    def shows(self, count: int) -> bool:
        return count == self.best_count > 1 or self.contrast(count) > LEAST_CONTRAST


@dataclass(frozen=True)
class Linked:
    """Rows linked to landmarks, and the graph that a sample of them makes."""

    placement: Placement
    graph: np.ndarray
    tree: MergeTree
    count: int
    count_metrics: list[Metric]  # The evidence for `count`, if it was not given.


def usual_landmark_count(sample: Sample) -> int:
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
    return int(min(per_root * np.sqrt(rows), rows, LANDMARKS))


def _landmarks_for(clusters: int) -> int:
    return max(min(LANDMARKS_PER_CLUSTER * clusters, LANDMARKS), 3 * clusters)


def usual_neighbors(n_landmarks: int) -> int:
    return int(np.clip(n_landmarks // 3, 3, NEIGHBORS))


def build_affinity(sample: Sample, nearest: Nearest, *, count: int) -> np.ndarray:
    return landmark_graph(
        nearest.indices, local_shares(nearest, BandwidthRule()), evidence_weights(sample.weights), count
    )


def try_counts(sample: Sample) -> Trial:
    """Weigh each count on a sample alone, with the default settings."""
    index = choose_landmarks(sample, count=usual_landmark_count(sample), choice="kmeans")
    nearest = search_landmarks(sample, index, neighbors=usual_neighbors(len(index.landmarks)))
    tree = merge_landmarks(build_affinity(sample, nearest, count=len(index.landmarks)), index)
    scores = score_counts(tree, index)
    sizes = np.bincount(cut_tree(tree, best_count(scores))[nearest.indices[:, 0]])
    return Trial(tree.mean_contrast, scores, float(sizes.max() / sizes.sum()))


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


def link_rows(
    points: Blocks[Rows],
    run: Runner,
    *,
    count: int | None,
    seed: int,
    n_landmarks: int | None = None,
    neighbors: int | None = None,
    choice: LandmarkChoice = "kmeans",
) -> Linked:
    """Build the graph, and choose the count if it is None."""
    sample = draw_sample(points, run, size=SAMPLE_ROWS, seed=seed)
    distinct = len(sample.values)
    if count is None and distinct <= min(FEW_VALUES, points.n_rows // MANY_REPEATS):
        count = distinct  # A few values, each seen again and again, are the clusters.

    def link(expected: int) -> Linked:
        size = min(distinct, n_landmarks or max(usual_landmark_count(sample), _landmarks_for(expected)))
        links = neighbors or usual_neighbors(size)
        placement = place_landmarks(points, sample, run, count=size, neighbors=links, choice=choice, exact=False)
        index, covered, nearest, _ = placement
        graph = run(build_affinity, covered, nearest, count=len(index.landmarks))
        linked = Linked(placement, graph, run(merge_landmarks, graph, index), expected, [])
        return linked if count else with_scores(linked, run(score_counts, linked.tree, index))

    linked = link(count or 1)
    if n_landmarks is None and len(linked.graph) < min(distinct, _landmarks_for(linked.count)):
        return link(linked.count * 3 // 2)  # With so few landmarks each, some clusters will have been missed.
    return linked


def with_scores(linked: Linked, scores: np.ndarray, first: int = 1) -> Linked:
    """Take the count from `scores`, which start at the count `first`."""
    return replace(linked, count=best_count(scores) + first - 1, count_metrics=ranked("count_score", scores, first))


def cut_graph(linked: Linked, run: Runner, *, seed: int) -> tuple[Grouping, list[Metric]]:
    """The landmarks' clusters, and the graph's eigenvalues."""
    count = linked.count
    spectrum = run(solve_eigen, linked.graph, rank=min(3 * count, count + 50, MAX_RANK) + 10)
    embedding = run(embed_landmarks, spectrum, count=count)
    grouping = run(group_landmarks, linked.graph, linked.tree, embedding, count=count, seed=seed)
    return grouping, ranked("eigenvalue", spectrum.values)


def finish(linked: Linked, grouping: Grouping, metrics: list[Metric], run: Runner) -> Fit[GraphModel]:
    index, _, sample_nearest, nearest = linked.placement
    model = GraphModel(index, sample_nearest.indices.shape[1], grouping, BandwidthRule(), CLOSE)
    return Fit(model, run.map(assign_rows, nearest, model), metrics + linked.count_metrics)


def label_block(block: Rows, model: GraphModel) -> Assignment:
    """One step, so that the links of only one block are held at a time."""
    nearest = search_landmarks(block, model.index, neighbors=model.neighbors)
    return assign_rows(nearest, model)


def label_rows(model: GraphModel, points: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
    return run.map(label_block, points, model)
