import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from references.landmark import average_linkage, normalised_cut
from shoal.numerics.graph.cuts import refine_cut
from shoal.numerics.graph.merging import cut_tree, merge_landmarks, merge_nodes
from shoal.numerics.graph.spectral import solve_eigen
from shoal.numerics.neighbours.nearest import index_landmarks


def random_graph(seed, size=24):
    rng = np.random.default_rng(seed)
    links = rng.random((size, size)) * (rng.random((size, size)) < 0.2) + np.eye(size, k=1) * rng.random(size)
    return links + links.T + np.eye(size)


@pytest.mark.parametrize("seed", range(4))
def test_merging_equals_the_reference(seed):
    graph = random_graph(seed)
    tree = merge_nodes(graph)
    for count in (2, 7):
        assert ari(average_linkage(graph, count), cut_tree(tree, count)) == 1


def test_unlinked_parts_join_their_nearest():
    tree = merge_landmarks(np.eye(4), index_landmarks(np.array([[0.0], [100], [1], [101]])))
    assert ari([0, 1, 0, 1], cut_tree(tree, 2)) == 1


@pytest.mark.parametrize("seed", range(4))
def test_refining_ends_where_no_move_to_a_linked_cluster_lowers_the_cut(seed):
    graph, start = random_graph(seed), np.arange(24) % 3
    grouping = refine_cut(graph, start)
    labels = grouping.labels
    cut = normalised_cut(graph, labels)
    assert cut < normalised_cut(graph, start) and len(set(labels)) == 3
    for node, other in zip(*np.nonzero(graph), strict=True):
        moved = np.where(np.arange(24) == node, labels[other], labels)
        assert normalised_cut(graph, moved) > cut - 1e-8 or len(set(moved)) < 3
    staying = (graph * (labels == labels[:, None])).sum(axis=1) / graph.sum(axis=1)
    np.testing.assert_allclose(grouping.purity, staying, atol=1e-6)


def test_the_eigen_solve_finds_every_part_of_a_disconnected_graph():
    graph = np.pad(np.kron(np.eye(5), random_graph(0, 8)), (0, 1))  # The last landmark is unused.
    spectrum = solve_eigen(graph, rank=8)
    assert np.count_nonzero(spectrum.values > 1 - 1e-5) == 5
    stretched = spectrum.degrees[:, None] * spectrum.vectors * spectrum.values
    np.testing.assert_allclose(graph @ spectrum.vectors, stretched, atol=1e-5)
