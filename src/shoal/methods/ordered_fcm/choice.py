"""Decides whether a sequence is best told by its levels or by its patterns."""

import numpy as np
from scipy.spatial.distance import cdist

from shoal.engine.blocks import Blocks
from shoal.engine.records import record
from shoal.methods.ordered_fcm.cells import COUNT, MEAN, SCATTER, Cells, pool
from shoal.methods.ordered_fcm.levels import SHORTEST
from shoal.methods.ordered_fcm.patterns import (
    LEAST_SEPARATION,
    MOST_FOUND,
    Links,
    bin_edges,
    link_windows,
    separations,
    split_patterns,
)
from shoal.methods.ordered_fcm.readings import LEAST_VARIANCE, Readings
from shoal.methods.ordered_fcm.windows import WIDTH, Lens, WindowReader, spread_rows, window_reader

EXAMPLES = 3
PROBE_CELLS = 1 << 14
LAGS = np.unique(np.r_[0:8, np.rint(2 ** np.arange(3, 13, 0.5))]).astype(np.int64)
MOST_COLUMNS = 6
LEAST_LENGTH = 160
LEAST_CORRELATION = 0.2
HALF_LIVES = 16  # A pattern must fit this many in a segment, which is about three cycles. Slower is drift.
HALF_LIFE_IN_VALUES = 16  # The stride keeps a pattern's half-life to about this many of a window's values.
PULSES = 12
PULSE_HALF_LIVES = 64  # Pulses come and go far more often than levels shift.
CLEAR_STEP = 3.0  # In deviations of what the levels leave over.
STRONG_SEPARATION = 0.4
# Levels explain at least this share of a stepped column's variance, and under this of a level one.
STEPPED, LEVEL = 0.3, 0.05


@record
class Rhythm:
    """What the levels of one sequence leave over. Each array has an entry per column."""

    level_edges: np.ndarray
    levels: np.ndarray  # (segments, columns) in deviations of the leftover
    centre: np.ndarray
    scale: np.ndarray
    correlation: np.ndarray  # the strongest at a short lag; 0 if it may be chance
    half_life: np.ndarray  # the lag at which correlation has halved
    swings: np.ndarray  # whether correlation turns negative, as it does in a cycle and not in slow noise
    explained: np.ndarray  # the share of the variance that the levels explain

    @property
    def stepped(self) -> np.ndarray:
        return self.explained > STEPPED

    @property
    def patterned(self) -> np.ndarray:
        length = self.level_edges[-1] - self.level_edges[0]
        fast = self.half_life * HALF_LIVES * len(self.levels) <= length
        return (self.correlation > 0) & fast & (length >= LEAST_LENGTH)


def _correlate(leftover: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per column of (rows, columns, lags): the correlation at each later lag, and the rows known."""
    known = ~np.isnan(leftover)
    leftover = np.where(known, leftover, 0)
    # Clipped, so that a few ramps or bursts do not pass for a pattern.
    limits = 2 * np.quantile(np.abs(leftover[:, :, 0]), 0.75, axis=0)[:, None]
    leftover = np.clip(leftover, -limits, limits)
    pairs = np.maximum((known & known[:, :, :1]).sum(axis=0), 1)
    products = np.einsum("ij,ijk->jk", leftover[:, :, 0], leftover) / pairs
    return products[:, 1:] / (products[:, :1] + LEAST_VARIANCE), pairs[:, 0]


def _rhythm(read: WindowReader, cells: Cells, edges: np.ndarray, seed: int) -> Rhythm:
    length, columns = edges[-1] - edges[0], cells.values.shape[2]
    segments, whole = pool(cells, edges), pool(cells, edges[[0, -1]])[0]
    counts = np.maximum(whole[COUNT], 1)
    within = segments[:, SCATTER].sum(axis=0) / counts + LEAST_VARIANCE
    total = whole[SCATTER] / counts + LEAST_VARIANCE
    levels = np.where(segments[:, COUNT] > 0, segments[:, MEAN] - whole[MEAN], 0) / np.sqrt(within)

    rows = spread_rows(edges, int(np.clip(PROBE_CELLS // columns, 512, 4096)), seed)
    lags = LAGS[: LAGS.searchsorted(max(length // 4, 1), side="right")]
    homes = edges[1:].searchsorted(rows[:, None] + lags, side="right")
    means = np.vstack([segments[:, MEAN], np.full(columns, np.nan)], dtype=np.float32)  # NaN past the end
    correlations, known = _correlate(read(rows, lags, edges) - means[homes].transpose(0, 2, 1))

    strongest = np.abs(correlations[:, :8]).max(axis=1)
    strongest *= (strongest > np.maximum(LEAST_CORRELATION, 4 / np.sqrt(known))) & (2 * known > len(rows))
    halved = correlations < np.maximum(correlations[:, :1], LEAST_CORRELATION) / 2
    half_life = np.where(halved.any(axis=1), lags[1:][halved.argmax(axis=1)], length)
    swings = np.min(correlations, axis=1, where=lags[1:] <= 8 * half_life[:, None], initial=0) < -0.1
    return Rhythm(edges, levels, whole[MEAN], np.sqrt(total), strongest, half_life, swings, 1 - within / total)


def _pulsing(rhythm: Rhythm) -> bool:
    """Whether the level segments may be the pulses of a pattern: many, short, not plain steps in noise."""
    lengths = np.diff(rhythm.level_edges)
    ragged = rhythm.correlation.any() or np.quantile(lengths, 0.2) <= 2 * SHORTEST
    return bool(len(lengths) >= PULSES and np.median(lengths) < WIDTH and ragged)


def measure_rhythms(
    readings: Blocks[Readings], examples: list[Cells], level_edges: list[np.ndarray], *, seed: int
) -> list[Rhythm]:
    read, rhythms = window_reader(readings), []
    for cells, edges in zip(examples[:EXAMPLES], level_edges, strict=False):
        rhythm = _rhythm(read, cells, edges, seed)
        if _pulsing(rhythm):
            pulses = _rhythm(read, cells, edges[[0, -1]], seed)
            recurring = pulses.patterned & (pulses.half_life * PULSE_HALF_LIVES <= edges[-1] - edges[0])
            rhythm = pulses if recurring[rhythm.stepped].all() else rhythm
        rhythms.append(rhythm)
    return rhythms


def choose_lens(rhythms: list[Rhythm], *, forced: bool) -> Lens | None:
    """How to look for patterns; None if no column has any."""
    patterned = 2 * np.mean([rhythm.patterned for rhythm in rhythms], axis=0) >= 1
    if not (patterned.any() or forced):
        return None
    centre, scale, correlation, half_life = np.median(
        [(rhythm.centre, rhythm.scale, rhythm.correlation, rhythm.half_life) for rhythm in rhythms], axis=0
    )
    varying = scale >= min(scale.max(), 2 * LEAST_VARIANCE**0.5)
    columns = np.flatnonzero(patterned if patterned.any() else varying)
    columns = np.sort(columns[np.argsort(-correlation[columns], kind="stable")[:MOST_COLUMNS]])
    stride = int(np.median(half_life[columns]) // HALF_LIFE_IN_VALUES) if patterned.any() else 1
    return Lens(columns, centre[columns], scale[columns], max(stride, 1))


def link_patterns(readings: Blocks[Readings], rhythms: list[Rhythm], lens: Lens, *, seed: int) -> list[Links]:
    """Link each example's windows. Links across a clear step count for little, so steps part patterns too."""
    read, linked = window_reader(readings), []
    for rhythm in rhythms:
        edges = bin_edges(rhythm.level_edges)
        homes = rhythm.level_edges[1:-1].searchsorted((edges[:-1] + edges[1:]) // 2, side="right")
        steps = cdist(rhythm.levels[homes], rhythm.levels[homes], "chebyshev")
        linked.append(link_windows(read, edges, lens, 1 / (1 + (steps / CLEAR_STEP) ** 4), seed))
    return linked


def _prefers_pattern(rhythm: Rhythm, links: Links) -> bool:
    scores, splits = split_patterns(links, MOST_FOUND, 1)
    edges = splits[np.argmax(scores)]
    reach = max(2 * np.diff(links.edges).max(), WIDTH * links.spacing / 2)
    shared = np.abs(np.subtract.outer(edges[1:-1], rhythm.level_edges[1:-1])) <= reach
    news = separations(links, edges)[~shared.any(axis=1)].max(initial=0)
    cycles = rhythm.swings[rhythm.patterned].any()
    # A sensor log has steps in plain noise, or columns that step or drift beside those with a pattern.
    others = ~rhythm.patterned & (rhythm.stepped | (rhythm.correlation > 0))
    if others.any() or rhythm.stepped.any():
        least = LEAST_SEPARATION if cycles and not others.any() else STRONG_SEPARATION
        keeps_steps = 2 * shared.any(axis=0).sum() >= shared.shape[1]
        return bool(news > least and keeps_steps)
    # The spread of a cycle swells and ebbs by chance, so levels that differ in nothing else are not trusted.
    nothing_lost = len(edges) >= len(rhythm.level_edges) or rhythm.explained.max() < LEVEL
    return bool(news > LEAST_SEPARATION or (cycles and nothing_lost))


def prefer_pattern(rhythms: list[Rhythm], linked: list[Links]) -> bool:
    """Whether, in most examples, patterns show changes that levels miss, or there is nothing but cycles."""
    return 2 * sum(map(_prefers_pattern, rhythms, linked)) > len(linked)
