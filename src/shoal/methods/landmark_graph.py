"""The refined steps from landmarks to labels, which the `landmark` and `shape` methods share."""

import numpy as np

from shoal.methods.results import Assignment
from shoal.numerics.affinity import evidence_weights, landmark_graph, local_shares, mean_distances
from shoal.numerics.graph_cuts import Grouping
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.nearest import Nearest
from shoal.numerics.sampling import Sample


def build_affinity(sample: Sample, nearest: Nearest, *, width: float, count: int) -> np.ndarray:
    return landmark_graph(
        nearest.indices, local_shares(nearest, width), evidence_weights(sample.weights), count
    )


@kernel
def _vote(
    indices: np.ndarray,
    shares: np.ndarray,
    clusters: np.ndarray,
    purity: np.ndarray,
    labels: np.ndarray,
    confidence: np.ndarray,
) -> None:
    votes = np.zeros(len(clusters))
    for row in range(len(indices)):
        for rank in range(indices.shape[1]):
            landmark = indices[row, rank]
            votes[clusters[landmark]] += shares[row, rank] * purity[landmark]
        winner, most, second = clusters[indices[row, 0]], 0.0, 0.0
        for rank in range(indices.shape[1]):
            cluster = clusters[indices[row, rank]]
            if votes[cluster] > most:
                winner, most, second = cluster, votes[cluster], most
            else:
                second = max(second, votes[cluster])
            votes[cluster] = 0
        labels[row], confidence[row] = winner, min(most - second, 1)


def assign_rows(nearest: Nearest, grouping: Grouping, *, width: float) -> Assignment:
    """A row's landmarks vote, by their share of it and their purity. Confidence is the winner's lead."""
    labels, confidence = np.empty(len(nearest.indices), np.int32), np.empty(len(nearest.indices), np.float32)
    inputs = nearest.indices, local_shares(nearest, width), grouping.labels, grouping.purity
    _vote(*map(read_only, inputs), labels, confidence)
    return Assignment(labels, confidence, mean_distances(nearest))
