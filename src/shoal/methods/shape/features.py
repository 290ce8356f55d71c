"""Describes a curve by a few numbers, in two views: its form, and its timing."""

import numpy as np

from shoal.engine.blocks import Rows
from shoal.engine.records import record
from shoal.engine.threads import in_threads, slices
from shoal.methods.shape.convolutions import FilterBank, count_passes, draw_filters
from shoal.numerics.prepare.projection import CHUNK_ROWS, Projection, find_axes, principal_axes, project_rows
from shoal.numerics.products import dot_rows
from shoal.numerics.sampling import Sample

LONGEST = 4096  # Points. Longer curves are averaged down.
MOST_CELLS = 1 << 15  # Likewise for the values over all channels.
TIMING_AXES = 23  # Beside the form, or on trial. With the residual's column that makes 24.
FORM_AXES = 32  # At most.
LEAST_SHARE = 0.003  # Of the variance, for an axis of form.
WHITENING = 0.15  # 0.5 would give every axis the same variance.
LEAST_SPREAD = 0.01  # Curves that differ by less are not magnified further.
GRID = 1024  # Descriptions are rounded to multiples of its inverse.


@record
class TimingView:
    """The curve itself, on its principal axes."""

    projection: Projection
    spread: float  # The typical distance of a curve's scores from 0.
    weight_beside_form: float = 0.2


@record
class FormView:
    """Which patterns the curve holds, wherever they are."""

    bank: FilterBank
    mean: np.ndarray  # (counts,) float32
    scales: np.ndarray
    axes: np.ndarray  # (counts, rank) float32
    usual_length: float  # Of a curve's scores on the axes,
    usual_deviation: float  # and of its scaled counts.
    length_ratio: float = 2.0  # Scores within this factor of the usual length count by their direction alone.
    outlier_ratio: float = 1.5  # A form is unlike the sample beyond this many times the usual deviation,
    outlier_weight: float = 2.0  # and is set apart by this much for each further one.


def shortening(channels: int, length: int) -> int:
    """How many points to average into one, so that long curves fit the cache and a small model."""
    return -(-length // max(2, min(LONGEST, MOST_CELLS // channels)))


def shorten_curves(curves: Rows, *, factor: int) -> Rows:
    starts = np.arange(0, curves.values.shape[2], factor)
    sizes = np.diff(starts, append=curves.values.shape[2]).astype(np.float32)
    return Rows(np.add.reduceat(curves.values, starts, axis=2) * (factor**0.5 / sizes), curves.weights)


def _flat(curves: Rows | Sample) -> Rows:
    return Rows(curves.values.reshape(len(curves.values), -1), curves.weights)


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def learn_timing(sample: Sample, *, rank: int, seed: int) -> TimingView:
    flat = _flat(sample)
    projection = find_axes(Sample(flat.values, sample.weights, sample.complete), rank=rank, seed=seed)
    spread = float(np.median(_lengths(project_rows(flat, projection).values)))
    return TimingView(projection, max(spread, LEAST_SPREAD / projection.unit))


def learn_form(sample: Sample, *, seed: int) -> FormView:
    curves = sample.values
    bank = draw_filters(sample.values, seed)
    counts = np.concatenate(in_threads(lambda part: count_passes(curves[part], bank), slices(len(curves), CHUNK_ROWS)))
    mean = counts.mean(axis=0)
    counts -= mean
    # Counts, and then axes, are brought part of the way to equal variance: all the way would amplify noise,
    # and not at all would leave one strong trait to decide alone.
    scales = np.maximum(counts.std(axis=0), 0.5) ** -0.5
    counts *= scales
    squares, axes = principal_axes(counts, FORM_AXES, seed)
    rank = max(1, np.count_nonzero(squares > LEAST_SHARE * squares.sum()))
    axes = (axes[:, :rank] / (squares[:rank] + 1e-6) ** WHITENING).astype(np.float32)
    usual_length = np.median(_lengths(counts @ axes))
    usual_deviation = np.quantile(_lengths(counts), 0.9)
    return FormView(bank, mean, scales, axes, float(usual_length) or 1.0, float(usual_deviation) or 1.0)


def _describe_form(curves: np.ndarray, form: FormView) -> np.ndarray:
    scores = np.empty((len(curves), form.axes.shape[1] + 1), np.float32)

    def describe(part: slice) -> None:
        counts = np.subtract(count_passes(curves[part], form.bank), form.mean, order="C")
        counts *= form.scales
        scores[part, :-1] = dot_rows(counts, form.axes.T)
        scores[part, -1] = _lengths(counts)

    in_threads(describe, slices(len(curves), CHUNK_ROWS))
    # Directions tell forms apart better than distances, which count only when very short or very long.
    shortest, longest = form.usual_length / form.length_ratio, form.usual_length * form.length_ratio
    scores[:, :-1] /= np.clip(_lengths(scores[:, :-1]), shortest, longest)[:, None]
    # The last column is 0 except for a form unlike those sampled, which the axes may not see.
    scores[:, -1] = form.outlier_weight * np.maximum(scores[:, -1] / form.usual_deviation - form.outlier_ratio, 0)
    return scores


def describe_curves(
    curves: Rows | Sample, timing: TimingView | None, form: FormView | None, *, grid: int = GRID
) -> Rows:
    """One view, or the form with a little of the timing."""
    parts = [] if form is None else [_describe_form(curves.values, form)]
    if timing is not None:
        scores = project_rows(_flat(curves), timing.projection).values
        # The last column is 0 except for curves unlike any in the sample, so it is never played down.
        factors = np.append(np.full(scores.shape[1] - 1, timing.weight_beside_form if parts else 1), 1) / timing.spread
        parts.append(scores * factors.astype(np.float32))
    # On a fine grid, one shape at several sizes or levels is a repeat, though each is rounded differently.
    return Rows(np.rint(np.hstack(parts) * grid) / grid + 0, curves.weights)
