"""The first pass: parses every row into the spool, and learns what only the whole input can tell."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.errors import InputError
from shoal.readers.dates import DAY
from shoal.readers.parse import Parsed, category_field
from shoal.readers.plan import Plan
from shoal.readers.rejects import Rejects, item_table
from shoal.readers.spool import Spool, pack

MAX_CATEGORIES = 200
SLAB_BYTES = 32 << 20
PERIODS = {"day": DAY, "week": 7 * DAY}
FIRST_MONDAY = 4 * DAY

Span = tuple[float, float]
NO_SPAN: Span = (np.inf, -np.inf)


def _widened(span: Span, numbers: np.ndarray) -> Span:
    return min(span[0], float(numbers.min())), max(span[1], float(numbers.max()))


def period_start(times: np.ndarray, period: str) -> np.ndarray:
    return np.floor((times - FIRST_MONDAY) / PERIODS[period]) * PERIODS[period] + FIRST_MONDAY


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
        self.rows = 0  # Of the input
        self.readings = 0  # In the spool
        self.missing = np.zeros(len(plan.values), np.int64)
        self.unreadable: dict[str, tuple[int, str]] = {}
        self._strays: list[tuple[str, np.ndarray, pa.Array | None]] = []
        self.categories = {name: Codebook(pa.string()) for name in plan.categories}
        self.in_order = True
        self.ties = -1  # Readings at the time of the one before, while in order. The first meets itself.
        self.phases = NO_SPAN  # The earliest and latest time within a period.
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
            if len(book.keys) > MAX_CATEGORIES:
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
        if plan.options.period:
            self.phases = _widened(self.phases, fields["time"] - period_start(fields["time"], plan.options.period))
        if plan.time and plan.layout == "long" and not plan.id:
            self.file_spans[place] = _widened(self.file_spans.get(place, NO_SPAN), fields["time"])
        for name, span in self.counter_spans.items():
            self.counter_spans[name] = _widened(span, values[:, plan.values.index(name)])
        if plan.options.lat and not self.near_null_island:
            degrees = np.maximum(np.abs(values[:, 0]), np.abs(values[:, 1]))
            self.near_null_island = bool(((degrees > 0) & (degrees < 1)).any())

    def _add(self, slab: list[Parsed]) -> None:
        self._number_keys(slab)
        for parsed in slab:
            first, fields = self.rows, parsed.fields
            self.rejects.add_chunk(first, parsed.place, parsed.lines)
            self.rows += len(parsed.lines)
            self.missing += parsed.missing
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
        return self.spool.drain_sorted(self._sort_keys, 1 if self.plan.is_melted else len(self.plan.values))
