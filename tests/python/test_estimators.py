"""What the estimators offer beside labels."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from benchmarks.estimators import estimator_for
from helpers import EXAMPLES
from shoal import InputError
from shoal.datasets.curves import peaks
from shoal.datasets.points import blobs
from shoal.methods.registry import METHODS


def usual_and_strange(kind):
    if kind == "curves":
        return peaks(300, length=24)[0], peaks(20, hours=[2], length=24)[0]
    points, truth = blobs(600)
    return points[np.argsort(truth, kind="stable")], points[:20] + 60


@pytest.mark.parametrize("method", METHODS)
def test_centres_are_the_clusters_means_and_strange_items_score_below_minus_one(method):
    usual, strange = usual_and_strange(METHODS[method].kinds[0])
    model = estimator_for(method).fit(usual)
    means = [usual[model.labels_ == label].mean(axis=0) for label in range(3)]
    np.testing.assert_allclose(model.cluster_centers_, means, rtol=1e-5, atol=1e-6)
    scores = model.score_samples(np.concatenate([usual, strange]))
    assert (scores[: len(usual)] > -1).mean() > 0.95 and (scores[len(usual) :] <= -1).all()


def test_centres_follow_weights_and_channels():
    points, weights = blobs(300)[0], np.arange(300.0)
    model = estimator_for("landmark").fit(points, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_[0], np.average(points, 0, weights * (model.labels_ == 0)))
    curves = peaks(90, length=24)[0][..., None] * [1, -2]
    model = estimator_for("inner-product").fit(curves)
    np.testing.assert_allclose(model.cluster_centers_[1], curves[model.labels_ == 1].mean(axis=0), rtol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_column_of_text_or_dates_is_named(method):
    long = EXAMPLES["curves"][0]
    for table in (long, pl.from_pandas(long), pa.table(long)):
        with pytest.raises(InputError, match=r"the column 'meter' holds text.* shoal\.(curves|points|segment)"):
            estimator_for(method).fit(table)
    with pytest.raises(InputError, match="the column 'time'"):
        estimator_for(method).fit(long.drop(columns="meter"))
    with pytest.raises(InputError):
        estimator_for(method).fit(pd.DataFrame({"a": ["x", "y"]}).to_numpy())
