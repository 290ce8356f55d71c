"""Learns the refined variant's model from split examples, and assigns every sequence by it."""

from dataclasses import replace

import numpy as np

from shoal.engine.runner import Runner
from shoal.methods.ordered_fcm import exemplars as matching
from shoal.methods.ordered_fcm import phases as learning
from shoal.methods.ordered_fcm import states as recurring
from shoal.methods.ordered_fcm.analysis import Analysis, InitialSplit
from shoal.methods.ordered_fcm.assigning import assign_phases
from shoal.methods.ordered_fcm.cells import cell_widths
from shoal.methods.ordered_fcm.episodes import CELLS_PER_EPISODE
from shoal.methods.ordered_fcm.model import PhaseModel
from shoal.methods.sequences import PhaseFit


def _group(
    found: Analysis, chosen: list[int], splits: list[np.ndarray], states: range, run: Runner, seed: int
) -> list[np.ndarray]:
    """The state of each segment of the `chosen` examples."""
    if found.windowing is not None:
        distances = run(recurring.pattern_distances, found.readings, splits, found.windowing, seed=seed)
        return run(recurring.group_segments, distances, splits, states, by_pattern=True)
    examples, costs = [found.examples[one] for one in chosen], [found.level_costs[one] for one in chosen]
    distances = run(recurring.level_distances, examples, costs, splits)
    return run(recurring.group_segments, distances, splits, states, by_pattern=False)


def fit_phases(
    found: Analysis,
    offsets: np.ndarray,
    start: InitialSplit,
    states: range | None,
    run: Runner,
    *,
    fuzzifier: float,
    shortest: int,
    seed: int,
) -> PhaseFit[PhaseModel]:
    """Phases in a fixed order. With `states`, those that are alike in the first example share a label."""
    owners = labels = np.arange(len(start.splits[0]) - 1)
    if found.windowing is None:
        examples = [found.examples[one] for one in start.examples]
        costs = [found.level_costs[one] for one in start.examples]
        phases, owners = run(learning.learn_levels, examples, costs, start.splits, shortest=shortest)
        exemplars, skip_cost = None, learning.SKIP_COST
    else:
        each = [owners] * len(start.splits)
        phases, exemplars = run(matching.learn_patterns, found.readings, start.splits, each, found.windowing, seed=seed)
        skip_cost = -matching.LEAST_VOTES
    if states is not None:
        [labels] = _group(found, start.examples[:1], start.splits[:1], states, run, seed)
    model = PhaseModel(
        found.calibration, "fixed", phases, owners, labels, exemplars, found.rule, fuzzifier, shortest, skip_cost
    )
    fit = assign_phases(model, offsets, found.readings, found.cells, run)
    if len(np.unique(fit.segments.phase)) < model.count:  # Each phase asked for must occur.
        model = replace(model, change_cost=learning.PROHIBITIVE_COST)
        fit = assign_phases(model, offsets, found.readings, found.cells, run)
    return fit


def fit_states(
    found: Analysis,
    offsets: np.ndarray,
    splits: list[np.ndarray],
    counts: range,
    run: Runner,
    *,
    fuzzifier: float,
    shortest: int,
    seed: int,
) -> PhaseFit[PhaseModel]:
    """States in any order, from a split of each of the first examples."""
    chosen = list(range(len(splits)))
    states = _group(found, chosen, splits, counts, run, seed)
    labels = owners = np.arange(max(own.max() for own in states) + 1)
    # A longer input is to be searched as finely as these were.
    needed = int(np.median(np.concatenate(list(map(np.diff, splits))))) // (2 * CELLS_PER_EPISODE)
    rule = replace(found.rule, widest=min(max(int(cell_widths(offsets, found.rule).max()), needed), found.rule.widest))
    if found.windowing is None:
        costs = found.level_costs[: len(splits)]
        phases, owners = run(recurring.learn_level_states, found.examples[: len(splits)], costs, splits, states)
        exemplars, change_cost = None, float(np.median([cost.penalty for cost in costs]))
    else:
        phases, exemplars = run(matching.learn_patterns, found.readings, splits, states, found.windowing, seed=seed)
        exemplars = replace(exemplars, widest=max(int(np.diff(offsets).max()) // exemplars.probes + 1, needed))
        change_cost = matching.CHANGE_VOTES
    model = PhaseModel(
        found.calibration, "any", phases, owners, labels, exemplars, rule, fuzzifier, shortest, change_cost
    )
    fit = assign_phases(model, offsets, found.readings, None if found.episodes else found.cells, run)
    used = np.isin(labels, fit.segments.label)
    if used.all():
        return fit
    # Labels must have no gaps. In new data, a state that the fit never met goes with the one before it.
    model = replace(model, labels=(used.cumsum() - 1).clip(0))
    return assign_phases(model, offsets, found.readings, None if found.episodes else found.cells, run)


def fit_episodes(
    found: Analysis,
    offsets: np.ndarray,
    states: range | None,
    run: Runner,
    *,
    fuzzifier: float,
    shortest: int,
    seed: int,
) -> PhaseFit[PhaseModel]:
    assert found.episodes is not None
    cells, cost = found.episodes.cells, found.episodes.cost
    rule = replace(found.rule, widest=found.episodes.widest)
    if states is not None:
        sampled = replace(found, rule=rule, examples=[cells], level_costs=[cost])
        return fit_states(
            sampled, offsets, [cost.edges], states, run, fuzzifier=fuzzifier, shortest=shortest, seed=seed
        )
    none, nothing = np.empty(0, np.int64), np.empty((0, len(cost.weights)))
    terms = learning.PhaseParameters(nothing, nothing[..., None][..., :0], nothing, cost.floors, cost.weights)
    unbounded = np.arange(int(np.diff(offsets).max()))
    model = PhaseModel(
        found.calibration, "episodes", terms, none, unbounded, None, rule, fuzzifier, shortest, cost.penalty
    )
    fit = assign_phases(model, offsets, found.readings, None, run)
    return replace(fit, model=replace(model, labels=np.arange(fit.segments.label.max() + 1)))
