"""Picks a few items, with their values, out of the blocks."""

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.methods.results import Assignment
from shoal.numerics.sampling import hash_rows
from shoal.numerics.thinning import thin_rows
from shoal.schemas.arrow import from_columns
from shoal.tasks.ingest import Items

HASH_SEED = 2**32  # No method's seed, so the examples are not the rows that a fit has sampled.


@record
class Picked:
    values: np.ndarray
    labels: np.ndarray
    misfit: np.ndarray
    rows: np.ndarray  # Each item's place among its group's rows.
    times: np.ndarray  # NaN unless the input has numeric times.
    items: pa.Table

    def take(self, chosen: np.ndarray) -> "Picked":
        arrays = (self.values, self.labels, self.misfit, self.rows, self.times)
        values, labels, misfit, rows, times = (array[chosen] for array in arrays)
        return Picked(values, labels, misfit, rows, times, self.items.take(chosen))


def _whole(rows: Rows, items: Items, assignment: Assignment, start: int) -> Picked:
    count = len(rows.values)
    times = np.full(count, np.nan) if items.times is None else items.times
    return Picked(rows.values, assignment.labels, assignment.misfit, start + np.arange(count), times, items.table)


def hash_items(rows: Rows, assignment: Assignment, *, in_sequence: bool) -> np.ndarray:
    """Equal for items that are interchangeable. In a sequence, a sample's verdict depends on its neighbours too."""
    matrix = np.column_stack([rows.matrix, assignment.misfit]) if in_sequence else rows.matrix
    return hash_rows(matrix, HASH_SEED) + assignment.labels.astype(np.uint64)


def choose_items(hashes: Blocks[np.ndarray], assignments: Blocks[Assignment], rates: np.ndarray) -> np.ndarray:
    """The rows of a sample that holds the share of each label that `rates` gives it."""
    return thin_rows(hashes, (block.labels for block in assignments), rates)


def shuffle_picked(picked: Picked, *, in_sequence: bool) -> Picked:
    """In a random order that the input's order cannot change, so the first items are a sample too."""
    verdicts = Assignment(picked.labels, np.empty(0), picked.misfit)
    by_content = np.argsort(hash_items(Rows(picked.values), verdicts, in_sequence=in_sequence), kind="stable")
    return picked.take(np.random.default_rng(0).permutation(by_content))


def pick_rows(rows: Rows, items: Items, assignment: Assignment, start: int, wanted: np.ndarray) -> Picked:
    """Keep the rows in `wanted`, which is sorted."""
    first, stop = np.searchsorted(wanted, [start, start + len(rows.values)])
    return _whole(rows, items, assignment, start).take(wanted[first:stop] - start)


def join_picked(parts: Blocks[Picked]) -> Picked:
    found = list(parts)
    values, labels, misfit, rows, times = (
        np.concatenate([getattr(part, name) for part in found])
        for name in ("values", "labels", "misfit", "rows", "times")
    )
    return Picked(values, labels, misfit, rows, times, pa.concat_tables(part.items for part in found))


def cluster_column(labels: np.ndarray) -> pa.Array:
    return pa.array(labels, pa.int32(), mask=labels < 0)


def item_columns(items: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(items.column_names, items.columns, strict=True))


def examples_table(picked: Picked, run_id: int) -> pa.Table:
    flat = picked.values.reshape(-1).astype(np.float64)
    offsets = np.arange(len(picked.values) + 1) * int(np.prod(picked.values.shape[1:]))
    readings = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), pa.array(flat, from_pandas=True))
    own = {"cluster": cluster_column(picked.labels), "time": picked.times, "readings": readings}
    return from_columns("examples", run_id, item_columns(picked.items) | own)
