"""Each fast path of ordered fuzzy c-means beside its slow reference."""

import numpy as np
import pytest

from references import ordered_fcm as reference
from shoal import OrderedFuzzyCMeans
from shoal.datasets.sequences import level_shifts
from shoal.engine.blocks import Blocks, Rows
from shoal.engine.runner import Runner
from shoal.methods.ordered_fcm import levels
from shoal.methods.ordered_fcm.cells import CellRule, Cells, pool, summarise_cells
from shoal.methods.ordered_fcm.dynamic_programs import align, best_splits, follow, space_out
from shoal.methods.ordered_fcm.readings import SPIKE, Calibration, read_sequences
from shoal.methods.ordered_fcm.windows import find_alike, window_reader
from shoal.methods.sequences import Sequences

SEEDS = range(5)


def readings_of(values, cuts=(), noise=1e9):
    parts, ones = np.split(values, cuts), np.ones(values.shape[1])
    samples = Blocks([Rows(part) for part in parts], [len(part) for part in parts])
    calibration = Calibration(0 * ones, ones, noise * ones, np.inf * ones, -np.inf * ones)
    return read_sequences(Sequences(samples, np.array([0, len(values)])), calibration, Runner())


def single_sample_cells(values):
    known = ~np.isnan(values)
    return Cells(np.arange(len(values) + 1), np.stack([known, np.nan_to_num(values), 0 * known], axis=1))


@pytest.mark.parametrize("fuzzifier", [1, 1.5, 2, 3])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_patent_variant_equals_recomputing_the_objective_at_each_move(fuzzifier, seed):
    values, _ = level_shifts([9, 22, 12, 15][: 2 + seed % 3], columns=1 + seed % 2, noise=0.5, seed=seed)
    count = 2 + seed % 3
    bounds, memberships, history = reference.patent(values, count, fuzzifier)
    model = OrderedFuzzyCMeans(count, fuzzifier, variant="patent").fit(values)
    objective = [metric.value for metric in model.metrics_]
    assert model.boundaries_.tolist() == bounds[1:-1]
    np.testing.assert_allclose(model.memberships_.toarray(), memberships, atol=2e-6)
    np.testing.assert_allclose(model.model_.centres, reference.objective(values, memberships, fuzzifier)[1])
    np.testing.assert_allclose([objective[0], objective[-1]], [history[0], history[-1]])
    assert (np.diff(objective) <= 0).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_best_splits_equal_trying_all(seed):
    costs = np.random.default_rng(seed).normal(size=(10, 10))
    for count, (total, edges) in enumerate(zip(*best_splits(costs, 12), strict=True), 1):
        lowest, best = reference.best_split(lambda start, stop: costs[stop, start], 9, count)
        assert (total, edges.tolist()) == (pytest.approx(lowest), best)


@pytest.mark.parametrize("shortest", [1, 4])
@pytest.mark.parametrize("seed", SEEDS)
def test_alignment_equals_trying_all(shortest, seed):
    rng = np.random.default_rng(seed)
    costs, edges = rng.normal(size=(9, 4)), rng.integers(1, 4, 10).cumsum()
    expected = reference.best_alignment(costs, edges, shortest, 0.5)
    assert align(costs, edges, np.arange(4), shortest=shortest, skip_cost=0.5).tolist() == expected.tolist()


def test_spacing_out_moves_only_what_it_must():
    assert space_out(np.array([10, 11, 11, 25, 39, 40]), 3).tolist() == [10, 13, 16, 25, 37, 40]


@pytest.mark.parametrize("seed", SEEDS)
def test_following_states_equals_trying_all(seed):
    costs, owners = np.random.default_rng(seed).normal(size=(6, 4)), np.array([0, 1, 1, 2])
    assert follow(costs, owners, change_cost=0.7).tolist() == reference.best_path(costs, owners, 0.7)


@pytest.mark.parametrize("sloped", [[False] * 3, [True, False, True]])
@pytest.mark.parametrize("seed", SEEDS)
def test_level_searches_equal_costs_taken_from_the_samples(seed, sloped):
    values, _ = level_shifts([4, 5, 4], columns=3, seed=seed)
    values[[2, 7], [0, 1]] = np.nan
    cells, weights, floors = single_sample_cells(values), np.array([1, 0.5, 2]), np.array([0.1, 0.3, 0.05])
    sloped = np.array(sloped)

    def cost(start, stop):
        return reference.level_cost(values[start:stop], weights, floors, sloped)

    inner, savings = levels.rank_edges(cells, weights, floors, sloped, 1)
    np.testing.assert_allclose(np.c_[inner, savings][::-1], reference.greedy_removals(cost, 13), atol=1e-9)
    terms = levels.LevelCost(weights, floors, 2, [0, 13], sloped, floors, weights, inner[:0])
    scores, splits = levels.split_levels(cells, terms, 4, 1)
    for count in range(1, 5):
        lowest, best = reference.best_split(cost, 13, count)
        assert splits[count - 1].tolist() == best
        assert scores[count - 1] == pytest.approx(cost(0, 13) - lowest - 2 * (count - 1))


def test_pooled_cells_hold_the_moments_of_their_samples():
    values = np.random.default_rng(0).normal(5, 1, (500, 2)).astype(np.float32)
    values[::7, 0] = np.nan
    cells = summarise_cells(readings_of(values)[0], np.array([0, 180, 500]), np.ones(2), rule=CellRule(8))
    for moments, part in zip(pool(cells, np.array([0, 180, 500])), np.split(values, [180]), strict=True):
        counts = (~np.isnan(part)).sum(axis=0)
        expected = [counts, np.nanmean(part, axis=0), counts * np.nanvar(part, axis=0)]
        np.testing.assert_allclose(moments, expected, rtol=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_trimming_spikes_equals_a_running_median_wherever_blocks_are_cut(seed):
    values = np.random.default_rng(seed).standard_cauchy((300, 1))
    blocks = readings_of(values, [1, 40, 43, 44, 200], noise=0.5)
    trimmed = np.concatenate([block.values[0] for block in blocks])
    np.testing.assert_allclose(trimmed, reference.trim_spikes(values[:, 0], 0.5, SPIKE), rtol=1e-6)


def test_windows_are_read_across_blocks():
    values = np.arange(200.0).reshape(100, 2)
    rows, lags = np.array([12, 30, 31, 88]), np.array([-5, 0, 1, 20])
    windows = window_reader(readings_of(values, [11, 30, 33, 90]))(rows, lags, np.array([10, 95]))
    np.testing.assert_array_equal(windows, values[np.clip(rows[:, None] + lags, 10, 94)].transpose(0, 2, 1))


@pytest.mark.parametrize("size", [12, 128, 700])
def test_alike_windows_equal_a_plain_search(size):
    points = np.random.default_rng(size).normal(size=(size, 6)).astype(np.float32)
    own, near = (np.clip(np.arange(size)[:, None] + [-reach, reach + 1], 0, size) for reach in (4, 2))
    expected = reference.nearest_apart(points, points, own, near, 3)
    np.testing.assert_array_equal(find_alike(points, points, own, near, 3), expected)
