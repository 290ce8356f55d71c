"""Sequences of hundreds of episodes or more, as of a machine that switches on and off.

They need finer cells, and are split greedily: the exact search and the alignment are not linear in the count.
"""

from dataclasses import replace

import numpy as np

from shoal.engine.blocks import Blocks
from shoal.engine.records import record
from shoal.methods.ordered_fcm.cells import CellRule, Cells, cells_per_sequence, each_sequence, pool, summarise_cells
from shoal.methods.ordered_fcm.context import MARGIN
from shoal.methods.ordered_fcm.cuts import Cuts, join_cuts
from shoal.methods.ordered_fcm.levels import LevelCost, boundary_penalty, fit_level_cost, split_greedily
from shoal.methods.ordered_fcm.phases import PhaseParameters, level_parameters
from shoal.methods.ordered_fcm.readings import LEAST_VARIANCE, Readings
from shoal.methods.ordered_fcm.windows import window_reader
from shoal.numerics.moments import COUNT, MEAN, SCATTER

MANY = 200  # Episodes in a sequence.
SAMPLED = 8  # A stretch must show this many, for the whole sequence to be judged by it.
STRETCHES = (1 << 12, 1 << 15, 1 << 18)  # In samples.
CELLS_PER_EPISODE = 6
WHITE = 1.5  # Noise with a lower inflation of level passes for white.


@record
class Episodes:
    """What a stretch of a sequence shows of them."""

    cells: Cells
    cost: LevelCost  # With the penalty for the whole sequence.
    widest: int  # The cells that they need.


def _stretch(readings: Blocks[Readings], span: np.ndarray, length: int, noise: np.ndarray) -> Cells:
    """The cells of the middle of a sequence, counted from 0."""
    start = (span[0] + span[1] - length) // 2
    values = window_reader(readings)(np.array([start]), np.arange(-MARGIN, length + MARGIN), span)[0]
    return summarise_cells(
        Readings(0, np.ascontiguousarray(values)), np.array([0, length]), noise, rule=CellRule(cells_per_sequence(1))
    )


def _steps_in_white_noise(cells: Cells, cost: LevelCost, noise: np.ndarray) -> bool:
    """Whether the split explains most of a column and leaves it white, as no split of a wave would."""
    whole = pool(cells, cells.edges[[0, -1]])[0]
    white = (cost.inflations <= WHITE) & (cost.variances <= 2 * np.maximum(noise**2, LEAST_VARIANCE))
    return bool((white & (whole[SCATTER] > 2 * whole[COUNT] * cost.variances)).any())


def as_episodes(cells: Cells, cost: LevelCost, length: int) -> Episodes:
    """`length` is that of the sequence which the cells are part of."""
    widest = max(int(np.median(np.diff(cost.edges))) // CELLS_PER_EPISODE, 1)
    return Episodes(cells, replace(cost, penalty=boundary_penalty(cells, cost.sloped, length)), widest)


def find_episodes(
    readings: Blocks[Readings], example: Cells, cost: LevelCost, noise: np.ndarray, *, shortest: int
) -> Episodes | None:
    """None unless the example is `MANY` steps in white noise. Its own cells may be too wide to show that."""
    span = example.edges[[0, -1]]
    length = int(span[1] - span[0])
    if len(cost.edges) <= MANY and (cost.variances <= WHITE * noise**2).all():
        return None
    for size in [*(size for size in STRETCHES if 2 * size <= length), length]:
        cells = example if size == length else _stretch(readings, span, size, noise)
        own = cost if size == length else fit_level_cost(cells, noise, cost.sloped, shortest)
        count = len(own.edges) - 1
        if count >= SAMPLED and count * length > MANY * size and _steps_in_white_noise(cells, own, noise):
            return as_episodes(cells, own, length)
    return None


def split_episodes(
    cells: Blocks[Cells], offsets: np.ndarray, terms: PhaseParameters, *, penalty: float, shortest: int
) -> tuple[Cuts, PhaseParameters]:
    """Each episode is a piece of its own. `terms` holds the columns' weights and floors."""
    flat, splits, moments = np.zeros(len(terms.weights), bool), [], []
    for own in each_sequence(cells, offsets, np.flatnonzero(np.diff(offsets))):
        splits.append(split_greedily(own, terms.weights, terms.floors, flat, penalty=penalty, shortest=shortest))
        moments.append(pool(own, splits[-1]))
    pooled, places = np.concatenate(moments), np.concatenate([np.arange(len(own)) for own in moments])
    pieces = np.arange(len(pooled))
    cuts = join_cuts(zip(splits, np.split(pieces, np.flatnonzero(places == 0)[1:]), strict=True), offsets, places)
    variances = pooled[:, SCATTER] / np.maximum(pooled[:, COUNT], 1)
    return cuts, level_parameters(pooled[:, MEAN], variances, pieces, terms.weights, terms.floors)
