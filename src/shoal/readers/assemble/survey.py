"""Puts the slabs into the spool, and learns what only the whole input can tell."""

from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.engine.job_runner import JobRunner
from shoal.engine.threads import slices
from shoal.errors import InputError
from shoal.readers.assemble.chunks import Parsed
from shoal.readers.assemble.frame import PhaseCounts
from shoal.readers.assemble.rejects import Rejects, item_table
from shoal.readers.assemble.sentinels import ThinnedRows
from shoal.readers.assemble.slabs import Slab
from shoal.readers.assemble.spool import Codes, Spool, with_levels
from shoal.readers.assemble.totals import ColumnSums
from shoal.readers.infer.plan import MAX_CATEGORIES, Plan

SLABS_AT_ONCE = 64  # Each may hold a file descriptor.
INTERVAL_ROWS = 50_000

Span = tuple[float, float]
NO_SPAN: Span = (np.inf, -np.inf)


def _widened(span: Span, numbers: np.ndarray) -> Span:
    return min(span[0], float(numbers.min())), max(span[1], float(numbers.max()))


def _usual_interval(series: np.ndarray, times: np.ndarray) -> float | None:
    order = np.lexsort((times, series))
    steps = np.diff(times[order])[np.diff(series[order]) == 0]
    if not len(steps):  # So many series that these rows hold none twice.
        steps = np.diff(np.unique(times))
    return float(np.median(steps[steps > 0])) if steps.any() else None


class SteadyColumns:
    """The columns that have not changed within any series so far."""

    def __init__(self, width: int) -> None:
        self.places = np.arange(width)
        self._seen = np.empty((0, width))  # One reading of each series

    def observe(self, values: np.ndarray, series: np.ndarray) -> None:
        values, added = values[:, self.places], max(int(series.max()) + 1 - len(self._seen), 0)
        seen = np.pad(self._seen, ((0, added), (0, 0)), constant_values=np.nan)
        rows, columns = np.nonzero(np.isnan(seen[series]) & ~np.isnan(values))
        seen[series[rows], columns] = values[rows, columns]
        steady = ((values == seen[series]) | np.isnan(values)).all(axis=0)
        self.places, self._seen = self.places[steady], seen[:, steady]


class Codebook:
    """Numbers keys in the order in which they first appear."""

    def __init__(self, stored: pa.DataType) -> None:
        self.keys = pa.array([], stored)

    def encode(self, pieces: list[pa.Array]) -> list[np.ndarray]:
        """-1 for null. Each call hashes the known keys again, so give it many pieces at once."""
        encoded = pc.dictionary_encode(pa.concat_arrays([self.keys, *pieces]))
        ends, self.keys = np.cumsum([len(self.keys), *map(len, pieces)]), encoded.dictionary
        return [codes.copy() for codes in np.split(np.asarray(encoded.indices.fill_null(-1)), ends)[1:-1]]


class Survey:
    def __init__(self, plan: Plan, run: JobRunner) -> None:
        self.plan, self.spool, self.rejects, self._store = plan, Spool(plan, run), Rejects(), run.store
        self.left_out, self.notes = dict(plan.left_out), list(plan.notes)  # Both passes add to these.
        self.rows = 0  # Of the input
        self.readings = 0  # In the spool
        self.missing = np.zeros(len(plan.values), np.int64)
        self.unreadable: dict[str, tuple[int, str]] = {}
        self._strays: list[tuple[str, np.ndarray, pa.Array | None]] = []
        self.categories = {name: Codebook(pa.string()) for name in plan.categories}
        self.free_text: set[str] = set()  # Those that --categories took, and that outgrew the limit.
        self.is_finite = True  # Whether every value is known to be.
        self.phases = PhaseCounts(plan.options.period) if plan.options.period else None
        has_channels = plan.has_series and plan.layout == "long" and len(plan.values) > 1 and not plan.are_named
        self.steady = SteadyColumns(len(plan.values) if has_channels else 0)
        self.thinned = ThinnedRows()
        self.in_utc = True
        self.interval: float | None = None  # The usual step of the time in a series.
        self.total_lines: dict[Path, int] = {}  # By file: its last line, if that sums up the others.
        self._sums: tuple[Path, ColumnSums] | None = None  # Of the file being read
        self.file_spans: dict[str, Span] = {}  # Of the times in each file, when all are one series.
        self.counter_spans = dict.fromkeys(plan.maybe_counters, NO_SPAN)
        self.near_null_island = False  # Whether any position lies near (0, 0) but not on it.
        self._ids, self._groups = Codebook(pa.string()), Codebook(pa.string())
        self._pairs = Codebook(pa.int64())  # With groups, a series is an id within a group.

    @property
    def series_count(self) -> int:
        return len(self._pairs.keys) or len(self._ids.keys) or 1

    def ids_of(self, series: np.ndarray) -> pa.Array | None:
        if len(self._pairs.keys):
            series = np.asarray(self._pairs.keys)[series] & 0xFFFFFFFF
        return self._ids.keys.take(series) if len(self._ids.keys) else None

    def group_of(self, block: pa.Table) -> str | None:
        return self._groups.keys[block["group"][0].as_py()].as_py() if self.plan.by else None

    def add(self, entries: list[tuple[Path, Any]]) -> None:
        """Slabs as `hold` keeps them, each with its file."""
        for part in slices(len(entries), SLABS_AT_ONCE):
            slabs: list[Slab] = [self._store.get(entry) for _, entry in entries[part]]
            numbered = zip(entries[part], slabs, self._number_keys(slabs), self._number_levels(slabs), strict=True)
            for (path, entry), slab, codes, levels in numbered:
                if len(slab.lengths):
                    self._observe(slab, codes, levels)
                    self.spool.append(entry, slab, codes, levels, self.rows)
                self._count(slab.parsed)
                self._add_up(slab.parsed, path)

    def _number_keys(self, slabs: list[Slab]) -> list[Codes]:
        coded = {"group": self._groups.encode([slab.keys["group"] for slab in slabs])} if self.plan.by else {}
        if self.plan.has_series:
            if "id" in slabs[0].keys:
                coded["series"] = self._ids.encode([slab.keys["id"] for slab in slabs])
            else:
                coded["series"] = [np.zeros(len(slab.lengths), np.int32) for slab in slabs]
            if self.plan.by:
                pairs = zip(coded["group"], coded["series"], strict=True)
                coded["series"] = self._pairs.encode([pa.array(g.astype(np.int64) << 32 | s) for g, s in pairs])
        return [{key: own[index] for key, own in coded.items()} for index in range(len(slabs))]

    def _number_levels(self, slabs: list[Slab]) -> list[dict[int, np.ndarray]]:
        coded = {}
        for name, book in self.categories.items():
            if name in self.free_text:
                continue
            numbers = book.encode([slab.levels[name] for slab in slabs])
            if len(book.keys) <= MAX_CATEGORIES:
                coded[self.plan.values.index(name)] = numbers
            elif name in self.plan.found_categories:
                self.free_text.add(name)
            else:
                raise InputError(
                    f"{name} is text with over {MAX_CATEGORIES} different values, the limit for a category: "
                    "take it out of --values"
                )
        return [{place: own[index] for place, own in coded.items()} for index in range(len(slabs))]

    def _observe(self, slab: Slab, codes: Codes, levels: dict[int, np.ndarray]) -> None:
        plan, values = self.plan, with_levels(self._store.get(slab.values).values, levels)
        times = slab.columns.get("time", np.empty(0))
        self.readings += len(values)
        if self.interval is None and plan.has_series and plan.is_timed:
            series = np.repeat(codes["series"], slab.lengths)
            self.interval = _usual_interval(series[:INTERVAL_ROWS], times[:INTERVAL_ROWS])
        if self.phases and slab.phases:
            self.phases.add(slab.phases)
        if len(self.steady.places):
            self.steady.observe(values, np.repeat(codes["series"], slab.lengths))
        self.thinned.add(values)
        if plan.time and plan.layout == "long" and not plan.id:
            self.file_spans[slab.parsed.place] = _widened(self.file_spans.get(slab.parsed.place, NO_SPAN), times)
        for name, span in self.counter_spans.items():
            self.counter_spans[name] = _widened(span, values[:, plan.values.index(name)])
        if plan.options.lat and not self.near_null_island:
            degrees = np.maximum(np.abs(values[:, 0]), np.abs(values[:, 1]))
            self.near_null_island = bool(((degrees > 0) & (degrees < 1)).any())

    def _add_up(self, parsed: Parsed, path: Path) -> None:
        if (sums := parsed.sums) is None:
            return
        if self._sums and self._sums[0] == path:
            sums = self._sums[1].followed_by(sums)
        self._sums = path, sums
        self.total_lines.pop(path, None)
        if parsed.ends_untimed and sums.ends_in_summary():
            self.total_lines[path] = sums.last_line

    def _count(self, parsed: Parsed) -> None:
        """What is kept is copied, since it may lie in a mapped file."""
        self.rejects.add_chunk(self.rows, parsed.place, copy(parsed.lines))
        self._strays += [
            (reason, rows + self.rows, ids and pa.concat_arrays([ids])) for reason, rows, ids in parsed.strays
        ]
        self.rows += len(parsed.lines)
        self.missing += parsed.missing
        self.in_utc &= parsed.in_utc
        self.is_finite &= parsed.is_finite or not len(parsed.lines)
        for name, (count, example) in parsed.unreadable.items():
            before, example = self.unreadable.get(name, (0, example))
            self.unreadable[name] = before + count, example

    @property
    def stray_rows(self) -> int:
        return sum(len(rows) for _, rows, _ in self._strays)

    def reject_strays(self, first_item: int | None = None) -> None:
        """Reject the rows with no id, time or group. If rows are not items, number them from `first_item`."""
        strays, self._strays, done = self._strays, [], 0
        for reason, rows, ids in strays:
            numbers = rows if first_item is None else first_item + done + np.arange(len(rows))
            self.rejects.add(reason, item_table(numbers, ids), rows)
            done += len(rows)
