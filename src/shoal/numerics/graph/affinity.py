"""The sparse affinity of rows to landmarks, and the graph it makes among the landmarks.

The affinity Z is Chen and Cai's (AAAI 2011). The local bandwidths and the cap on weights are Shoal's own.
"""

import numpy as np

from shoal.engine.records import record
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.neighbours.nearest import Nearest

HEAVIEST = 5.0  # Times the ninth decile of the weights.
COARSE_TRACE = 1e-3
FARTHEST = 1e18  # In bandwidths. Distances stop here, so that float32 can square them.


@record
class BandwidthRule:
    """How a row's bandwidth follows from its distances to its landmarks."""

    factor: float = 0.65  # As a share of the spread of its distances.
    cap: float = 1.5  # The mean distance counts up to this many times the third landmark's.
    tie: float = 0.99  # Keeps the bandwidth above 0 when all of a row's landmarks are equally far.


def gaussian_shares(distances: np.ndarray, bandwidth: np.ndarray | float) -> np.ndarray:
    """exp(-d²/2h²) for each row's rising distances, scaled to sum to 1."""
    bandwidth = np.maximum(bandwidth, np.float32(1e-30))
    scaled = np.minimum(distances, np.float32(FARTHEST) * bandwidth) / bandwidth
    # Measured from the nearest, a remote row's weights cannot all round to 0.
    shares = np.exp((scaled[:, :1] - scaled) * (scaled[:, :1] + scaled) / 2)
    return shares / np.einsum("ij->i", shares)[:, None]


def mean_distances(nearest: Nearest) -> np.ndarray:
    return np.einsum("ij->i", nearest.distances) / np.float32(nearest.distances.shape[1])


def misfits(nearest: Nearest, unit: float) -> np.ndarray:
    """Each row's distance to its second landmark, since a training row may be its own first."""
    second = nearest.distances[:, min(1, nearest.distances.shape[1] - 1)]
    return np.minimum(second * np.float64(unit), np.finfo(np.float32).max).astype(np.float32)


def local_shares(nearest: Nearest, rule: BandwidthRule) -> np.ndarray:
    """Each row has its own bandwidth, set by how much farther its other landmarks are than the first.

    In many dimensions all distances are alike, and a bandwidth of their size would weigh them all the same.
    """
    third = nearest.distances[:, :3][:, -1]  # Caps the bandwidth in a cluster that has few landmarks.
    spread = (
        np.minimum(mean_distances(nearest), np.float32(rule.cap) * third) ** 2
        - np.float32(rule.tie) * nearest.distances[:, 0] ** 2
    )
    return gaussian_shares(nearest.distances, np.float32(rule.factor) * np.sqrt(spread)[:, None])


def evidence_weights(weights: np.ndarray) -> np.ndarray:
    """Weights in units of a typical row, capped so that one value repeated often is no cluster by itself."""
    typical = np.quantile(weights, 0.9, method="lower")
    relative = np.minimum(weights, HEAVIEST * typical) / typical
    return relative / relative.mean()


@kernel
def _add_products(indices: np.ndarray, shares: np.ndarray, weights: np.ndarray, graph: np.ndarray) -> None:
    """Add ZᵀZ to (p, p) `graph`. Z's entries are (n, r) `shares` in the columns `indices`, and `weights` is (n,)."""
    for row in range(len(indices)):
        for first in range(indices.shape[1]):
            links = graph[indices[row, first]]
            share = weights[row] * shares[row, first]
            for second in range(indices.shape[1]):
                links[indices[row, second]] += share * shares[row, second]


def landmark_graph(indices: np.ndarray, shares: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """ZᵀZ with weighted rows, (count, count): how much of the data each two landmarks share."""
    graph = np.zeros((count, count))
    _add_products(read_only(indices), read_only(shares), read_only(weights), graph)
    return graph


def fellow_graph(cells: np.ndarray, fellows: np.ndarray, weights: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """How many rows of each two landmarks are neighbours. `cells` and `weights` are (n,), and `fellows` (n, k).

    A link counts by its share of both landmarks' links, since a few stray rows link any two. A trace of the (p, p)
    `coarse` graph keeps every landmark linked.
    """
    size = len(coarse)
    pairs = cells[:, None].astype(np.int64) * size + cells[fellows]
    links = np.bincount(pairs.ravel(), np.repeat(weights, fellows.shape[1]), size**2).reshape(size, size)
    links += links.T
    roots = np.sqrt(links.sum(axis=1) + 1e-9)
    links *= links / roots / roots[:, None]
    np.fill_diagonal(links, 0)
    return links * (coarse.sum() / max(links.sum(), 1e-9)) + COARSE_TRACE * coarse
