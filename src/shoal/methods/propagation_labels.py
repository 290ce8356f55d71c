"""Refined propagation from the graph's spectrum to the count, the landmarks' labels and the rows'."""

import numpy as np
from scipy.sparse import csr_array

from shoal.methods.propagation_graph import Affinities, CoarseGraph
from shoal.methods.results import Assignment
from shoal.numerics.field import Field, label_support
from shoal.numerics.kmeans import kmeans
from shoal.numerics.nearest import Nearest
from shoal.numerics.records import record
from shoal.numerics.spectral import Spectrum

SMOOTHING_ROUNDS = 3
RATE_FLOOR = 0.02


@record
class LandmarkLabels:
    labels: np.ndarray  # (p,) int32
    support: np.ndarray  # (p,) float32


def score_eigengaps(spectrum: Spectrum) -> np.ndarray:
    """The evidence for 1, 2, ... clusters: how much faster the next mode of a random walk dies away."""
    rates = 1 - spectrum.values + RATE_FLOOR
    return np.diff(np.log(rates)) if len(rates) > 1 else np.zeros(1)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def cluster_eigenvectors(spectrum: Spectrum, *, count: int, seed: int) -> np.ndarray:
    return kmeans(unit_rows(spectrum.vectors[:, :count]), spectrum.degrees, count, seed=seed).labels


def label_landmarks(
    clusters: np.ndarray, coarse: CoarseGraph, affinities: Affinities, field: Field
) -> LandmarkLabels:
    """Undo the merging of landmarks, whose borders are rough: each joins the cluster it is most tied to."""
    labels, matrix = clusters[coarse.groups], affinities.matrix
    for _ in range(SMOOTHING_ROUNDS):
        ties = matrix @ csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
        rows = np.repeat(np.arange(len(labels)), np.diff(ties.indptr))
        strongest = ties.data == np.maximum.reduceat(ties.data, ties.indptr[:-1])[rows]
        smoothed = labels.copy()
        smoothed[rows[strongest]] = ties.indices[strongest]
        if len(np.unique(smoothed)) < len(np.unique(labels)):
            break
        labels = smoothed
    return LandmarkLabels(labels.astype(np.int32), label_support(field, labels))


def assign_to_landmarks(nearest: Nearest, landmarks: LandmarkLabels) -> Assignment:
    """A row takes its nearest landmark's label. Its misfit is the way to its last, which is never itself."""
    first = nearest.indices[:, 0]
    return Assignment(landmarks.labels[first], landmarks.support[first], nearest.distances[:, -1].copy())
