"""Puts tag, time, value rows on one clock, with a column for each tag."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from shoal.engine.threads import slices
from shoal.errors import InputError
from shoal.readers.batches import Batch
from shoal.readers.formats.source import chunk_rows, require_width
from shoal.readers.parse.dates import SECOND

UNEVEN = 3.0  # A tag whose intervals differ by more is logged when it changes, so its value holds in between.
MAX_CELLS = 2_000_000_000


class Trace(NamedTuple):
    times: np.ndarray  # Sorted. Dates are in microseconds.
    values: np.ndarray

    @property
    def intervals(self) -> np.ndarray:
        intervals = np.diff(self.times)
        return intervals[intervals > 0]

    @property
    def is_even(self) -> bool:
        if len(intervals := self.intervals) < 10:
            return False
        short, long = np.quantile(intervals, [0.2, 0.8])
        return bool(long <= UNEVEN * short)


class TagReadings:
    """Gathers the batches of an input that was read with its tags as groups."""

    def __init__(self) -> None:
        self._parts: dict[str | None, dict[str, list[tuple[np.ndarray, np.ndarray]]]] = defaultdict(dict)
        self.tags: dict[str, set[str | None]] = defaultdict(set)  # The ids that each was met with.
        self.dated = False

    def add(self, batch: Batch) -> None:
        assert batch.group_key is not None and batch.starts is not None
        self.dated = batch.times is None
        stamps = batch.items["observed_at"].cast(pa.int64())
        times = stamps.to_numpy().astype(np.float64) if batch.times is None else batch.times
        starts = np.union1d(0, batch.starts)
        owners = batch.items["item_id"].take(starts).to_pylist()
        for owner, *part in zip(
            owners, np.split(times, starts[1:]), np.split(batch.data.values, starts[1:]), strict=True
        ):
            self._parts[owner].setdefault(batch.group_key, []).append((part[0], part[1]))
            self.tags[batch.group_key].add(owner)

    def forget_ids(self) -> None:
        merged = {tag: parts for own in self._parts.values() for tag, parts in own.items()}
        self._parts = {None: merged}

    def traces(self, column: int, tags: list[str]) -> Iterator[tuple[str | None, dict[str, Trace]]]:
        """For each id that has any of these tags."""
        for owner, own in self._parts.items():
            found = {}
            for tag in (tag for tag in tags if tag in own):
                times = np.concatenate([times for times, _ in own[tag]])
                values = np.concatenate([values[:, column] for _, values in own[tag]])
                known = np.flatnonzero(~np.isnan(values))
                if len(known := known[np.argsort(times[known], kind="stable")]):  # A clock that is set back repeats.
                    found[tag] = Trace(times[known], values[known].astype(np.float64))
            if found:
                yield owner, found


def _choose_clock(traces: list[Trace], dated: bool) -> np.ndarray:
    """The times that the tags share, or else ticks at the middle tag's pace."""
    times = np.unique(np.concatenate([trace.times for trace in traces]))
    even = [trace for trace in traces if trace.is_even]
    paces = [np.median(trace.intervals) for trace in even or traces if len(trace.intervals)]
    if not paces or len(times) <= 1.1 * max(len(trace.times) for trace in even or traces):
        return times
    step = float(np.quantile(paces, 0.5, method="lower"))
    if dated and step >= 10 * SECOND:
        step = round(step / SECOND) * SECOND
    # Where every regular tag is silent, the plant or its logger was off.
    ticks = np.unique(np.rint((times - times[0]) / step))
    if not even and (ticks[-1] + 1) * len(traces) <= MAX_CELLS:
        ticks = np.arange(ticks[-1] + 1)
    return times[0] + step * ticks


def _on_clock(trace: Trace, clock: np.ndarray, average: bool) -> np.ndarray:
    """Of the readings nearest to each tick, the `average`, or else the middle one, which keeps a step sharp."""
    ticks = ((clock[:-1] + clock[1:]) / 2).searchsorted(trace.times)
    counts = np.bincount(ticks, minlength=len(clock))
    if average:
        values = np.bincount(ticks, trace.values, len(clock)) / np.where(counts, counts, np.nan)
    else:
        values = np.where(counts, trace.values[counts.cumsum() - 1 - counts // 2], np.nan)
    if trace.is_even:
        return values
    latest = ticks.searchsorted(np.arange(len(clock)), side="right") - 1
    return np.where((counts == 0) & (latest >= 0), trace.values[latest], values)


def write_channels(
    readings: TagReadings, column: int, tags: list[str], key: str | None, time: str, path: Path, *, average: bool
) -> int:
    """A Parquet file with the columns `key` if given, `time`, and the tags. Returns its rows."""
    require_width("the table of tags", len(tags))
    time_type = pa.timestamp("us") if readings.dated else pa.float64()
    fields = [*([(key, pa.string())] if key else []), (time, time_type), *((tag, pa.float64()) for tag in tags)]
    rows = 0
    with pq.ParquetWriter(path, pa.schema(fields), compression="none", use_dictionary=False) as writer:
        for owner, traces in readings.traces(column, tags):
            clock = _choose_clock(list(traces.values()), readings.dated)
            if (rows := rows + len(clock)) * len(tags) > MAX_CELLS:
                raise InputError(
                    f"on one clock the tags hold over {MAX_CELLS:,} values, the limit: name some in --values"
                )
            channels = [
                _on_clock(traces[tag], clock, average) if tag in traces else np.full(len(clock), np.nan) for tag in tags
            ]
            for part in slices(len(clock), chunk_rows(len(tags))):
                times = clock[part].astype("datetime64[us]") if readings.dated else clock[part]
                owners = [pa.repeat(pa.scalar(owner, pa.string()), len(times))] if key else []
                writer.write_table(pa.table([*owners, times, *(own[part] for own in channels)], writer.schema))
    return rows
