"""Turns one chunk of cells into arrays. Chunks are parsed side by side, so nothing here keeps state."""

from dataclasses import field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.engine.codec import encode
from shoal.engine.records import draft
from shoal.engine.threads import slices
from shoal.errors import InputError
from shoal.readers.assemble.totals import ColumnSums, sum_columns
from shoal.readers.formats.dataset import Part
from shoal.readers.formats.source import Lines, Wanted
from shoal.readers.infer.plan import Plan
from shoal.readers.parse.cells import Cell, as_typed, is_text, kind_of_type, plain
from shoal.readers.parse.clock import TEXT_FORMS
from shoal.readers.parse.lists import as_matrix, is_number_list, list_lengths
from shoal.readers.parse.numbers import COMMON_MISSING, AmbiguousCell, parse_numbers

LARGEST = 1e100  # Beyond it lie only stand-ins for infinity, such as 1.8e308, whose squares overflow.
TILE_CELLS = 1 << 15


@draft
class Parsed:
    place: str
    lines: Lines
    # One entry a row. NumPy's: values, length, time, local and weight. Arrow's: id, group and categories.
    fields: dict[str, Any] = field(default_factory=dict)
    rows: np.ndarray | None = None  # Which of the chunk's rows each entry came from, unless it is all in order.
    missing: np.ndarray = field(default_factory=lambda: np.zeros(0))  # For each value column
    unreadable: dict[str, tuple[int, str]] = field(default_factory=dict)  # A count and an example, by column
    strays: list[tuple[str, np.ndarray, pa.Array | None]] = field(default_factory=list)  # Why, rows, ids
    sums: ColumnSums | None = None
    is_finite: bool = False  # Whether every value is known to be.
    ends_untimed: bool = True  # Whether the last row lacks a time, as a total does.
    in_utc: bool = True  # Whether every time is marked as UTC.

    def where(self, row: int) -> str:
        return f"{self.place} {self.lines[row]}"


def category_field(column: int) -> str:
    return f"category {column}"


def _keys(column: pa.Array) -> pa.DictionaryArray:
    """As typed, and each once in the dictionary. Only the distinct cells take string operations."""
    runs = pc.run_end_encode(column.cast(pa.string()) if pa.types.is_null(column.type) else column)
    cells = pc.dictionary_encode(runs.values, null_encoding="encode")
    keys = pc.dictionary_encode(as_typed(cells.dictionary), null_encoding="encode")
    indices = np.asarray(keys.indices.take(cells.indices))
    if len(indices) < len(column):
        indices = np.repeat(indices, np.diff(runs.run_ends, prepend=0))
    return pa.DictionaryArray.from_arrays(indices, keys.dictionary, safe=False)


def _texts(keys: pa.Array) -> pa.Array:
    return keys.dictionary_decode() if isinstance(keys, pa.DictionaryArray) else keys


def _keep_rows(column: np.ndarray | pa.Array, rows: np.ndarray) -> np.ndarray | pa.Array:
    kept = column.take(rows, axis=0) if isinstance(column, np.ndarray) else column.take(rows)
    return _keys(_texts(kept)) if isinstance(kept, pa.DictionaryArray) else kept


def _transposed(columns: np.ndarray) -> np.ndarray:
    """In tiles that stay in the processor's cache."""
    if len(columns) == 1:
        return columns.T
    rows = np.empty(columns.shape[::-1], columns.dtype)
    for part in slices(len(rows), max(TILE_CELLS // len(columns), 16)):
        rows[part] = columns[:, part].T
    return rows


def _huge_as_infinite(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.float64 and (huge := np.abs(values) > LARGEST).any():
        return np.where(huge, np.inf, values)
    return values


class Parser:
    def __init__(self, plan: Plan, usual_decimal: str | None, doubt_points: bool, iso_dates: set[str]) -> None:
        options = plan.options
        self.plan = plan
        self.parse = partial(parse_numbers, given=options.decimal, usual=usual_decimal, doubt_points=doubt_points)
        self.missing_words = pa.array(options.missing, pa.string())
        sentinels = parse_numbers(self.missing_words, given="point")[0]
        self.sentinels = sentinels[~np.isnan(sentinels)]
        forms = plan.clock.forms if plan.clock else {}
        keys = [name for name in (*plan.id_parts, None if plan.id_parts else plan.id, plan.by) if name]
        amounts = [*plan.values, *filter(None, [plan.weight]), *forms]
        texts = {*keys, *plan.categories, *(name for name, form in forms.items() if form in TEXT_FORMS)}
        decimal = options.decimal or usual_decimal or ("comma" if doubt_points else "point")
        dates = frozenset(name for name in iso_dates - set(keys) if forms[name] == "date")
        self.wanted = Wanted(list(dict.fromkeys(keys + amounts)), frozenset(amounts) - texts, decimal, dates)

    @cached_property
    def settings(self) -> str:
        """A digest of all that its results depend on."""
        plan = vars(self.plan) | {"left_out": None, "notes": None, "clock": repr(self.plan.clock)}
        plan["options"] = self.plan.options.model_dump(exclude={"input"})
        return encode([plan, self.parse.keywords, sorted(self.wanted.dates)]).digest()

    def _numbers(self, parsed: Parsed, name: str, column: pa.Array) -> np.ndarray:
        if not is_text(column):
            if kind_of_type(column.type) not in (Cell.NUMBER, Cell.EMPTY):
                raise InputError(f"{parsed.where(0)}: the column {name} holds {column.type}, not numbers")
            return np.asarray(column if column.type == pa.float32() else column.cast(pa.float64(), safe=False))
        numbers, unreadable = self.parse(column)
        if len(unreadable):
            example = column[int(unreadable[0])].as_py()[:40]
            parsed.unreadable[name] = len(unreadable), f"{example!r} at {parsed.where(unreadable[0])}"
        return numbers

    def _amounts(self, parsed: Parsed, name: str, column: pa.Array) -> np.ndarray:
        """Numbers, with NaN for the user's --missing values."""
        if len(self.missing_words) and is_text(column):
            column = pc.if_else(pc.is_in(pc.utf8_trim_whitespace(column), self.missing_words), None, column)
        numbers = self._numbers(parsed, name, column)
        if len(self.sentinels):
            return np.where(np.isin(numbers, self.sentinels.astype(numbers.dtype)), np.nan, numbers)
        return numbers

    def _values(self, parsed: Parsed, table: pa.Table, may_be_mean: bool) -> None:
        columns = []
        for place, name in enumerate(self.plan.values):
            column = plain(table[name])
            if name in self.plan.categories:
                text = as_typed(column)
                absent = pa.concat_arrays([pa.array(COMMON_MISSING), self.missing_words])
                text = pc.if_else(pc.is_in(text, absent), None, text)
                parsed.fields[category_field(place)] = _keys(text)
                columns.append(np.where(text.is_null(), np.float32("nan"), np.float32(0)))
            else:
                columns.append(self._amounts(parsed, name, column))
        values = columns[0][None] if len(columns) == 1 else np.stack(columns)
        if len(table):
            is_amount = [name not in self.plan.categories for name in self.plan.values]
            add_up = partial(sum_columns, last_line=int(parsed.lines[-1]), may_be_mean=may_be_mean)
            parsed.sums = add_up(values if all(is_amount) else values[is_amount])
            parsed.is_finite = all(is_amount) and parsed.sums.is_complete(len(table), LARGEST)
            if not parsed.is_finite and (bounded := _huge_as_infinite(values)) is not values:
                values, parsed.sums = bounded, add_up(bounded[is_amount])
        parsed.missing = np.zeros(len(values), np.int64) if parsed.is_finite else np.isnan(values).sum(axis=1)
        parsed.fields["values"] = _transposed(values)

    def _embedding(self, parsed: Parsed, name: str, column: pa.Array) -> None:
        if not (is_number_list(column.type) or pa.types.is_null(column.type)):
            raise InputError(f"{parsed.where(0)}: the column {name} holds {column.type}, not lists of numbers")
        length, lengths = self.plan.embedding_length, list_lengths(column)
        parsed.fields |= {"values": _huge_as_infinite(as_matrix(column, lengths == length, length)), "length": lengths}
        parsed.missing = np.zeros(1, np.int64)  # The second pass rejects such rows.

    def _times(self, parsed: Parsed, table: pa.Table) -> None:
        clock, parts, offset = self.plan.clock, [], None
        assert clock is not None
        last_line = int(parsed.lines[-1]) if len(parsed.lines) else 0
        for name, form in clock.forms.items():
            if form in TEXT_FORMS:
                part, found = clock.part(name, plain(table[name]), last_line)
                offset = offset if found is None else found
            else:
                part = self._numbers(parsed, name, plain(table[name])).astype(np.float64, copy=False)
                parsed.unreadable.pop(name, None)  # Such rows are rejected instead.
            parts.append(part)
        local, instants = clock.combine(parts, offset, last_line)
        parsed.ends_untimed = not np.isfinite(local[-1:]).any()
        parsed.in_utc = clock.zoned and np.array_equal(local, instants, equal_nan=True)
        # A period runs by the wall clock, which shows one hour twice in autumn.
        by_wall_clock = self.plan.options.period or self.plan.layout == "rows"
        parsed.fields["time"] = local if by_wall_clock else instants
        if clock.zoned and not by_wall_clock:
            parsed.fields["local"] = local

    def _set_strays_apart(self, parsed: Parsed) -> None:
        """Take out the rows that cannot be placed in a group or a series."""
        plan, fields, faults = self.plan, parsed.fields, {}
        for key, name in (("group", plan.by), ("id", plan.id if plan.has_series else None)):
            if name and fields[key].dictionary.null_count:
                faults[f"{name} is blank"] = np.asarray(fields[key].dictionary_decode().is_null())
        if plan.time and plan.has_series and not np.isfinite(fields["time"]).all():
            faults[f"{' and '.join(plan.time)} is blank or not a time"] = ~np.isfinite(fields["time"])
        if not faults:
            return
        usable = np.ones(len(parsed.lines), bool)
        for reason, faulty in faults.items():
            if len(rows := np.flatnonzero(faulty & usable)):
                ids = _texts(fields["id"].take(rows)) if plan.id else None
                parsed.strays.append((reason, rows, ids))
                usable[rows] = False
        parsed.rows = np.flatnonzero(usable)
        parsed.fields = {name: _keep_rows(column, parsed.rows) for name, column in fields.items()}

    def _melt(self, parsed: Parsed) -> None:
        """Make each cell a reading of the series that its column, or its row, names."""
        plan, values = self.plan, parsed.fields.pop("values")
        count, width = values.shape
        if plan.layout == "columns":
            column, row = np.divmod(np.arange(count * width), max(count, 1))
        else:
            row, column = np.divmod(np.arange(count * width), width)
        fields = {name: entries.take(row) for name, entries in parsed.fields.items()}
        fields["values"] = values[row, column][:, None]
        parsed.rows = row if parsed.rows is None else parsed.rows[row]
        if plan.layout == "columns":
            fields["id"] = pa.DictionaryArray.from_arrays(column.astype(np.int32), pa.array(plan.values))
        else:
            steps = (np.arange(width, dtype=float) if plan.step_times is None else plan.step_times)[column]
            fields["time"] = steps + fields["time"] if plan.unit != plan.step_unit else steps
            if "id" not in fields and plan.unit == plan.step_unit:
                names = pa.array([parsed.where(index) for index in range(len(parsed.lines))])
                fields["id"] = _keys(names.take(parsed.rows))
        parsed.fields = fields

    def __call__(self, part: Part) -> Parsed:
        plan, (table, lines, may_be_mean) = self.plan, part.load()
        parsed = Parsed(part.place, lines)
        try:
            if plan.embedding:
                self._embedding(parsed, plan.embedding, plain(table[plan.embedding]))
            else:
                self._values(parsed, table, may_be_mean)
            if plan.clock:
                self._times(parsed, table)
            if plan.weight:
                parsed.fields["weight"] = self._amounts(parsed, plan.weight, plain(table[plan.weight])).astype(
                    np.float64
                )
        except AmbiguousCell as cell:
            raise InputError(f"{parsed.where(cell.index)}: {cell.problem}") from None
        if plan.id_parts:
            parts = (_keys(plain(table[name])).dictionary_decode() for name in plan.id_parts)
            table = table.append_column(plan.id, pc.binary_join_element_wise(*parts, ","))
        for key, name in (("id", plan.id), ("group", plan.by)):
            if name:  # The ids of rows are seldom repeated.
                parsed.fields[key] = (_keys if key == "group" or plan.has_series else as_typed)(plain(table[name]))
        self._set_strays_apart(parsed)
        if plan.is_melted:
            self._melt(parsed)
        return parsed
