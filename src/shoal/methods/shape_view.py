"""Decides on a sample whether curves differ by their form or by their timing."""

from typing import Literal

import numpy as np

from shoal.methods.landmark_refined import try_counts
from shoal.methods.shape_continuum import score_continuum
from shoal.methods.shape_features import FormView, TimingView, describe_curves
from shoal.numerics.records import record
from shoal.numerics.sampling import Sample

ALIGNED = 0.5  # The share of the curves' energy that their mean holds.


@record
class Trial:
    """How clearly a sample falls into 1, 2, ... clusters in one view."""

    contrasts: np.ndarray
    size: int
    best_count: int
    continuum: bool

    def contrast(self, count: int | None) -> float:
        count = count or self.best_count
        return float(self.contrasts[count - 1]) if count <= len(self.contrasts) else -1.0


def try_view(curves: Sample, timing: TimingView, form: FormView | None, *, seed: int) -> Trial:
    sample = Sample(describe_curves(curves, timing, form).values, curves.weights, curves.complete)
    contrasts, scores = try_counts(sample)
    aligned = np.sum(curves.values.mean(axis=0) ** 2) > ALIGNED
    continuum = bool(form is None and aligned) and score_continuum(sample.values, seed=seed) is not None
    return Trial(contrasts, len(sample.values), int(np.argmax(scores)) + 1, continuum)


CT, MARGIN, CF = 0.25, 0, 0.25


def choose_view(timing: Trial, form: Trial, *, count: int | None) -> Literal["form", "timing"]:
    """Form, which holds a little timing too, unless timing alone shows clearer clusters."""
    by_timing, by_form = timing.contrast(count), max(form.contrast(count), form.contrast(None))
    if by_timing > max(by_form + MARGIN, CT * min(1, timing.size / 100)):
        return "timing"
    # With nothing clear in their form, curves are best summed up by what they look like.
    if count is None and (form.best_count == 1 or (timing.continuum and by_form < CF)):
        return "timing"
    return "form"
