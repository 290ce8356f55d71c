"""Clusters curves by their inner products with representatives drawn from the Gram matrix (CN105426906)."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from shoal.counts import ClusterCount
from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner, add
from shoal.engine.threads import in_threads, slices
from shoal.errors import InputError
from shoal.methods.base import RandomState, Variant
from shoal.methods.chooser import Proposal, choose
from shoal.methods.curves import CurveMethod, Length
from shoal.methods.inner_product.model import InnerProductModel
from shoal.methods.inner_product.refined import (
    RESTARTS,
    SAMPLE_SIZE,
    Centring,
    Representatives,
    choose_centring,
    find_rare_groups,
    project,
    project_sample,
    refine_representatives,
    span_sample,
    try_representatives,
)
from shoal.methods.inner_product.stored import read_inner_product, write_inner_product
from shoal.methods.results import Assignment, Fit, ranked
from shoal.methods.tags import Stored
from shoal.numerics.choice.drawing import draw_panel
from shoal.numerics.jit import read_only, summing_kernel
from shoal.numerics.prepare.normalise import Normalisation
from shoal.numerics.products import dot_rows
from shoal.numerics.sampling import draw_sample

MAX_GRAM_SIDE = 10_000  # Its eigen solve is dense.
MIN_AXES = 64  # Kept whatever the count, so that changing it reuses the eigen solve.
CHUNK_ROWS = 2048  # Converted to float64 at a time.
LONGEST = 1e3  # In the centring's unit. A longer curve would leave the others to the rounding of the Gram matrix.


@record
class GramSpectrum:
    eigenvalues: np.ndarray  # All the non-zero ones, falling.
    axes: np.ndarray  # (leading few, width): the patent's representatives v_i.


def _weighted(curves: Rows, centring: Centring | None) -> np.ndarray:
    matrix = curves.matrix if curves.weights is None else curves.matrix[curves.weights > 0]
    if centring is None:
        return matrix
    placed = centring.place(matrix)
    placed *= LONGEST / np.maximum(np.sqrt(_squares(placed)), LONGEST)[:, None]
    return placed


def gram_matrix(curves: Rows, centring: Centring | None) -> np.ndarray:
    """This block's share of AᵀA. In float64, what the curves' order changes is too small for float32 to see."""
    matrix = _weighted(curves, centring)
    total = np.zeros((matrix.shape[1], matrix.shape[1]))
    for part in slices(len(matrix), CHUNK_ROWS):
        rows = matrix[part].astype(np.float64, copy=False)
        total += rows.T @ rows
    return total


def gram_matrix_by_curve(curves: Blocks[Rows], centring: Centring | None) -> np.ndarray:
    """AAᵀ, for fewer curves than points."""
    matrix = np.concatenate([_weighted(block, centring) for block in curves], dtype=np.float64)
    return np.concatenate(in_threads(lambda part: matrix[part] @ matrix.T, slices(len(matrix), 256)))


def solve_gram(gram: np.ndarray, curves: Blocks[Rows] | None, centring: Centring | None, *, keep: int) -> GramSpectrum:
    """`curves` is given when `gram` is AAᵀ, whose eigenvectors must be carried over to the curves' space."""
    eigenvalues, vectors = np.linalg.eigh(gram)
    rank = max(1, np.count_nonzero(eigenvalues > eigenvalues[-1] * len(gram) * np.finfo(float).eps))
    eigenvalues = eigenvalues[::-1][:rank].clip(1e-300)
    axes = vectors[:, ::-1][:, : min(rank, keep)].T
    if curves is not None:
        matrix = np.concatenate([_weighted(block, centring) for block in curves])
        axes = axes @ matrix / np.sqrt(eigenvalues[: len(axes), None])
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
    return GramSpectrum(eigenvalues, axes * signs[:, None])


def _two_nearest(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The label and the confidence of each column of (k, n) squared distances."""
    labels = np.zeros(squares.shape[1], np.int32)
    nearest = squares[0]
    second = np.full_like(squares[0], np.inf)
    for label in range(1, len(squares)):
        labels += (squares[label] < nearest) * (label - labels)  # Faster than assigning through a mask.
        second = np.minimum(second, np.maximum(nearest, squares[label]))
        nearest = np.minimum(nearest, squares[label])
    return labels, (1 - np.sqrt(nearest.clip(0) / second.clip(1e-30))).clip(0, 1).astype(np.float32)


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


@summing_kernel
def _squares_from_means(rows: np.ndarray, means: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The squared distance of each of (n, width) `rows` from its own of the (k, width) `means`."""
    squares = np.empty(len(rows), np.float32)
    for row in range(len(rows)):
        mean = means[labels[row]]
        total = np.float32(0)
        for column in range(len(mean)):
            total += (rows[row, column] - mean[column]) ** 2
        squares[row] = total
    return squares


def assign(curves: Rows, model: InnerProductModel) -> Assignment:
    """The representative with the largest product, which is the nearest. The patent's model is its axes."""
    if isinstance(model, np.ndarray):
        from_lines = _squares(curves.matrix) - (model @ curves.matrix.T) ** 2
        labels, confidence = _two_nearest(from_lines)
        misfit = from_lines.min(axis=0)
    else:
        matrix = curves.matrix if model.centring is None else model.centring.place(curves.matrix)
        points = project(matrix, model.basis, model.centring is None)
        centres = model.centres
        products = np.ascontiguousarray(dot_rows(points, centres).T)
        labels, confidence = _two_nearest(_squares(points) - 2 * products + _squares(centres)[:, None])
        misfit = _squares_from_means(read_only(matrix), model.means.astype(np.float32), labels)
    return Assignment(labels, confidence, np.sqrt(misfit.clip(0)).clip(max=1e30).astype(np.float32))


class InnerProductMethod(CurveMethod[InnerProductModel]):
    """Groups curves that rise and fall at the same times. Linear in the number of curves.

    Parameters
    ----------
    n_clusters : int, a range such as "4-8", or "auto"
    energy : float
        The share of the variation that the leading eigenvectors must hold. For `patent` it sets the count.
    normalize : "center-unit", "unit" or "none"
        Ignore each curve's level and size, its size only, or neither.
    variant : "refined" or "patent"
    length : int, optional
        The number of points to resample to. By default the longest curve's.
    random_state : int, RandomState or None
    """

    def __init__(
        self,
        n_clusters: ClusterCount = "auto",
        energy: Annotated[float, Field(gt=0, le=1)] = 0.9,
        normalize: Normalisation = "center-unit",
        *,
        variant: Variant = "refined",
        length: Length = None,
        random_state: RandomState = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.energy = energy
        self.normalize = normalize
        self.variant = variant
        self.length = length
        self.random_state = random_state

    def write_own(self, model: InnerProductModel) -> Stored:
        return write_inner_product(model)

    def read_own(self, stored: Stored) -> InnerProductModel:
        return read_inner_product(stored)

    def _spectrum(self, curves: Blocks[Rows], centring: Centring | None, keep: int, run: Runner) -> GramSpectrum:
        width = curves[0].matrix.shape[1]
        if min(width, curves.n_rows) > MAX_GRAM_SIDE:
            raise InputError(
                f"inner-product takes over {MAX_GRAM_SIDE:,} curves only if they have at most {MAX_GRAM_SIDE:,} "
                f"values each, and these have {width:,}: set a shorter length, or use shape"
            )
        if curves.n_rows < width:
            return run(solve_gram, run(gram_matrix_by_curve, curves, centring), curves, centring, keep=keep)
        return run(solve_gram, run.fold(gram_matrix, add, curves, centring), None, None, keep=keep)

    def run_steps(self, curves: Blocks[Rows], run: Runner) -> Fit[InnerProductModel]:
        return self._run_patent(curves, run) if self.variant == "patent" else self._run_refined(curves, run)

    def _run_patent(self, curves: Blocks[Rows], run: Runner) -> Fit[InnerProductModel]:
        spectrum = self._spectrum(curves, None, MAX_GRAM_SIDE, run)
        held = np.cumsum(spectrum.eigenvalues) / spectrum.eigenvalues.sum()
        count = int(np.searchsorted(held, self.energy - 1e-12)) + 1
        if self.n_clusters != "auto":
            count = int(np.clip(count, self.counts.start, self.counts[-1]))
        axes = spectrum.axes[:count]
        metrics = ranked("eigenvalue", spectrum.eigenvalues[:MIN_AXES]) + ranked("energy_share", held[:MIN_AXES])
        return Fit(axes, self.predict_steps(axes, curves, run), metrics)

    def _run_refined(self, curves: Blocks[Rows], run: Runner) -> Fit[InnerProductModel]:
        least, seed = self.counts.start, self.seed
        sample = draw_sample(curves, run, size=max(SAMPLE_SIZE, 50 * least), seed=seed)
        centring = run(choose_centring, sample) if self.normalize == "none" else None
        spectrum = self._spectrum(curves, centring, max(MIN_AXES, least + 1), run)
        rare = find_rare_groups(curves, sample, centring, run)
        eigenvalues, axes = spectrum.eigenvalues, spectrum.axes
        space = run(span_sample, sample, rare, centring, eigenvalues, axes, least_count=least, n_curves=curves.n_rows)

        def finish(model: Representatives) -> Fit[InnerProductModel]:
            return Fit(model, self.predict_steps(model, curves, run), ranked("eigenvalue", eigenvalues[:MIN_AXES]))

        if self.count:  # There is nothing to choose from.
            return finish(
                run(refine_representatives, space, count=least, energy=self.energy, restarts=RESTARTS, seed=seed)
            )
        panel, _ = draw_panel(run(project_sample, space), [], run, counts=self.counts, seed=seed)

        def propose(counts: list[int]) -> list[Proposal[InnerProductModel]]:
            tried = run(try_representatives, space, counts=counts, rows=len(panel.rows), energy=self.energy, seed=seed)
            return [
                Proposal("inner-product", "k-means", len(model.centres), labels, partial(finish, model))
                for model, labels in tried
            ]

        return choose(panel, propose, self.counts, curves.n_rows, run)

    def predict_steps(self, model: InnerProductModel, curves: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        return run.map(assign, curves, model)
