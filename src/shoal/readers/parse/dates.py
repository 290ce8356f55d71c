"""Dates and times of day as people write them. Results are float64 microseconds: exact until 2255."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.readers.parse.numbers import AmbiguousCell

SECOND = 1e6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

MONTHS = [name.lower() for name in calendar.month_name[1:]]
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_MONTH = "(?:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|sept)"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = (
    r"\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}\.?|\d{4}[-/]\d{1,2}|\d{1,2}/\d{4}|\d{8}|\d{4}[- ]?q[1-4]"
    rf"|(?:\d{{4}}|{_DAY})[-/. ]*{_MONTH}[-/., ]*\d{{1,4}}|{_MONTH}[-/. ]+(?:{_DAY}[-/., ]+)?\d{{2,4}}"
)
_CLOCK = (
    r"(?P<hour>\d{1,3})(?:[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-6]\d(?:[.,]\d+)?))?)?"
    r"\s*(?P<half>[ap]m)?\s*(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?: [a-z]{3,4})?"
)
# An interval is read by its start.
_UNTIL = r"(?:-|\x{2013}|to|bis)"
_UNTIL_CLOCK = rf"(?:\s*{_UNTIL}\s*\d\d?:\d\d(?::\d\d)?\s*(?:[ap]m)?)?"
_UNTIL_DATE = rf"(?:(?:\s+{_UNTIL}\s+|/)(?:{_DATE}|\d\d?:\d\d).*)?"
DATE_PATTERN = rf"^(?:{_WEEKDAY})?(?P<date>{_DATE})(?:[t,_ ]+{_CLOCK})?{_UNTIL_DATE}$"
CLOCK_PATTERN = rf"^\d{{1,3}}(:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?|\s*[ap]m){_UNTIL_CLOCK}$"
# Jan 02, 2-Jan and 02/01. The first is also how a spreadsheet shows January 2002.
_MONTH_AND_NUMBER = rf"^(?:{_WEEKDAY})?(?P<month>{_MONTH})[-/. ]+(?P<number>\d\d?)(?:[t,_ ]+\d\d?:.*)?$"
DAY_OF_YEAR_PATTERN = rf"^(?:{_WEEKDAY})?({_MONTH}[-/. ]*{_DAY}|{_DAY}[-/. ]*{_MONTH}|\d\d?[-/]\d\d?|\d\d?\.\d\d?\.)$"

_CLEAR_FORMS = [
    *("%Y %m %d", "%Y %m", "%m %Y", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"),
    *("%b %Y", "%b %y"),
]
_ORDERED_FORMS = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"], "ymd": ["%y %m %d"]}


@lru_cache(maxsize=1 << 17)
def _midnight(date: str, order: str | None) -> float:
    """NaN when it is not a date in this order. With no order, only dates that need none are read."""
    date = re.sub(r"q([1-4])", lambda quarter: f" {3 * int(quarter[1]) - 2}", date.lower())
    parts = [part if part.isdigit() else part[:3] for part in re.findall(rf"\d+|{_MONTH}", date)]
    ordered = len(parts) == 3 and len(parts[0]) <= 2 and "".join(parts).isdigit()
    for form in _ORDERED_FORMS.get(order or "", []) if ordered else _CLEAR_FORMS:
        with suppress(ValueError):
            return (datetime.strptime(" ".join(parts), form) - datetime(1970, 1, 1)).total_seconds() * SECOND
    return np.nan


def _fields(text: pa.Array, pattern: str) -> tuple[dict[str, pa.Array], np.ndarray]:
    """The pattern's groups in each distinct cell, and each cell's index among those."""
    encoded = pc.dictionary_encode(text.fill_null(""))
    found = pc.extract_regex(pc.utf8_lower(pc.utf8_trim_whitespace(encoded.dictionary)), pattern)
    groups = {field.name: group.fill_null("") for field, group in zip(found.type, found.flatten(), strict=True)}
    return groups, encoded.indices.to_numpy()


def _filled(group: pa.Array) -> np.ndarray:
    return np.asarray(pc.not_equal(group, ""))


def _amount(group: pa.Array) -> np.ndarray:
    return np.asarray(pc.replace_substring(pc.utf8_lpad(group, 1, "0"), ",", ".").cast(pa.float64()))


def _time_of_day(groups: dict[str, pa.Array]) -> np.ndarray:
    hour = _amount(groups["hour"])
    afternoon = np.asarray(pc.equal(groups["half"], "pm"))
    hour = np.where(_filled(groups["half"]), hour % 12 + 12 * afternoon, hour)
    return hour * HOUR + _amount(groups["minute"]) * MINUTE + np.round(_amount(groups["second"]) * SECOND)


def parse_clocks(text: pa.Array) -> np.ndarray:
    """Times since midnight."""
    groups, index = _fields(text, f"^{_CLOCK}{_UNTIL_CLOCK}$")
    return np.where(_filled(groups["hour"]), _time_of_day(groups), np.nan)[index]


def parse_dates(text: pa.Array, order: str | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Wall-clock times since 1970, and offsets from UTC: NaN where one has none, None if all lack it."""
    with suppress(pa.ArrowInvalid):
        text[:1].cast(pa.timestamp("us"))  # Failing on one cell is much cheaper than failing on all.
        return np.asarray(text.cast(pa.timestamp("us")).cast(pa.int64()), np.float64), None
    groups, index = _fields(text, DATE_PATTERN)
    dates = pc.dictionary_encode(groups["date"])
    spelt = dates.dictionary.to_pylist()
    midnights, which = np.array([_midnight(date, order) for date in spelt]), dates.indices.to_numpy()
    for place in np.flatnonzero(np.isnan(midnights)):
        if any(np.isfinite(_midnight(spelt[place], other)) for other in ("dmy", "mdy")):
            problem = f"is not {ORDERS[order]} like the other dates" if order else "needs --date-order dmy or mdy"
            raise AmbiguousCell(int(np.argmax(which[index] == place)), f"{spelt[place]!r} {problem}")
    clock = _time_of_day(groups)
    wall = (midnights[which] + np.where(clock <= DAY, clock, np.nan))[index]
    zoned = _filled(groups["utc"]) | _filled(groups["sign"])
    if not zoned.any():
        return wall, None
    sign = np.where(np.asarray(pc.equal(groups["sign"], "-")), -1, 1)
    offset = sign * (_amount(groups["hours"]) * HOUR + _amount(groups["minutes"]) * MINUTE)
    return wall, np.where(zoned, offset, np.nan)[index]


def lacks_years(text: pa.Array) -> bool:
    """Whether cells like Jan 02 are days: from one to the next, the number changes more often than the month."""
    groups, _ = _fields(text, _MONTH_AND_NUMBER)
    found = _filled(groups["month"])
    if 2 * found.sum() <= len(found):
        return False
    months, numbers = np.asarray(groups["month"])[found], _amount(groups["number"])[found]
    are_days = bool(((numbers >= 1) & (numbers <= 31)).all())
    return are_days and bool(np.count_nonzero(np.diff(numbers)) >= np.count_nonzero(months[1:] != months[:-1]))


def spreadsheet_drift(additions: int) -> float:
    """How far a time filled down as =A2+1/24 can stray, in microseconds. Each sum is rounded to 2⁻³⁷ days."""
    return 1500 + min(additions, 1 << 20) * DAY * 2.0**-38


def are_whole_seconds(times: np.ndarray, slack: float) -> bool:
    """Whether every time is within `slack` of a whole second, so that its fraction is error."""
    return not (np.abs(times - np.rint(times / SECOND) * SECOND) > slack).any()


def unordered_dates(text: pa.Array) -> set[str]:
    """The dates among the cells that cannot be read without knowing their order."""
    dates = pc.unique(_fields(text, DATE_PATTERN)[0]["date"]).to_pylist()
    return {date for date in dates if re.fullmatch(r"\d\d?\D+\d\d?\D+\d+\.?", date)}


def possible_orders(dates: Iterable[str]) -> list[str]:
    """The orders that read the most of these dates."""
    read = {order: np.array([_midnight(date, order) for date in dates]) for order in ORDERS}
    most = max(np.isfinite(days).sum() for days in read.values())
    spans = {
        order: np.nanmax(days) - np.nanmin(days) if most else 0
        for order, days in read.items()
        if np.isfinite(days).sum() == most
    }
    # Most dates like 13/02/24 also read as 2013-02-24, but then consecutive days lie years apart.
    if "ymd" in spans and any(span <= spans["ymd"] for order, span in spans.items() if order != "ymd"):
        del spans["ymd"]
    return list(spans)
