"""Turns the time columns into one time, with zones and clock changes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from shoal.errors import InputError
from shoal.readers import names
from shoal.readers.cells import Cell, is_text, plain
from shoal.readers.dataset import Dataset
from shoal.readers.dates import (
    DAY,
    HOUR,
    MINUTE,
    ORDERS,
    SECOND,
    parse_clocks,
    parse_dates,
    possible_orders,
    unordered_dates,
)
from shoal.readers.sample import Sample
from shoal.readers.source import Wanted
from shoal.schemas.reading import ReadOptions

# Dates kept as numbers: the range in which each form is plausible. They do not overlap.
_NUMERIC_DATES = {
    "spreadsheet days": (10_000, 80_000),
    "YYYYMMDD": (1800_01_01, 2200_12_31),
    "Unix seconds": (1e8, 5e9),
    "Unix milliseconds": (1e11, 5e12),
    "Unix microseconds": (1e14, 5e15),
    "Unix nanoseconds": (1e17, 5e18),
}
_SPREADSHEET_DAY_OF_1970 = 25_569
TEXT_FORMS = ("date", "clock")


def choose_order(pieces: Iterable[set[str]], where: str, fitted: str | None = None) -> tuple[str | None, str]:
    """The order of day and month, from the first dates that settle it, and a note if it rests on custom."""
    dates: set[str] = set()
    orders: list[str] = []
    for piece in pieces:
        dates |= piece
        if not dates:
            return fitted, ""
        if len(orders := possible_orders(dates)) == 1:
            return orders[0], ""
    if fitted in orders:
        return fitted, ""
    example = min(dates)
    if "." in example and "ymd" not in orders:
        return "dmy", f"Read dates like {example} as day first (--date-order mdy if not)."
    choices = " or ".join(f"--date-order {order} ({ORDERS[order]})" for order in orders)
    raise InputError(f"nothing in {where} settles how to read dates like {example}: give {choices}")


def _calendar_days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    valid = (np.abs(year - 2000) < 1000) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("M8[M]")
    first, following = (start.astype("M8[D]").astype(np.int64) for start in (months, months + 1))
    return np.where(valid & (first + day <= following), (first + day - 1) * DAY, np.nan)


def _microseconds(column: pa.Array) -> np.ndarray:
    """Of a stored date, time or duration. A time with a zone counts in UTC."""
    if pa.types.is_time(column.type):
        column = column.cast(pa.time64("us"), safe=False)
    else:
        unit = pa.duration("us") if pa.types.is_duration(column.type) else pa.timestamp("us")
        column = column.cast(unit, safe=False)
    return np.asarray(column.cast(pa.int64()), np.float64)


def as_timestamps(times: np.ndarray) -> pa.Array:
    known = np.abs(times) < 2.5e17  # From the year 1 to 9999, roughly.
    return pa.array(np.where(known, times, 0).astype(np.int64), pa.timestamp("us"), mask=~known)


def _index(times: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(as_timestamps(times)))


def _wall_clock(index: pd.DatetimeIndex) -> np.ndarray:
    return np.where(index.isna(), np.nan, index.tz_localize(None).as_unit("us").asi8)


def _local(instants: np.ndarray, zone: str) -> np.ndarray:
    return _wall_clock(_index(instants).tz_localize("UTC").tz_convert(zone))


@dataclass(frozen=True)
class Clock:
    """How to read the time. Dates and times of day become microseconds; plain numbers stay as they are."""

    forms: dict[str, str]  # For each column, how it is written.
    unit: str  # "date", "hour" for a time of day alone, or "time" for plain numbers.
    order: str | None = None
    zone: str | None = None
    source_zone: str | None = None
    zoned: bool = False  # Whether local time may jump.

    def part(self, name: str, column: pa.Array) -> tuple[np.ndarray, np.ndarray | None]:
        """A date or time-of-day column's times, and their offsets from UTC."""
        if not is_text(column):
            if kind_is_number(column) and self.forms[name] == "date":
                return self._from_numbers("spreadsheet days", np.asarray(column.cast(pa.float64()))), None
            if kind_is_number(column):  # A spreadsheet's fraction of a day
                return np.round(np.asarray(column.cast(pa.float64())) * DAY / SECOND) * SECOND, None
            times, zone = _microseconds(column), getattr(column.type, "tz", None)
            wall = times if zone is None else _local(times, zone)
            return wall, None if zone is None else wall - times
        return parse_dates(column, self.order) if self.forms[name] == "date" else (parse_clocks(column), None)

    @staticmethod
    def _from_numbers(form: str, numbers: np.ndarray) -> np.ndarray:
        if form == "spreadsheet days":
            return np.round((numbers - _SPREADSHEET_DAY_OF_1970) * DAY / SECOND) * SECOND
        if form == "YYYYMMDD":
            return _calendar_days(numbers // 10_000, numbers // 100 % 100, numbers % 100)
        if form.startswith("Unix"):
            return np.round(numbers * (1e14 / _NUMERIC_DATES[form][0]))
        if form == "hour ending":
            return (numbers - 1) * HOUR
        return numbers if form == "number" else numbers * {"hour": HOUR, "minute": MINUTE}[form]

    def combine(self, parts: list[np.ndarray], offset: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The local wall-clock times, and times that never jump. Each column gives one of `parts`."""
        forms = list(self.forms.values())
        if forms[0] == "year":
            parts, forms = [_calendar_days(*parts[:3]), *parts[3:]], ["date", *forms[3:]]
        times = [
            part if form in TEXT_FORMS else self._from_numbers(form, part)
            for part, form in zip(parts, forms, strict=True)
        ]
        wall = sum(times[1:], times[0])
        if not self.zoned:
            return wall, wall
        if offset is None:
            offset = np.full(len(wall), 0.0 if forms[0].startswith("Unix") else np.nan)
        if self.source_zone and np.isnan(offset).any():
            summer = np.ones(len(wall), bool)
            placed = _index(wall).tz_localize(self.source_zone, ambiguous=summer, nonexistent="shift_forward")
            offset = np.where(np.isnan(offset), wall - _wall_clock(placed.tz_convert("UTC")), offset)
        instants = wall - np.nan_to_num(offset)
        return np.where(np.isnan(offset), wall, _local(instants, self.zone)) if self.zone else wall, instants


def kind_is_number(column: pa.Array) -> bool:
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def _form(sample: Sample, time: list[str], name: str, wants_dates: bool) -> str:
    kind, word = sample.kinds[name], names.words(name)[0]
    if len(time) >= 3 and names.words(time[0]) == ["year"] and name in time[:3]:
        return word
    if name != time[0] and sample.is_integer(name) and word != "time":
        hours = sample.numbers(name)
        return (
            "minute"
            if word == "minute"
            else "hour ending"
            if np.nanmin(hours) == 1 and 24 in hours
            else "hour"
        )
    if name != time[0] or kind == Cell.CLOCK:
        return "clock"
    if kind == Cell.DATE:
        return "date"
    if kind != Cell.NUMBER:
        example = next(filter(None, sample.columns[name].to_pylist()), "")
        raise InputError(f"the time column {name} holds {example!r}, which is neither a date nor a number")
    if wants_dates or names.is_date(name) or len(time) > 1:
        low, high = np.nanquantile(sample.numbers(name), [0.01, 0.99])
        for form, (least, most) in _NUMERIC_DATES.items():
            if least <= low and high <= most:
                return form
    return "number"


def find_clock(
    dataset: Dataset, sample: Sample, time: list[str], options: ReadOptions, fitted_order: str | None
) -> tuple[Clock, list[str]]:
    first, notes = time[0], []
    forms = {name: _form(sample, time, name, bool(options.period or options.timezone)) for name in time}
    if forms[first] == "number":
        return Clock({first: "number"}, "time"), []
    if forms[first] in _NUMERIC_DATES:
        notes.append(f"Read {first} as {forms[first]}.")
    column, order = sample.columns[first], options.date_order
    if forms[first] == "date" and is_text(column) and not order:

        def pieces() -> Iterable[set[str]]:
            yield unordered_dates(column)
            for part in dataset.parts(Wanted([first])):
                yield unordered_dates(plain(part.load().table[first]).cast(pa.string()))

        found, note = choose_order(pieces(), f"the column {first} of {dataset.name}", fitted_order)
        order, notes = found, notes + [note] * bool(note)  # type: ignore[assignment]
    if forms[first] == "clock":
        return Clock(forms, "hour"), notes
    if is_text(column):
        offsets = parse_dates(column[:100], order)[1] if forms[first] == "date" else None
        in_utc, has_offset = offsets is not None and not offsets.any(), offsets is not None
    else:
        zone = getattr(column.type, "tz", None)
        in_utc, has_offset = zone in ("UTC", "Etc/UTC", "+00:00"), zone is not None
    if forms[first].startswith("Unix"):
        in_utc = has_offset = True
    if in_utc and options.period and not options.timezone:
        notes.append(
            f"The times are in UTC, and so is each {options.period} (--timezone names the local zone)."
        )
    if options.timezone and not has_offset and not options.source_timezone:
        notes.append(f"The times have no offset, so they are taken as local (--source-timezone UTC if not).")
    zoned = has_offset or options.source_timezone is not None
    return Clock(forms, "date", order, options.timezone, options.source_timezone, zoned), notes
