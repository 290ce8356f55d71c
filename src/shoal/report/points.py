"""Scatter plots of a sample of the points."""

from typing import NamedTuple

import numpy as np

from shoal.report.chart import FULL_WIDTH, HALF_WIDTH, Chart
from shoal.report.palette import NOISE, style_of
from shoal.report.run import Run
from shoal.report.ticks import Ruler, extent
from shoal.report.traits import telling_features
from shoal.wording import counted, listed

MOST_LABELS, MOST_STRIPS = 60, 30


class Figure(NamedTuple):
    chart: Chart
    caption: str


def _inside(chart: Chart, points: np.ndarray) -> np.ndarray:
    low, high = (chart.x.low, chart.y.low), (chart.x.high, chart.y.high)
    return np.asarray(((points >= low) & (points <= high)).all(axis=1))


def plot_examples(run: Run, chart: Chart, points: np.ndarray) -> None:
    """Small clusters go on top of large ones, and each number sits by one of its cluster's points."""
    labels, visible = run.examples.clusters, _inside(chart, points)
    by_size = [cluster.number for cluster in sorted(run.clusters, key=lambda cluster: -cluster.n_items)]
    for rank, cluster in enumerate([NOISE, *by_size]):
        own = points[visible & (labels == cluster)]
        if len(own):
            chart.dots(own[:, 0], own[:, 1], cluster)
        if len(own) and 0 < rank <= MOST_LABELS:
            pixels = np.column_stack([chart.across(own[:, 0]), chart.down(own[:, 1])])
            x, y = own[np.linalg.norm(pixels - np.median(pixels, axis=0), axis=1).argmin()]
            chart.badge(x, y, cluster, aside=bool(np.ptp(pixels, axis=0).max() < 50))


def _ruler(run: Run, values: np.ndarray, title: str) -> Ruler:
    """Takes in the bulk of every cluster, but not a stray so far off that it would squash them."""
    labels = run.examples.clusters
    clusters = set(labels.tolist()) - {NOISE} or {NOISE}
    bulk = [np.quantile(values[labels == label], (0.05, 0.95), method="nearest") for label in clusters]
    return Ruler(*extent(np.clip(values, *extent(np.ravel(bulk), 1.0)), 0.04), title)


def _off_chart(chart: Chart, points: np.ndarray) -> str:
    hidden = int((~_inside(chart, points)).sum())
    return f" Too far out to draw: {counted(hidden, 'point')}." if hidden else ""


def _scatter(run: Run, points: np.ndarray, titles: list[str], caption: str, width: int) -> Figure:
    x, y = (_ruler(run, values, title) for values, title in zip(points.T, titles, strict=True))
    chart = Chart(f"{titles[1]} against {titles[0]}", x, y, (width, 560 if width == FULL_WIDTH else 440))
    plot_examples(run, chart, points)
    return Figure(chart, caption + _off_chart(chart, points))


def _strips(run: Run, values: np.ndarray) -> Figure:
    shown = [run.clusters[place].number for place in run.largest(MOST_STRIPS)]
    if run.n_noise:
        shown.append(NOISE)
    rows = [(float(-row), style_of(cluster).label) for row, cluster in enumerate(shown)]
    y = Ruler(0.4 - len(shown), 0.6, "cluster", lambda *_: rows)
    size = (FULL_WIDTH, 70 + 36 * len(shown))
    chart = Chart(f"{run.features[0]} by cluster", _ruler(run, values, run.features[0]), y, size)
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(values))
    for row, cluster in enumerate(shown):
        own = run.examples.clusters == cluster
        chart.dots(values[own], jitter[own] - row, cluster)
    caption = "One row a cluster. Points are spread up and down only to keep them apart."
    if len(run.clusters) > MOST_STRIPS:
        caption += f" These are the {MOST_STRIPS} largest clusters."
    return Figure(chart, caption + _off_chart(chart, np.column_stack([values, 0 * values])))


def _projection(run: Run, values: np.ndarray, width: int) -> Figure:
    centred = values - values.mean(axis=0)
    centred /= np.abs(centred).max() or 1  # Keeps the squares below from overflowing.
    if run.options.get("scale") != "none" and not run.embedding:
        spread = centred.std(axis=0)
        centred /= np.where(spread > 0, spread, 1)
    _, strengths, directions = np.linalg.svd(centred, full_matrices=False)
    directions = directions[:2] * np.sign(directions[[0, 1], np.abs(directions[:2]).argmax(axis=1)])[:, None]
    projected = centred @ directions.T
    kept = (strengths[:2] ** 2).sum() / ((strengths**2).sum() or 1)
    titles = ["blend 1", "blend 2"]
    if not run.embedding:
        leaders = (listed([run.features[place] for place in top]) for top in np.argsort(-np.abs(directions))[:, :2])
        titles = [f"{title}, led by {names}" for title, names in zip(titles, leaders, strict=True)]
    caption = (
        f"All {len(run.features):,} {'numbers of the embedding' if run.embedding else 'columns'} flattened into two "
        f"blends (principal components), which keep {kept:.0%} of the variation. "
        "Clusters that overlap here may still be apart."
    )
    return _scatter(run, projected / (projected[:, 0].std() or 1), titles, caption, width)


def _without_blanks(run: Run) -> np.ndarray:
    """The examples, with a blank at its cluster's mean, or else at its column's."""
    values = run.examples.values[..., 0].copy()
    for cluster, means in zip(run.clusters, run.profiles.mean[..., 0], strict=True):
        own = run.examples.clusters == cluster.number
        values[own] = np.where(np.isnan(values[own]), means, values[own])
    blank = np.isnan(values)
    return np.where(blank, np.nansum(values, axis=0) / np.maximum((~blank).sum(axis=0), 1), values)


def _pair_to_plot(run: Run, values: np.ndarray) -> list[int]:
    """Flags and categories come last, since they pile the points up in the corners."""
    has_between = ((values > values.min(axis=0)) & (values < values.max(axis=0))).any(axis=0)
    return sorted(telling_features(run, len(run.features)), key=lambda place: not has_between[place])[:2]


def draw_points(run: Run) -> list[Figure]:
    if len(run.examples.items) < 2:
        return []
    values = _without_blanks(run)
    if len(run.features) == 1:
        return [_strips(run, values[:, 0])]
    if len(run.features) == 2:
        return [_scatter(run, values, run.features, "", FULL_WIDTH)]
    if run.embedding:  # No two of its places mean anything.
        return [_projection(run, values, FULL_WIDTH)]
    pair = _pair_to_plot(run, values)
    caption = "The two columns that differ most between clusters, in their own units." if len(run.clusters) > 1 else ""
    titles = [run.features[place] for place in pair]
    return [_scatter(run, values[:, pair], titles, caption, HALF_WIDTH), _projection(run, values, HALF_WIDTH)]
