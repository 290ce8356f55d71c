"""How clearly a sample falls into clusters, which `view` compares between the two views."""

import numpy as np

from shoal.engine.records import record
from shoal.methods.landmark.refined import build_affinity, usual_landmark_count, usual_neighbors
from shoal.numerics.graph.merging import MergeTree, cut_tree, landmark_distances, merge_landmarks
from shoal.numerics.neighbours.landmarks import choose_landmarks, search_landmarks
from shoal.numerics.neighbours.nearest import LandmarkIndex
from shoal.numerics.quality import silhouettes
from shoal.numerics.sampling import Sample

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


def try_counts(sample: Sample) -> Trial:
    """Weigh each count on a sample alone, with the default settings."""
    index = choose_landmarks(sample, count=usual_landmark_count(sample), choice="kmeans")
    nearest = search_landmarks(sample, index, neighbors=usual_neighbors(len(index.landmarks)))
    tree = merge_landmarks(build_affinity(sample, nearest, count=len(index.landmarks)), index)
    scores = score_counts(tree, index)
    sizes = np.bincount(cut_tree(tree, best_count(scores))[nearest.indices[:, 0]])
    return Trial(tree.mean_contrast, scores, float(sizes.max() / sizes.sum()))
