"""Average linkage on a graph, and how clearly the clusters stand out at each of its levels."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from shoal.engine.records import record
from shoal.numerics.jit import kernel
from shoal.numerics.neighbours.nearest import LandmarkIndex
from shoal.numerics.offsets import offsets_from
from shoal.numerics.quality import pairwise_distances

MAX_AUTO_COUNT = 200  # The finest level whose contrasts are kept.
CLEAR_CONTRAST = 0.3  # Above this, a cluster needs no other evidence.
CHANCE_ROWS = 5.0  # Cuts this light differ by chance.
THIN_CUT = 3.0  # In rows. A cluster whose halves are joined by less is thin.
INHERITED_SHARE = 0.7  # Of its halves' strength, kept by a thin cluster.
CUT_NOISE = 0.3  # Of a cut's standard deviation, taken off the contrast.


@record
class MergeTree:
    """A cluster's contrast is about (inner - outer) / (inner + outer), less what chance can give.

    `inner` is the weight that joins its two halves, and `outer` that to the cluster it is most linked with.
    Cutting a uniform region gives 0 or less, whatever its shape or dimension; a lone cluster nears 1.
    The measure is Shoal's own.
    """

    merges: np.ndarray  # (p - 1, 2): the node that stays, and the one that joins it
    least_contrast: np.ndarray  # With 1, 2, ... clusters.


@kernel
def _merge(graph: np.ndarray, numbers: np.ndarray, nodes: np.ndarray, merges: np.ndarray, levels: np.ndarray) -> None:
    """Average linkage on (p, p) `graph`, which it overwrites, with nodes weighed by their volumes.

    It fills `merges` (p - 1, 2), and `levels` (4, depth, depth): by count and cluster, the inner cut, the outer
    cut, the volume and the members. `numbers` (5, p) and `nodes` (2, p) are work arrays. The caller makes them,
    which halves the time to compile this.
    """
    size = len(graph)
    volumes = numbers[0]
    inverses = numbers[1]
    members = numbers[2]
    # Of each living node: the cut between its halves, its strongest link, and to whom (-1 if unknown).
    inner = numbers[3]
    strengths = numbers[4]
    partners = nodes[0]
    living = nodes[1]
    for count in range(size, 1, -1):
        kept = living[0]
        for place in range(count):
            node = living[place]
            if partners[node] < 0:
                strengths[node] = -1.0
                own = inverses[node]
                for other_place in range(count):
                    other = living[other_place]
                    strength = graph[node, other] * own * inverses[other]
                    if strength > strengths[node] and other != node:
                        strengths[node], partners[node] = strength, other
            if strengths[node] > strengths[kept]:
                kept = node
            if count <= levels.shape[1]:
                outer = 0.0
                for other_place in range(count):
                    if other_place != place:
                        other = living[other_place]
                        # A small neighbour has a short border: scale it up to that of an equal one.
                        larger = max(volumes[node] * inverses[other], 1.0)
                        outer = max(outer, graph[node, other] * (1 + larger) ** 2 / (4 * larger))
                levels[0, count - 1, place] = inner[node]
                levels[1, count - 1, place] = outer
                levels[2, count - 1, place], levels[3, count - 1, place] = volumes[node], members[node]
        gone = partners[kept]
        merges[size - count, 0], merges[size - count, 1] = kept, gone
        volume = volumes[kept] + volumes[gone]
        # Likewise for uneven halves. A thin cluster's weakest point is a matter of chance, so it keeps
        # some of its halves' own strength.
        even = graph[kept, gone] * volume * volume / (4 * volumes[kept] * volumes[gone])
        inherited = INHERITED_SHARE * (inner[kept] * volumes[kept] + inner[gone] * volumes[gone]) / volume
        inner[kept] = max(even, min(inherited, THIN_CUT))
        volumes[kept] = volume
        members[kept] = members[kept] + members[gone]
        inverses[kept] = 1 / volume
        left = 0
        for place in range(count):
            node = living[place]
            if node != gone:
                living[left] = node
                left += 1
                if graph[gone, node] > 0:
                    graph[kept, node] += graph[gone, node]
                    graph[node, kept] = graph[kept, node]
                # Other nodes keep their partners: a stronger link to `kept` is seen from its side.
                if partners[node] == kept or partners[node] == gone:
                    partners[node] = -1


def merge_nodes(graph: np.ndarray) -> MergeTree:
    """Join the two clusters whose link is strongest beside their volumes, until one is left."""
    depth = min(len(graph), MAX_AUTO_COUNT)
    merges, levels = np.empty((len(graph) - 1, 2), np.int32), np.zeros((4, depth, depth))
    degrees = graph.sum(axis=1) + 1e-9
    ones = np.ones(len(graph))
    numbers = np.array([degrees, 1 / degrees, ones, 0 * ones, 0 * ones])
    nodes = np.array([np.full(len(graph), -1), np.arange(len(graph))])
    _merge(np.array(graph, np.float64, order="C"), numbers, nodes, merges, levels)
    inner, outer, volumes, members = levels
    # A cut's noise comes from counting rows, and from where the landmarks happen to lie.
    noise = CUT_NOISE * np.sqrt(outer * (1 + volumes / np.maximum(members, 1) / 4))
    contrasts = (inner - outer - noise) / (inner + outer + CHANCE_ROWS)
    return MergeTree(merges, contrasts.min(axis=1, where=members > 0, initial=1))


def merge_landmarks(graph: np.ndarray, index: LandmarkIndex) -> MergeTree:
    """Average linkage. Parts with no link at all are joined last, the small and the near first."""
    count, parts = connected_components(csr_array(graph > 1e-9), directed=False)
    if count > 1:
        shares = 1 / np.bincount(parts)[parts]
        distances = pairwise_distances(offsets_from(index.landmarks, index.middle, index.unit)[0])
        bridges = 1e-9 * np.outer(shares, shares) / (1 + distances.astype(np.float64) ** 2)
        graph = np.where(parts == parts[:, None], graph, bridges)
    return merge_nodes(graph)


def cut_tree(tree: MergeTree, count: int) -> np.ndarray:
    """Each node's cluster, numbered from 0, at the level that has `count` of them."""
    roots = np.arange(len(tree.merges) + 1)
    for kept, gone in tree.merges[: max(len(roots) - count, 0)][::-1].tolist():
        roots[gone] = roots[kept]
    return np.unique(roots, return_inverse=True)[1].astype(np.int32)
