"""The eigenvectors of a graph of landmarks, and the embeddings made from them."""

import numpy as np
from scipy.linalg import eigh

from shoal.engine.records import record

RATE_FLOOR = 0.3  # Of the mixing rate. It bounds the weight of the modes whose eigenvalue is 1.


@record
class Spectrum:
    values: np.ndarray  # (rank,) falling from 1, of D^(-1/2) W D^(-1/2)
    vectors: np.ndarray  # (p, rank): its eigenvectors times D^(-1/2); 0 for a landmark that no row uses
    degrees: np.ndarray  # (p,)


@record
class Embedding:
    rows: np.ndarray  # (p, rank), each of length 1
    rate: float  # How fast a random walk mixes within the clusters: 1 less the first eigenvalue past them.


def solve_eigen(graph: np.ndarray, *, rank: int, precise: bool = False) -> Spectrum:
    """The top eigenpairs. A dense solver, as iterative ones miss a disconnected graph's repeated values."""
    degrees = graph.sum(axis=1)
    size = len(graph)
    scales = np.divide(1, np.sqrt(degrees), out=np.zeros(size), where=degrees > 0)
    matrix = (graph * scales * scales[:, None]).astype(np.float64 if precise else np.float32)
    matrix[matrix < 1e-12] = 0  # Subnormal numbers slow the solver tenfold.
    wanted = (size - min(rank, size), size - 1)
    values, vectors = eigh(matrix.T, subset_by_index=wanted, overwrite_a=True, check_finite=False)
    return Spectrum(values[::-1].clip(0, 1).astype(np.float64), vectors[:, ::-1] * scales[:, None], degrees)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def embed_landmarks(spectrum: Spectrum, *, count: int) -> Embedding:
    """Rows of length 1 in which landmarks are close when a random walk passes quickly between them.

    A sharp cut-off after `count` eigenvectors loses a cluster whenever another has a slow mode of its own,
    so the later ones are kept and weighted down, as in the commute-time embedding (Qiu and Hancock, 2007).
    """
    rates = 1 - spectrum.values
    rate = float(max(rates[min(count, len(rates) - 1)], rates[-1] / 10, 1e-6))
    rows = spectrum.vectors / np.sqrt(rates + RATE_FLOOR * rate)
    return Embedding(unit_rows(rows), rate)
