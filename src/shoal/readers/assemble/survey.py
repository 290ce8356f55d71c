"""The first pass: parses every row into the spool, and learns what only the whole input can tell."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.errors import InputError
from shoal.readers.assemble.chunks import Parsed, category_field
from shoal.readers.assemble.frame import PhaseCounts
from shoal.readers.assemble.rejects import Rejects, item_table
from shoal.readers.assemble.sentinels import ThinnedRows
from shoal.readers.assemble.spool import Spool, pack
from shoal.readers.assemble.totals import ColumnSums
from shoal.readers.infer.plan import MAX_CATEGORIES, Plan

SLAB_BYTES = 32 << 20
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
        if not len(self.places):
            return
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
        runs = [piece.dictionary if isinstance(piece, pa.DictionaryArray) else piece for piece in pieces]
        encoded = pc.dictionary_encode(pa.concat_arrays([self.keys, *runs]))
        ends = np.cumsum([len(self.keys), *map(len, runs)])
        self.keys, codes = encoded.dictionary, np.split(np.asarray(encoded.indices.fill_null(-1)), ends)[1:-1]
        return [
            code.take(piece.indices) if isinstance(piece, pa.DictionaryArray) else code
            for code, piece in zip(codes, pieces, strict=True)
        ]


class Survey:
    def __init__(self, plan: Plan, scratch: Path) -> None:
        self.plan, self.spool, self.rejects = plan, Spool(scratch), Rejects()
        self.left_out, self.notes = dict(plan.left_out), list(plan.notes)  # Both passes add to these.
        self.rows = 0  # Of the input
        self.readings = 0  # In the spool
        self.missing = np.zeros(len(plan.values), np.int64)
        self.unreadable: dict[str, tuple[int, str]] = {}
        self._strays: list[tuple[str, np.ndarray, pa.Array | None]] = []
        self.categories = {name: Codebook(pa.string()) for name in plan.categories}
        self.free_text: set[str] = set()  # Those that --categories took, and that outgrew the limit.
        self.in_order = True
        self.ties = -1  # Readings at the time of the one before, while in order. The first meets itself.
        self.phases = PhaseCounts(plan.options.period) if plan.options.period else None
        has_channels = plan.has_series and plan.layout == "long" and len(plan.values) > 1 and not plan.are_named
        self.steady = SteadyColumns(len(plan.values) if has_channels else 0)
        self.thinned = ThinnedRows()
        self.in_utc = True
        self.interval: float | None = None  # The usual step of the time in a series.
        self.total_lines: dict[int, int] = {}  # By file: its last line, if that sums up the others.
        self._sums: tuple[int, ColumnSums] | None = None  # Of the file being read
        self.file_spans: dict[str, Span] = {}  # Of the times in each file, when all are one series.
        self.counter_spans = dict.fromkeys(plan.maybe_counters, NO_SPAN)
        self.near_null_island = False  # Whether any position lies near (0, 0) but not on it.
        self._ids, self._groups = Codebook(pa.string()), Codebook(pa.string())
        self._pairs = Codebook(pa.int64())  # With groups, a series is an id within a group.
        self._last: dict[str, np.ndarray] = {}
        used = {"group": plan.by, "series": plan.has_series, "time": plan.has_series and plan.is_timed}
        self._sort_keys = [key for key in used if used[key]]

    @property
    def series_count(self) -> int:
        return len(self._pairs.keys) or len(self._ids.keys) or 1

    def ids_of(self, series: np.ndarray) -> pa.Array | None:
        if len(self._pairs.keys):
            series = np.asarray(self._pairs.keys)[series] & 0xFFFFFFFF
        return self._ids.keys.take(series) if len(self._ids.keys) else None

    def group_of(self, block: pa.Table) -> str | None:
        return self._groups.keys[block["group"][0].as_py()].as_py() if self.plan.by else None

    def run(self, chunks: Iterable[Parsed]) -> None:
        slab: list[Parsed] = []
        size = 0
        for parsed in chunks:
            slab.append(parsed)
            size += sum(entries.nbytes for entries in parsed.fields.values())
            if size >= max(SLAB_BYTES, min(16 * self._ids.keys.nbytes, 4 * SLAB_BYTES)):
                self._add(slab)
                slab, size = [], 0
        if slab:
            self._add(slab)

    def _number_keys(self, slab: list[Parsed]) -> None:
        def encode(book: Codebook, name: str) -> list[np.ndarray]:
            return book.encode([parsed.fields.pop(name) for parsed in slab])

        coded = {"group": encode(self._groups, "group")} if self.plan.by else {}
        if self.plan.has_series:
            no_ids = (np.zeros(len(parsed.fields["values"]), np.int32) for parsed in slab)
            coded["series"] = encode(self._ids, "id") if "id" in slab[0].fields else list(no_ids)
            if self.plan.by:
                pairs = zip(coded["group"], coded["series"], strict=True)
                coded["series"] = self._pairs.encode([pa.array(g.astype(np.int64) << 32 | s) for g, s in pairs])
        for name, codes in coded.items():
            for parsed, code in zip(slab, codes, strict=True):
                parsed.fields[name] = code
        for name, book in self.categories.items():
            place = self.plan.values.index(name)
            for parsed, code in zip(slab, encode(book, category_field(place)), strict=True):
                parsed.fields["values"] = values = np.array(parsed.fields["values"])
                values[:, place] += code
            if len(book.keys) > MAX_CATEGORIES and name in self.plan.found_categories:
                self.free_text.add(name)
                self.categories[name] = Codebook(pa.string())  # Its codes will not be used, so it need not grow.
            elif len(book.keys) > MAX_CATEGORIES:
                raise InputError(
                    f"{name} is text with over {MAX_CATEGORIES} different values, the limit for a category: "
                    "take it out of --values"
                )

    def _check_order(self, fields: dict[str, Any]) -> None:
        tied: np.ndarray | bool = True
        for key in self._sort_keys:
            column = np.concatenate([self._last.get(key, fields[key][:1]), fields[key]])
            self.in_order &= not np.any(tied & (column[1:] < column[:-1]))
            tied, self._last[key] = tied & (column[1:] == column[:-1]), column[-1:]
        self.ties += int(np.count_nonzero(tied))

    def _observe(self, fields: dict[str, Any], place: str) -> None:
        plan, values = self.plan, fields["values"]
        if self.in_order:
            self._check_order(fields)
        if self.interval is None and plan.has_series and plan.is_timed:
            self.interval = _usual_interval(fields["series"][:INTERVAL_ROWS], fields["time"][:INTERVAL_ROWS])
        if self.phases:
            self.phases.add(fields["time"])
        if plan.has_series:
            self.steady.observe(values, fields["series"])
        self.thinned.add(values)
        if plan.time and plan.layout == "long" and not plan.id:
            self.file_spans[place] = _widened(self.file_spans.get(place, NO_SPAN), fields["time"])
        for name, span in self.counter_spans.items():
            self.counter_spans[name] = _widened(span, values[:, plan.values.index(name)])
        if plan.options.lat and not self.near_null_island:
            degrees = np.maximum(np.abs(values[:, 0]), np.abs(values[:, 1]))
            self.near_null_island = bool(((degrees > 0) & (degrees < 1)).any())

    def _add_up(self, parsed: Parsed) -> None:
        if (sums := parsed.sums) is None:
            return
        if self._sums and self._sums[0] == parsed.file:
            sums = self._sums[1].followed_by(sums)
        self._sums = parsed.file, sums
        self.total_lines.pop(parsed.file, None)
        if parsed.ends_untimed and sums.ends_in_summary():
            self.total_lines[parsed.file] = sums.last_line

    def _add(self, slab: list[Parsed]) -> None:
        self._number_keys(slab)
        for parsed in slab:
            first, fields = self.rows, parsed.fields
            self.rejects.add_chunk(first, parsed.place, parsed.lines)
            self.rows += len(parsed.lines)
            self.missing += parsed.missing
            self.in_utc &= parsed.in_utc
            self._add_up(parsed)
            self._strays += [(reason, rows + first, ids) for reason, rows, ids in parsed.strays]
            for name, (count, example) in parsed.unreadable.items():
                before, example = self.unreadable.get(name, (0, example))
                self.unreadable[name] = before + count, example
            if len(fields["values"]):
                self.readings += len(fields["values"])
                self._observe(fields, parsed.place)
                columns = fields | {"values": pack(fields["values"])}
                if "id" in fields:
                    columns["id"] = fields["id"].dictionary_decode()
                if parsed.rows is not None:
                    columns["row"] = parsed.rows + first
                self.spool.append(pa.table(columns), first, needs_sorting=not self.in_order)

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

    def ordered(self) -> Iterator[pa.Table]:
        """The rows by group, series and time."""
        if self.in_order:
            return self.spool.drain()
        return self.spool.drain_sorted(self._sort_keys, self.plan.width)
