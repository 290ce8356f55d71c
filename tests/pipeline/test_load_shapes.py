"""Days of synthetic homes, through the plain command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score as ari

from helpers import Analyst, column, labels, query, write_table
from shoal.datasets.curves import peak_templates

CLOCK = [f"{hour:02}:00" for hour in range(24)]


def homes(count, seed=0):
    """Two bursts at any hours, so there are no gaps between the shapes."""
    rng = np.random.default_rng(seed)
    bursts = sum(
        peak_templates(rng.normal(hour, 3, count), 24, width=1.5) * rng.gamma(2, size=(count, 1)) for hour in (8, 18)
    )
    return (0.3 + bursts + rng.gamma(1, 0.1, (count, 24))) * rng.lognormal(0, 0.7, (count, 1))


def fit(shoal, days, *options, **expected):
    write_table("days.csv", pd.DataFrame(days, columns=CLOCK))
    return shoal("curves", "days.csv", "--direct", *options, **expected).out


def explained(values, found):
    return pd.DataFrame(values).groupby(found).transform("mean").to_numpy().var(axis=0).sum() / values.var(axis=0).sum()


def shapes(days):
    return (days - days.mean(axis=1, keepdims=True)) / days.std(axis=1, keepdims=True)


def test_times_of_day_are_compared_by_timing_as_well_as_k_means_does(shoal):
    days = homes(1500)
    assert "by timing" in fit(shoal, days, "--clusters", 8)
    peer = KMeans(8, n_init=10, random_state=0).fit_predict(shapes(days))
    assert explained(shapes(days), labels()) > 0.99 * explained(shapes(days), peer)


@pytest.mark.parametrize("options", [(), ("--clusters", 8), ("--set", "view=form")])
def test_a_sliding_window_keeps_its_labels_and_a_rerun_changes_nothing(shoal, options):
    days = homes(1450)
    assert "started from" not in fit(shoal, days[:1400], *options)
    before = labels()
    assert "started from the live model" in fit(shoal, days[50:], *options)
    after = labels()
    assert np.mean(before[50:] != after[:1350]) < (0.15 if "view=form" in options else 0.03)
    fit(shoal, days[50:], *options)
    np.testing.assert_array_equal(labels(), after)
    assert column("SELECT count(DISTINCT digest) FROM models WHERE run_id > 1") == [1]


def test_a_refit_finds_a_new_shape_and_leaves_the_others_alone(shoal):
    days = homes(1400)
    fit(shoal, days)
    before = labels()
    night = 0.3 + 4 * peak_templates([2], 24, width=0.7) + np.random.default_rng(0).normal(0, 0.1, (70, 24))
    fit(shoal, np.vstack([days, night]))
    after = labels()
    assert set(after[1400:]) == {before.max() + 1} and np.mean(before != after[:1400]) < 0.05


def test_a_refit_leaves_a_model_that_has_gone_bad(shoal):
    rng = np.random.default_rng(0)
    truth = rng.integers(6, size=600)
    days = peak_templates([2, 6, 10, 14, 18, 22], 24)[truth] + rng.normal(0, 0.05, (600, 24))
    fit(shoal, days[truth == 0], "--clusters", 6)
    assert "started from the live model" in fit(shoal, days, "--clusters", 6, expect=3)
    shoal("promote", "days")
    assert ari(truth, labels()) == 1


def test_other_options_or_a_held_database_start_afresh(shoal):
    fit(shoal, homes(300))
    assert "started" not in fit(shoal, homes(310), "--seed", 1)
    with Analyst(read_only=False):
        assert "started afresh" in fit(shoal, homes(320), "--seed", 1, expect=75)
    assert len(list(Path().glob("*.waiting-*"))) == 1


def test_size_tells_large_days_from_small_ones_in_fit_and_predict(shoal):
    days = homes(1500)
    totals = np.log(days.sum(axis=1, keepdims=True))
    fit(shoal, days, "--clusters", 12)
    by_shape = explained(shapes(days), labels())
    assert explained(totals, labels()) < 0.2
    fit(shoal, days, "--clusters", 12, "--set", "size=0.5")
    assert explained(totals, labels()) > 0.6 and explained(shapes(days), labels()) > by_shape / 2
    shoal("predict", "days", "days.csv", "--direct")
    np.testing.assert_array_equal(labels("latest_predictions"), labels())


def test_one_shape_in_two_sizes_is_two_clusters_by_size(shoal):
    fit(shoal, peak_templates([18], 24).round(2) * np.repeat([1, 4], [20, 10])[:, None], "--set", "size=0.5")
    assert labels().tolist() == [0] * 20 + [1] * 10


def test_totals_and_peaks_are_given_and_a_vacant_home_leaves_the_scores_alone(shoal):
    rng = np.random.default_rng(0)
    days = np.repeat(1 + np.eye(24)[[8, 19]] * [[6], [16]], [60, 20], axis=0) + rng.normal(0, 0.1, (80, 24))
    fit(shoal, days)
    out = fit(shoal, np.vstack([days, np.zeros((20, 24))]), "--job", "vacant")
    found = query("SELECT usual_total, share, peak_hour FROM totals WHERE run_id = 1 ORDER BY cluster")
    np.testing.assert_allclose(found, [[30, 9 / 13, 8], [40, 4 / 13, 19]], rtol=0.01)
    assert "08:00" in out and " 69." in out
    alone, beside_flat = column("SELECT value FROM metrics WHERE name = 'silhouette' ORDER BY run_id")
    assert beside_flat == pytest.approx(alone, abs=1e-3)
