from collections import defaultdict

import numpy as np
import pytest

from shoal.engine.blocks import Rows
from shoal.methods.data_field import grid as grids
from shoal.numerics.sampling import Sample


def plan(points, parts=None):
    return grids.plan_grid(Sample(points, np.ones(len(points)), complete=False), parts=parts)


def count(points, grid, weights=None):
    block = Rows(points, weights)
    return grids.count_cells(block, grids.locate_cells(block, grid), grid)


@pytest.mark.parametrize("columns", [1, 2, 4])
def test_merged_blocks_equal_a_dictionary_of_cells(columns):
    rng = np.random.default_rng(columns)
    points, weights = rng.normal(size=(900, columns)), rng.integers(3, size=900) / 2
    grid, expected = plan(points, parts=5), defaultdict(lambda: np.zeros(1 + columns))
    for position, weight in zip((points - grid.origin) / grid.step, weights, strict=True):
        expected[tuple(position // 2**grids.DEPTH)] += weight * np.r_[1, position]
    halves = (count(points[part], grid, weights[part]) for part in (slice(400), slice(400, None)))
    found = grids.keep_heaviest_cells(grids.merge_cells(*halves), limit=1000)
    rows = np.column_stack([found.masses, found.moments]).tolist()
    np.testing.assert_allclose(sorted(rows), sorted(list(row) for row in expected.values() if row[0] > 0))


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_crowded_cells_are_split_and_rows_lie_within_their_cells(columns):
    rng = np.random.default_rng(columns)
    points = rng.normal(size=(4000, columns)) * rng.choice([1e-3, 1], (4000, 1))
    grid = plan(points)
    cells = count(points, grid)
    assert cells.rows.max() <= grids.SAMPLE_ROWS_PER_CELL
    homes = grids.find_cells(grids.locate_cells(Rows(points), grid), cells.keys)
    offsets = grids.grid_positions(points, grid) - (cells.moments / cells.masses[:, None])[homes]
    assert (np.abs(offsets).max(axis=1) <= grids.cell_sides(cells.keys, grid)[homes]).all()


def test_distinct_rows_are_counted_once():
    points = np.random.default_rng(0).random((4000, 2))
    grid = plan(points, parts=10)
    once, thrice = count(points, grid), count(np.tile(points, (3, 1)), grid)
    np.testing.assert_array_equal(once.distinct, thrice.distinct)
    assert once.distinct.sum() == pytest.approx(4000, rel=0.05)


def test_only_the_heaviest_cells_are_kept_and_unknown_keys_are_told_apart():
    points = np.random.default_rng(0).normal(size=(2000, 2))
    cells = count(points, plan(points, parts=12))
    kept = grids.keep_heaviest_cells(cells, limit=10)
    assert sorted(kept.masses) == sorted(cells.masses)[-10:]
    places = grids.find_cells(cells.keys, kept.keys)
    np.testing.assert_array_equal(places >= 0, np.isin(cells.keys, kept.keys))
    np.testing.assert_array_equal(kept.keys[places[places >= 0]], cells.keys[places >= 0])
