"""Splits a few example sequences, by their levels or by their patterns."""

from dataclasses import dataclass, replace

import numpy as np

from shoal.counts import MAX_CLUSTERS
from shoal.engine.blocks import Blocks
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.methods.ordered_fcm import choice, levels
from shoal.methods.ordered_fcm.cells import (
    CellRule,
    Cells,
    cells_per_sequence,
    each_sequence,
    summarise_sequences,
)
from shoal.methods.ordered_fcm.episodes import MANY, Episodes, as_episodes, find_episodes
from shoal.methods.ordered_fcm.patterns import MOST_FOUND, Links, drop_gradual, split_patterns
from shoal.methods.ordered_fcm.ramps import find_corners, find_ramps
from shoal.methods.ordered_fcm.ranking import rank_sequences
from shoal.methods.ordered_fcm.readings import Calibration, Readings, measure_scales, read_sequences
from shoal.methods.ordered_fcm.windows import Windowing
from shoal.methods.sequences import Sequences
from shoal.notes import Note

EXAMPLES = 21  # Sequences that phases are learnt from: enough for a steady median.
SPARE_COUNTS = 8  # Counts scored beyond the greedy split's.


@dataclass(frozen=True)
class Analysis:
    """All that does not depend on the number of phases."""

    calibration: Calibration
    readings: Blocks[Readings]
    rule: CellRule
    cells: Blocks[Cells]
    examples: list[Cells]
    level_costs: list[levels.LevelCost]
    windowing: Windowing | None = None
    linked: list[Links] | None = None  # None when phases are told by level, slope and spread
    episodes: Episodes | None = None


@record
class InitialSplit:
    scores: np.ndarray  # for each count from 1
    splits: list[np.ndarray]  # the edges in each example that can hold the count
    examples: list[int]
    own_splits: list[np.ndarray]  # each example's best, whatever its count


def shortest_segment(count: int | None, min_length: int | None) -> int:
    return min_length or (1 if count else levels.SHORTEST)


def choose_examples(offsets: np.ndarray, ranking: np.ndarray) -> np.ndarray:
    """The first sequences as ranked, passing over short ones, which may have been stopped early."""
    lengths = np.diff(offsets)[ranking]
    return ranking[lengths >= 0.6 * np.quantile(lengths[lengths > 0], 0.75, method="higher")][:EXAMPLES]


def collect_examples(cells: Blocks[Cells], offsets: np.ndarray, ranking: np.ndarray) -> list[Cells]:
    return list(each_sequence(cells, offsets, choose_examples(offsets, ranking)))


def fit_level_costs(
    examples: list[Cells], noise: np.ndarray, sloped: np.ndarray, *, shortest: int
) -> list[levels.LevelCost]:
    return [levels.fit_level_cost(cells, noise, sloped, shortest) for cells in examples]


def add_slopes(
    examples: list[Cells], flat: list[levels.LevelCost], noise: np.ndarray, *, shortest: int
) -> list[levels.LevelCost]:
    """The costs with a slope in each column that ramps in most examples."""
    corners, bent = zip(*(find_corners(*one, noise) for one in zip(examples, flat, strict=True)), strict=True)
    straight = [find_ramps(*one, noise, shortest) for one in zip(examples, flat, strict=True)]
    sloped = 2 * np.sum(np.array(straight) | bent, axis=0) > len(examples)
    if not sloped.any():
        return flat
    return [
        levels.fit_level_cost(cells, noise, sloped, shortest, own) for cells, own in zip(examples, corners, strict=True)
    ]


def _by_pattern(found: Analysis, run: Runner, *, forced: bool, seed: int) -> Analysis | None:
    level_edges = [level_cost.edges for level_cost in found.level_costs]
    residuals = run(choice.measure_autocorrelations, found.readings, found.examples, level_edges, seed=seed)
    windowing = choice.choose_windowing(residuals, forced=forced)
    if windowing is None:
        return None
    linked = run(choice.link_patterns, found.readings, residuals, windowing, seed=seed)
    preferred = forced or run(choice.prefer_pattern, residuals, linked)
    return replace(found, windowing=windowing, linked=linked) if preferred else None


def analyse(
    sequences: Sequences, run: Runner, *, features: str, counted: bool, min_length: int | None, seed: int
) -> Analysis:
    """`counted` says that the number of phases is given."""
    offsets, shortest = sequences.offsets, min_length or levels.SHORTEST
    ranking = rank_sequences(sequences, run)
    calibration = measure_scales(sequences, ranking, run)
    readings, noise = read_sequences(sequences, calibration, run), calibration.noise
    rule = CellRule(cells_per_sequence(len(offsets) - 1))
    cells = summarise_sequences(readings, offsets, noise, run, rule=rule)
    examples = run(collect_examples, cells, offsets, ranking)
    flat = run(fit_level_costs, examples, noise, np.zeros(len(noise), bool), shortest=shortest)
    found = Analysis(calibration, readings, rule, cells, examples, flat)
    if features != "pattern" and not counted:
        episodes = run(find_episodes, readings, examples[0], flat[0], noise, shortest=shortest)
        if episodes is not None:
            return replace(found, episodes=episodes)
    if features != "level" and (by_pattern := _by_pattern(found, run, forced=features == "pattern", seed=seed)):
        return by_pattern
    if not counted and len(flat[0].edges) > MANY:
        return replace(found, episodes=as_episodes(examples[0], flat[0], int(np.ptp(examples[0].edges))))
    return replace(found, level_costs=run(add_slopes, examples, flat, noise, shortest=shortest))


def _agree(found: list[tuple[np.ndarray, list[np.ndarray]]], count: int | None) -> InitialSplit:
    """Score each count by the median over the examples, and take the splits for the best or the given one."""
    most = min(len(scores) for scores, _ in found)
    scores = np.median([scores[:most] for scores, _ in found], axis=0)
    count = count or int(np.argmax(scores)) + 1
    own = [splits[np.argmax(scores)] for scores, splits in found]
    able = [index for index, (_, splits) in enumerate(found) if len(splits) >= count]
    return InitialSplit(scores, [found[index][1][count - 1] for index in able], able, own)


def split_by_level(
    examples: list[Cells], level_costs: list[levels.LevelCost], *, count: int | None, min_length: int | None
) -> InitialSplit:
    greedy = int(np.median([len(level_cost.edges) + len(level_cost.corners) for level_cost in level_costs]))
    most = min(count or greedy, MAX_CLUSTERS - SPARE_COUNTS) + SPARE_COUNTS
    shortest = shortest_segment(count, min_length)
    found = []
    for cells, level_cost in zip(examples, level_costs, strict=True):
        scores, splits = levels.split_levels(cells, level_cost, most, shortest)
        found.append(levels.keep_corners(level_cost, levels.discount_ramps(cells, level_cost, scores, splits), splits))
    return _agree(found, count)


def split_by_pattern(linked: list[Links], *, count: int | None, min_length: int | None) -> InitialSplit:
    found = [split_patterns(links, max(count or 0, MOST_FOUND), min_length or 1) for links in linked]
    return _agree(
        found if count else [drop_gradual(links, *own) for links, own in zip(linked, found, strict=True)], count
    )


def find_initial_split(found: Analysis, run: Runner, *, count: int | None, min_length: int | None) -> InitialSplit:
    if found.linked is None:
        start = run(split_by_level, found.examples, found.level_costs, count=count, min_length=min_length)
    else:
        start = run(split_by_pattern, found.linked, count=count, min_length=min_length)
    if not start.splits:
        advice = "" if found.linked is None else " by pattern: set features=level"
        raise InputError(f"{count} segments were asked for, but only {len(start.scores)} can be told apart{advice}")
    return start


def method_note(found: Analysis) -> Note:
    means, columns = "level and spread", len(found.calibration.scale)
    if found.windowing is not None:
        means = f"pattern, in {len(found.windowing.columns)} of {columns} column(s)"
    elif sloped := int(found.level_costs[0].sloped.sum()):
        means += f", and by slope in {sloped} of {columns} column(s)"
    return Note("method", f"Phases were told apart by {means}.")
