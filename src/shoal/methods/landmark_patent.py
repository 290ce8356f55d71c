"""Landmark spectral clustering as the patent CN102799891 gives it."""

import numpy as np

from shoal.methods.results import Assignment
from shoal.numerics.affinity import gaussian_shares, landmark_graph, mean_distances
from shoal.numerics.blocks import Rows
from shoal.numerics.kmeans import kmeans
from shoal.numerics.nearest import Nearest, find_nearest, index_landmarks
from shoal.numerics.records import record
from shoal.numerics.sampling import Sample
from shoal.numerics.spectral import Spectrum
from shoal.numerics.threads import slices


@record
class PatentLandmarkModel:
    landmarks: np.ndarray
    neighbors: int
    bandwidth: float
    basis: np.ndarray  # (p, k): a row's embedding is its weighted mean of these.
    centres: np.ndarray  # (k, k)


def sum_distances(block: Rows, nearest: Nearest) -> np.ndarray:
    """The weighted sum of the rows' mean distances to their landmarks, and the sum of the weights."""
    weights = block.weights_or_ones()
    return np.array([weights @ mean_distances(nearest), weights.sum()])


def build_patent_affinity(block: Rows, nearest: Nearest, *, bandwidth: float, count: int) -> np.ndarray:
    shares = gaussian_shares(nearest.distances, bandwidth)
    return landmark_graph(nearest.indices, shares, block.weights_or_ones(), count)


def embedding_basis(spectrum: Spectrum, *, count: int) -> np.ndarray:
    """D^(-1/2) A Σ⁻¹, times the root of the total weight so that embeddings are of order 1."""
    values = spectrum.values[:count]
    factors = np.divide(spectrum.degrees.sum(), values, out=np.zeros(len(values)), where=values > 1e-12)
    return (spectrum.vectors[:, :count] * np.sqrt(factors)).astype(np.float32)


def embed_rows(nearest: Nearest, basis: np.ndarray, *, bandwidth: float) -> np.ndarray:
    shares = gaussian_shares(nearest.distances, bandwidth)
    embedding = np.zeros((len(shares), basis.shape[1]), np.float32)
    for rank in range(shares.shape[1]):
        embedding += shares[:, rank, None] * basis[nearest.indices[:, rank]]
    return embedding


def cluster_embedding(embedding: np.ndarray, sample: Sample, *, count: int, seed: int) -> np.ndarray:
    return kmeans(embedding, sample.weights, count, seed=seed).centres


def assign_to_centres(nearest: Nearest, model: PatentLandmarkModel) -> Assignment:
    """The nearest centre in the embedding. Confidence is how much nearer it is than the next."""
    labels, confidence = np.zeros(len(nearest.indices), np.int32), np.ones(len(nearest.indices), np.float32)
    centres = index_landmarks(model.centres)
    for part in slices(len(labels), 8192) if len(model.centres) > 1 else []:
        rows = Nearest(nearest.indices[part], nearest.distances[part])
        found = find_nearest(embed_rows(rows, model.basis, bandwidth=model.bandwidth), centres, 2)
        first, second = found.distances.T
        labels[part], confidence[part] = found.indices[:, 0], (second - first) / np.maximum(second, 1e-30)
    return Assignment(labels, confidence, mean_distances(nearest))
