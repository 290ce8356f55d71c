"""Quality scores of a run, from its tally and a sample of its items."""

import numpy as np

from shoal.methods.results import Metric
from shoal.numerics.offsets import offsets_from, typical_extent
from shoal.numerics.quality import pairwise_distances, silhouettes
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


def sample_scores(points: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> list[Metric]:
    """`points` are assigned items as the method saw them. Each stands for its share of its cluster."""
    fellows = np.bincount(labels)[labels] - 1
    if len(np.unique(labels)) < 2 or not fellows.any():
        return []
    # Neither score has a unit, and in the user's own a distance may not fit float32.
    distances = pairwise_distances(offsets_from(points, *typical_extent(points))[0])
    weights = (fellows > 0) * sizes[labels] / (fellows + 1)
    silhouette = np.average(silhouettes(distances, labels), weights=weights)
    np.fill_diagonal(distances, np.inf)
    count = min(NEIGHBOURS, len(labels) - 1)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    # A cluster with few items in the sample cannot supply all of an item's neighbours.
    agreeing = (labels[nearest] == labels[:, None]).sum(axis=1) / np.clip(fellows, 1, count)
    agreement = np.average(agreeing, weights=weights)
    return [Metric("silhouette", float(silhouette)), Metric("neighbour_agreement", float(agreement))]
