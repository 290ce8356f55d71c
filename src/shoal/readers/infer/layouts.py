"""Tells the three layouts of curves apart, and reads a curve's steps from column names."""

import calendar
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shoal.errors import InputError
from shoal.readers import names
from shoal.readers.infer.sample import Sample
from shoal.readers.infer.time_columns import has_time_of_day
from shoal.readers.infer.time_forms import choose_order
from shoal.readers.parse.cells import Cell, cell_kinds
from shoal.readers.parse.dates import DAY, DAY_OF_YEAR_PATTERN, MONTHS, lacks_years, parse_clocks, parse_dates
from shoal.readers.parse.numbers import matches, parse_numbers
from shoal.schemas.recipe import Layout

_STEP_PREFIXES = {"t", "h", "hh", "he", "d", "w", "wk", "m", "q", *names.TIME_WORDS}
_BLANK_PREFIXES = {"x", "v", "f", "p", "col", "column", "att", "val", "value", "var"}
_STEPS_IN_A_DAY = {24, 25, 48, 50, 96, 100, 144, 288, 1440}
_CALENDAR = {
    spelling: place
    for full_names in (MONTHS, [day.lower() for day in calendar.day_name])
    for place, name in enumerate(full_names, start=1)
    for spelling in (name, name[:3])
}


@dataclass(frozen=True)
class Steps:
    """Columns whose names place them along a curve."""

    columns: list[str]
    # "date" and "hour" for names like 2024-01-31 and 13:30, "time" for 7 and h7, "sample" for x7.
    unit: str
    prefix: str = ""

    def in_order(self, date_order: str | None) -> tuple[list[str], np.ndarray | None]:
        """The columns from first to last, and their times if they have any."""
        text = pa.array(map(_as_written, self.columns), pa.string())
        if self.unit == "date":
            times = parse_dates(text, date_order or choose_order([text], "the header")[0])[0]
        elif self.unit == "hour":
            times = parse_clocks(pa.array([_clock_in(name) for name in self.columns]))
        elif self.prefix == "calendar":
            times = np.array([float(_CALENDAR[_as_written(name).lower()]) for name in self.columns])
        elif self.prefix == "day of year":
            return self.columns, None
        elif self.prefix:
            times = np.array([float(re.findall(r"\d+", name)[0]) for name in self.columns])
        else:
            times = parse_numbers(text, given="point")[0]
        if self.unit != "date" and _wraps_around(times):
            times = times + (times < times[0]) * (DAY if self.unit == "hour" else self._cycle(times))
        if not (np.diff(np.sort(times)) > 0).all():  # As when a clock change repeats an hour.
            return self.columns, None
        order = np.argsort(times)
        return [self.columns[place] for place in order], None if self.unit == "sample" else times[order]

    def _cycle(self, times: np.ndarray) -> float:
        if self.prefix == "calendar":
            return 12 if self.columns[0][:3].lower() in (month[:3] for month in MONTHS) else 7
        return float(np.ptp(times) + np.diff(np.sort(times)).min())


def _wraps_around(times: np.ndarray) -> bool:
    """April to March, weeks 40 to 39, or 00:30 to 00:00."""
    return bool(len(times) > 2 and times[-1] < times[0] and np.count_nonzero(np.diff(times) <= 0) == 1)


def _as_written(name: str) -> str:
    """Without the place that `distinct_names` adds to a repeated name."""
    return re.sub(r" \(\d+\)$", "", name)


def _clock_in(name: str) -> str | None:
    found = re.search(r"\d\d?:\d\d(:\d\d)?( ?[ap]m)?|^\d\d? ?[ap]m$", name, re.IGNORECASE)
    return found[0] if found else None


def find_steps(columns: list[str]) -> Steps | None:
    """The steps among these columns, if most of them are steps."""
    written = list(map(_as_written, columns))
    text, forms = pa.array(written, pa.string()), []
    kinds = cell_kinds(text)
    are_days = matches(text, DAY_OF_YEAR_PATTERN) & ((kinds != Cell.DATE) | lacks_years(text))
    for name, kind, is_day in zip(written, kinds.tolist(), are_days.tolist(), strict=True):
        numbered = re.fullmatch(r"(\D*)\d+(\D*)", name)
        if is_day:
            forms.append(("sample", "day of year"))
        elif kind in (Cell.DATE, Cell.NUMBER):
            forms.append(("date" if kind == Cell.DATE else "time", ""))
        elif _clock_in(name):
            forms.append(("hour", ""))
        elif name.lower() in _CALENDAR:
            forms.append(("time", "calendar"))
        elif numbered:
            prefix = " ".join(names.words(f"{numbered[1]} {numbered[2]}")) or "x"
            forms.append(("time" if prefix in _STEP_PREFIXES else "sample", prefix))
        else:
            forms.append(("", ""))
    for (unit, prefix), count in Counter(forms).most_common(1):
        if unit and count >= 2 and 2 * count > len(columns):
            chosen = [name for name, form in zip(columns, forms, strict=True) if form == (unit, prefix)]
            return Steps(chosen, unit, prefix)
    return None


def _steps_make_rows(sample: Sample, steps: Steps, time: list[str], key: str | None) -> bool:
    if steps.unit in ("date", "hour") or steps.prefix in ("calendar", "day of year"):
        return True
    count = len(steps.columns)
    if not time:
        if key is not None:  # batch, T1, T2, T3 holds channels.
            return count > 8 and (steps.unit == "time" or steps.prefix == "column")
        return steps.unit == "time" or (steps.prefix in _BLANK_PREFIXES and count > 3)
    if sample.is_dated(time[0]):
        whole_days = len(time) == 1 and not has_time_of_day(sample, time[0])
        return whole_days and count in _STEPS_IN_A_DAY and (steps.unit == "time" or steps.prefix in _BLANK_PREFIXES)
    return steps.unit == "time" and count > 8 and not names.is_surely_time(time[0])


def choose_layout(
    sample: Sample,
    values: list[str],
    time: list[str],
    key: str | None,
    row_key: str | None,
    is_cut: bool,
    fitted: Layout | None,
) -> Layout:
    """`key` tells series apart, `row_key` names each row, and `is_cut` is for --period and --window.

    New data is often too small to show its layout, and then has the one that was `fitted`.
    """
    steps = find_steps(values)
    repeats = key is not None and sample.distinct(key) < sample.rows
    one_row_each = key is not None and not repeats and len(values) > 1 and (sample.is_whole or not time)
    # With nothing to name its rows, a table of plain numbers that is to be cut is one series.
    one_series = is_cut and not (time or key or row_key) and steps is not None and steps.unit == "sample"
    if one_row_each or (steps and not one_series and _steps_make_rows(sample, steps, time, key if repeats else None)):
        return "rows"
    if key is None and fitted:
        return fitted
    if key is not None or is_cut or len(values) == 1:
        return "long"
    if time:
        return "rows" if steps and row_key and not sample.is_running(row_key) else "columns"
    if row_key is not None and not names.is_row_number(row_key):
        return "rows"
    raise InputError(
        "no column names the curves or their times: give --layout rows for one curve a row, "
        "--layout columns for one curve a column, or --id for one reading a row"
    )
