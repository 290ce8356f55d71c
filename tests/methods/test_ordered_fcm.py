"""What ordered fuzzy c-means finds, on synthetic sequences with known phases."""

import numpy as np
import pytest
from scipy.signal import lfilter

from shoal import OrderedFuzzyCMeans
from shoal.datasets.sequences import batches, level_shifts, pattern_changes, random_lengths, sensor_log, spread_changes


def boundaries(values, *args, **params):
    return OrderedFuzzyCMeans(*args, **params).fit(values).boundaries_.tolist()


def changes(phases, within=0):
    return pytest.approx((np.flatnonzero(np.diff(phases)) + 1).tolist(), abs=within)


def noise(size, seed=0, memory=0.0):
    white = np.random.default_rng(seed).normal(size=size)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], white, axis=0)


@pytest.mark.parametrize("change", range(1, 24))
def test_a_clean_change_is_exact_at_any_index(change):
    values = (np.arange(24) >= change) * 1.0
    assert boundaries(values, 2) == [change]
    if 3 <= change <= 21:
        assert boundaries(values) == [change]


@pytest.mark.parametrize("count", ["auto", 3])
@pytest.mark.parametrize(
    "lengths", [(50, 3, 47), (3, 4, 5), (4001, 4, 16_000), (131_071, 3, 9000), (70_001, 5, 200_000)]
)
def test_a_clean_segment_of_a_few_samples_is_exact(lengths, count):
    assert boundaries(np.repeat([2.0, 7.0, 2.0], lengths), count) == [lengths[0], sum(lengths[:2])]


def test_a_small_clean_step_is_found_beside_a_huge_one():
    assert boundaries(np.repeat([0.0, 1.0, 1000.0], [300, 200, 400])) == [300, 500]


@pytest.mark.parametrize(("size", "count"), [(600, 4), (20_000, 150), (400_000, 11)])
def test_level_shifts_are_counted_and_placed(size, count):
    values, phases = level_shifts(random_lengths(size, count), columns=4, noise=0.6)
    model = OrderedFuzzyCMeans().fit(values)
    assert model.boundaries_.tolist() == changes(phases, 2)
    assert max(model.metrics_, key=lambda metric: metric.value).position == count
    assert "level" in model.notes_[0]


@pytest.mark.parametrize(("size", "ratio"), [(2000, 3), (300_000, 10)])
def test_changes_of_spread_are_found(size, ratio):
    values, phases = spread_changes(random_lengths(size, 4), ratio=ratio)
    assert boundaries(values) == changes(phases, 15)


@pytest.mark.parametrize("size", [2000, 200_000])
def test_changes_of_pattern_are_found(size):
    values, phases = pattern_changes(random_lengths(size, 4))
    model = OrderedFuzzyCMeans().fit(values)
    assert model.boundaries_.tolist() == changes(phases, 8)
    assert "pattern" in model.notes_[0]
    assert boundaries(values, features="level") == []


@pytest.mark.parametrize("seed", range(4))
def test_a_clean_change_of_pattern_is_exact(seed):
    values, phases = pattern_changes(random_lengths(2400, 3, seed=seed), noise=0, seed=seed)
    assert boundaries(values) == changes(phases)


@pytest.mark.parametrize("sizes", [(1, 3, 1), (0, 1, 0)])
def test_a_clean_pattern_that_returns_is_a_new_phase(sizes):
    values = np.sin(np.arange(3000) * 2 * np.pi / 30 + 1) * np.repeat(sizes, 1000)
    assert boundaries(values) == [1000, 2000]


def test_a_slow_wave_changing_its_period_is_found():
    phases = np.repeat([0, 1], [21_000, 29_000])
    values = np.sin(np.cumsum(2 * np.pi / np.where(phases, 900, 500))) + 0.2 * noise(len(phases))
    assert boundaries(values) == changes(phases, 300)


def test_level_spread_and_pattern_are_found_in_one_sequence():
    phases, ticks = np.repeat(range(5), [600, 700, 500, 800, 700]), np.arange(3300)
    quiet = 0.1 * noise(3300)
    values = np.choose(phases, [8 * quiet, quiet, 4 + quiet, 4 + np.sin(ticks / 3), 4 + np.sin(ticks / 7)])
    assert boundaries(values) == changes(phases, 10)


def test_a_pattern_is_found_in_one_column_among_noise():
    values, phases = pattern_changes([900, 1100])
    assert boundaries(np.c_[1e4 * noise((2000, 5)), values]) == changes(phases, 8)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "make",
    [
        lambda seed: np.full(100, seed),
        lambda seed: noise(30, seed),
        lambda seed: noise((3000, 3), seed),
        lambda seed: noise((300, 100), seed),
        lambda seed: noise((1000, 1), seed) + 0.1 * noise((1000, 8), seed + 9),
        lambda seed: noise(2000, seed, memory=0.9),
        lambda seed: np.linspace(0, 5, 1000) + 0.3 * noise(1000, seed),
        lambda seed: np.random.default_rng(seed).poisson(0.5, 1000),
        lambda seed: np.round(0.25 * noise(20_000, seed)),
        lambda seed: lfilter([1], [1, -1.6, 0.9], noise(20_000, seed)),
        lambda seed: np.sin(np.arange(1500) * 2 * np.pi / (20 + 0.02 * seed)),
    ],
    ids=["constant", "short", "white", "wide", "echoes", "slow", "drift", "counts", "coarse", "resonant", "sine"],
)
def test_a_sequence_without_a_change_is_one_segment(make, seed):
    assert boundaries(make(seed)) == []


@pytest.mark.parametrize("seed", range(3))
def test_a_sensor_log_with_spikes_gaps_and_mixed_units_is_split_by_level(seed):
    values, phases = sensor_log(random_lengths(3000, 5, seed=seed), seed=seed)
    assert boundaries(values) == boundaries(values, features="level") == changes(phases, 2)


@pytest.mark.parametrize("trouble", ["stuck", "gap", "walk", "cycle", "missing"])
def test_one_troubled_column_does_not_mislead(trouble):
    values, phases = level_shifts([500, 700, 600], columns=2)
    column, span = noise(1800, 1), slice(300, 900)
    if trouble in ("stuck", "gap"):
        column[span] = 1.5 if trouble == "stuck" else np.nan
    others = {"walk": column.cumsum(), "cycle": np.sin(np.arange(1800) / 5), "missing": column * np.nan}
    assert boundaries(np.c_[values, others.get(trouble, column)]) == changes(phases, 1)


def test_steps_in_slow_noise_are_found():
    values, phases = level_shifts([700, 900, 600], columns=2, noise=0)
    assert boundaries(values + 0.4 * noise(values.shape, memory=0.8)) == changes(phases, 5)


def test_a_ramp_is_a_transition_and_a_clean_step_is_not():
    values = np.r_[np.zeros(300), np.linspace(0, 1, 42)[1:-1], np.ones(300), np.full(300, 2.0)]
    model = OrderedFuzzyCMeans(3).fit(values + 0.01 * noise(940) * (values < 1))
    first, last = model.segments_.transition_first, model.segments_.transition_last
    assert model.boundaries_.tolist() == pytest.approx([320, 640], abs=2)
    assert 300 <= first[1] < 315 and 325 < last[1] < 340
    assert first[[0, 2]].tolist() == last[[0, 2]].tolist() == [-1, -1]
    assert (np.diff(model.memberships_.toarray()[first[1] : last[1], 1]) > -0.05).all()
    assert (OrderedFuzzyCMeans(3, fuzzifier=1).fit(values).confidence_ == 1).all()


@pytest.mark.parametrize("variant", ["refined", "patent"])
@pytest.mark.parametrize("count", ["auto", 4])
@pytest.mark.parametrize("size", [400, 40_001])
def test_no_segment_is_shorter_than_the_minimum(size, count, variant):
    values, _ = level_shifts([size // 2, 10, size // 2 - 10 + size % 2], noise=0.1)
    model = OrderedFuzzyCMeans(count, variant=variant, min_length=size // 4).fit(values)
    assert np.bincount(model.labels_).min() >= size // 4
    assert count in ("auto", model.n_clusters_)


def test_batches_share_their_phases():
    values, phases = batches(1500)
    model = OrderedFuzzyCMeans().fit(values[:1400])
    assert model.n_clusters_ == 4
    assert (model.labels_ == np.concatenate(phases[:1400])).mean() > 0.999
    assert (model.predict(values[1400:]) == np.concatenate(phases[1400:])).mean() > 0.999


def test_odd_batches_leave_the_rest_alone():
    values, phases = batches(30)
    stopped = values[0][phases[0] < 2]
    odd = [1000 * values[1], values[2][:1], values[3][:0], np.nan * values[4], stopped]
    model = OrderedFuzzyCMeans().fit(odd + values)
    expected = np.concatenate([phases[0][phases[0] < 2], *phases])
    assert model.labels_[-len(expected) :].tolist() == expected.tolist()
    assert "absent" in model.notes_[-1]


def test_stored_patterns_are_found_in_a_new_sequence():
    values, _ = pattern_changes([800, 900, 700])
    fresh, phases = pattern_changes([1500, 400, 1100], noise=0.15)
    model = OrderedFuzzyCMeans().fit([values, values[200:-100]])
    assert (model.predict(fresh) == phases).mean() > 0.99
    assert set(model.predict(fresh[:1400])) == {0}
