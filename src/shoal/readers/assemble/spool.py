"""Keeps the slabs between the two passes, and hands their rows on by group, series and time."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Rows
from shoal.engine.job_runner import JobRunner
from shoal.engine.threads import iterate_in_threads, thread_count
from shoal.readers.assemble.slabs import Slab
from shoal.readers.assemble.tables import pack
from shoal.readers.formats.source import chunk_rows
from shoal.readers.infer.plan import Plan

SORT_BYTES = 400 << 20
SORT_THREADS = 4
MOST_RUNS = 8_000_000  # A list of more would take more memory than the sort does.
VISIT_ROWS, MERGED_CHUNKS = 2000, 16  # Runs are merged so many rows from each slab at a time, up to this many chunks.
MAPPED_BYTES = 1 << 30  # Up to this, slabs on disk stay mapped between visits.

Codes = dict[str, np.ndarray]  # The number of each run's `group` and `series`.


class Kept(NamedTuple):
    slab: Any  # These two as `hold` keeps them.
    codes: Any
    levels: dict[int, np.ndarray]  # By the place of a column of categories: the number of each of the slab's own.
    first_row: int


def _expand(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The rows of these runs, end to end."""
    rows = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    rows += np.arange(len(rows))
    return rows


def _split_where_changed(entries: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    return np.split(entries, np.flatnonzero(np.diff(keys)) + 1)


def with_levels(values: np.ndarray, levels: dict[int, np.ndarray]) -> np.ndarray:
    """A slab's values, with its categories numbered as in the whole input."""
    values = values.copy() if levels else values
    for place, numbers in levels.items():
        own = values[:, place]
        own += (numbers - np.arange(len(numbers)))[np.nan_to_num(own).astype(np.int64)]
    return values


def _input_rows(columns: dict[str, Any], rows: slice | np.ndarray, first_row: int) -> np.ndarray:
    if "row" in columns:
        return columns["row"][rows] + np.int64(first_row)
    return np.arange(first_row + rows.start, first_row + rows.stop) if isinstance(rows, slice) else rows + first_row


def _take(column: np.ndarray | pa.Array, rows: slice | np.ndarray) -> np.ndarray | pa.Array:
    if isinstance(rows, slice):
        return column[rows]
    return column.take(rows, axis=0) if isinstance(column, np.ndarray) else column.take(rows)


def _join(columns: list[Any]) -> np.ndarray | pa.Array:
    return np.concatenate(columns) if isinstance(columns[0], np.ndarray) else pa.concat_arrays(columns)


def _as_table(columns: dict[str, Any]) -> pa.Table:
    return pa.table(columns | {"values": pack(columns["values"])})


class Spool:
    """Its tables have the columns of the slabs, `values`, the input's `row`, and any `group` and `series`."""

    def __init__(self, plan: Plan, run: JobRunner) -> None:
        self._run, self._width = run, plan.width
        self._is_timed = plan.has_series and plan.is_timed
        used = {"group": plan.by, "series": plan.has_series, "time": self._is_timed}
        self._keys = [key for key in used if used[key]]
        self._kept: deque[Kept] = deque()
        self._types: set[np.dtype] = set()
        self._size, self._runs, self._last_key = 0, 0, -1
        self._latest = np.empty(0)  # The time of each series so far.
        self._is_together = self._is_timely = True
        self.ties = 0  # Readings at the time of the one before.

    def __len__(self) -> int:
        return len(self._kept)

    @property
    def in_order(self) -> bool:
        return self._is_together and self._is_timely

    @property
    def has_one_type(self) -> bool:
        """Some files may hold float32, and some float64."""
        return len(self._types) == 1

    def append(self, entry: Any, slab: Slab, codes: Codes, levels: dict[int, np.ndarray], first_row: int) -> None:
        self._types.add(self._run.store.get(slab.values).values.dtype)
        self._size, self._runs = self._size + slab.size, self._runs + len(slab.lengths)
        self._kept.append(Kept(entry, self._run.hold(codes), levels, first_row))
        if codes:
            keys = np.r_[self._last_key, _joint(codes)]
            self._is_together &= not slab.was_moved and bool((np.diff(keys) >= 0).all())
            self._last_key = keys[-1]
        if self._is_timed and self._is_timely:
            self._follow_times(slab, codes["series"])

    def _follow_times(self, slab: Slab, series: np.ndarray) -> None:
        if (count := series.max() + 1) > len(self._latest):
            self._latest = np.pad(self._latest, (0, count), constant_values=-np.inf)
        ends, times = np.cumsum(slab.lengths), slab.columns["time"]
        steps = times[ends - slab.lengths] - self._latest[series]
        self._is_timely = slab.is_timely and bool((steps >= 0).all())
        self.ties += slab.ties + int(np.count_nonzero(steps == 0))
        self._latest[series] = times[ends - 1]

    def _columns(self, kept: Kept, get: Callable[[Any], Any]) -> dict[str, Any]:
        """`row` counts from the slab's first, and is absent if it would only count."""
        slab: Slab = get(kept.slab)
        values = with_levels(get(slab.values).values, kept.levels).astype(np.result_type(*self._types), copy=False)
        return slab.columns | {"values": values} | ({} if slab.parsed.rows is None else {"row": slab.parsed.rows})

    def _whole_table(self, kept: Kept) -> pa.Table:
        get = self._run.store.get
        columns, lengths = self._columns(kept, get), get(kept.slab).lengths
        columns |= {key: np.repeat(own, lengths) for key, own in get(kept.codes).items()}
        return _as_table(columns | {"row": _input_rows(columns, slice(0, lengths.sum()), kept.first_row)})

    def _pop(self) -> Iterator[tuple[Kept, Slab]]:
        while self._kept:
            slab = self._run.store.get((kept := self._kept.popleft()).slab)
            self._run.release(slab.size)
            yield kept, slab

    def clear(self) -> None:
        deque(self._pop(), maxlen=0)

    def as_they_are(self) -> Iterator[tuple[Slab, Rows, int]]:
        """Each slab, its values, and its first row."""
        return ((slab, self._run.store.get(slab.values), kept.first_row) for kept, slab in self._pop())

    def ordered(self) -> Iterator[pa.Table]:
        if self.in_order:
            return self._drain()
        return self._merged() if self._is_timely and self._runs <= MOST_RUNS else self._sorted()

    def _drain(self) -> Iterator[pa.Table]:
        return iterate_in_threads(self._whole_table, (kept for kept, _ in self._pop()))

    def _merged(self) -> Iterator[pa.Table]:
        """Where each series comes in time order, as from a meter or a historian, only the runs need sorting."""
        kept, get = list(self._kept), self._run.store.get
        own_lengths = [np.array(get(one.slab).lengths) for one in kept]
        all_codes = [get(one.codes) for one in kept]
        codes = {key: np.concatenate([own[key] for own in all_codes]) for key in all_codes[0]}
        order = np.argsort(_joint(codes), kind="stable")
        slabs = np.repeat(np.arange(len(kept), dtype=np.int32), list(map(len, own_lengths)))
        starts = np.concatenate([np.cumsum(own) - own for own in own_lengths])
        lengths = np.concatenate(own_lengths)

        def load(slab: int) -> dict[str, Any]:
            return self._columns(kept[slab], self._run.store.view)

        columns_of = cache(load) if self._size <= MAPPED_BYTES else load

        def part_of(runs: np.ndarray) -> dict[str, Any]:
            """These runs of one slab."""
            columns, (first, last) = columns_of(slabs[runs[0]]), runs[[0, -1]]
            are_adjacent = last - first == len(runs) - 1
            rows = (
                slice(starts[first], starts[last] + lengths[last])
                if are_adjacent
                else _expand(starts[runs], lengths[runs])
            )
            taken = {name: _take(column, rows) for name, column in columns.items() if name != "row"}
            return taken | {"row": _input_rows(columns, rows, kept[slabs[first]].first_row)}

        def gather(runs: np.ndarray) -> list[pa.Table]:
            by_slab, sizes = np.argsort(runs), lengths[runs]
            parts = list(map(part_of, _split_where_changed(runs[by_slab], slabs[runs[by_slab]])))
            gathered = {name: _join([part[name] for part in parts]) for name in parts[0]}
            gathered_at = np.empty(len(runs), np.int64)
            gathered_at[by_slab] = np.cumsum(sizes[by_slab]) - sizes[by_slab]
            tables = []
            for own in _split_where_changed(np.arange(len(runs)), np.cumsum(sizes) // chunk):
                rows = _expand(gathered_at[own], sizes[own])
                keys = {key: np.repeat(numbers[runs[own]], sizes[own]) for key, numbers in codes.items()}
                tables.append(_as_table({name: _take(column, rows) for name, column in gathered.items()} | keys))
            return tables

        chunk = chunk_rows(self._width)
        window = int(np.clip(VISIT_ROWS * len(kept), chunk, MERGED_CHUNKS * chunk))
        for tables in iterate_in_threads(gather, _split_where_changed(order, np.cumsum(lengths[order]) // window)):
            yield from tables
        self.clear()

    def _sorted(self) -> Iterator[pa.Table]:
        """For rows in any order. DuckDB sorts on disk what does not fit in memory."""
        from shoal.readers.formats.database import connect

        width, keys = self._width, self._keys
        pa.default_memory_pool().release_unused()
        tables = self._drain()
        first = next(tables)

        def batches() -> Iterator[pa.RecordBatch]:
            yield from first.to_batches()
            for table in tables:
                yield from table.to_batches()

        with connect(":memory:", self._run.scratch) as connection:
            # Each thread holds a few vectors of 2,048 rows, whatever their width.
            threads = min(thread_count(), SORT_THREADS)
            memory = max(SORT_BYTES, 4 * threads * 2048 * 8 * width)
            connection.execute(f"SET threads = {threads}; SET memory_limit = '{memory}B'")
            rows = connection.from_arrow(pa.RecordBatchReader.from_batches(first.schema, batches()))
            ordered = rows.order(", ".join(f'"{key}"' for key in [*keys, "row"]))
            for batch in ordered.to_arrow_reader(chunk_rows(width)):
                yield pa.table(batch)


def _joint(codes: Codes) -> np.ndarray:
    return np.asarray(codes.get("group", 0), np.int64) << 32 | codes.get("series", 0)
