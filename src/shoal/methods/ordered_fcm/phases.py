"""What each phase looks like. Learns levels from split examples, and says what any cell would cost in each."""

from dataclasses import replace

import numpy as np

from shoal.engine.records import record
from shoal.methods.ordered_fcm.cells import Cells, pool
from shoal.methods.ordered_fcm.dynamic_programs import align
from shoal.methods.ordered_fcm.levels import LevelCost
from shoal.methods.ordered_fcm.ramps import PLAIN_RISE, rises

ROUNDS = 4  # Of aligning the examples and learning the phases again.
SKIP_COST = 4.0  # Of leaving a phase out of a sequence: about one sample two deviations astray.
PLAIN_STEP = 3.0  # In deviations within the phases.
STAIR = 1.5  # A ramp is modelled by stairs of about this many deviations,
MOST_STAIRS = 48  # or by this many,
LEAST_TREAD = 3  # of at least this many samples.
PROHIBITIVE_COST = 1e9  # A cost of skipping that only a sequence too short for all phases will pay.


@record
class PhaseParameters:
    """A reading is its phase's mean, plus `coefficients` times its neighbours' deviations, plus noise."""

    means: np.ndarray  # (phases, columns)
    coefficients: np.ndarray  # (phases, columns, lags); no lags for levels
    variances: np.ndarray  # (phases, columns) of the noise, with `floors` added
    floors: np.ndarray  # (columns,)
    weights: np.ndarray  # (columns,)
    # What it costs to move a boundary across its whole frame. A little settles ties.
    move_cost: float = 1e-3
    tail: float = 16.0  # A squared deviation beyond this adds only its logarithm.
    usual: float = 2.0  # A sample within this many times its phase's mean squared distance is plainly its own.
    far: float = 100.0  # So is one this many times nearer to it, in squares, than to the other phase.


def deviance(squares: np.ndarray, variances: np.ndarray, floors: np.ndarray, tail: float) -> np.ndarray:
    """Twice the negative log-likelihood of a squared error: Gaussian, with a long tail."""
    ratios = (squares + floors) / variances
    return np.log(variances) + np.minimum(ratios, tail) + tail * np.log(np.maximum(ratios / tail, 1))


def weighted_sum(costs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights @ costs` for (columns, n) costs. BLAS would round by place, and so settle ties by it."""
    total = np.zeros(costs.shape[1])
    for column, weight in zip(costs, weights, strict=True):
        total += weight * column
    return total


def cost_cells(cells: Cells, phases: PhaseParameters) -> Cells:
    """What each cell would cost in each phase."""
    counts, means, scatters = np.ascontiguousarray(cells.values.transpose(1, 2, 0))
    spreads = scatters / np.maximum(counts, 1)
    floors = phases.floors[:, None]
    costs = []
    for mean, variance in zip(phases.means, phases.variances, strict=True):
        deviances = deviance(spreads + (means - mean[:, None]) ** 2, variance[:, None], floors, phases.tail)
        costs.append(weighted_sum(counts * deviances, phases.weights))
    return Cells(cells.edges, np.column_stack(costs))


def _quantile(values: np.ndarray, known: np.ndarray, share: float, fallback: np.ndarray) -> np.ndarray:
    """Over the examples in which the value is known. One odd example among several cannot move it."""
    ordered = np.sort(np.where(known, values, np.inf), axis=0)
    counts = known.sum(axis=0)
    ranks = np.array([share * np.maximum(counts - 1, 0), counts // 2]).astype(np.int64)
    return np.where(counts > 0, np.take_along_axis(ordered, ranks, axis=0).max(axis=0), fallback)


def _shared_moments(moments: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and variances from (examples, phases, 3, columns), or those given where there is no reading."""
    counts, means, scatters = moments.transpose(2, 0, 1, 3)
    centres = _quantile(means, counts > 0, 0.5, mean)
    errors = scatters / np.maximum(counts, 1) + (means - centres) ** 2
    # Wide enough for a minority of batches that run at a level of their own.
    return centres, _quantile(errors, counts > 0, 0.9, variance)


def count_stairs(climbs: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """For phases that rise by (phases, columns) `climbs` deviations in (phases,) `lengths` samples."""
    steepest = np.abs(climbs).max(axis=1)
    stairs = np.where(steepest > PLAIN_RISE, np.minimum(steepest // STAIR, lengths // LEAST_TREAD), 1)
    return stairs.clip(1, MOST_STAIRS).astype(np.int64)


def cut_stairs(edges: np.ndarray, stairs: np.ndarray) -> np.ndarray:
    """The edges with each segment cut evenly into its number of `stairs`."""
    return np.rint(np.interp(np.arange(stairs.sum() + 1), np.r_[0, stairs.cumsum()], edges)).astype(np.int64)


def level_parameters(
    means: np.ndarray, variances: np.ndarray, owners: np.ndarray, weights: np.ndarray, floors: np.ndarray
) -> PhaseParameters:
    """A phase's stairs share one variance, since each has few samples."""
    shared = np.add.reduceat(variances, np.flatnonzero(np.diff(owners, prepend=-1))) / np.bincount(owners)[:, None]
    return PhaseParameters(means, np.empty((*means.shape, 0)), shared[owners] + floors, floors, weights)


def learn_levels(
    examples: list[Cells], level_costs: list[LevelCost], splits: list[np.ndarray], *, shortest: int
) -> tuple[PhaseParameters, np.ndarray]:
    """Each piece's level and spread, and its phase. Several examples are aligned to them in turn, to agree."""
    weights, floors = np.median([(cost.weights, cost.floors) for cost in level_costs], axis=0)
    wholes = np.array([pool(cells, cells.edges[[0, -1]]) for cells in examples])
    overall = _shared_moments(wholes, np.zeros(1), np.zeros(1))
    climbs = np.median(list(map(rises, examples, level_costs, splits)), axis=0)
    stairs = count_stairs(climbs, np.median(np.diff(splits), axis=0))
    owners, splits = np.arange(len(stairs)).repeat(stairs), [cut_stairs(edges, stairs) for edges in splits]

    def describe_phases(splits: list[np.ndarray]) -> PhaseParameters:
        means, variances = _shared_moments(np.array(list(map(pool, examples, splits))), *overall)
        return level_parameters(means, variances, owners, weights, floors)

    phases = describe_phases(splits)
    for _ in range(ROUNDS if len(examples) > 1 else 0):
        costed = [cost_cells(cells, phases) for cells in examples]
        splits = [align(own.values, own.edges, owners, shortest=shortest, skip_cost=PROHIBITIVE_COST) for own in costed]
        phases = describe_phases(splits)
    steps = np.diff(phases.means, axis=0) ** 2 / ((phases.variances[1:] + phases.variances[:-1]) / 2)
    if len(examples) == 1 and (steps.max(axis=1) > PLAIN_STEP**2).all():
        # Levels alone tell the phases apart. With a spread of its own, a phase would swallow a whole ramp.
        # Batches keep theirs, which also say how much each phase differs from batch to batch.
        return replace(phases, variances=np.tile(phases.variances.mean(axis=0), (len(phases.means), 1))), owners
    return phases, owners
