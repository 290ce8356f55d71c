"""Landmark spectral clustering as the patent CN102799891 gives it."""

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner, add
from shoal.engine.threads import slices
from shoal.errors import InputError
from shoal.methods.landmark.refined import SAMPLE_ROWS
from shoal.methods.results import Assignment, Fit, ranked
from shoal.numerics.graph.affinity import gaussian_shares, landmark_graph, mean_distances, misfits
from shoal.numerics.graph.spectral import Spectrum, solve_eigen
from shoal.numerics.kmeans import kmeans
from shoal.numerics.neighbours.landmarks import LandmarkChoice, choose_landmarks, search_landmarks
from shoal.numerics.neighbours.nearest import LandmarkIndex, Nearest, find_nearest, index_landmarks, margins
from shoal.numerics.offsets import FARTHEST
from shoal.numerics.sampling import Sample, draw_sample

MAX_LANDMARK_CELLS = 1 << 23  # The landmarks are stored in the model, at their full width.
CHUNK_ROWS = 8192  # Embedded at a time, to bound the memory.


@record
class PatentLandmarkModel:
    index: LandmarkIndex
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
    # A landmark whose rows weigh next to nothing would lie beyond what float32 can square.
    return (spectrum.vectors[:, :count] * np.sqrt(factors)).clip(-FARTHEST, FARTHEST).astype(np.float32)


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
    labels = np.zeros(len(nearest.indices), np.int32)
    confidence = np.ones(len(nearest.indices), np.float32)
    centres = index_landmarks(model.centres)
    if len(model.centres) > 1:
        for part in slices(len(labels), CHUNK_ROWS):
            rows = Nearest(nearest.indices[part], nearest.distances[part])
            found = find_nearest(embed_rows(rows, model.basis, bandwidth=model.bandwidth), centres, 2)
            labels[part] = found.indices[:, 0]
            confidence[part] = margins(found)
    return Assignment(labels, confidence, misfits(nearest, model.index.unit))


def fit_patent(
    points: Blocks[Rows],
    run: Runner,
    *,
    count: int,
    seed: int,
    n_landmarks: int,
    neighbors: int,
    choice: LandmarkChoice,
) -> Fit[PatentLandmarkModel]:
    width = points[0].values.shape[1]
    if min(n_landmarks, points.n_rows) * width > MAX_LANDMARK_CELLS:
        raise InputError(
            f"{n_landmarks:,} landmarks of {width:,} columns pass the patent variant's limit of "
            f"{MAX_LANDMARK_CELLS:,} values: use the refined variant, or fewer landmarks"
        )
    sample = draw_sample(points, run, size=min(SAMPLE_ROWS, 4 * MAX_LANDMARK_CELLS // width), seed=seed)
    index = run(choose_landmarks, sample, count=n_landmarks, choice=choice)
    nearest = run.map(search_landmarks, points, index, neighbors=neighbors)
    total, weight = run.fold(sum_distances, add, points, nearest)
    bandwidth = float(total / weight)
    size = len(index.landmarks)
    graph = run.fold(build_patent_affinity, add, points, nearest, bandwidth=bandwidth, count=size)
    sample_nearest = run(search_landmarks, sample, index, neighbors=neighbors)
    spectrum = run(solve_eigen, graph, rank=count + 1, precise=True)
    basis = run(embedding_basis, spectrum, count=count)
    embedding = run(embed_rows, sample_nearest, basis, bandwidth=bandwidth)
    centres = run(cluster_embedding, embedding, sample, count=count, seed=seed)
    model = PatentLandmarkModel(index, neighbors, bandwidth, basis, centres)
    assignments = run.map(assign_to_centres, nearest, model)
    return Fit(model, assignments, ranked("eigenvalue", spectrum.values))


def label_patent_block(block: Rows, model: PatentLandmarkModel) -> Assignment:
    return assign_to_centres(search_landmarks(block, model.index, neighbors=model.neighbors), model)


def predict_patent(model: PatentLandmarkModel, points: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
    return run.map(label_patent_block, points, model)
