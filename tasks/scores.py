"""Quality scores of a run, from its tally and a sample of its items."""

import numpy as np

from shoal.engine.blocks import Rows
from shoal.methods.results import Metric
from shoal.numerics.choice.panel import drawn_in
from shoal.numerics.quality import pairwise_distances, silhouettes, without_noise
from shoal.tasks.profiles import Tally

NEIGHBOURS = 5


def tally_scores(tally: Tally) -> list[Metric]:
    total, moments = tally.sizes.sum(), tally.moments
    scores = [Metric("mean_confidence", tally.confidence / total), Metric("noise_share", tally.sizes[-1] / total)]
    weight = np.maximum(moments.weight.sum(axis=0), 1e-300)
    centre = (moments.weight * moments.mean).sum(axis=0) / weight
    between = (moments.weight * (moments.mean - centre) ** 2).sum(axis=0)
    whole = between + moments.squares.sum(axis=0)
    varies = whole > weight * (1e-12 * centre) ** 2
    return [
        *scores,
        Metric("explained_variance", float(np.mean(between[varies] / whole[varies])) if varies.any() else 0),
    ]


def sample_scores(sample: Rows, labels: np.ndarray, sizes: np.ndarray) -> list[Metric]:
    """`sample` is items in the space where all fits of their input are scored. Flat curves have no place there.

    Each stands for its share of its cluster, or of the noise, whose size is the last of `sizes`.
    """
    placed = sample.weights_or_ones() > 0
    weights = (sizes[labels] / np.bincount(labels + 1)[labels + 1])[placed]
    points, labels = sample.matrix[placed], labels[placed]
    if len(np.unique(labels[labels >= 0])) < 2:
        return []
    distances = pairwise_distances(drawn_in(points))
    labels = without_noise(distances, labels)
    fellows = np.bincount(labels)[labels] - 1
    if not fellows.any():
        return []
    weights *= fellows > 0
    silhouette = np.average(silhouettes(distances, labels), weights=weights)
    np.fill_diagonal(distances, np.inf)
    count = min(NEIGHBOURS, len(labels) - 1)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    # A cluster with few items in the sample cannot supply all of an item's neighbours.
    agreeing = (labels[nearest] == labels[:, None]).sum(axis=1) / np.clip(fellows, 1, count)
    agreement = np.average(agreeing, weights=weights)
    return [Metric("silhouette", float(silhouette)), Metric("neighbour_agreement", float(agreement))]
