"""Neighbour propagation as patent CN102110173 has it. The rules for sigma and epsilon are reconstructed."""

import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.errors import InputError
from shoal.methods.propagation.labels import LandmarkLabels
from shoal.numerics.graph.spectral import Spectrum, unit_rows
from shoal.numerics.jit import kernel
from shoal.numerics.kmeans import kmeans

MAX_ROWS = 4000  # The sweep takes cubic time and quadratic memory.


@record
class Neighbourhood:
    affinities: np.ndarray  # (n, n)
    neighbours: np.ndarray  # (n, n) bool
    sigma: float
    epsilon: float


def require_few_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(
            f"the patent variant of propagation takes at most {MAX_ROWS:,} items, and the input has "
            f"{count:,}: use the refined variant"
        )


def gather_rows(points: Blocks[Rows]) -> Rows:
    """The rows of positive weight, in their order."""
    values = np.concatenate([block.values for block in points], dtype=np.float64)
    weights = np.concatenate([block.weights_or_ones() for block in points])
    return Rows(values[weights > 0], weights[weights > 0] / weights.max())


def measure_all_distances(rows: Rows) -> np.ndarray:
    return squareform(np.nan_to_num(pdist(rows.values)))


def find_neighbours(distances: np.ndarray, *, sigma: float | None, epsilon: float | None) -> Neighbourhood:
    """By default epsilon is the longest way from a row to its nearest other value, and so is sigma."""
    if epsilon is None:
        epsilon = float(distances.min(axis=1, where=distances > 0, initial=distances.max() or 1).max())
    sigma = sigma or epsilon
    affinities = np.exp(-((distances / sigma) ** 2) / 2)
    neighbours = distances <= epsilon
    np.fill_diagonal(affinities, 0)
    np.fill_diagonal(neighbours, False)
    return Neighbourhood(affinities, neighbours, sigma, epsilon)


@kernel
def _sweep(affinities: np.ndarray, bits: np.ndarray) -> None:
    """The patent's propagation, in place on (n, n) `affinities` and on (n, words) `bits`.

    `bits` holds each row's neighbours, 64 to a word. Taking the first common neighbour is Shoal's choice.
    """
    one = np.uint64(1)
    for row in range(len(bits)):
        for later in range(row + 1, len(bits)):
            if (bits[row, later // 64] >> np.uint64(later % 64)) & one:
                continue
            for word in range(bits.shape[1]):
                shared = bits[row, word] & bits[later, word]
                if shared:
                    via = 64 * word
                    while not (shared >> np.uint64(via % 64)) & one:
                        via += 1
                    affinities[row, later] = min(affinities[row, via], affinities[later, via])
                    affinities[later, row] = affinities[row, later]
                    bits[row, later // 64] |= one << np.uint64(later % 64)
                    bits[later, row // 64] |= one << np.uint64(row % 64)
                    break


def propagate_in_row_order(neighbourhood: Neighbourhood, rows: Rows) -> np.ndarray:
    """Two rows with a neighbour in common become neighbours, at the weaker of their affinities to it."""
    affinities = np.array(neighbourhood.affinities)
    weights = rows.weights_or_ones()
    padded = np.pad(neighbourhood.neighbours, ((0, 0), (0, -len(affinities) % 64)))
    _sweep(affinities, np.packbits(padded, axis=1, bitorder="little").view("<u8"))
    affinities *= weights
    affinities *= weights[:, None]
    return affinities


def cluster_rows(spectrum: Spectrum, rows: Rows, *, count: int, seed: int) -> LandmarkLabels:
    """k-means on the eigenvectors' rows at unit length. Confidence is the nearest centre's lead."""
    embedding = unit_rows(spectrum.vectors[:, :count])
    partition = kmeans(embedding, rows.weights_or_ones(), count, seed=seed, restarts=10)
    gaps = np.sort(cdist(embedding, partition.centres), axis=1)
    lead = 1 - gaps[:, 0] / np.maximum(gaps[:, 1], 1e-30) if count > 1 else np.ones(len(gaps))
    return LandmarkLabels(partition.labels, lead.astype(np.float32))
