"""Refined propagation from the graph's spectrum to the landmarks' labels and the rows'."""

import numpy as np

from shoal.engine.records import record
from shoal.methods.propagation.graph import CoarseGraph
from shoal.methods.results import Assignment
from shoal.numerics.density.potential import Field, label_support
from shoal.numerics.graph.cuts import normalised_cut
from shoal.numerics.graph.spectral import Spectrum, unit_rows
from shoal.numerics.kmeans import kmeans
from shoal.numerics.neighbours.nearest import Nearest

SWAPS = 2  # Later eigenvectors tried in place of the last.


@record
class LandmarkLabels:
    labels: np.ndarray  # (p,) int32
    support: np.ndarray  # (p,) float32


def _cut_of(matrix: np.ndarray, degrees: np.ndarray, labels: np.ndarray, count: int) -> float:
    leaving = (matrix * (labels != labels[:, None])).sum(axis=1)
    return normalised_cut(leaving, degrees, labels, count, charge=1e-12)


def cluster_eigenvectors(spectrum: Spectrum, coarse: CoarseGraph, *, count: int, seed: int) -> np.ndarray:
    """The least normalised cut among k-means runs on the top eigenvectors' rows.

    Rows at unit length (Ng, Jordan and Weiss, 2002) suit clusters of like size, and rows as they are (Shi and
    Malik, 2000) a small one on a large one's flank. A long cluster's own slow mode can outrank the one that parts
    two clusters, so Shoal also swaps the last eigenvector for each of the next few.
    """
    if count == 1:
        return np.zeros(len(spectrum.degrees), np.int32)
    lasts = range(count - 1, len(spectrum.values))[: 1 + SWAPS]
    embeddings = [unit_rows(spectrum.vectors[:, np.r_[: count - 1, last]]) for last in lasts]
    embeddings.append(spectrum.vectors[:, :count])
    partitions = [kmeans(rows, spectrum.degrees, count, seed=seed).labels for rows in embeddings]
    return min(partitions, key=lambda labels: _cut_of(coarse.matrix, spectrum.degrees, labels, count))


def label_landmarks(clusters: np.ndarray, coarse: CoarseGraph, field: Field) -> LandmarkLabels:
    labels = clusters[coarse.groups]
    return LandmarkLabels(labels.astype(np.int32), label_support(field, labels))


def assign_to_landmarks(nearest: Nearest, landmarks: LandmarkLabels) -> Assignment:
    """A row takes its nearest landmark's label. Its misfit is the way to its last, which is never itself."""
    first = nearest.indices[:, 0]
    return Assignment(landmarks.labels[first], landmarks.support[first], nearest.distances[:, -1].copy())
