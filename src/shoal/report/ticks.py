"""Round values along an axis, with their labels. Each function gives at most about `most` of them."""

import math
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shoal.wording import MONTHS, WEEKDAYS, number

Ticks = list[tuple[float, str]]
Ticker = Callable[[float, float, int], Ticks]

HOUR, DAY = 3600, 86400
EPOCH = datetime(1970, 1, 1)
FIRST_MONDAY = 4 * DAY
LEAST_EXTENT = 1e-300  # Dividing by less would overflow.
_CLOCK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, *(HOUR * n for n in (1, 2, 3, 6, 12, 24)))


class Ruler(NamedTuple):
    """An axis in the data's units."""

    low: float
    high: float
    title: str = ""
    ticker: Ticker | None = None  # Default: plain numbers.

    def shares(self, values: ArrayLike) -> np.ndarray:
        """How far along the axis each value lies. One that is far off the chart stops at 20 times its length."""
        with np.errstate(over="ignore"):
            return np.clip((np.asarray(values, float) - self.low) / (self.high - self.low), -20, 20)


def extent(values: np.ndarray, margin: float = 0.0) -> tuple[float, float]:
    """The range of the finite values, never empty, widened at each end by `margin` of itself."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    if high - low <= max(1e-13 * abs(high), LEAST_EXTENT):
        room = abs(high) / 100 if abs(high) > LEAST_EXTENT else 1.0
        return low - room, high + room
    return low - margin * (high - low), high + margin * (high - low)


def round_step(least: float) -> float:
    """The smallest 1, 2 or 5 times a power of ten that reaches `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * (1 - 1e-9))


def _multiples(low: float, high: float, step: float) -> list[float]:
    return [index * step for index in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def number_ticks(low: float, high: float, most: int, write: Callable[[float, float], str] = number) -> Ticks:
    step = round_step((high - low) / most)
    while len(_multiples(low, high, step)) < 2:  # One tick gives no scale.
        step = round_step(step / 2.5)
    return [(value, write(value, step)) for value in _multiples(low, high, step)]


def whole_ticks(low: float, high: float, most: int) -> Ticks:
    step = round_step(max(1, (high - low) / most))
    return [(value, number(value)) for value in _multiples(low, high, step)]


def no_ticks(low: float, high: float, most: int) -> Ticks:
    return []


def _clock_step(seconds: float) -> int:
    return next((step for step in _CLOCK_STEPS if step >= seconds), DAY)


def _clock(seconds: float, step: int) -> str:
    return (EPOCH + timedelta(seconds=round(seconds))).strftime("%H:%M:%S" if step < 60 else "%H:%M")


def hour_ticks(low: float, high: float, most: int) -> Ticks:
    step = _clock_step((high - low) * HOUR / most)
    return [(at / HOUR, _clock(at, step)) for at in _multiples(low * HOUR, high * HOUR, step)]


def weekday_ticks(low: float, high: float, most: int) -> Ticks:
    """For hours from the start of Monday."""
    return [(at, WEEKDAYS[round(at / 24) % 7]) for at in _multiples(low, high, 24)]


def _month_ticks(low: float, high: float, months: float) -> Ticks:
    step = next((step for step in (1, 2, 3, 6) if step >= months), 12 * int(round_step(max(1, months / 12))))
    first, last = (EPOCH + timedelta(seconds=at) for at in (low, high))
    ticks = []
    for index in _multiples(max(step, first.year * 12 + first.month - 1), last.year * 12 + last.month - 1, step):
        year, month = divmod(int(index), 12)
        label = str(year) if step >= 12 else f"{MONTHS[month]} {year}"
        ticks.append(((datetime(year, month + 1, 1) - EPOCH).total_seconds(), label))
    return [tick for tick in ticks if tick[0] >= low]


def date_ticks(low: float, high: float, most: int) -> Ticks:
    """For seconds since 1970."""
    least = (high - low) / most
    if least > 14 * DAY and high - low > 62 * DAY:
        return _month_ticks(low, high, least / (30.4 * DAY))
    step = _clock_step(least) if least <= DAY else DAY * next((n for n in (2, 7) if n * DAY >= least), 14)
    ticks = []
    for after_monday in _multiples(low - FIRST_MONDAY, high - FIRST_MONDAY, step):
        at = after_monday + FIRST_MONDAY
        day = EPOCH + timedelta(seconds=at)
        ticks.append((at, _clock(at, step) if at % DAY else f"{day.day} {MONTHS[day.month - 1]}"))
    return ticks


def date_ruler(low: float, high: float) -> Ruler:
    """Its title supplies the date or year that the ticks leave out."""
    first, last = (str((EPOCH + timedelta(seconds=at)).date()) for at in (low, high))
    return Ruler(low, high, first if first == last else f"{first} to {last}", date_ticks)
