"""Refined propagation from the graph's spectrum to the landmarks' labels and the rows'."""

import numpy as np
from scipy.sparse import csr_array

from shoal.engine.records import record
from shoal.methods.propagation.graph import Affinities, CoarseGraph
from shoal.methods.results import Assignment
from shoal.numerics.density.potential import Field, label_support
from shoal.numerics.graph.cuts import normalised_cut
from shoal.numerics.graph.spectral import Spectrum, unit_rows
from shoal.numerics.kmeans import kmeans
from shoal.numerics.neighbours.nearest import Nearest

SMOOTHING_ROUNDS = 3  # Of relabelling the landmarks on rough borders.
SWAPS = 2  # Later eigenvectors tried in place of the last.
LOPSIDED_MARGIN = 2  # Chance makes small pieces cheap to cut off, so such a cut must win clearly.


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
    cuts = np.array([_cut_of(coarse.matrix, spectrum.degrees, labels, count) for labels in partitions])
    excess = cuts - np.sum(1 - spectrum.values[:count])  # No partition's cut is below that sum.
    excess[-1] *= LOPSIDED_MARGIN
    return partitions[int(np.argmin(excess))]


def label_landmarks(clusters: np.ndarray, coarse: CoarseGraph, affinities: Affinities, field: Field) -> LandmarkLabels:
    """Undo the merging of landmarks, whose borders are rough: each joins the cluster it is most tied to."""
    labels = clusters[coarse.groups]
    matrix = affinities.matrix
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
