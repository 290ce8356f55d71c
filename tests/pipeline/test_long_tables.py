"""The short cuts that long tables take into the cache and through the checks."""

import numpy as np
import pyarrow as pa
import pytest

from shoal.engine.values import ValueStore
from shoal.schemas.arrow import from_columns
from shoal.schemas.results import InvalidResultError, check_table, extreme_rows
from shoal.store import loading

ROWS = 20_000


def assignments(**changes):
    ones = np.ones(ROWS, np.float32)
    columns = {
        "item": np.arange(ROWS),
        "cluster": np.where(np.arange(ROWS) % 7, 2, np.nan),
        "confidence": ones,
        "novelty": ones,
    }
    for name, value in changes.items():
        columns[name] = np.where(np.arange(ROWS) == 1234, value, columns[name]).astype(columns[name].dtype)
    return from_columns("assignments", 3, columns)


def test_empty_and_counting_columns_take_no_room_in_the_cache(tmp_path):
    store = ValueStore(tmp_path)
    for table, most in [(assignments(), 13), (assignments(item=5), 21), (assignments().select(["item", "item_id"]), 1)]:
        entry = store.put(table)
        assert store.get(entry).equals(table) and store.view(entry).equals(table)
        assert (tmp_path / entry.digest).stat().st_size < most * ROWS


@pytest.mark.parametrize(
    "fault", [{"item": -1}, {"cluster": -2}, {"confidence": 1.5}, {"confidence": np.nan}, {"novelty": np.inf}], ids=str
)
def test_one_wrong_cell_among_many_fails_the_check(fault):
    assert len(check_table("assignments", extreme_rows(assignments()))) < 10
    with pytest.raises(InvalidResultError):
        check_table("assignments", extreme_rows(assignments(**fault)))


def test_batches_are_recut_into_whole_row_groups(monkeypatch):
    monkeypatch.setattr(loading, "ROW_GROUP", 5)
    batches = [pa.record_batch({"n": part}) for part in np.split(np.arange(23), [2, 2, 15, 20])]
    assert [batch["n"].to_pylist() for batch in loading._in_row_groups(batches)] == [
        list(range(start, min(start + 5, 23))) for start in range(0, 23, 5)
    ]
