"""Shrinks a sparse graph by joining tightly linked nodes, so that its eigen solve can be dense and exact."""

import numpy as np
from scipy.sparse import coo_array, csr_array

from shoal.numerics.jit import kernel


@kernel
def _pair_up(starts: np.ndarray, ends: np.ndarray, strengths: np.ndarray, most: int, partners: np.ndarray) -> int:
    """Heavy-edge matching (Karypis and Kumar, 1998) on (edges,) arrays, strongest first. Returns how many pairs.

    Of each pair, the second's entry of (nodes,) `partners` becomes the first. By Shoal's own rule, no node settles
    for under half its best edge.
    """
    best = np.zeros(len(partners))
    taken = np.zeros(len(partners))
    pairs = 0
    for edge in range(len(strengths)):
        first, second = starts[edge], ends[edge]
        best[first], best[second] = max(best[first], strengths[edge]), max(best[second], strengths[edge])
        if taken[first] + taken[second] == 0 and 2 * strengths[edge] >= max(best[first], best[second]):
            taken[first] = 1
            taken[second] = 1
            partners[second] = first
            pairs += 1
            if pairs == most:
                break
    return pairs


def contract(graph: csr_array, groups: np.ndarray) -> csr_array:
    """The graph between groups of nodes. Links within a group become its loop."""
    members = csr_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)))
    return csr_array(members.T) @ (graph @ members)


def coarsen(graph: csr_array, regions: np.ndarray, size: int) -> tuple[csr_array, np.ndarray]:
    """A graph of about `size` groups, none across two `regions`, and each node's group."""
    groups = np.arange(len(regions))
    while len(regions) > size:
        links = coo_array(graph)
        inverses = 1 / graph.sum(axis=1)
        usable = (links.row < links.col) & (regions[links.row] == regions[links.col])
        starts, ends = links.row[usable].astype(np.int64), links.col[usable].astype(np.int64)
        strengths = links.data[usable] * (inverses[starts] + inverses[ends])
        order = np.argsort(-strengths)
        partners = np.arange(len(regions))
        most = min(len(regions) - size, len(regions) // 3 + 1)
        if not _pair_up(starts[order], ends[order], strengths[order], most, partners):
            break
        leaders, joined = np.unique(partners, return_inverse=True)
        graph = contract(graph, joined)
        regions = regions[leaders]
        groups = joined[groups]
    return graph, groups
