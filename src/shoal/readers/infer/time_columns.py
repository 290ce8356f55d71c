"""Finds the columns that tell the time."""

from shoal.readers import names
from shoal.readers.infer.sample import Sample
from shoal.readers.parse.cells import Cell, as_text, is_text
from shoal.readers.parse.numbers import matches

NEARLY_ALL = 0.9
_LONG_UNITS = ("day", "week", "month", "year")  # Beside hours, days name the curves.


def _is_clock(sample: Sample, name: str) -> bool:
    column = sample.columns[name]
    if sample.kinds[name] == Cell.CLOCK or not is_text(column):
        return sample.kinds[name] == Cell.CLOCK
    # 18.00.00 has a date's form, and 18.00 a number's.
    dotted = matches(column, r"^\s*[0-2]?\d\.[0-5]\d(\.[0-5]\d)?\s*$").mean() > NEARLY_ALL
    return bool(dotted and names.words(name)[-1] in ("time", "zeit", "uhrzeit", "ora", "hora", "heure"))


def _called(sample: Sample, free: list[str], *spellings: str) -> list[str]:
    found = (name for name in free if " ".join(names.words(name)) in spellings)
    return [name for name in found if sample.is_integer(name)][:1]


def has_time_of_day(sample: Sample, name: str) -> bool:
    if sample.kinds[name] == Cell.NUMBER:  # Whole days since 1900, or YYYYMMDD, but not seconds since 1970
        return not sample.is_integer(name) or bool((sample.numbers(name) > 1e8).any())
    text = as_text(sample.columns[name])
    return bool((matches(text, r"[ t]\d\d?[:.]\d") & ~matches(text, r"[ t]0?0:00(:00(\.0+)?)?\s*$")).any())


def with_time_of_day(sample: Sample, date: str, free: list[str]) -> list[str]:
    """The date column, and the columns that hold its time of day."""
    if has_time_of_day(sample, date):
        return [date]
    clocks = [name for name in free if name != date and sample.kinds[name] != Cell.EMPTY]
    if clock := next((name for name in clocks[:50] if _is_clock(sample, name)), None):
        return [date, clock]
    hour = _called(sample, free, "hour", "hr", "hour ending", "he")
    if hour:
        return [date, *hour, *_called(sample, free, "minute")]
    # Beside a daily reading, a period may as well be a quarter or a billing period.
    slots = (name for name in free if names.is_slot(name) and sample.is_integer(name))
    return [date, *[name for name in slots if sample.distinct(date, name) > 2 * sample.distinct(date)][:1]]


def complete_time(sample: Sample, name: str, free: list[str]) -> list[str]:
    """A time column with the one beside it, when date and time of day are apart."""
    dates = [other for other in free if other != name and sample.kinds[other] == Cell.DATE]
    if _is_clock(sample, name):
        return [dates[0], name] if dates and not has_time_of_day(sample, dates[0]) else [name]
    return with_time_of_day(sample, name, free) if sample.is_dated(name) else [name]


def time_candidates(sample: Sample, free: list[str]) -> tuple[list[list[str]], list[list[str]]]:
    """Sets of columns that surely tell the time, and sets that may."""
    dates = [name for name in free if sample.kinds[name] == Cell.DATE and not _is_clock(sample, name)]
    dates.sort(key=lambda name: not (names.is_time(name) or names.is_date(name)))
    numbers = [name for name in free if sample.kinds[name] == Cell.NUMBER]
    dates += [name for name in numbers if names.is_date(name)]
    sure = [with_time_of_day(sample, date, free) for date in dates[:5]]
    calendar = [name for part in ("year", "month", "day") for name in _called(sample, free, part)]
    if len(calendar) == 3:
        sure.append(calendar + with_time_of_day(sample, calendar[0], free)[1:])
    sure += [[name] for name in free if sample.kinds[name] == Cell.CLOCK][:1]
    sure += [[name] for name in numbers if names.is_surely_time(name)]
    maybe = [[name] for name in numbers if names.is_time(name) and [name] not in sure]
    maybe.sort(key=lambda time: names.words(time[0])[0] in _LONG_UNITS)
    return sure, maybe if len(maybe) < 6 else []  # Many of them are the steps of one curve.
