"""Holds the parsed rows between the two passes, on disk when they are many, and puts them in order."""

import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from shoal.engine.threads import thread_count
from shoal.readers.formats.source import chunk_rows
from shoal.readers.parse.cells import plain

MEMORY_BYTES = 400 << 20
SORT_BYTES = 400 << 20
SORT_THREADS = 4


def pack(values: np.ndarray) -> pa.Array:
    """A (rows, width) array as one column."""
    flat = pa.array(values.ravel())
    return flat if values.shape[1] == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def values_of(table: pa.Table) -> np.ndarray:
    column = plain(table["values"])
    return np.asarray(column.flatten() if pa.types.is_nested(column.type) else column).reshape(len(table), -1)


def array_of(table: pa.Table, name: str) -> np.ndarray:
    return np.asarray(plain(table[name]))


class Spool:
    """Tables with a `values` column. Each comes back once, with the input's `row` for each of its rows."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._held: deque[tuple[pa.Table | Path, int]] = deque()
        self._bytes, self._on_disk = 0, False
        self._wide_type: pa.DataType | None = None  # Of the values, once any are float64.

    def _write(self, table: pa.Table) -> Path:
        with (
            tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as file,
            pa.ipc.new_stream(file, table.schema) as writer,
        ):
            writer.write_table(table)
        return Path(file.name)

    @staticmethod
    def _take_back(path: Path) -> pa.Table:
        with pa.OSFile(str(path)) as file:
            table = pa.ipc.open_stream(file).read_all()
        path.unlink()
        return table

    def append(self, table: pa.Table, first_row: int, needs_sorting: bool) -> None:
        """A table without a `row` column holds consecutive rows, from `first_row`."""
        if values_of(table[:1]).dtype == np.float64:
            self._wide_type = table["values"].type
        self._bytes += table.nbytes
        # The sort will want memory of its own.
        if not self._on_disk and self._bytes > (MEMORY_BYTES // 3 if needs_sorting else MEMORY_BYTES):
            self._held, self._on_disk = deque((self._write(held), first) for held, first in self._held), True
        self._held.append((self._write(table) if self._on_disk else table, first_row))

    def drain(self) -> Iterator[pa.Table]:
        while self._held:
            held, first_row = self._held.popleft()
            table = self._take_back(held) if isinstance(held, Path) else held
            if "row" not in table.column_names:
                table = table.append_column("row", pa.array(np.arange(first_row, first_row + len(table))))
            if self._wide_type not in (None, table["values"].type):  # Some files held float32, some float64.
                place = table.column_names.index("values")
                table = table.set_column(place, "values", table["values"].cast(self._wide_type))
            yield table

    def drain_sorted(self, keys: list[str], width: int) -> Iterator[pa.Table]:
        """By `keys`, and then by row. DuckDB sorts on disk what does not fit in memory."""
        from shoal.readers.formats.database import connect

        pa.default_memory_pool().release_unused()
        tables = self.drain()
        first = next(tables)

        def batches() -> Iterator[pa.RecordBatch]:
            yield from first.to_batches()
            for table in tables:
                yield from table.to_batches()

        with connect(":memory:", self._scratch) as connection:
            # Each thread holds a few vectors of 2,048 rows, whatever their width.
            threads = min(thread_count(), SORT_THREADS)
            memory = max(SORT_BYTES, 4 * threads * 2048 * 8 * width)
            connection.execute(f"SET threads = {threads}; SET memory_limit = '{memory}B'")
            rows = connection.from_arrow(pa.RecordBatchReader.from_batches(first.schema, batches()))
            ordered = rows.order(", ".join(f'"{key}"' for key in [*keys, "row"]))
            for batch in ordered.to_arrow_reader(chunk_rows(width)):
                yield pa.table(batch)


def regroup(tables: Iterable[pa.Table], keys: list[str], size: int) -> Iterator[pa.Table]:
    """Cut ordered rows into blocks of `size` units from one group. A unit is a run of equal `keys`."""
    pending: list[pa.Table] = []
    last: dict[str, object] = {}
    held = 0

    def changes(table: pa.Table, name: str) -> np.ndarray:
        column, changed = array_of(table, name), np.empty(len(table), bool)
        changed[0], last[name] = column[0] != last.get(name), column[-1]
        np.not_equal(column[1:], column[:-1], out=changed[1:])
        return changed

    for table in filter(len, tables):
        new_group = changes(table, "group") if "group" in table.column_names else np.zeros(len(table), bool)
        new_unit = new_group.copy()
        for key in keys:
            new_unit |= changes(table, key)
        starts, begin = np.flatnonzero(new_unit), 0
        groups = pairwise([0, *np.flatnonzero(new_group[starts]).tolist(), len(starts)])
        for index, (low, high) in enumerate(groups):
            opening = range(low if index else low + size - held, high, size)
            held = high - opening[-1] if opening else held + high - low
            for cut in starts[opening.start : opening.stop : size].tolist():
                if block := list(filter(len, [*pending, table.slice(begin, cut - begin)])):
                    yield pa.concat_tables(block)
                pending, begin = [], cut
        pending.append(table.slice(begin))
    if pending:
        yield pa.concat_tables(pending)
