"""Decides on a sample whether curves differ by their form or by their timing."""

from typing import Literal

import numpy as np

from shoal.methods.landmark_refined import try_counts
from shoal.methods.shape_features import FormView, TimingView, describe_curves
from shoal.numerics.cluster_count import LEAST_CONTRAST, best_count
from shoal.numerics.merging import CLEAR_CONTRAST
from shoal.numerics.records import record
from shoal.numerics.sampling import Sample

ALIGNED = 0.5  # The share of the curves' energy that their mean holds. Shifted curves have less.
LEAD = 0.15


@record
class Trial:
    """How clearly a sample falls into 1, 2, ... clusters in one view."""

    contrasts: np.ndarray
    best_count: int
    aligned: bool

    def contrast(self, count: int | None) -> float:
        count = count or self.best_count
        return float(self.contrasts[count - 1]) if count <= len(self.contrasts) else -1.0

    def shows(self, count: int | None) -> bool:
        return (count or self.best_count) == self.best_count > 1 or self.contrast(count) > LEAST_CONTRAST


def try_view(curves: Sample, timing: TimingView, form: FormView | None) -> Trial:
    sample = Sample(describe_curves(curves, timing, form).values, curves.weights, curves.complete)
    contrasts, scores = try_counts(sample)
    return Trial(contrasts, best_count(scores), bool(np.sum(curves.values.mean(axis=0) ** 2) > ALIGNED))


def choose_view(timing: Trial, form: Trial, *, count: int | None, varied: bool) -> Literal["form", "timing"]:
    """Form, which holds a little timing too, unless timing alone shows clusters that it does not."""
    by_timing, by_form = timing.contrast(count), max(form.contrast(count), form.contrast(None))
    formless = not form.shows(count) and not form.shows(None)
    wanted = count or timing.best_count
    finer = wanted > form.best_count
    leading = by_timing > by_form + LEAD and (finer or by_form < CLEAR_CONTRAST)
    unseen = finer and by_timing > CLEAR_CONTRAST and not form.shows(wanted)
    if timing.shows(count) and (formless or leading or unseen):
        return "timing"
    # Aligned curves with little to tell their forms apart are best summed up by what they look like.
    faint = form.best_count <= 2 and by_form < CLEAR_CONTRAST
    return "timing" if count is None and ((formless and not varied) or (timing.aligned and faint)) else "form"
