"""What the suites of point methods share: the sets, their score, and the timing at scale."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import Figure, seconds
from shoal.datasets.points import moons
from shoal.datasets.shapes import CLUSTERS, hard_shape

Labelled = tuple[str, np.ndarray, np.ndarray]


def hard_sets() -> list[Labelled]:
    """The synthetic shapes, on seeds that were not used to design the methods."""
    drawn = ((name, *hard_shape(name, seed)) for name in CLUSTERS for seed in (100, 101, 102))
    return [(name, points, np.where(truth < 0, "noise", truth.astype(str))) for name, points, truth in drawn]


def true_count(truth: np.ndarray) -> int:
    return len(set(truth) - {"noise"})


def score(truth: np.ndarray, labels: np.ndarray) -> float:
    """ARI over the rows that are not noise. Unassigned rows count as one cluster."""
    kept = truth != "noise"
    return float(adjusted_rand_score(truth[kept], labels[kept]))


def mean_beside(what: str, ours: list[float], peer: str, theirs: list[float]) -> Figure:
    lead = np.mean(ours) - np.mean(theirs)
    return Figure(what, f"{np.mean(ours):.3f}", f"{peer} {np.mean(theirs):.3f}", f"{lead:+.3f}")


def growth(model: Any, points: np.ndarray, fit_seconds: float) -> Iterator[Figure]:
    """`predict` on the 1M `points` that `model` was fitted to, and a fit on ten times as many."""
    predicting = seconds(lambda: model.predict(points))
    yield Figure("predict there", f"{predicting:.3g} s", ratio=f"{predicting / fit_seconds:.2f}x the fit's time")
    larger, truth = moons(10 * len(points))
    taken = seconds(lambda: model.fit(larger))
    found = f"{taken:.3g} s, ARI {adjusted_rand_score(truth[::10], model.labels_[::10]):.3f}"
    yield Figure("10M two moons", found, ratio=f"{taken / fit_seconds:.1f}x the time of 1M")
