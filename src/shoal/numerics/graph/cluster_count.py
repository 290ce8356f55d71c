"""The evidence for each number of clusters in a graph of landmarks."""

import numpy as np

from shoal.numerics.graph.merging import MergeTree, cut_tree, landmark_distances
from shoal.numerics.neighbours.nearest import LandmarkIndex
from shoal.numerics.quality import silhouettes

LEAST_CONTRAST = 0.12  # Data without clusters stays below this.
ALLOWANCE = 0.15  # How much less will do with very many clusters.
FEW_LANDMARKS = 40


def best_count(scores: np.ndarray) -> int:
    return int(np.argmax(scores)) + 1


def _score_few(tree: MergeTree, index: LandmarkIndex) -> np.ndarray:
    """Few rows make too few links to count: the evidence is a silhouette that chance hardly gives."""
    distances, (size, columns) = landmark_distances(index), index.landmarks.shape
    cuts = (cut_tree(tree, count) for count in range(2, size // 3 + 1))
    means = [silhouettes(distances, cut).mean() * (np.bincount(cut).min() > 1) for cut in cuts]
    # Chance gives higher silhouettes in fewer dimensions.
    return np.append(0, np.array(means) - (0.55 + 0.3 / columns))


def score_counts(tree: MergeTree, index: LandmarkIndex) -> np.ndarray:
    """The evidence for 1, 2, ... clusters. Of two levels that are equally clear, the finer says more."""
    roots = np.sqrt(np.arange(1, len(tree.mean_contrast) + 1))
    scores = (tree.mean_contrast - LEAST_CONTRAST) * roots
    if scores.max() <= 0:
        # A mean over many clusters varies less by chance, so there a fainter contrast is still evidence.
        scores = tree.mean_contrast - LEAST_CONTRAST + ALLOWANCE * (1 - np.sqrt(2) / roots)
    scores[0] = 0
    if len(index.landmarks) <= FEW_LANDMARKS:
        return max(scores, _score_few(tree, index), key=best_count)
    return scores
