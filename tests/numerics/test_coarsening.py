import numpy as np
import pytest
from scipy.sparse import csr_array

from shoal.methods.propagation.coarsening import coarsen


@pytest.mark.parametrize("seed", range(4))
def test_groups_sum_their_links_and_stay_within_regions(seed):
    rng = np.random.default_rng(seed)
    dense = rng.random((200, 200)) * (rng.random((200, 200)) < 0.1)
    dense, regions = dense + dense.T, rng.integers(3, size=200)
    graph, groups = coarsen(csr_array(dense), regions, 20)
    members = np.eye(20)[groups]
    np.testing.assert_allclose(graph.toarray(), members.T @ dense @ members)
    assert all(len(set(regions[groups == group])) == 1 for group in range(20))


def test_weak_links_are_merged_last_and_missing_ones_never():
    cliques = np.kron(np.eye(4), np.ones((8, 8)))
    cliques[7, 8] = cliques[8, 7] = 0.01
    assert coarsen(csr_array(cliques), np.zeros(32), 4)[1].tolist() == np.repeat(range(4), 8).tolist()
    assert coarsen(csr_array(cliques), np.zeros(32), 1)[0].shape == (3, 3)
