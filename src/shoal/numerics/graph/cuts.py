"""Cuts a graph of landmarks into a given number of clusters."""

import numpy as np

from shoal.engine.records import record
from shoal.numerics.graph.merging import CLEAR_CONTRAST, MergeTree, cut_tree
from shoal.numerics.graph.spectral import Embedding
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.kmeans import kmeans, sum_by_label

MAX_SWEEPS = 20  # Over all nodes, moving them one at a time.
SIZE_CHARGE = 0.3  # Of the cut that an average cluster is expected to have.


@record
class Grouping:
    labels: np.ndarray  # (p,) int32
    purity: np.ndarray  # (p,) float32: the share of a landmark's links that stay in its cluster

    @classmethod
    def of_one(cls, landmarks: int) -> "Grouping":
        return cls(np.zeros(landmarks, np.int32), np.ones(landmarks, np.float32))


@kernel
def _move_nodes(graph: np.ndarray, degrees: np.ndarray, labels: np.ndarray, links: np.ndarray) -> None:
    """Move single nodes while that lowers the normalised cut: the local search of Dhillon, Guan and Kulis (2007).

    `graph` is (p, p), and `degrees` and `labels` (p,). `links` is (clusters, p), each node's weight to each
    cluster. It and `labels` are updated.
    """
    volumes = np.full(len(links), 1e-12)
    within = np.zeros(len(links))
    for node in range(len(graph)):
        volumes[labels[node]] += degrees[node]
        within[labels[node]] += links[labels[node], node]
    for _ in range(MAX_SWEEPS):
        moved = False
        for node in range(len(graph)):
            home, degree, loop = labels[node], degrees[node], graph[node, node]
            if volumes[home] < 1.01 * degree:
                continue
            remaining = within[home] - 2 * links[home, node] + loop
            change = remaining / (volumes[home] - degree) - within[home] / volumes[home]
            target, best = home, 1e-9
            for other in range(len(links)):
                if other != home and links[other, node] > 1e-9 * degree:
                    joined = (within[other] + 2 * links[other, node] + loop) / (volumes[other] + degree)
                    gain = change + joined - within[other] / volumes[other]
                    if gain > best:
                        target, best = other, gain
            if target != home:
                within[home], within[target] = remaining, within[target] + 2 * links[target, node] + loop
                volumes[home], volumes[target] = volumes[home] - degree, volumes[target] + degree
                for neighbour in range(len(graph)):
                    links[home, neighbour] -= graph[node, neighbour]
                    links[target, neighbour] += graph[node, neighbour]
                labels[node], moved = target, True
        if not moved:
            break


def refine_cut(graph: np.ndarray, labels: np.ndarray) -> Grouping:
    labels = np.unique(labels, return_inverse=True)[1].astype(np.int32)
    degrees = graph.sum(axis=1)
    links = sum_by_label(graph, np.ones(len(labels)), labels, int(labels.max()) + 1)
    _move_nodes(read_only(graph), degrees, labels, links)
    purity = links[labels, np.arange(len(labels))] / np.maximum(degrees, 1e-300)
    return Grouping(labels, purity.clip(0, 1).astype(np.float32))


def normalised_cut(leaving: np.ndarray, degrees: np.ndarray, labels: np.ndarray, count: int, *, charge: float) -> float:
    """The sum of each cluster's cut over its volume (Shi and Malik, 2000). The arrays are (nodes,).

    `leaving` is the weight of a node's links to other clusters. Shoal adds a positive `charge` to each cut, which
    makes small clusters dear, and empty ones prohibitive.
    """
    cuts = np.bincount(labels, leaving, count)
    volumes = np.bincount(labels, degrees, count)
    return float(np.sum((cuts + charge) / np.maximum(volumes, 1e-12 * charge)))


def group_landmarks(graph: np.ndarray, tree: MergeTree, embedding: Embedding, *, count: int, seed: int) -> Grouping:
    """The tree's clusters if all are clear; otherwise the better cut of those and the embedding's."""
    from_tree = refine_cut(graph, cut_tree(tree, count))
    degrees = graph.sum(axis=1)
    # Hundreds of clusters have a few landmarks each: k-means would take long to match the tree.
    if count == 1 or count >= len(tree.least_contrast) or tree.least_contrast[count - 1] > CLEAR_CONTRAST:
        return from_tree
    direct = kmeans(embedding.rows, degrees, count, seed=seed, spherical=True).labels
    # Chance isolates small clusters, so their cuts must not look free.
    charge = SIZE_CHARGE * embedding.rate * degrees.sum() / count
    candidates = [from_tree, refine_cut(graph, direct)]

    def cost(grouping: Grouping) -> float:
        leaving = degrees * (1 - grouping.purity)
        return round(normalised_cut(leaving, degrees, grouping.labels, count, charge=charge), 6)

    return min(candidates, key=cost)
