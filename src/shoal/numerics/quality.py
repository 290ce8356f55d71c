"""Scores for a partition of a sample. Their cost is quadratic: pass a few thousand rows at most."""

import numpy as np


def pairwise_distances(points: np.ndarray) -> np.ndarray:
    """(n, n) float32 Euclidean distances."""
    centred = (points - np.median(points, axis=0)).astype(np.float32)
    norms = np.einsum("ij,ij->i", centred, centred)
    distances = centred @ (-2 * centred.T)
    distances += norms
    distances += norms[:, None]
    np.fill_diagonal(distances, 0)
    return np.sqrt(np.maximum(distances, 0, out=distances), out=distances)


def silhouettes(distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's silhouette (Rousseeuw, 1987), from -1 to 1. It is 0 for a lone row, and in a single cluster."""
    _, dense, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return np.zeros(len(labels))
    rows = np.arange(len(labels))
    sums = (distances @ (dense[:, None] == np.arange(len(sizes))).astype(np.float32)).astype(np.float64)
    own = sums[rows, dense] / np.maximum(sizes[dense] - 1, 1)
    sums[rows, dense] = np.inf
    other = (sums / sizes).min(axis=1)
    return np.where(sizes[dense] > 1, (other - own) / np.maximum(np.maximum(own, other), 1e-30), 0.0)


def without_noise(distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Dense labels. A row called noise counts with the nearest cluster, or discarding rows would raise a score."""
    noise = labels < 0
    if noise.any() and not noise.all():
        labels = labels.copy()
        labels[noise] = labels[~noise][distances[noise][:, ~noise].argmin(axis=1)]
    return np.unique(labels, return_inverse=True)[1]
