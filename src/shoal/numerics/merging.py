"""Average linkage on a graph, and how clearly the clusters stand out at each of its levels."""

import numpy as np

from shoal.numerics.jit import kernel
from shoal.numerics.records import record

MAX_AUTO_COUNT = 200
# A cut this light may be chance: a few rows, and part of what one landmark stands for.
CHANCE_ROWS, CHANCE_LANDMARKS = 2.0, 0.5


@record
class MergeTree:
    """A cluster's contrast is (inner - outer) / (inner + outer + chance), from -1 to 1.

    `inner` is the weight that joins its two halves, and `outer` that to the cluster it is most linked with.
    Cutting a uniform region gives 0 or less, whatever its shape or dimension.
    """

    merges: np.ndarray  # (p - 1, 2): the node that stays, and the one that joins it
    mean_contrast: np.ndarray  # With 1, 2, ... clusters.
    least_contrast: np.ndarray


@kernel
def _merge(
    graph: np.ndarray, volumes: np.ndarray, haste: float, merges: np.ndarray, contrasts: np.ndarray
) -> None:
    size = len(graph)
    # Of each living node: its strongest link over the two volumes, and to whom; -1 when that is unknown.
    strengths, partners = np.zeros(size), np.full(size, -1)
    inverses = 1 / volumes
    inner, members, living = np.zeros(size), np.ones(size), np.arange(size)
    for count in range(size, 1, -1):
        kept = living[0]
        for place in range(count):
            node = living[place]
            if partners[node] < 0:
                strengths[node], own = -1.0, inverses[node]
                for other_place in range(count):
                    other = living[other_place]
                    strength = graph[node, other] * (
                        own * inverses[other] + haste * (own - inverses[other]) ** 2
                    )
                    if strength > strengths[node] and other != node:
                        strengths[node], partners[node] = strength, other
            if strengths[node] > strengths[kept]:
                kept = node
            if count <= len(contrasts):
                outer = 0.0
                for other_place in range(count):
                    if other_place != place:
                        outer = max(outer, graph[node, living[other_place]])
                chance = CHANCE_ROWS + CHANCE_LANDMARKS * volumes[node] / members[node]
                contrasts[count - 1, place] = (inner[node] - outer) / (inner[node] + outer + chance)
        gone = partners[kept]
        merges[size - count, 0], merges[size - count, 1] = kept, gone
        volume = volumes[kept] + volumes[gone]
        # Uneven halves have a short border, so scale it up to that of even ones.
        inner[kept] = graph[kept, gone] * volume * volume / (4 * volumes[kept] * volumes[gone])
        volumes[kept], members[kept] = volume, members[kept] + members[gone]
        inverses[kept], left = 1 / volume, 0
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


def merge_nodes(graph: np.ndarray, *, small_first: bool = False) -> MergeTree:
    """Join the two clusters whose link is strongest beside their volumes, until one is left.

    With `small_first` the smaller volume counts for more, which gives clusters of more even sizes.
    """
    size = len(graph)
    levels = min(size, MAX_AUTO_COUNT)
    merges, contrasts = np.empty((size - 1, 2), np.int32), np.zeros((levels, levels))
    _merge(
        np.array(graph, np.float64, order="C"), graph.sum(axis=1) + 1e-9, 0.5 * small_first, merges, contrasts
    )
    present = np.tri(levels, dtype=bool)
    least = contrasts.min(axis=1, where=present, initial=1)
    return MergeTree(merges, contrasts.mean(axis=1, where=present), least)


def cut_tree(tree: MergeTree, count: int) -> np.ndarray:
    """Each node's cluster, numbered from 0, at the level that has `count` of them."""
    roots = np.arange(len(tree.merges) + 1)
    for kept, gone in tree.merges[: max(len(roots) - count, 0)][::-1].tolist():
        roots[gone] = roots[kept]
    return np.unique(roots, return_inverse=True)[1].astype(np.int32)
