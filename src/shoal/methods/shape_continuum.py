"""Cuts a continuum of curves, such as a year of daily loads, into a handful of typical shapes."""

import numpy as np

from shoal.numerics.graph_cuts import Grouping, grade
from shoal.numerics.kmeans import kmeans
from shoal.numerics.nearest import LandmarkIndex, Nearest
from shoal.numerics.offsets import offsets_from
from shoal.numerics.sampling import Sample

ROWS = 1000
HANDFUL = 8
LEAST_GAIN = 0.04  # The share of the variance that one more shape must explain.
LEAST_GAP = 0.07
DOMINANT_SHARE = 0.75


def _unexplained(points: np.ndarray, counts: range, seed: int) -> np.ndarray:
    ones, total = np.ones(len(points)), float(np.sum((points - points.mean(axis=0)) ** 2))
    return np.array([kmeans(points, ones, count, seed=seed, restarts=1).inertia for count in counts]) / total


def score_continuum(points: np.ndarray, *, seed: int) -> np.ndarray | None:
    """The merit of 1, 2, ... typical shapes; None if `points` are only one shape and noise.

    Noise is what k-means sums up no better than a Gaussian of the same covariance: the gap statistic.
    """
    if len(points) < 4 * HANDFUL:
        return None
    points = points[:ROWS] - np.median(points[:ROWS], axis=0)
    lengths = np.linalg.norm(points, axis=1)
    points = points[lengths <= 3 * np.quantile(lengths, 0.9)]  # An outlier would take a shape to itself.
    if not points.any():
        return None
    deviations = np.sqrt(np.linalg.eigvalsh(np.atleast_2d(np.cov(points.T))).clip(0))
    noise = np.random.default_rng(seed).standard_normal(points.shape) * deviations
    left = _unexplained(points, range(1, HANDFUL + 1), seed)
    expected = _unexplained(noise, range(HANDFUL - 2, HANDFUL + 1), seed)
    if expected.sum() < np.exp(LEAST_GAP + 1 / np.sqrt(len(points))) * left[-3:].sum():
        return None
    return 1 - left - LEAST_GAIN * np.arange(HANDFUL)


def split_continuum(
    sample: Sample,
    nearest: Nearest,
    index: LandmarkIndex,
    graph: np.ndarray,
    grouping: Grouping,
    *,
    seed: int,
) -> tuple[Grouping, np.ndarray] | None:
    """Split a cluster that holds most curves, if it is a continuum. Also gives each total count's score."""
    degrees = graph.sum(axis=1)
    volumes = np.bincount(grouping.labels, degrees)
    inside = grouping.labels == np.argmax(volumes)
    if volumes.max() < DOMINANT_SHARE * volumes.sum():
        return None
    scores = score_continuum(sample.values[np.flatnonzero(inside[nearest.indices[:, 0]])[:ROWS]], seed=seed)
    if scores is None or (count := int(np.argmax(scores)) + 1) == 1:
        return None
    landmarks, _ = offsets_from(index.landmarks[inside], index.middle, index.unit)
    labels = grouping.labels.copy()
    labels[inside] = len(volumes) + kmeans(landmarks, degrees[inside], count, seed=seed).labels
    return grade(graph, labels), scores
