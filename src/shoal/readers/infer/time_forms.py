"""Works out how the time columns are written."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.errors import InputError
from shoal.readers import names
from shoal.readers.formats.dataset import Dataset
from shoal.readers.formats.source import Wanted
from shoal.readers.infer.sample import Sample
from shoal.readers.parse.cells import Cell, as_text, is_text, plain
from shoal.readers.parse.clock import Clock, Slots
from shoal.readers.parse.dates import DAY_OF_YEAR_PATTERN, ORDERS, parse_dates, possible_orders, unordered_dates
from shoal.readers.parse.numbers import AmbiguousCell, matches, parse_numbers
from shoal.schemas.reading import ReadOptions
from shoal.schemas.recipe import Recipe

# Dates kept as numbers: the range in which each form is plausible. They do not overlap.
_NUMERIC_DATES = {
    "spreadsheet days": (10_000, 80_000),
    "YYYYMMDD": (1800_01_01, 2200_12_31),
    "Unix seconds": (1e8, 5e9),
    "Unix milliseconds": (1e11, 5e12),
    "Unix microseconds": (1e14, 5e15),
    "Unix nanoseconds": (1e17, 5e18),
}
_SLOTS_PER_DAY = (24, 48, 96, 144, 288, 1440)


def numeric_date_form(numbers: np.ndarray) -> str | None:
    """The way of counting time in which these numbers are plausible dates."""
    if not np.isfinite(numbers).any():
        return None
    low, high = np.quantile(numbers[np.isfinite(numbers)], [0.01, 0.99], method="nearest")
    return next((form for form, (least, most) in _NUMERIC_DATES.items() if least <= low and high <= most), None)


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
        yield as_text(plain(part.load().table[name]))


def _first_form(sample: Sample, name: str, wants_dates: bool) -> str:
    kind = sample.kinds.get(name, Cell.TEXT)
    if kind in (Cell.DATE, Cell.CLOCK):
        return "date" if kind == Cell.DATE else "clock"
    if kind != Cell.NUMBER:
        example = next(filter(None, sample.columns.get(name, pa.nulls(0)).to_pylist()), "")
        if kind == Cell.TEXT and matches(pa.array([example]), DAY_OF_YEAR_PATTERN)[0]:
            raise InputError(
                f"{name} holds dates like {example!r}, with no year: without --time, rows keep their order"
            )
        raise InputError(f"the time column {name} holds {example!r}, which is neither a date nor a number")
    form = numeric_date_form(sample.numbers(name)) if wants_dates or names.is_date(name) else None
    return form or "number"


def _time_of_day_form(sample: Sample, name: str) -> str:
    if not sample.is_integer(name):
        return "clock"
    if names.words(name)[0].startswith("min"):
        return "minute"
    numbers = sample.numbers(name)
    numbers = numbers[np.isfinite(numbers)]
    is_clock = numbers.max(initial=0) >= 100 and (numbers % 100 < 60).all()  # Slots would pass through 60 to 99.
    return "HHMM" if is_clock else "slot"


def _find_slots(dataset: Dataset, sample: Sample, name: str) -> Slots:
    """From the whole column: in time order, the first rows may cover only the night."""
    low, high = np.inf, -np.inf
    for cells in _all_cells(dataset, sample, name):
        numbers = parse_numbers(pc.unique(as_text(cells)), given="point")[0]
        low, high = np.fmin.reduce(numbers, initial=low), np.fmax.reduce(numbers, initial=high)
        if low == 0 and names.is_hour(name):
            return Slots(24, 0)
    if high <= 25 and (names.is_hour(name) or names.is_surely_time(name)):
        return Slots(24, int(high >= 24 and low > 0))
    for per_day in _SLOTS_PER_DAY:
        # A day is an hour shorter or longer when the clocks change.
        if low >= 0 and abs(high + (low == 0) - per_day) <= per_day // 24:
            return Slots(per_day, int(low > 0))
    raise InputError(
        f"{name} runs from {low:g} to {high:g}, which does not tell how long its steps are: "
        "write it as times of day, such as 13:30"
    )


def _forms(sample: Sample, time: list[str], wants_dates: bool) -> dict[str, str]:
    if len(time) >= 3 and names.words(time[0]) == ["year"]:
        forms = dict(zip(time, ["year", "month", "day"], strict=False))
    else:
        forms = {time[0]: _first_form(sample, time[0], wants_dates or len(time) > 1)}
    if forms[time[0]] == "number" and len(time) > 1:
        raise InputError(f"{' and '.join(time)} are not a date and its time of day: name one with --time")
    return forms | {name: _time_of_day_form(sample, name) for name in time if name not in forms}


def _has_offsets(column: pa.Array, form: str, order: str | None) -> bool:
    """Whether the times say how far they are from UTC."""
    if form == "date" and is_text(column):
        with suppress(AmbiguousCell):  # It is reported later, with its line.
            return parse_dates(column[:100], order)[1] is not None
    return form.startswith("Unix") or getattr(column.type, "tz", None) is not None


def find_clock(
    dataset: Dataset, sample: Sample, time: list[str], options: ReadOptions, recipe: Recipe | None
) -> tuple[Clock, list[str]]:
    forms = _forms(sample, time, bool(options.period or options.timezone))
    name, form = time[0], forms[time[0]]
    if form in ("number", "clock"):
        return Clock(forms, "time" if form == "number" else "hour"), []
    order: str | None = options.date_order
    notes = [f"Read {name} as {form}."] if form in _NUMERIC_DATES else []
    if form == "date" and is_text(sample.columns[name]) and not order:
        where = f"the column {name} of {dataset.name}"
        order, notes = choose_order(_all_cells(dataset, sample, name), where, recipe.date_order if recipe else None)
    slots = None
    if numbered := next((name for name, form in forms.items() if form == "slot"), None):
        # New data may cover only a part of the day.
        if recipe and recipe.slots and names.match_key(numbered) in map(names.match_key, recipe.time):
            slots = Slots(*recipe.slots)
        else:
            slots = _find_slots(dataset, sample, numbered)
        if slots.per_day != 24:
            notes.append(f"Read {numbered} as steps of {1440 // slots.per_day} minutes from midnight.")
    has_offsets = _has_offsets(sample.columns[name], form, order)
    if options.timezone and not has_offsets and not options.source_timezone:
        notes.append("The times have no offset, so they are taken as local (--source-timezone UTC if not).")
    zoned = has_offsets or bool(options.timezone)
    return Clock(forms, "date", order, options.timezone, options.source_timezone, zoned, slots), notes
