"""Decides on a sample whether curves differ by their form or by their timing."""

from typing import Literal

import numpy as np

from shoal.methods.shape.contrast import Trial, try_counts
from shoal.methods.shape.features import FormView, TimingView, describe_curves
from shoal.numerics.graph.merging import CLEAR_CONTRAST
from shoal.numerics.sampling import Sample

ALIGNED = 0.5  # The share of the curves' energy that their mean holds. Shifted curves have less.
SHORT = 168  # Points: a week of hours.
LEAD = 0.15  # In contrast.
DOMINANT_SHARE = 0.75  # Of the curves, in one cluster.
LEAST_VARIETY = 0.05  # Of a curve's energy.


def detect_variety(curves: Sample) -> bool:
    """Whether unit curves stray from their mean smoothly, as shapes do, and not only by noise."""
    strays = curves.values - curves.values.mean(axis=0)
    smooth = np.einsum("ijk,ijk->", strays[..., 1:], strays[..., :-1], dtype=np.float64) / len(strays)
    return bool(smooth > LEAST_VARIETY + 3 * np.mean(strays**2) * np.sqrt(strays.size) / len(strays))


def try_view(curves: Sample, timing: TimingView, form: FormView | None) -> Trial:
    return try_counts(Sample(describe_curves(curves, timing, form).values, curves.weights, curves.complete))


def _timing_shows_more(timing: Trial, form: Trial, count: int) -> bool:
    if not timing.shows(count):
        return False
    if not form.shows(count) and form.best_count == 1:
        return True
    by_timing, by_form = timing.contrast(count), max(form.contrast(count), form.contrast(form.best_count))
    if count >= form.best_count and by_timing > max(by_form - LEAD, 2 * CLEAR_CONTRAST):
        return True  # Both views are beyond doubt, and timing is the cheaper.
    unseen = by_timing > by_form + LEAD or (by_timing > CLEAR_CONTRAST and not form.shows(count))
    return count > form.best_count and unseen


def choose_view(
    curves: Sample, timing: Trial, form: Trial, *, count: int | None, varied: bool
) -> Literal["form", "timing"]:
    """Form, which holds a little timing too, unless timing alone shows clusters that it does not."""
    if _timing_shows_more(timing, form, count or timing.best_count):
        return "timing"
    by_timing, by_form = timing.contrast(timing.best_count), form.contrast(form.best_count)
    faint = form.best_count <= 2 and by_form < CLEAR_CONTRAST
    aligned = np.sum(curves.values.mean(axis=0) ** 2) > ALIGNED
    if count is not None:
        # Typical shapes are steady from one fit to the next. Long curves, or two kinds, gain more from form.
        short = curves.values.shape[2] <= SHORT
        return "timing" if aligned and faint and short and count > 2 and form.contrast(count) < 0 else "form"
    finer = timing.best_count > form.best_count and by_timing > by_form - LEAD / 2
    if faint and (finer or (form.best_count == 1 and not varied)):
        return "timing"
    # Aligned curves that form leaves mostly in one cluster are best summed up by what they look like.
    lumped = form.largest_share > DOMINANT_SHARE and timing.best_count >= form.best_count
    return "timing" if aligned and (faint or lumped) else "form"
