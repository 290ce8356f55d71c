import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from shoal import ShapeClustering
from shoal.datasets.curves import peak_templates, peaks
from shoal.engine.runner import Runner
from shoal.estimators.curves import curve_blocks
from shoal.numerics.prepare.resample import resample

pytestmark = pytest.mark.filterwarnings("error")


def shifted_forms(count, length=128, seed=0):
    """A box, a ramp or a wave, anywhere on the axis and warped."""
    rng = np.random.default_rng(seed)
    truth, clock = rng.integers(3, size=count), np.linspace(0, 1, length)
    clock = clock + rng.uniform(-0.08, 0.08, (count, 1)) * np.sin(np.pi * clock)
    phase = (clock - rng.uniform(0.25, 0.75, (count, 1))) / 0.12
    forms = np.stack([np.ones_like(phase), (phase + 1) / 2, np.sin(2 * np.pi * phase)]) * (np.abs(phase) < 1)
    return forms[truth, np.arange(count)] + rng.normal(0, 0.04, (count, length)), truth


def seasonal_days(count=730, seed=0):
    """Two peaks in winter that blend into one in summer, and how deep in summer each day is."""
    rng = np.random.default_rng(seed)
    summer, working = np.sin(np.pi * np.arange(count) / 365)[:, None] ** 2, rng.random((count, 1))
    morning, noon, afternoon, evening = peak_templates([8, 13, 16, 19], 24, width=2.5)
    days = noon + evening + (1 - summer) * (morning + evening) / 2 + summer * afternoon + working * morning
    return days + rng.normal(0, 0.03, days.shape), summer[:, 0]


@pytest.mark.parametrize("count", [3, "auto"])
def test_shifted_and_warped_curves_are_grouped_by_form(count):
    curves, truth = shifted_forms(600)
    model = ShapeClustering(count).fit(curves[:400])
    assert ari(truth[:400], model.labels_) > 0.95 and "by form" in model.notes_[0]
    np.testing.assert_array_equal(model.predict(curves[:400]), model.labels_)
    assert ari(truth[400:], model.predict(curves[400:])) > 0.95


@pytest.mark.parametrize("count", [3, "auto"])
@pytest.mark.parametrize(("size", "length", "noise"), [(30, 96, 0.02), (300, 96, 0), (300, 24, 0.1), (1500, 96, 0.25)])
def test_peaks_two_hours_apart_are_grouped_by_timing(size, length, noise, count):
    curves, truth = peaks(size, (10, 12, 14), length, noise=noise)
    assert ari(truth, ShapeClustering(count).fit_predict(curves)) > 0.99


def test_either_view_can_be_forced():
    curves, truth = shifted_forms(300)
    assert ari(truth, ShapeClustering(3, view="form").fit_predict(curves)) > 0.95
    assert ari(truth, ShapeClustering(3, view="timing").fit_predict(curves)) < 0.6


def test_one_channel_of_several_can_tell_curves_apart():
    curves, truth = shifted_forms(300)
    steady, _ = peaks(300, (12,), 128)
    assert ari(truth, ShapeClustering(3).fit_predict(np.stack([steady, curves], axis=2))) > 0.95


def test_long_curves_are_shortened_and_keep_the_model_small():
    curves, truth = peaks(40, (6, 18), 20_000)
    model = ShapeClustering().fit(curves)
    assert ari(truth, model.labels_) == 1
    assert len(model.model_.model.model.views.timing.projection.axes) <= 4096
    np.testing.assert_array_equal(model.predict(curves), model.labels_)


def test_a_continuum_becomes_a_handful_of_shapes_that_rounding_does_not_change():
    days, summer = seasonal_days()
    model = ShapeClustering().fit(days)
    assert 3 <= model.n_clusters_ <= 8 and "continuum" in model.notes_[-1]
    assert not set(model.labels_[summer > 0.9]) & set(model.labels_[summer < 0.1])
    scores = {row.position: row.value for row in model.metrics_ if row.name == "count_score"}
    assert max(scores, key=scores.get) == model.n_clusters_
    np.testing.assert_array_equal(model.predict(days), model.labels_)
    assert ari(model.labels_, ShapeClustering().fit_predict(days.round(2))) > 0.95


def test_a_small_group_beside_a_continuum_is_kept_apart():
    days, _ = seasonal_days(1500)
    labels = ShapeClustering().fit_predict(np.vstack([days, peaks(25, (3,), 24)[0]]))
    assert len(set(labels[1500:])) == 1 and labels[-1] not in labels[:1500] and len(set(labels[:1500])) >= 3


@pytest.mark.parametrize("view", ["auto", "form", "timing"])
def test_misfit_is_alike_for_seen_and_fresh_curves_and_high_for_strange_ones(view):
    curves, _ = peaks(600, (7, 18))
    model, run = ShapeClustering(2, view=view).fit(curves[:300]), Runner()

    def misfit(some):
        blocks = run.map(resample, curve_blocks(model, some, reset=False), length=96)
        return np.median(model.predict_blocks(model.model_, blocks, run)[0].misfit)

    seen = misfit(curves[:300])
    assert 0.7 < misfit(curves[300:]) / seen < 1.4
    assert misfit(np.sin(np.arange(96) / [[2], [3]])) > 3 * seen


@pytest.mark.parametrize("seed", range(8))
def test_noisy_peaks_two_hours_apart_are_found_at_any_hour_size_and_noise(seed):
    rng = np.random.default_rng(seed)
    hours = rng.uniform(2, 18) + np.array([0, 2, 4])
    curves, truth = peaks(int(rng.integers(60, 900)), hours, noise=rng.uniform(0.1, 0.3), seed=seed)
    assert ari(truth, ShapeClustering().fit_predict(curves)) > 0.95


@pytest.mark.parametrize("length", [32, 48])
def test_short_shifted_curves_go_by_form_too(length):
    curves, truth = shifted_forms(200, length)
    assert ari(truth, ShapeClustering(3).fit_predict(curves)) > 0.95
