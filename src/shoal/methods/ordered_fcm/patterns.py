"""Finds changes of pattern in one sequence.

Each window is linked to those most like it. While a pattern lasts, links fall anywhere within it; few cross
to another pattern. The best split keeps the most links inside its segments, beyond what chance would.
Counting the links that cross is the idea of FLUSS (Gharghabi et al., 2017). The score and the search are Shoal's.
"""

import numpy as np

from shoal.engine.records import record
from shoal.engine.threads import in_threads
from shoal.methods.ordered_fcm.dynamic_programs import best_splits
from shoal.methods.ordered_fcm.windows import (
    VIEWS,
    Windowing,
    WindowReader,
    find_alike,
    read_windows,
    stratified_rows,
    window_features,
)

CANDIDATES = 8192  # Windows that a link may lead to.
QUERIES = 2048  # Those of them that links start from.
NEIGHBOURS = 3  # Links from each.
BINS = 256  # Links are counted between this many stretches, and splits searched on their edges.
JITTER = 0.015  # Of the features' deviation: enough to break ties.
SHORTEST_BINS = 3  # A pattern lasts at least this many.
MOST_FOUND = 40  # Patterns, on auto.
LEAST_SEPARATION = 0.05  # The share of links that must be missing across a boundary, beyond chance.
LEAST_ABRUPTNESS = 0.15  # The same share, among windows equally far apart.
CHANCE_SEPARATION = 4.0  # Over the square root of the samples at hand.


@record
class Links:
    edges: np.ndarray  # (bins + 1,) among all samples
    found: np.ndarray  # (bins + 1, bins + 1): the links between the bins before one edge and before another
    expected: np.ndarray  # the same if links fell anywhere
    spacing: float  # samples to one piece of evidence


def _ranges(rows: np.ndarray, centres: np.ndarray, exclusion: int) -> np.ndarray:
    return np.column_stack([rows.searchsorted(centres - exclusion), rows.searchsorted(centres + exclusion, "right")])


def _running(counts: np.ndarray) -> np.ndarray:
    return np.pad((counts + counts.T).cumsum(axis=0).cumsum(axis=1), (1, 0))


def blur_grid(windows: np.ndarray, seed: int) -> None:
    """A smooth cycle slips slowly against the sampling grid, which looks like a change.

    Moving each window, in place, by a random part of a sample hides the grid.
    """
    slopes = np.diff(windows, axis=2)
    if slopes.var() < windows.var():
        windows[:, :, :-1] += np.random.default_rng(seed).random((len(windows), 1, 1), np.float32) * slopes


def count_links(
    windows: np.ndarray, rows: np.ndarray, edges: np.ndarray, view: tuple[int, str], windowing: Windowing, seed: int
) -> np.ndarray:
    """(bins, bins) links from some of the windows at sorted `rows` to those most like them."""
    bins, owners = len(edges) - 1, edges.searchsorted(rows, side="right") - 1
    asking = stratified_rows(np.array([0, len(rows)]), QUERIES, seed + 1)
    features, exclusion = window_features(windows, view, windowing), view[0] * windowing.stride
    # Clean data ties, and ties would all go to the first window.
    features += JITTER * features.std() * np.random.default_rng(seed).random(features.shape, np.float32)
    own, near = _ranges(rows, rows[asking], exclusion), _ranges(rows, rows, exclusion // 2)
    alike = find_alike(features[asking], features, own, near, NEIGHBOURS)
    pairs = (owners[asking, None] * bins + owners[alike])[alike >= 0]
    return np.bincount(pairs, minlength=bins * bins).reshape(bins, bins)


def views_for(length: int, windowing: Windowing) -> list[tuple[int, str]]:
    return [view for view in VIEWS if 10 * view[0] * windowing.stride <= length] or [VIEWS[0]]


def link_windows(
    read: WindowReader, edges: np.ndarray, windowing: Windowing, link_weights: np.ndarray, seed: int
) -> Links:
    """Count the links between the bins that `edges` bound, weighed from 0 to 1 by `link_weights`."""
    length, bins = edges[-1] - edges[0], len(edges) - 1
    rows = stratified_rows(edges, CANDIDATES, seed)
    windows, known = read_windows(read, rows, edges, windowing)
    rows, windows = rows[known], windows[known]
    if len(rows) < 2:
        return Links(edges, np.zeros((bins + 1, bins + 1)), np.zeros((bins + 1, bins + 1)), 1.0)
    blur_grid(windows, seed)
    lags = np.abs(np.subtract.outer(np.arange(bins), np.arange(bins)))

    def link(view: tuple[int, str]) -> np.ndarray:
        found = count_links(windows, rows, edges, view, windowing, seed) * link_weights
        allowed = np.clip(lags - view[0] * windowing.stride * bins / length + 0.5, 0, 1)
        expected = np.outer(found.sum(axis=1), found.sum(axis=0)) * allowed
        return np.array([found, expected * found.sum() / max(expected.sum(), 1e-30)])

    found, expected = np.sum(in_threads(link, views_for(length, windowing)), axis=0)
    return Links(edges, _running(found), _running(expected), max(windowing.stride, length / (4 * QUERIES)))


def bin_edges(span: np.ndarray) -> np.ndarray:
    length = span[-1] - span[0]
    return span[0] + np.arange(min(BINS, length) + 1) * length // min(BINS, length)


def _inside_share(running: np.ndarray) -> np.ndarray:
    """[stop, start]: the share of the links from those bins that stay among them."""
    inside = np.add.outer(running.diagonal(), running.diagonal()) - 2 * running
    return inside / np.maximum(np.subtract.outer(running[-1], running[-1]), 1e-6)


def link_density(
    links: Links, rows: tuple[np.ndarray, np.ndarray], columns: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Links found over links expected, between the bins from `rows[0]` up to `rows[1]` and likewise `columns`."""
    (top, bottom), (left, right) = rows, columns
    found, expected = (
        sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        for sums in (links.found, links.expected)
    )
    return np.where(expected > 1e-3, found.clip(0) / np.maximum(expected, 1e-3), 0) + 1e-9


def _chance(links: Links, edges: np.ndarray) -> np.ndarray:
    scarcity = links.spacing / np.diff(edges)
    return CHANCE_SEPARATION * np.sqrt(scarcity[:-1] + scarcity[1:])


def separations(links: Links, edges: np.ndarray) -> np.ndarray:
    """For each inner edge, the share of links missing across it, less what chance could explain.

    The reference is the looser of its two segments, so a tight stretch within a pattern is no change.
    """
    marks = links.edges.searchsorted(edges)
    before, after = (marks[:-2], marks[1:-1]), (marks[1:-1], marks[2:])
    within = np.minimum(link_density(links, before, before), link_density(links, after, after))
    return 1 - link_density(links, before, after) / within - _chance(links, edges)


def _abruptness(links: Links, edges: np.ndarray) -> np.ndarray:
    """The share of links missing between the halves that meet at an edge, beside those between a segment's halves.

    A pattern that drifts loses its links with the lag, wherever it is cut. One that changes loses them at the change.
    """
    marks = links.edges.searchsorted(edges)
    middles = (marks[:-1] + marks[1:]) // 2
    halves = link_density(links, (marks[:-1], middles), (middles, marks[1:]))
    across = link_density(links, (middles[:-1], marks[1:-1]), (marks[1:-1], middles[1:]))
    return 1 - across / np.minimum(halves[:-1], halves[1:])


def drop_gradual(links: Links, scores: np.ndarray, splits: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The result of `split_patterns`, with the best split's gradual boundaries gone."""
    edges = splits[np.argmax(scores)]
    while len(edges) > 2:
        margins = _abruptness(links, edges)
        # A lone boundary was sought in one place only, so it is given the benefit of the doubt.
        if (margins - (_chance(links, edges) if len(edges) > 3 else 0)).min() >= LEAST_ABRUPTNESS:
            break
        edges = np.delete(edges, 1 + (margins - _chance(links, edges)).argmin())
    kept = len(edges) - 2
    return np.r_[scores[:kept], kept, np.minimum(scores[kept + 1 :], 0)], [*splits[:kept], edges, *splits[kept + 1 :]]


def split_patterns(links: Links, most: int, shortest: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """For each count up to `most`: its score, and the best split's edges.

    The score is the number of boundaries while all are clear, and else the weakest one's shortfall.
    """
    costs = _inside_share(links.expected) - _inside_share(links.found)
    lengths = np.subtract.outer(links.edges, links.edges)
    bins = np.arange(len(links.edges))
    costs += 2 * (np.subtract.outer(bins, bins) < SHORTEST_BINS) + 4 * len(bins) * (lengths < shortest)
    splits = [links.edges[split] for split in best_splits(costs, most)[1]]
    margins = np.array([separations(links, edges).min(initial=1) for edges in splits]) - LEAST_SEPARATION
    return np.where(margins > 0, np.arange(len(splits)), np.maximum(margins, -1)), splits
