"""Works out how the time columns are written."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from shoal.errors import InputError
from shoal.readers import names
from shoal.readers.cells import Cell, is_text, plain
from shoal.readers.clock import Clock
from shoal.readers.dataset import Dataset
from shoal.readers.dates import ORDERS, parse_dates, possible_orders, unordered_dates
from shoal.readers.numbers import AmbiguousCell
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


def choose_order(pieces: Iterable[pa.Array], where: str, fitted: str | None = None) -> tuple[str | None, list[str]]:
    """The order of day and month, from the first dates that settle it, and a note if it rests on custom."""
    dates: set[str] = set()
    orders: list[str] = []
    for piece in pieces:
        dates |= unordered_dates(piece)
        if not dates:
            return fitted, []
        if len(orders := possible_orders(dates)) == 1:
            return orders[0], []
    if fitted in orders:
        return fitted, []
    example = min(dates)
    if "." in example and "ymd" not in orders:
        return "dmy", [f"Read dates like {example} as day first (--date-order mdy if not)."]
    choices = " or ".join(f"--date-order {order} ({ORDERS[order]})" for order in orders)
    raise InputError(f"nothing in {where} settles how to read dates like {example}: give {choices}")


def _all_cells(dataset: Dataset, sample: Sample, name: str) -> Iterator[pa.Array]:
    yield sample.columns[name]
    for part in dataset.parts(Wanted([name])):
        yield plain(part.load().table[name]).cast(pa.string())


def _first_form(sample: Sample, name: str, wants_dates: bool) -> str:
    kind = sample.kinds.get(name, Cell.TEXT)
    if kind in (Cell.DATE, Cell.CLOCK):
        return "date" if kind == Cell.DATE else "clock"
    if kind != Cell.NUMBER:
        example = next(filter(None, sample.columns.get(name, pa.nulls(0)).to_pylist()), "")
        raise InputError(f"the time column {name} holds {example!r}, which is neither a date nor a number")
    numbers = sample.numbers(name)
    if (wants_dates or names.is_date(name)) and np.isfinite(numbers).any():
        low, high = np.quantile(numbers[np.isfinite(numbers)], [0.01, 0.99])
        for form, (least, most) in _NUMERIC_DATES.items():
            if least <= low and high <= most:
                return form
    return "number"


def _time_of_day_form(sample: Sample, name: str) -> str:
    if not sample.is_integer(name) or names.is_surely_time(name):
        return "clock"
    if names.words(name)[0].startswith("min"):
        return "minute"
    hours = sample.numbers(name)
    return "hour ending" if 24 in hours and 0 not in hours else "hour"


def _forms(sample: Sample, time: list[str], wants_dates: bool) -> dict[str, str]:
    if len(time) >= 3 and names.words(time[0]) == ["year"]:
        forms = dict(zip(time, ["year", "month", "day"], strict=False))
    else:
        forms = {time[0]: _first_form(sample, time[0], wants_dates or len(time) > 1)}
    if forms[time[0]] == "number" and len(time) > 1:
        raise InputError(f"{' and '.join(time)} are not a date and its time of day: name one with --time")
    return forms | {name: _time_of_day_form(sample, name) for name in time if name not in forms}


def _offsets(column: pa.Array, form: str, order: str | None) -> tuple[bool, bool]:
    """Whether the times say how far they are from UTC, and whether they are in UTC."""
    if form.startswith("Unix"):
        return True, True
    if form == "date" and is_text(column):
        with suppress(AmbiguousCell):  # It is reported later, with its line.
            offsets = parse_dates(column[:100], order)[1]
            return offsets is not None, offsets is not None and not offsets.any()
    zone = getattr(column.type, "tz", None)
    return zone is not None, zone in ("UTC", "Etc/UTC", "+00:00")


def find_clock(
    dataset: Dataset, sample: Sample, time: list[str], options: ReadOptions, fitted_order: str | None
) -> tuple[Clock, list[str]]:
    forms = _forms(sample, time, bool(options.period or options.timezone))
    name, form = time[0], forms[time[0]]
    if form in ("number", "clock"):
        return Clock(forms, "time" if form == "number" else "hour"), []
    order: str | None = options.date_order
    notes = [f"Read {name} as {form}."] if form in _NUMERIC_DATES else []
    if form == "date" and is_text(sample.columns[name]) and not order:
        where = f"the column {name} of {dataset.name}"
        order, notes = choose_order(_all_cells(dataset, sample, name), where, fitted_order)
    has_offset, in_utc = _offsets(sample.columns[name], form, order)
    if in_utc and options.period and not options.timezone:
        notes.append(f"The times are in UTC, and so is each {options.period} (--timezone names the local zone).")
    if options.timezone and not has_offset and not options.source_timezone:
        notes.append("The times have no offset, so they are taken as local (--source-timezone UTC if not).")
    return Clock(
        forms, "date", order, options.timezone, options.source_timezone, has_offset or bool(options.timezone)
    ), notes
