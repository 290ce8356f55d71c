"""The neighbour-propagation patent, and bottleneck distances, in plain loops."""

import math

import numpy as np


def propagated_affinities(points, sigma=None, epsilon=None):
    rows = range(len(points))
    distance = [[math.dist(first, second) for second in points] for first in points]
    epsilon = epsilon or max(min(distance[i][j] for j in rows if j != i) for i in rows)
    sigma = sigma or epsilon
    affinity = [[math.exp(-(distance[i][j] ** 2) / (2 * sigma**2)) * (i != j) for j in rows] for i in rows]
    neighbours = [[i != j and distance[i][j] <= epsilon for j in rows] for i in rows]
    for i in rows:
        for m in rows[i + 1 :]:
            shared = [] if neighbours[i][m] else [k for k in rows if neighbours[i][k] and neighbours[k][m]]
            if shared:
                neighbours[i][m] = neighbours[m][i] = True
                affinity[i][m] = affinity[m][i] = min(affinity[i][shared[0]], affinity[shared[0]][m])
    return np.array(affinity)


def spectral_clusters(affinity, count):
    """The labels, and the eigenvalues from the largest."""
    from sklearn.cluster import KMeans

    scaling = np.diag(affinity.sum(axis=1) ** -0.5)
    values, vectors = np.linalg.eigh(scaling @ affinity @ scaling)
    top = vectors[:, -count:]
    rows = top / np.linalg.norm(top, axis=1, keepdims=True)
    return KMeans(count, n_init=10, random_state=0).fit_predict(rows), values[::-1]


def bottlenecks(size, edges):
    """The longest step on the best path between each two nodes (Floyd and Warshall)."""
    best = np.full((size, size), np.inf)
    for first, second, length in edges:
        best[first, second] = best[second, first] = min(length, best[first, second])
    for via in range(size):
        best = np.minimum(best, np.maximum(best[:, via, None], best[via]))
    return best
