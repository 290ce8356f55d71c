"""Sums up a continuum of curves, such as a year of daily loads, by a handful of typical shapes."""

import numpy as np

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.methods.results import Assignment
from shoal.numerics.graph.cluster_count import best_count
from shoal.numerics.graph.cuts import Grouping
from shoal.numerics.kmeans import Partition, lloyd
from shoal.numerics.neighbours.nearest import LandmarkIndex, Nearest, find_nearest, index_landmarks, margins
from shoal.numerics.sampling import Sample

ROWS = 5000
GAP_ROWS = 1000
HANDFUL = 8
LEAST_GAIN = 0.04  # The share of the variance that one more shape must explain.
LEAST_GAP = 0.07
LEAST_VARIETY = 0.05  # Of a curve's energy.
DOMINANT_SHARE = 0.75


@record
class Continuum:
    shapes: LandmarkIndex  # Their descriptions.
    scores: np.ndarray  # The merit of 1, 2, ... shapes.
    cluster: int  # The cluster that they split,
    first_label: int  # and the label of the first.


def detect_variety(curves: Sample) -> bool:
    """Whether unit curves stray from their mean smoothly, as shapes do, and not only by noise."""
    strays = curves.values - curves.values.mean(axis=0)
    smooth = np.einsum("ijk,ijk->", strays[..., 1:], strays[..., :-1], dtype=np.float64) / len(strays)
    return bool(smooth > LEAST_VARIETY + 3 * np.mean(strays**2) * np.sqrt(strays.size) / len(strays))


def _split_widest(points: np.ndarray, partition: Partition) -> np.ndarray:
    """One more centre: the cluster that is widest along some axis is halved across it."""
    offsets = points - partition.centres[partition.labels]
    members = (offsets[partition.labels == label] for label in range(len(partition.centres)))
    squares, axes = np.linalg.eigh([rows.T @ rows for rows in members])
    widest = np.argmax(squares[:, -1])
    step = axes[widest, :, -1] * np.sqrt(squares[widest, -1] / len(points))
    centre = partition.centres[widest]
    return np.vstack([np.delete(partition.centres, widest, axis=0), centre - step, centre + step])


def _grow_partitions(points: np.ndarray, most: int) -> list[Partition]:
    """k-means with 1 to `most` centres. With no random start, rounded data gives the same shapes."""
    ones = np.ones(len(points))
    partitions = [lloyd(points, ones, points.mean(axis=0, keepdims=True))]
    while len(partitions) < most:
        partitions.append(lloyd(points, ones, _split_widest(points, partitions[-1])))
    return partitions


def _beats_noise(points: np.ndarray, seed: int) -> bool:
    """Whether k-means sums `points` up better than a Gaussian of their covariance: the gap statistic."""
    deviations = np.sqrt(np.linalg.eigvalsh(np.atleast_2d(np.cov(points.T))).clip(0))
    noise = np.random.default_rng(seed).standard_normal(points.shape, np.float32) * deviations.astype(np.float32)
    left, expected = (
        sum(partition.inertia for partition in partitions[-3:]) / partitions[0].inertia
        for partitions in (_grow_partitions(points, HANDFUL), _grow_partitions(noise, HANDFUL))
    )
    return bool(expected > np.exp(LEAST_GAP + 1 / np.sqrt(len(points))) * left)


def find_continuum(
    sample: Sample, nearest: Nearest, grouping: Grouping | None, *, count: int | None, varied: bool, seed: int
) -> Continuum | None:
    """Typical shapes for the cluster that holds most curves; None if it is one shape and noise.

    `grouping` is None for a single cluster. With a `count`, or if known to be `varied`, the curves are not
    tested for being noise.
    """
    labels = np.zeros(len(sample.values), np.int32) if grouping is None else grouping.labels[nearest.indices[:, 0]]
    sizes = np.bincount(labels)
    cluster = int(np.argmax(sizes))
    points = sample.values[np.flatnonzero(labels == cluster)[:ROWS]]
    middle = np.median(points, axis=0)
    lengths = np.linalg.norm(points - middle, axis=1)
    points = points[lengths <= 3 * np.quantile(lengths, 0.9)] - middle  # An outlier would take a shape.
    most = count or min(HANDFUL, len(points) // 4)
    if sizes[cluster] < DOMINANT_SHARE * len(labels) or most < 2 or not np.ptp(points, axis=0).any():
        return None
    if not count and not varied and (most < HANDFUL or not _beats_noise(points[:GAP_ROWS], seed)):
        return None
    partitions = _grow_partitions(points, most)
    explained = 1 - np.array([partition.inertia for partition in partitions]) / partitions[0].inertia
    # Any one of n curves holds about 1/n of the variance by itself.
    scores = explained - (LEAST_GAIN + 1 / len(points)) * np.arange(most)
    count = count or best_count(scores)
    if count == 1:
        return None
    shapes = index_landmarks(partitions[count - 1].centres + middle)
    return Continuum(shapes, scores, cluster, 1 if grouping is None else int(grouping.labels.max()) + 1)


def assign_to_shapes(described: Rows, assignment: Assignment, continuum: Continuum) -> Assignment:
    nearest, inside = (find_nearest(described.values, continuum.shapes, 2), assignment.labels == continuum.cluster)
    labels = np.where(inside, continuum.first_label + nearest.indices[:, 0], assignment.labels)
    return Assignment(labels, np.where(inside, margins(nearest), assignment.confidence), assignment.misfit)
