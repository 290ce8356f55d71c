import numpy as np
import pytest

from shoal.engine.blocks import Rows
from shoal.numerics.prepare.projection import find_axes, principal_axes, project_rows
from shoal.numerics.sampling import Sample


def flat_cloud():
    """400 rows of 90 columns, close to a space of 5."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(400, 5)) @ rng.normal(size=(5, 90)) + rng.normal(0, 0.01, (400, 90))


def test_principal_axes_equal_the_full_svd():
    rows = flat_cloud().astype(np.float32)
    squares, axes = principal_axes(rows, 5, seed=0)
    _, singular, expected = np.linalg.svd(rows, full_matrices=False)
    np.testing.assert_allclose(squares, singular[:5] ** 2, rtol=1e-3)
    np.testing.assert_allclose(np.abs(expected[:5] @ axes), np.eye(5), atol=1e-3)


def test_distances_survive_an_offset_and_an_outlier_and_rows_off_the_axes_stay_apart():
    rows = flat_cloud() + 1e9
    rows[0] += 1e12
    projection = find_axes(Sample(rows, np.ones(400), complete=True), rank=8, seed=0)
    rows[1] += np.random.default_rng(1).normal(0, 5, 90)
    scores = project_rows(Rows(rows), projection).values * projection.unit
    found, expected = (np.linalg.norm(np.diff(part[1:], axis=0), axis=1) for part in (scores, rows))
    np.testing.assert_allclose(found, expected, rtol=0.05)


@pytest.mark.invariance
def test_a_rows_scores_do_not_depend_on_its_block():
    rows = flat_cloud()
    projection = find_axes(Sample(rows, np.ones(400), complete=True), rank=8, seed=0)
    whole, part = (project_rows(Rows(block), projection).values for block in (rows, rows[131:134]))
    np.testing.assert_array_equal(whole[131:134], part)
