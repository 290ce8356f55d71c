"""Short windows of readings, and which of them look alike."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from shoal.engine.blocks import Blocks
from shoal.engine.records import record
from shoal.engine.threads import slices
from shoal.methods.ordered_fcm.readings import Readings
from shoal.numerics.jit import kernel

WIDTH = 64  # Values in a window, as many as the longest view takes.
TAPS = 16  # Longer views are averaged down to this many values a column.
# Each view is a length and what is compared: shape (no level or size), slopes (no level) or plain values.
VIEWS = ((8, "shape"), (16, "slopes"), (16, "shape"), (32, "values"), (64, "slopes"))
CHUNK = 128  # The best score is kept for each this many candidates, so that few are searched again.

WindowReader = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@record
class Windowing:
    """Which columns windows are taken from, and how."""

    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    stride: int  # samples between a window's values: above 1 for slow patterns
    width: int = WIDTH
    taps: int = TAPS
    most_gaps: int = WIDTH // 4  # A window with more is unknown.
    limit: float = 100.0  # Standardised values stop here.


def window_reader(readings: Blocks[Readings]) -> WindowReader:
    """Gives `read(rows, lags, span)`: (rows, columns, lags) values at `rows + lags`, kept within `span`.

    Both are sorted. Only the blocks that hold them are loaded.
    """
    load = lru_cache(2)(readings.__getitem__)
    stops = np.cumsum(readings.sizes)

    def read(rows: np.ndarray, lags: np.ndarray, span: np.ndarray) -> np.ndarray:
        wanted = np.clip(rows[:, None] + lags, span[0], span[-1] - 1)
        first, last = np.searchsorted(stops, [wanted[0, 0], wanted[-1, -1]], side="right")
        windows = np.empty((len(load(first).padded), *wanted.shape), np.float32)
        for block in map(load, range(first, last + 1)):
            part = slice(wanted[:, -1].searchsorted(block.start), wanted[:, 0].searchsorted(block.stop))
            inside = wanted[part] - block.start
            # Rows past this block are overwritten from the next.
            np.copyto(windows[:, part], block.values.take(inside, axis=1, mode="clip"), where=inside >= 0)
        return windows.transpose(1, 0, 2)

    return read


def stratified_rows(span: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Rows all along a span, unevenly, lest they fall in step with a cycle."""
    length = span[-1] - span[0]
    edges = np.arange(min(most, length) + 1) * length // min(most, length)
    return span[0] + np.random.default_rng(seed).integers(edges[:-1], edges[1:])


def read_windows(
    read: WindowReader, rows: np.ndarray, span: np.ndarray, windowing: Windowing
) -> tuple[np.ndarray, np.ndarray]:
    """The standardised windows around `rows`, and which of them are mostly known."""
    windows = read(rows, (np.arange(windowing.width) - windowing.width // 2) * windowing.stride, span)[
        :, windowing.columns
    ]
    windows = (windows - windowing.centre[:, None].astype(np.float32)) / windowing.scale[:, None].astype(np.float32)
    gaps = np.isnan(windows)
    if gaps.any():
        latest = np.maximum.accumulate(np.where(gaps, 0, np.arange(windowing.width)), axis=2)
        windows = np.nan_to_num(np.take_along_axis(windows, latest, axis=2))
    return np.clip(windows, -windowing.limit, windowing.limit, out=windows), gaps.sum(axis=2).max(
        axis=1
    ) <= windowing.most_gaps


def window_features(windows: np.ndarray, view: tuple[int, str], windowing: Windowing) -> np.ndarray:
    """(windows, features) float32, in which near means alike."""
    length, kind = view
    step = max(length // windowing.taps, 1)
    middle = windows[:, :, (windowing.width - length) // 2 : (windowing.width + length) // 2].astype(
        np.float32, copy=False
    )
    values = np.add.reduce([middle[:, :, offset::step] for offset in range(step)])
    if kind == "slopes":
        values = np.diff(values, axis=2)
    if kind == "shape":
        values -= values.mean(axis=2, keepdims=True)
        values /= np.sqrt(np.einsum("ijk,ijk->i", values, values) + 1e-9)[:, None, None]
    return values.reshape(len(values), -1)


@kernel
def _best_apart(scores: np.ndarray, own: np.ndarray, near: np.ndarray, best: np.ndarray) -> None:
    """Each row's highest scores outside its `own` range, no two within each other's `near` range.

    Those are the exclusion zones of the matrix profile (Yeh et al., 2016). `scores` is (queries, candidates padded
    to a multiple of CHUNK) and is overwritten. `own` is (queries, 2), `near` (candidates, 2), and `best` (queries,
    count).
    """
    tops = np.empty(scores.shape[1] // CHUNK, np.int32)
    for query in range(len(scores)):
        row = scores[query]
        hidden = own[query]
        stale = range(len(tops))
        for rank in range(best.shape[1]):
            for index in range(hidden[0], hidden[1]):
                row[index] = 0
            for chunk in stale:
                part = row[chunk * CHUNK : (chunk + 1) * CHUNK]
                top = np.int32(0)
                for index in range(len(part)):
                    top = max(top, part[index])
                tops[chunk] = top
            chunk = 0
            for index in range(len(tops)):
                if tops[index] > tops[chunk]:
                    chunk = index
            found = chunk * CHUNK
            while row[found] < tops[chunk]:
                found += 1
            if tops[chunk] == 0:
                break
            best[query, rank] = found
            hidden = near[found]
            stale = range(hidden[0] // CHUNK, (hidden[1] - 1) // CHUNK + 1)


def find_alike(
    queries: np.ndarray, candidates: np.ndarray, own: np.ndarray, near: np.ndarray, count: int
) -> np.ndarray:
    """(queries, count) indices of the nearest candidates, or -1 when they run out.

    Overlapping windows are alike for no reason, so `own` (queries, 2) gives the range of candidates that each
    query may not take, and `near` (candidates, 2) the range that each one rules out once taken.
    """
    norms = np.einsum("ij,ij->i", candidates, candidates)
    # A score is a constant less half the squared distance. It is positive, and positive floats sort as their
    # bits do, which lets the search use integer vector instructions.
    lifts = np.sqrt(np.einsum("ij,ij->i", queries, queries) * norms.max()) + norms.max() + 1e-6
    table = np.zeros((candidates.shape[1] + 2, -(-len(candidates) // CHUNK) * CHUNK), np.float32)
    table[:, : len(candidates)] = np.vstack([candidates.T, -norms / 2, np.ones_like(norms)])
    extended = np.column_stack([queries, np.ones_like(lifts), lifts])
    best = np.full((len(queries), count), -1)
    for part in slices(len(queries), 32):
        _best_apart((extended[part] @ table).view(np.int32), own[part], near, best[part])
    return best
