"""Bottleneck distances: the longest step on the best path, which runs along a minimum spanning tree."""

import numpy as np

from shoal.numerics.jit import kernel


@kernel
def _kruskal(starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray, nodes: int, found: np.ndarray) -> None:
    """Kruskal's algorithm (1956) on (edges,) arrays sorted by length. Fills `found` with the bottleneck distances."""
    # Each node keeps the length at which it was joined to its parent. Joining by size keeps paths short.
    parents = np.arange(nodes)
    joined_at = np.full(nodes, np.inf)
    sizes = np.full(nodes, 1)
    for edge in range(len(lengths)):
        first = starts[edge]
        second = ends[edge]
        longest = 0.0
        while first != second:
            if joined_at[first] > joined_at[second]:
                first, second = second, first
            if joined_at[first] == np.inf:
                if sizes[first] > sizes[second]:
                    first, second = second, first
                parents[first] = second
                joined_at[first] = lengths[edge]
                sizes[second] += sizes[first]
            first, longest = parents[first], joined_at[first]
        found[edge] = longest


def bottleneck_distances(starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """For each edge, the bottleneck distance between its ends over all the edges."""
    order = np.argsort(lengths)
    found = np.empty(len(lengths))
    nodes = int(max(starts.max(initial=0), ends.max(initial=0))) + 1
    _kruskal(starts[order].astype(np.int64), ends[order].astype(np.int64), lengths[order], nodes, found)
    distances = np.empty(len(lengths))
    distances[order] = found
    return distances
