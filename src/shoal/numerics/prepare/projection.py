"""Reduces wide rows to their principal axes."""

import numpy as np
from scipy.linalg import eigh, qr

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.engine.threads import slices
from shoal.numerics.offsets import offsets_from, typical_extent
from shoal.numerics.products import dot_rows
from shoal.numerics.sampling import Sample, draw_sample

CHUNK_ROWS = 128  # Rows that stay in the processor's cache together.
WIDEST = 64  # Wider rows are projected.
AXES = 47  # With the residual's column that makes 48.
AXES_ROWS = 2000  # The sample that the axes come from.
AXES_CELLS = 1 << 25  # Bounds that sample's memory.
OVERSAMPLING = 16  # Spare directions, which make the top ones accurate.
POWER_ITERATIONS = 3  # Each sharpens a spectrum that falls slowly.


@record
class Projection:
    centre: np.ndarray  # (d,) float64
    unit: float
    axes: np.ndarray  # (d, rank) float32
    usual_residual: float  # Hardly any sampled row lies farther from the axes' span.
    rounding_share: float = 0.01  # Of a row's length: the residual that rounding alone can leave.


def principal_axes(centred: np.ndarray, rank: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The sums of squares along the top axes of (n, d) `centred`, and those axes as (d, rank) columns.

    A randomised SVD (Halko, Martinsson and Tropp, 2011).
    """
    width = min(rank + OVERSAMPLING, *centred.shape)
    basis = np.random.default_rng(seed).standard_normal((centred.shape[1], width), np.float32)
    for _ in range(POWER_ITERATIONS):
        basis = qr(centred.T @ (centred @ basis), mode="economic", check_finite=False)[0]
    scores = (centred @ basis).astype(np.float64)
    squares, turns = eigh(scores.T @ scores)
    return squares[::-1][:rank].clip(0), np.ascontiguousarray(basis @ turns[:, ::-1][:, :rank], np.float32)


def _residuals(lengths: np.ndarray, scores: np.ndarray) -> np.ndarray:
    scores = scores.astype(np.float64)
    squares = lengths.astype(np.float64) ** 2 - np.einsum("ij,ij->i", scores, scores)
    return np.sqrt(np.maximum(squares, 0))


def find_axes(sample: Sample, *, rank: int, seed: int) -> Projection:
    middle, unit = typical_extent(sample.values)
    offsets, lengths = offsets_from(sample.values, middle, unit)
    # Remote rows are drawn in, so that they neither take the axes nor swamp float32.
    ceiling = max(3 * float(np.median(lengths)), 1.0)
    offsets *= (ceiling / np.maximum(lengths, ceiling))[:, None]
    mean = offsets.mean(axis=0)
    offsets -= mean
    axes = principal_axes(offsets, rank, seed)[1]
    residuals = _residuals(np.linalg.norm(offsets, axis=1), offsets @ axes)
    return Projection(middle + unit * mean.astype(np.float64), unit, axes, 2 * float(np.quantile(residuals, 0.9)))


def project_rows(block: Rows, projection: Projection) -> Rows:
    """Scores on the axes, in the projection's unit. A last column sets apart the rows that the axes miss."""
    scores = np.empty((len(block.values), projection.axes.shape[1] + 1), np.float32)
    lengths = np.empty(len(scores), np.float32)
    axes = np.ascontiguousarray(projection.axes.T)
    for part in slices(len(scores), CHUNK_ROWS):
        offsets, lengths[part] = offsets_from(block.values[part], projection.centre, projection.unit)
        scores[part, :-1] = dot_rows(offsets, axes)
    usual = projection.usual_residual + projection.rounding_share * lengths
    scores[:, -1] = np.maximum(_residuals(lengths, scores[:, :-1]) - usual, 0)
    return Rows(scores, block.weights)


def narrow_rows(points: Blocks[Rows], run: Runner, seed: int) -> tuple[Blocks[Rows], Projection | None]:
    """Project wide (n, d) blocks, and leave others as they are."""
    width = points[0].values.shape[1]
    if width <= WIDEST:
        return points, None
    sample = draw_sample(points, run, size=min(AXES_ROWS, max(AXES, AXES_CELLS // width)), seed=seed)
    projection = run(find_axes, sample, rank=AXES, seed=seed)
    return run.map(project_rows, points, projection), projection
