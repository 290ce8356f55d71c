"""Cuts the ordered rows into curves: one a row, one a series, one a period, or one a window."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import chain

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import rows_per_block
from shoal.engine.threads import iterate_in_threads, slices
from shoal.errors import InputError
from shoal.readers.assemble.features import Features
from shoal.readers.assemble.frame import Frame, period_start
from shoal.readers.assemble.gaps import Pieces
from shoal.readers.assemble.rejects import item_table
from shoal.readers.assemble.repeats import Repeats
from shoal.readers.assemble.survey import Survey
from shoal.readers.assemble.tables import array_of, regroup, values_of
from shoal.readers.parse.cells import plain
from shoal.readers.parse.clock import as_timestamps

CUT_CELLS = 1 << 17
MAX_WINDOW_CELLS = 5_000_000_000
STEP_SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class Cut:
    pieces: Pieces
    items: pa.Table
    rows: np.ndarray  # The row of the input at which each curve starts.
    group: str | None


@dataclass(frozen=True)
class _Readings:
    """Ordered readings, no two of a series at one time."""

    values: np.ndarray
    series: np.ndarray
    times: np.ndarray
    local: np.ndarray
    rows: np.ndarray

    def arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    def at(self, where: np.ndarray | slice) -> "_Readings":
        return _Readings(*(array[where] for array in self.arrays()))

    def followed_by(self, other: "_Readings") -> "_Readings":
        return _Readings(*map(np.concatenate, zip(self.arrays(), other.arrays(), strict=True)))


def _curves_per_cut(width: float) -> int:
    """Few enough for the processor's cache, since each reading is passed over many times."""
    return max(min(int(CUT_CELLS // max(width, 1)), rows_per_block(int(width))), 1)


def _offsets(*keys: np.ndarray) -> np.ndarray:
    """Of the runs in which all keys stay the same."""
    changes = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.concatenate([[0], np.flatnonzero(changes) + 1, [len(keys[0])]])


def _past_padding(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Where each curve's first reading is, or its first row if it has none."""
    starts = offsets[:-1]
    if not np.isnan(values[starts]).all(axis=1).any():
        return starts
    present = np.append(np.flatnonzero(~np.isnan(values).all(axis=1)), len(values))
    firsts = present[np.searchsorted(present, starts)]
    return np.where(firsts < offsets[1:], firsts, starts)


class Cutter:
    def __init__(self, survey: Survey, features: Features, frame: Frame | None) -> None:
        self.survey, self.plan, self.features = survey, survey.plan, features
        self.frame = frame
        self.outside_frame = 0  # Readings
        self.repeats = Repeats(survey)
        self.count = 0  # Item numbers given out.

    def cuts(self) -> Iterator[Cut]:
        options = self.plan.options
        if options.period:
            return self._by_period(options.period)
        if options.window:
            return self._by_window(options.window, options.step or options.window)
        return self._by_series() if self.plan.has_series else self._by_row()

    def _readings(self, block: pa.Table) -> _Readings:
        values = self.features.select(values_of(block))
        series, rows = array_of(block, "series"), array_of(block, "row")
        if not self.plan.is_timed:
            offsets = _offsets(series)
            counted = np.arange(len(series), dtype=float) - np.repeat(offsets[:-1], np.diff(offsets))
            return _Readings(values, series, counted, counted, rows)
        times = array_of(block, "time")
        local = array_of(block, "local") if "local" in block.column_names else times
        readings = _Readings(values, series, times, local, rows)
        tied = np.append(False, (times[1:] == times[:-1]) & (series[1:] == series[:-1]))
        self.repeats.count_readings(series)
        if not tied.any():
            return readings
        return _Readings(self.repeats.average(values, tied, series), *readings.at(~tied).arrays()[1:])

    def _items(self, firsts: _Readings, starts: np.ndarray | None = None) -> pa.Table:
        """Whole series keep their own numbers; pieces are numbered as they come."""
        numbers = self.count + np.arange(len(firsts.rows)) if self.plan.is_cut else firsts.series
        self.count += len(numbers)
        observed = as_timestamps(firsts.local if starts is None else starts) if self.plan.unit == "date" else None
        return item_table(numbers, self.survey.ids_of(firsts.series), observed)

    def _by_row(self) -> Iterator[Cut]:
        plan, width = self.plan, len(self.plan.values)
        steps = np.arange(width, dtype=float) if plan.step_times is None else plan.step_times
        dated = plan.clock is not None and plan.clock.unit == "date"
        for block in regroup(self.survey.spool.ordered(), ["row"], _curves_per_cut(width)):
            rows = array_of(block, "row")
            pieces = Pieces(
                values_of(block).reshape(-1, 1), np.arange(len(rows) + 1) * width, np.tile(steps, len(rows))
            )
            observed = as_timestamps(array_of(block, "time")) if dated else None
            items = item_table(rows, plain(block["id"]) if plan.id else None, observed)
            yield Cut(pieces, items, rows, self.survey.group_of(block))

    def _by_series(self) -> Iterator[Cut]:
        survey = self.survey
        size = _curves_per_cut(survey.readings * len(self.features.sources) / survey.series_count)
        for block in regroup(survey.spool.ordered(), ["series"], size):
            readings = self._readings(block)
            offsets = _offsets(readings.series)
            firsts = readings.at(_past_padding(readings.values, offsets))
            pieces = Pieces(readings.values, offsets, readings.times)
            yield Cut(pieces, self._items(firsts), firsts.rows, survey.group_of(block))

    def _find_frame(self, tables: Iterator[pa.Table]) -> tuple[Frame, Iterator[pa.Table]]:
        head: list[pa.Table] = []
        while sum(map(len, head)) < STEP_SAMPLE_ROWS and (table := next(tables, None)):
            head.append(table)
        first_rows = pa.concat_tables(head).slice(0, STEP_SAMPLE_ROWS)
        steps = np.diff(array_of(first_rows, "time"))[np.diff(array_of(first_rows, "series")) == 0]
        step = np.quantile(steps[steps > 0], 0.5, method="lower") if steps.any() else 1.0
        assert self.survey.phases is not None
        return self.survey.phases.frame(float(step)), chain(head, tables)

    def _by_period(self, period: str) -> Iterator[Cut]:
        tables = self.survey.spool.ordered()
        if self.frame is None:
            self.frame, tables = self._find_frame(tables)
        first, last, step = self.frame
        size = _curves_per_cut(((last - first) / step + 1) * len(self.features.sources))
        assert self.survey.phases is not None
        frame, all_inside = self.frame, self.survey.phases.are_all_in(self.frame)

        def with_periods(table: pa.Table) -> pa.Table:
            return table.append_column("period", [period_start(array_of(table, "time"), period)])

        def cut(block: pa.Table) -> tuple[Pieces, _Readings, np.ndarray, int, str | None]:
            readings = self._readings(block)
            periods = (
                array_of(block, "period") if len(readings.times) == len(block) else period_start(readings.times, period)
            )
            offsets = _offsets(readings.series, periods)
            values, starts, outside = readings.values, periods[offsets[:-1]], 0
            if not all_inside:
                inside = frame.holds(readings.times - periods)
                values, outside = np.where(inside[:, None], values, np.nan), int(np.count_nonzero(~inside))
            pieces = Pieces(values, offsets, readings.times, (starts + first, starts + last), step)
            return pieces, readings.at(offsets[:-1]), starts, outside, self.survey.group_of(block)

        blocks = regroup(iterate_in_threads(with_periods, tables), ["series", "period"], size)
        for pieces, firsts, starts, outside, group in iterate_in_threads(cut, blocks):
            self.outside_frame += outside
            yield Cut(pieces, self._items(firsts, starts), firsts.rows, group)

    def _windows(self, readings: _Readings, starts: np.ndarray, length: int, group: str | None) -> Iterator[Cut]:
        for part in slices(len(starts), _curves_per_cut(length * readings.values.shape[1])):
            first = starts[part]
            samples, firsts = (first[:, None] + np.arange(length)).ravel(), readings.at(first)
            times = readings.times[samples] if self.plan.unit != "sample" else samples.astype(float)
            frames = times[::length], times[length - 1 :: length]
            pieces = Pieces(readings.values[samples], np.arange(len(first) + 1) * length, times, frames)
            yield Cut(pieces, self._items(firsts), firsts.rows, group)

    def _by_window(self, length: int, step: int) -> Iterator[Cut]:
        survey, channels = self.survey, len(self.features.sources)
        if (cells := survey.readings // step * length * channels) > MAX_WINDOW_CELLS:
            raise InputError(
                f"the windows would hold {cells:,} values and the limit is {MAX_WINDOW_CELLS:,}: raise --step"
            )
        size = _curves_per_cut(length * channels) * min(step, length)
        keys = ["series", "time"] if self.plan.is_timed else ["series", "row"]
        blocks = regroup(survey.spool.ordered(), keys, max(size, length))
        carried, passed = None, 0  # The unfinished end of a series, and the readings of it before that.
        block = next(blocks, None)
        while block is not None:
            readings, group, block = self._readings(block), survey.group_of(block), next(blocks, None)
            readings = carried.followed_by(readings) if carried else readings
            offsets = _offsets(readings.series)
            begins, ends = offsets[:-1].copy(), offsets[1:]
            begins[0] -= passed
            place = np.arange(offsets[-1]) - np.repeat(begins, np.diff(offsets))
            fits = np.arange(offsets[-1]) + length <= np.repeat(ends, np.diff(offsets))
            yield from self._windows(readings, np.flatnonzero((place % step == 0) & fits), length, group)
            count = np.maximum((ends - begins - length) // step + 1, 0)
            covered = begins + np.where(count > 0, (count - 1) * step + max(length, step), 0)
            finished = covered < ends
            carried, passed = None, 0
            if block is not None and block["series"][0].as_py() == readings.series[-1]:
                keep_from = max(ends[-1] - length + 1, offsets[-2])
                carried, passed, finished[-1] = (readings.at(slice(keep_from, None)), keep_from - begins[-1], False)
            firsts, left = readings.at(covered[finished]), (ends - covered)[finished]
            reason = f"the end of a series has too few readings for a window of {length}"
            survey.rejects.add(reason, self._items(firsts), firsts.rows, group, details=left, amount=int(left.sum()))
