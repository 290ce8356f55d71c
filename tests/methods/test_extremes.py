"""Values at the ends of the range give finite results, and work too large for memory is refused."""

import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from benchmarks.estimators import estimator_for
from helpers import column, labels, write_curves, write_points
from shoal import InputError, LandmarkSpectralClustering, ShapeClustering
from shoal.datasets.curves import peaks
from shoal.datasets.points import blobs
from shoal.datasets.sequences import level_shifts
from shoal.engine.blocks import split_rows
from shoal.engine.runner import Runner
from shoal.methods.registry import methods_for
from shoal.numerics.prepare.scaling import learn_scaling

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def with_one(values, wild):
    spoilt = values.copy()
    spoilt.flat[0] = wild
    return spoilt


EXTREMES = {
    "one huge": lambda values: with_one(values, -1e100),
    "all huge": lambda values: values * 1e97,
    "a third huge": lambda values: values * np.where(np.arange(len(values)) < len(values) // 3, 1e90, 1)[:, None],
    "subnormal": lambda values: values * 1e-320,
    "tiny and one huge": lambda values: with_one(values * 1e-250, 1e100),
}
every_extreme = pytest.mark.parametrize("spoil", EXTREMES.values(), ids=EXTREMES)
POINTS, TRUTH = blobs(150, 3, 3, gap=14)
CURVES = peaks(60, (6, 12, 19), 24)[0]
SEQUENCE = level_shifts([60] * 3, columns=2)[0]


def test_a_fill_value_leaves_the_other_rows_their_clusters_and_scores(shoal):
    write_points("in.csv", with_one(POINTS, 1e37))
    shoal("points", "in.csv", "--scale", "none", "--clusters", 3, "--direct")
    assert ari(TRUTH[1:], labels()[1:]) == 1
    assert column("SELECT value FROM metrics WHERE name = 'neighbour_agreement'")[0] > 0.98


@every_extreme
@pytest.mark.parametrize(
    ("command", "write", "values", "options"),
    [
        ("points", write_points, POINTS, ["--scale", "none", "--method", "landmark"]),
        ("curves", write_curves, CURVES, ["--method", "inner-product", "--set", "normalize=none"]),
        ("segment", write_points, SEQUENCE, []),
    ],
    ids=["points", "curves", "segment"],
)
def test_the_scores_and_the_report_are_finite(shoal, spoil, command, write, values, options):
    write("in.parquet", spoil(values))
    shoal(command, "in.parquet", *options, "--job", "job", "--direct")
    shoal("report", "job", "-o", "report.html")
    assert np.isfinite(column("SELECT value FROM metrics UNION ALL SELECT novelty FROM assignments")).all()
    assert not re.search(r"\b(nan|inf)\b", Path("report.html").read_text())


@every_extreme
@pytest.mark.parametrize("variant", ["refined", "patent"])
@pytest.mark.parametrize("method", methods_for("points"))
def test_points_and_weights_are_fitted_and_predicted(method, variant, spoil):
    model = estimator_for(method, variant=variant).fit(spoil(POINTS))
    assert np.isfinite(model.confidence_).all()
    assert len(model.predict(POINTS)) == len(POINTS)
    model.fit(POINTS, sample_weight=np.abs(spoil(np.ones((len(POINTS), 1)))[:, 0]))
    assert np.isfinite(model.confidence_).all()
    assert len(model.predict(spoil(POINTS))) == len(POINTS)


@pytest.mark.parametrize("factor", [1e-200, 1, 1e90])
def test_scaling_finds_the_mean_and_spread_without_a_wild_value(factor):
    weights = np.random.default_rng(0).uniform(0, 2, len(POINTS))
    blocks = split_rows(np.vstack([POINTS * factor, [1e100] * 3]), np.append(weights, 1))
    scaling = learn_scaling(blocks, Runner(), standard=True, geographic=False)
    mean = np.average(POINTS, axis=0, weights=weights)
    np.testing.assert_allclose(scaling.centre / factor, mean)
    np.testing.assert_allclose(scaling.factor * factor, np.average((POINTS - mean) ** 2, 0, weights) ** -0.5)


def test_a_length_that_would_blow_the_curves_up_is_refused(shoal):
    write_curves("in.csv", CURVES)
    options = ["--method", "inner-product", "--variant", "patent", "--set", "length=1000000"]
    error = shoal("curves", "in.csv", *options, "--direct", expect=2).err
    assert "33,554,432" in error and "559,240" in error
    with pytest.raises(InputError, match="length set to 559,240 or less"):
        ShapeClustering(length=1_000_000).fit(CURVES)


def test_one_long_curve_cannot_blow_up_many_short_ones():
    with pytest.raises(InputError, match="resampling 1,201 curves to 100,000 points"):
        estimator_for("inner-product", variant="patent").fit([*np.tile(CURVES, (20, 1)), np.arange(100_000.0)])


def test_a_model_of_long_curves_refuses_very_many_short_ones(shoal):
    write_curves("long.parquet", peaks(6, (6, 18), 20_000)[0])
    write_curves("short.parquet", np.tile(CURVES, (40, 1)))
    shoal("curves", "long.parquet", "--method", "inner-product", "--job", "job", "--direct")
    assert "2,400 curves to 20,000" in shoal("predict", "job", "short.parquet", "--direct", expect=2).err


def test_too_many_links_are_refused():
    with pytest.raises(InputError, match="set n_neighbors to 67 or less"):
        LandmarkSpectralClustering(n_neighbors=100).fit(np.arange(2e6)[:, None])
