"""Decides whether a sequence is best told by its levels or by its patterns. The rules are Shoal's own."""

import numpy as np
from scipy.spatial.distance import cdist

from shoal.engine.blocks import Blocks
from shoal.engine.records import record
from shoal.methods.ordered_fcm.cells import Cells, pool
from shoal.methods.ordered_fcm.levels import SHORTEST
from shoal.methods.ordered_fcm.patterns import (
    MOST_FOUND,
    Links,
    bin_edges,
    link_windows,
    separations,
    split_patterns,
)
from shoal.methods.ordered_fcm.readings import LEAST_VARIANCE, Readings
from shoal.methods.ordered_fcm.windows import WIDTH, Windowing, WindowReader, stratified_rows, window_reader
from shoal.numerics.moments import COUNT, MEAN, SCATTER

EXAMPLES = 3  # Sequences searched for patterns. Each costs a search for neighbours.
PROBE_CELLS = 1 << 14  # Values, over all columns, that autocorrelations are measured on.
# Every short lag, then half an octave apart.
LAGS = np.unique(np.r_[0:8, np.rint(2 ** np.arange(3, 13, 0.5))]).astype(np.int64)
MOST_COLUMNS = 6  # Windows are taken from those with the clearest patterns.
LEAST_LENGTH = 160  # A shorter sequence has too few windows to link.
LEAST_CORRELATION = 0.2  # A weaker autocorrelation is no pattern.
HALF_LIVES = 16  # A pattern must fit this many in a segment, which is about three cycles. Slower is drift.
HALF_LIFE_IN_VALUES = 16  # The stride keeps a pattern's half-life to about this many of a window's values.
PULSES = 12  # This many brief level segments may be one pattern.
PULSE_HALF_LIVES = 64  # Pulses come and go far more often than levels shift.
CLEAR_STEP = 3.0  # In deviations of what the levels leave over.
CLEAR_SEPARATION = 0.1  # What a boundary that the levels miss needs to count.
STRONG_SEPARATION = 0.4  # What a pattern needs to win beside columns that step or drift.
STEPPED_SHARE = 0.3  # Levels explain at least this much of a stepped column's variance.
FLAT_SHARE = 0.05  # They explain less than this of a column without steps.


@record
class Autocorrelation:
    """Of the residual: what the levels of one sequence leave over. Each array has an entry per column."""

    level_edges: np.ndarray
    levels: np.ndarray  # (segments, columns) in deviations of the leftover
    centre: np.ndarray
    scale: np.ndarray
    correlation: np.ndarray  # the strongest at a short lag; 0 if it may be chance
    half_life: np.ndarray  # the lag at which correlation has halved
    oscillates: np.ndarray  # whether correlation turns negative, as it does in a cycle and not in slow noise
    explained: np.ndarray  # the share of the variance that the levels explain

    @property
    def stepped(self) -> np.ndarray:
        return self.explained > STEPPED_SHARE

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


def _autocorrelation(read: WindowReader, cells: Cells, edges: np.ndarray, seed: int) -> Autocorrelation:
    length = edges[-1] - edges[0]
    columns = cells.values.shape[2]
    segments = pool(cells, edges)
    whole = pool(cells, edges[[0, -1]])[0]
    counts = np.maximum(whole[COUNT], 1)
    within = segments[:, SCATTER].sum(axis=0) / counts + LEAST_VARIANCE
    total = whole[SCATTER] / counts + LEAST_VARIANCE
    levels = np.where(segments[:, COUNT] > 0, segments[:, MEAN] - whole[MEAN], 0) / np.sqrt(within)

    rows = stratified_rows(edges, int(np.clip(PROBE_CELLS // columns, 512, 4096)), seed)
    lags = LAGS[: LAGS.searchsorted(max(length // 4, 1), side="right")]
    owners = edges[1:].searchsorted(rows[:, None] + lags, side="right")
    means = np.vstack([segments[:, MEAN], np.full(columns, np.nan)], dtype=np.float32)  # NaN past the end
    correlations, known = _correlate(read(rows, lags, edges) - means[owners].transpose(0, 2, 1))

    strongest = np.abs(correlations[:, :8]).max(axis=1)
    significant = (strongest > np.maximum(LEAST_CORRELATION, 4 / np.sqrt(known))) & (2 * known > len(rows))
    strongest[~significant] = 0
    halved = correlations < np.maximum(correlations[:, :1], LEAST_CORRELATION) / 2
    half_life = np.where(halved.any(axis=1), lags[1:][halved.argmax(axis=1)], length)
    oscillates = np.min(correlations, axis=1, where=lags[1:] <= 8 * half_life[:, None], initial=0) < -0.1
    return Autocorrelation(
        edges, levels, whole[MEAN], np.sqrt(total), strongest, half_life, oscillates, 1 - within / total
    )


def _pulsing(residual: Autocorrelation) -> bool:
    """Whether the level segments may be the pulses of a pattern: many, short, not plain steps in noise."""
    lengths = np.diff(residual.level_edges)
    ragged = residual.correlation.any() or np.quantile(lengths, 0.2) <= 2 * SHORTEST
    return bool(len(lengths) >= PULSES and np.median(lengths) < WIDTH and ragged)


def measure_autocorrelations(
    readings: Blocks[Readings], examples: list[Cells], level_edges: list[np.ndarray], *, seed: int
) -> list[Autocorrelation]:
    read = window_reader(readings)
    residuals = []
    for cells, edges in zip(examples[:EXAMPLES], level_edges, strict=False):
        residual = _autocorrelation(read, cells, edges, seed)
        if _pulsing(residual):
            pulses = _autocorrelation(read, cells, edges[[0, -1]], seed)
            recurring = pulses.patterned & (pulses.half_life * PULSE_HALF_LIVES <= edges[-1] - edges[0])
            if recurring[residual.stepped].all():
                residual = pulses
        residuals.append(residual)
    return residuals


def choose_windowing(residuals: list[Autocorrelation], *, forced: bool) -> Windowing | None:
    """How to look for patterns; None if no column has any."""
    patterned = 2 * np.mean([residual.patterned for residual in residuals], axis=0) >= 1
    if not (patterned.any() or forced):
        return None
    centre, scale, correlation, half_life = np.median(
        [(residual.centre, residual.scale, residual.correlation, residual.half_life) for residual in residuals], axis=0
    )
    varying = scale >= min(scale.max(), 2 * LEAST_VARIANCE**0.5)
    columns = np.flatnonzero(patterned if patterned.any() else varying)
    columns = np.sort(columns[np.argsort(-correlation[columns], kind="stable")[:MOST_COLUMNS]])
    stride = int(np.median(half_life[columns]) // HALF_LIFE_IN_VALUES) if patterned.any() else 1
    return Windowing(columns, centre[columns], scale[columns], max(stride, 1))


def link_patterns(
    readings: Blocks[Readings], residuals: list[Autocorrelation], windowing: Windowing, *, seed: int
) -> list[Links]:
    """Link each example's windows. Links across a clear step count for little, so steps part patterns too."""
    read = window_reader(readings)
    linked = []
    for residual in residuals:
        edges = bin_edges(residual.level_edges)
        owners = residual.level_edges[1:-1].searchsorted((edges[:-1] + edges[1:]) // 2, side="right")
        steps = cdist(residual.levels[owners], residual.levels[owners], "chebyshev")
        linked.append(link_windows(read, edges, windowing, 1 / (1 + (steps / CLEAR_STEP) ** 4), seed))
    return linked


def _prefers_pattern(residual: Autocorrelation, links: Links) -> bool:
    scores, splits = split_patterns(links, MOST_FOUND, 1)
    edges = splits[np.argmax(scores)]
    tolerance = max(2 * np.diff(links.edges).max(), WIDTH * links.spacing / 2)
    shared = np.abs(np.subtract.outer(edges[1:-1], residual.level_edges[1:-1])) <= tolerance
    new_separation = separations(links, edges)[~shared.any(axis=1)].max(initial=0)
    cycles = residual.oscillates[residual.patterned].any()
    # A sensor log has steps in plain noise, or columns that step or drift beside those with a pattern.
    others = ~residual.patterned & (residual.stepped | (residual.correlation > 0))
    if others.any() or residual.stepped.any():
        least = CLEAR_SEPARATION if cycles and not others.any() else STRONG_SEPARATION
        keeps_steps = 2 * shared.any(axis=0).sum() >= shared.shape[1]
        return bool(new_separation > least and keeps_steps)
    # The spread of a cycle swells and ebbs by chance, so levels that differ in nothing else are not trusted.
    nothing_lost = len(edges) >= len(residual.level_edges) or residual.explained.max() < FLAT_SHARE
    return bool(new_separation > CLEAR_SEPARATION or (cycles and nothing_lost))


def prefer_pattern(residuals: list[Autocorrelation], linked: list[Links]) -> bool:
    """Whether, in most examples, patterns show changes that levels miss, or there is nothing but cycles."""
    return 2 * sum(map(_prefers_pattern, residuals, linked)) > len(linked)
