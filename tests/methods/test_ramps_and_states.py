"""Slopes, very many episodes, and states that recur, on synthetic sequences."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from shoal import InputError, OrderedFuzzyCMeans
from shoal.datasets.sequences import episodes, level_shifts, pattern_changes, ramps

pytestmark = pytest.mark.filterwarnings("error")


def boundaries(values, *args, **params):
    return OrderedFuzzyCMeans(*args, **params).fit(values).boundaries_.tolist()


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


@pytest.mark.parametrize("count", ["auto", 3])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("lengths", [(200, 200, 200), (25, 40, 30), (100, 900, 60)])
def test_heat_hold_and_cool_are_three_phases(lengths, seed, count):
    values, _ = ramps(lengths, (20, 80, 80, 20), seed=seed)
    assert boundaries(values, count) == pytest.approx(np.cumsum(lengths)[:2], abs=2)


def test_a_change_of_slope_and_a_step_on_a_trend_are_changes():
    assert boundaries(ramps((300, 300), (0, 10, 50))[0]) == pytest.approx([300], abs=3)
    for size, slope in ((600, 0.1), (152, 0.08), (152, 0)):
        clean = slope * np.arange(size) + 5 * (np.arange(size) >= 90)
        assert sum(boundaries(clean + noise(size, seed)) == [90] for seed in range(20)) >= 18


def test_a_sharp_turn_between_curved_ramps_is_a_change():
    fading = 60 * np.exp(-np.arange(300) / 60)
    assert boundaries(np.r_[80 - fading, 20 + fading] + 0.4 * noise(600)) == pytest.approx([300], abs=10)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("period", "size"), [(12, 144), (24, 1000), (96, 3840), (168, 2000)])
def test_a_cycle_on_a_trend_is_no_change(period, size, seed):
    ticks = np.arange(size)
    assert boundaries(5 * np.sin(2 * np.pi * ticks / period) + 20 * ticks / size + 0.5 * noise(size, seed)) == []


@pytest.mark.parametrize("seed", range(3))
def test_a_cumulative_column_neither_hides_changes_nor_adds_any(seed):
    values, _ = level_shifts([500, 700, 600], columns=2, seed=seed)
    for flow in (np.ones(1800), 1 + noise(1800, seed) ** 2, values[:, 0] + 9):
        assert boundaries(np.c_[values, flow.cumsum()]) == pytest.approx([500, 1200], abs=1)


def test_batches_share_ramps_of_any_pace_and_a_running_one_is_in_its_ramp():
    rng = np.random.default_rng(0)
    runs, phases = zip(
        *(ramps(rng.integers(60, 140, 3), (20, 80, 80, 20), seed=seed) for seed in range(30)), strict=True
    )
    model = OrderedFuzzyCMeans().fit(list(runs[:25]))
    assert (model.predict(list(runs[25:])) == np.concatenate(phases[25:])).mean() > 0.99
    assert set(model.predict(runs[29][:30])) == {0}


@pytest.mark.parametrize("count", [300, 1100, 20_000])
def test_every_one_of_very_many_episodes_is_found(count):
    values, states = episodes(count, [[0], [1]], noise=0.05)
    truth = (np.flatnonzero(np.diff(states)) + 1).tolist()
    model = OrderedFuzzyCMeans().fit(values)
    assert model.boundaries_.tolist() == truth and model.n_clusters_ == count
    np.testing.assert_array_equal(model.predict(values), model.labels_)
    by_state = OrderedFuzzyCMeans(states="auto").fit(values)
    assert by_state.boundaries_.tolist() == truth and by_state.n_clusters_ == 2


@pytest.mark.parametrize("states", ["auto", 4, "2-6"])
def test_states_recur_and_are_found_in_longer_data_in_another_order(states):
    levels = [[0, 0], [5, 0], [6, 1], [20, 9]]
    values, truth = episodes(40, levels, noise=0.2)
    model = OrderedFuzzyCMeans(states=states).fit(values)
    assert ari(truth, model.labels_) > 0.999 and model.segments_.phase.tolist() == list(range(40))
    fresh, later = episodes(3000, levels, noise=0.2, seed=1)
    assert ari(np.r_[truth, later], np.r_[model.labels_, model.predict(fresh)]) > 0.999


def test_heating_and_cooling_are_different_states():
    values, phases = ramps([100, 150, 80, 120] * 3, [20, 80, 80, 20] * 3 + [20])
    assert ari(phases % 4, OrderedFuzzyCMeans(states="auto").fit_predict(values)) > 0.97


def test_a_pattern_that_returns_is_one_state():
    values, phases = pattern_changes([2000, 2000, 2000])
    order = np.r_[0:1000, 2000:3000, 1000:2000, 4000:5000, 3000:4000]
    model = OrderedFuzzyCMeans(states="auto").fit(values[order])
    assert model.segments_.label.tolist() == [0, 1, 0, 2, 1]
    assert ari(phases, model.predict(values)) > 0.97


def test_with_the_count_of_segments_given_states_only_name_them():
    values = np.repeat([0.0, 5, 0, 9], 100) + 0.1 * noise(400)
    model = OrderedFuzzyCMeans(4, states="auto").fit(values)
    assert model.segments_.label.tolist() == [0, 1, 0, 2] and model.n_clusters_ == 3
    with pytest.raises(InputError, match="the patent has no states"):
        OrderedFuzzyCMeans(states=2, variant="patent").fit(values)
