"""The usual values of each cluster of points, or each phase, in the columns that differ most."""

from typing import NamedTuple

import numpy as np

from shoal.report.run import Cluster, Run
from shoal.report.ticks import extent
from shoal.wording import number

MOST_CLUSTERS, MOST_COLUMNS = 60, 6


class Range(NamedTuple):
    mean: str
    low: str
    high: str
    marks: list[float]  # The low, the mean and the high, in % of the way across the column.


class Portrait(NamedTuple):
    cluster: Cluster
    ranges: list[Range]  # For `Traits.columns`.


class Traits(NamedTuple):
    columns: list[str]
    portraits: list[Portrait]


class _Contrast(NamedTuple):
    scale: np.ndarray  # (features,): the standard deviation of all the clusters together.
    separation: np.ndarray  # (features,): the share of the variance that lies between clusters.


def _contrast(run: Run) -> _Contrast:
    mean, spread = run.profiles.mean[..., 0], np.nan_to_num(run.profiles.spread[..., 0])
    weights = np.maximum([cluster.weight for cluster in run.clusters], 1e-100)[:, None] * np.isfinite(mean)
    with np.errstate(all="ignore"):
        shares = weights / weights.sum(axis=0)
        centre = np.nansum(shares * mean, axis=0)
        between = np.nansum(shares * (mean - centre) ** 2, axis=0)
        variance = between + (shares * spread**2).sum(axis=0)
        scale = np.where(variance > (1e-12 * centre) ** 2, np.sqrt(variance), np.nan)
        return _Contrast(scale, np.nan_to_num(between / scale**2))


def telling_features(run: Run, most: int) -> list[int]:
    """The places of the features that best tell the clusters apart, best first."""
    return np.argsort(-_contrast(run).separation, kind="stable")[:most].tolist()


def describe_traits(run: Run, first_feature: int = 0) -> Traits:
    """Leaves out the features before `first_feature`."""
    contrast, profiles = _contrast(run), run.profiles
    mean, low, high = profiles.mean[..., 0], profiles.low[..., 0], profiles.high[..., 0]
    ranked = [feature for feature in telling_features(run, len(run.features)) if feature >= first_feature]
    columns = [] if run.embedding else sorted(ranked[:MOST_COLUMNS])
    ends = {feature: extent(np.r_[low[:, feature], mean[:, feature], high[:, feature]]) for feature in columns}
    # Digits enough to compare clusters, and the same down a column.
    steps = np.fmin(contrast.scale / 10, np.nan_to_num(np.abs(mean)).max(axis=0) / 100)

    def usual_range(place: int, feature: int) -> Range:
        values = [part[place, feature] for part in (low, mean, high)]
        least, middle, most = (number(value, steps[feature]) for value in values)
        marks = np.interp(values, ends[feature], (0, 100)).round(1)
        return Range(middle, least, most, marks.tolist() if np.isfinite(marks).all() else [])

    portraits = [
        Portrait(run.clusters[place], [usual_range(place, feature) for feature in columns])
        for place in run.largest(MOST_CLUSTERS)
    ]
    return Traits([run.features[feature] for feature in columns], portraits)
