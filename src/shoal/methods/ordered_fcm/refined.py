"""The order of the refined variant's steps.

A few example sequences are split, phases are learnt from them, and then every sequence is aligned to those
phases. That last part is all of `predict`, so a fit and a prediction cannot disagree.
"""

from dataclasses import dataclass, replace

import numpy as np

from shoal.counts import MAX_CLUSTERS
from shoal.engine.blocks import Blocks, block_starts
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.methods.ordered_fcm import choice, levels, sweeps
from shoal.methods.ordered_fcm import exemplars as matching
from shoal.methods.ordered_fcm import phases as learning
from shoal.methods.ordered_fcm.cells import (
    CellRule,
    Cells,
    cell_widths,
    cells_per_sequence,
    each_sequence,
    summarise_sequences,
)
from shoal.methods.ordered_fcm.patterns import MOST_FOUND, Links, drop_gradual, split_patterns
from shoal.methods.ordered_fcm.ranking import rank_sequences
from shoal.methods.ordered_fcm.readings import Calibration, Readings, measure_scales, read_sequences
from shoal.methods.ordered_fcm.windows import Windowing
from shoal.methods.results import Metric, ranked
from shoal.methods.sequences import PhaseFit, Sequences, list_segments
from shoal.notes import Note

EXAMPLES = 21  # Sequences that phases are learnt from: enough for a steady median.
SPARE_COUNTS = 8  # Counts scored beyond the greedy split's.


@record
class PhaseModel:
    calibration: Calibration
    phases: learning.PhaseParameters
    exemplars: matching.Exemplars | None  # None when phases are told by level and spread
    cells: CellRule
    fuzzifier: float
    shortest: int
    skip_cost: float  # Of leaving a phase out of a sequence.

    @property
    def count(self) -> int:
        return len(self.phases.means)

    @property
    def columns(self) -> int:
        return len(self.calibration.scale)


@dataclass(frozen=True)
class Analysis:
    """All that does not depend on the number of phases."""

    calibration: Calibration
    readings: Blocks[Readings]
    cells: Blocks[Cells]
    examples: list[Cells]
    level_costs: list[levels.LevelCost]
    windowing: Windowing | None = None
    linked: list[Links] | None = None  # None when phases are told by level and spread


@record
class InitialSplit:
    scores: np.ndarray  # for each count from 1
    splits: list[np.ndarray]  # the edges in each example that can hold the count
    examples: list[int]


def shortest_segment(count: int | None, min_length: int | None) -> int:
    return min_length or (1 if count else levels.SHORTEST)


def choose_examples(offsets: np.ndarray, ranking: np.ndarray) -> np.ndarray:
    """The first sequences as ranked, passing over short ones, which may have been stopped early."""
    lengths = np.diff(offsets)[ranking]
    return ranking[lengths >= 0.6 * np.quantile(lengths[lengths > 0], 0.75, method="higher")][:EXAMPLES]


def collect_examples(cells: Blocks[Cells], offsets: np.ndarray, ranking: np.ndarray) -> list[Cells]:
    return list(each_sequence(cells, offsets, choose_examples(offsets, ranking)))


def fit_level_costs(examples: list[Cells], noise: np.ndarray, *, shortest: int) -> list[levels.LevelCost]:
    return [levels.fit_level_cost(cells, noise, shortest) for cells in examples]


def analyse(sequences: Sequences, run: Runner, *, features: str, min_length: int | None, seed: int) -> Analysis:
    offsets = sequences.offsets
    ranking = rank_sequences(sequences, run)
    calibration = measure_scales(sequences, ranking, run)
    readings = read_sequences(sequences, calibration, run)
    rule = CellRule(cells_per_sequence(len(offsets) - 1))
    cells = summarise_sequences(readings, offsets, calibration.noise, run, rule=rule)
    examples = run(collect_examples, cells, offsets, ranking)
    level_costs = run(fit_level_costs, examples, calibration.noise, shortest=min_length or levels.SHORTEST)
    by_level = Analysis(calibration, readings, cells, examples, level_costs)
    if features == "level":
        return by_level
    level_edges = [level_cost.edges for level_cost in level_costs]
    residuals = run(choice.measure_autocorrelations, readings, examples, level_edges, seed=seed)
    windowing = choice.choose_windowing(residuals, forced=features == "pattern")
    if windowing is None:
        return by_level
    linked = run(choice.link_patterns, readings, residuals, windowing, seed=seed)
    if features == "pattern" or run(choice.prefer_pattern, residuals, linked):
        return replace(by_level, windowing=windowing, linked=linked)
    return by_level


def _agree(found: list[tuple[np.ndarray, list[np.ndarray]]], count: int | None) -> InitialSplit:
    """Score each count by the median over the examples, and take the splits for the best or the given one."""
    most = min(len(scores) for scores, _ in found)
    scores = np.median([scores[:most] for scores, _ in found], axis=0)
    count = count or int(np.argmax(scores)) + 1
    able = [index for index, (_, splits) in enumerate(found) if len(splits) >= count]
    return InitialSplit(scores, [found[index][1][count - 1] for index in able], able)


def split_by_level(
    examples: list[Cells], level_costs: list[levels.LevelCost], *, count: int | None, min_length: int | None
) -> InitialSplit:
    greedy = int(np.median([len(level_cost.edges) for level_cost in level_costs]))
    most = min(count or greedy, MAX_CLUSTERS - SPARE_COUNTS) + SPARE_COUNTS
    shortest = shortest_segment(count, min_length)
    found = []
    for cells, level_cost in zip(examples, level_costs, strict=True):
        if count:
            level_cost = replace(level_cost, weights=level_cost.detecting_weights)
        scores, splits = levels.split_levels(cells, level_cost, most, shortest)
        found.append((levels.discount_ramps(cells, level_cost, scores, splits), splits))
    return _agree(found, count)


def split_by_pattern(linked: list[Links], *, count: int | None, min_length: int | None) -> InitialSplit:
    found = [split_patterns(links, max(count or 0, MOST_FOUND), min_length or 1) for links in linked]
    return _agree(found if count else [drop_gradual(links, *own) for links, own in zip(linked, found, strict=True)], count)


def find_initial_split(found: Analysis, run: Runner, *, count: int | None, min_length: int | None) -> InitialSplit:
    if found.linked is None:
        start = run(split_by_level, found.examples, found.level_costs, count=count, min_length=min_length)
    else:
        start = run(split_by_pattern, found.linked, count=count, min_length=min_length)
    if not start.splits:
        advice = "" if found.linked is None else " by pattern: set features=level"
        raise InputError(f"{count} segments were asked for, but only {len(start.scores)} can be told apart{advice}")
    return start


def evidence(found: Analysis, start: InitialSplit, count: int | None) -> tuple[list[Metric], list[Note]]:
    means = "level and spread"
    if found.windowing is not None:
        means = f"pattern, in {len(found.windowing.columns)} of {len(found.calibration.scale)} column(s)"
    metrics = [] if count else ranked("count_score", start.scores)
    return metrics, [Note("method", f"Phases were told apart by {means}.")]


def fit_phases(
    sequences: Sequences,
    found: Analysis,
    start: InitialSplit,
    run: Runner,
    *,
    fuzzifier: float,
    shortest: int,
    seed: int,
) -> PhaseFit[PhaseModel]:
    exemplars = None
    if found.windowing is None:
        examples = [found.examples[index] for index in start.examples]
        level_costs = [found.level_costs[index] for index in start.examples]
        phases = run(learning.learn_levels, examples, level_costs, start.splits, shortest=shortest)
    else:
        phases, exemplars = run(matching.learn_patterns, found.readings, start.splits, found.windowing, seed=seed)
    cells = CellRule(cells_per_sequence(len(sequences.offsets) - 1))
    skip_cost = learning.SKIP_COST if exemplars is None else -matching.LEAST_VOTES
    model = PhaseModel(found.calibration, phases, exemplars, cells, fuzzifier, shortest, skip_cost)
    fit = _assign(model, sequences.offsets, found.readings, found.cells, run)
    if len(np.unique(fit.segments.phase)) < len(phases.means):  # Each phase asked for must occur.
        fit = _assign(
            replace(model, skip_cost=learning.PROHIBITIVE_COST), sequences.offsets, found.readings, found.cells, run
        )
    return fit


def predict_phases(model: PhaseModel, sequences: Sequences, run: Runner) -> PhaseFit[PhaseModel]:
    return _assign(model, sequences.offsets, read_sequences(sequences, model.calibration, run), None, run)


def _assign(
    model: PhaseModel, offsets: np.ndarray, readings: Blocks[Readings], cells: Blocks[Cells] | None, run: Runner
) -> PhaseFit[PhaseModel]:
    phases, shortest = model.phases, model.shortest
    if model.exemplars is None:
        if cells is None:
            cells = summarise_sequences(readings, offsets, model.calibration.noise, run, rule=model.cells)
        costed = run.map(learning.cost_cells, cells, phases)
        bounds = run(learning.align_levels, costed, offsets, shortest=shortest, skip_cost=model.skip_cost)
        tolerance = 2 * (cell_widths(offsets, model.cells.count) - 1)
    else:
        bounds = run(
            matching.align_patterns,
            readings,
            offsets,
            model.exemplars,
            count=model.count,
            shortest=shortest,
            skip_cost=model.skip_cost,
        )
        tolerance = matching.boundary_tolerance(np.diff(offsets), model.exemplars.windowing, model.exemplars.bins)
    frames, now = sweeps.frame_boundaries(bounds, tolerance)
    weighed = run.map(sweeps.weigh_boundaries, readings, offsets, frames, now, phases)
    bounds = run(sweeps.place_boundaries, weighed, bounds, frames, now, shortest=shortest)
    halves = sweeps.halve_segments(bounds)
    starts = block_starts(readings)
    swept = run.map(sweeps.sweep_halves, readings, offsets, halves, phases, fuzzifier=model.fuzzifier)
    transitions = run(sweeps.find_transitions, swept, halves)
    memberships = run.map(sweeps.share_samples, swept, starts, transitions)
    return PhaseFit(
        model,
        run.map(sweeps.assign_samples, swept, memberships, starts, halves),
        segments=list_segments(bounds, sweeps.transition_zones(bounds, transitions)),
        memberships=memberships,
    )
