"""Lets the two views compete on a sample: which shows the clearer clusters?"""

import numpy as np

from shoal.engine.blocks import split_rows
from shoal.engine.runner import Runner
from shoal.methods.landmark.proposals import GraphProposer
from shoal.methods.landmark.refined import Linker
from shoal.methods.shape.features import FormView, TimingView, describe_curves
from shoal.numerics.choice.panel import build_panel
from shoal.numerics.choice.scores import score_partitions
from shoal.numerics.sampling import Sample

TRIAL_COUNTS = (2, 3, 4, 6, 9, 14)
# Modularity depends less than the silhouette on how many dimensions a view has, so here it counts double.
MODULARITY_WEIGHT = 1.5
# Timing has the fewer dimensions, so it scores up to this much more even where form finds the true classes.
TIMING_HANDICAP = 0.3
ROOM_TO_SHIFT = (48, 96)  # In points: from none, to all that counts.
LEAST_VARIETY = 0.05  # Of a curve's energy.


def detect_variety(curves: Sample) -> bool:
    """Whether unit curves stray from their mean smoothly, as shapes do, and not only by noise."""
    strays = curves.values - curves.values.mean(axis=0)
    smooth = np.einsum("ijk,ijk->", strays[..., 1:], strays[..., :-1], dtype=np.float64) / len(strays)
    return bool(smooth > LEAST_VARIETY + 3 * np.mean(strays**2) * np.sqrt(strays.size) / len(strays))


def _timing_handicap(curves: Sample) -> float:
    """It fades for short curves that vary smoothly around one mean, as days do with the seasons: none is shifted."""
    aligned = float(np.sum(curves.values.mean(axis=0) ** 2)) if detect_variety(curves) else 0.0
    return TIMING_HANDICAP * (1 - aligned * float(np.interp(curves.values.shape[2], ROOM_TO_SHIFT, (1, 0))))


def score_view(curves: Sample, timing: TimingView, form: FormView | None, *, seed: int) -> float:
    """The best score of the view's graph cuts. The valleys do not count, since only timing could show any."""
    described = describe_curves(curves, timing, form).values
    panel, linker = build_panel(described, varied=True), Linker(split_rows(described), Runner(), seed)
    counts = [count for count in TRIAL_COUNTS if count <= max(2, len(described) // 3)]
    cuts = GraphProposer("shape", linker, panel, with_slices=False)(counts)
    scores = score_partitions(panel, [(cut.labels, cut.count) for cut in cuts])
    best = max(score.silhouette + MODULARITY_WEIGHT * score.modularity for score in scores)
    return best - _timing_handicap(curves) if form is None else best
