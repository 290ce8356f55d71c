"""Landmark spectral clustering and its parts, written the slow and obvious way."""

import numpy as np


def nearest_landmarks(points, landmarks, count):
    distances = np.linalg.norm(points[:, None].astype(float) - landmarks, axis=2)
    indices = np.argsort(distances, axis=1, kind="stable")[:, :count]
    return indices, np.take_along_axis(distances, indices, axis=1)


def patent_embedding(points, landmarks, neighbors, count):
    """The embedding of CN102799891, and the eigenvalues behind it."""
    indices, distances = nearest_landmarks(points, landmarks, neighbors)
    z = np.zeros((len(points), len(landmarks)))
    np.put_along_axis(z, indices, np.exp(-(distances**2) / (2 * distances.mean() ** 2)), axis=1)
    z /= z.sum(axis=1, keepdims=True)
    z /= np.sqrt(z.sum(axis=0))
    values, vectors = np.linalg.eigh(z.T @ z)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    return z @ vectors / np.sqrt(values), values


def lloyd(points, centres, weights=None):
    weights = np.ones(len(points)) if weights is None else weights
    labels = None
    while True:
        previous, labels = labels, nearest_landmarks(points, centres, 1)[0][:, 0]
        if np.array_equal(previous, labels):
            return labels
        centres = np.array(
            [np.average(points[labels == label], 0, weights[labels == label]) for label in range(len(centres))]
        )


def average_linkage(graph, count):
    clusters = [[node] for node in range(len(graph))]

    def strength(pair):
        first, second = (clusters[index] for index in pair)
        a, b = graph[first].sum(), graph[second].sum()
        return graph[np.ix_(first, second)].sum() / (a * b)

    while len(clusters) > count:
        kept, gone = max(zip(*np.triu_indices(len(clusters), 1), strict=True), key=strength)
        clusters[kept] += clusters.pop(gone)
    labels = np.empty(len(graph), int)
    for label, members in enumerate(clusters):
        labels[members] = label
    return labels


def normalised_cut(graph, labels):
    return sum(graph[labels == label][:, labels != label].sum() / graph[labels == label].sum() for label in set(labels))
