"""Turns the time columns into one time, with zones and clock changes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from shoal.readers.parse.cells import Cell, is_text, kind_of_type
from shoal.readers.parse.dates import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    are_whole_seconds,
    parse_clocks,
    parse_dates,
    spreadsheet_drift,
)

TEXT_FORMS = ("date", "clock")  # The other forms are numbers.
_SPREADSHEET_DAY_OF_1970 = 25_569


def _calendar_days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    valid = (np.abs(year - 2000) < 1000) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("M8[M]")
    first, following = (start.astype("M8[D]").astype(np.int64) for start in (months, months + 1))
    return np.where(valid & (first + day <= following), (first + day - 1) * DAY, np.nan)


def _from_spreadsheet_days(days: np.ndarray, first_day: int, last_line: int) -> np.ndarray:
    """To the millisecond, or to the second where rounding and drift explain the fractions."""
    times, known = (days - first_day) * DAY, days[np.isfinite(days)]
    decimals = next((count for count in range(9) if (np.round(known, count) == known).all()), 9)
    unit = SECOND if are_whole_seconds(times, spreadsheet_drift(last_line) + DAY / 2 / 10**decimals) else 1000
    return np.round(times / unit) * unit


_FROM_NUMBERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "YYYYMMDD": lambda date: _calendar_days(date // 10_000, date // 100 % 100, date % 100),
    "Unix seconds": lambda seconds: np.round(seconds * SECOND),
    "Unix milliseconds": lambda milliseconds: np.round(milliseconds * 1000),
    "Unix microseconds": np.round,
    "Unix nanoseconds": lambda nanoseconds: np.round(nanoseconds / 1000),
    "HHMM": lambda clock: clock // 100 * HOUR + clock % 100 * MINUTE,
    "minute": lambda minutes: minutes * MINUTE,
}


def _microseconds(column: pa.Array) -> np.ndarray:
    """Of a stored date, time or duration. A time with a zone counts in UTC."""
    if pa.types.is_time(column.type):
        unit = pa.time64("us")
    else:
        unit = pa.duration("us") if pa.types.is_duration(column.type) else pa.timestamp("us")
    return np.asarray(column.cast(unit, safe=False).cast(pa.int64()), np.float64)


def as_timestamps(times: np.ndarray) -> pa.Array:
    known = (times > -6.2e16) & (times < 2.5e17)  # From the year 1 to 9999, roughly.
    return pa.array(np.where(known, times, 0).astype(np.int64), pa.timestamp("us"), mask=~known)


def _index(times: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(as_timestamps(times)))


def _wall_clock(index: pd.DatetimeIndex) -> np.ndarray:
    return np.where(index.isna(), np.nan, index.tz_localize(None).as_unit("us").asi8)


def _local(instants: np.ndarray, zone: str) -> np.ndarray:
    return _wall_clock(_index(instants).tz_localize("UTC").tz_convert(zone))


class Slots(NamedTuple):
    """A day cut into equal, numbered parts: hours 1 to 24, or settlement periods 1 to 48."""

    per_day: int
    first: int

    def since_midnight(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers - self.first) * (DAY / self.per_day)


@dataclass(frozen=True)
class Clock:
    """How to read the time. Dates and times of day become microseconds; plain numbers stay as they are."""

    forms: dict[str, str]  # For each column, how it is written.
    unit: str  # "date", "hour" for a time of day alone, or "time" for plain numbers.
    order: str | None = None
    zone: str | None = None
    source_zone: str | None = None
    zoned: bool = False  # Whether local time may jump.
    slots: Slots | None = None  # For a column of the form "slot".

    def part(self, name: str, column: pa.Array, last_line: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The times in a column of one of the TEXT_FORMS, and their offsets from UTC."""
        is_date = self.forms[name] == "date"
        if is_text(column):
            return parse_dates(column, self.order) if is_date else (parse_clocks(column), None)
        if kind_of_type(column.type) == Cell.NUMBER:  # Cells of a sheet that lost their format
            days = np.asarray(column.cast(pa.float64()))
            return _from_spreadsheet_days(days, _SPREADSHEET_DAY_OF_1970 if is_date else 0, last_line), None
        times, zone = _microseconds(column), getattr(column.type, "tz", None)
        if zone is None:
            return times, None
        wall = _local(times, zone)
        return wall, wall - times

    def _from_numbers(self, numbers: np.ndarray, form: str, last_line: int) -> np.ndarray:
        if form == "spreadsheet days":
            return _from_spreadsheet_days(numbers, _SPREADSHEET_DAY_OF_1970, last_line)
        if form == "slot" and self.slots:
            # The day when the clocks go back has an hour more, which stays in that day.
            last = DAY - DAY / self.slots.per_day
            times = self.slots.since_midnight(numbers)
            return np.where(times <= last + HOUR, np.minimum(times, last), np.nan)
        return _FROM_NUMBERS.get(form, np.asarray)(numbers)

    def combine(
        self, parts: list[np.ndarray], offset: np.ndarray | None, last_line: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The local wall-clock times, and times that never jump. Each column gives one of `parts`."""
        forms = list(self.forms.values())
        if forms[0] == "year":
            parts, forms = [_calendar_days(*parts[:3]), *parts[3:]], ["date", *forms[3:]]
        times = [self._from_numbers(part, form, last_line) for part, form in zip(parts, forms, strict=True)]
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
